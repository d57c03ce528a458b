"""Profiles of a whole process: `levada profile`, and LEVADA_PROFILE."""

import argparse
import atexit
import contextlib
import json
import os
import runpy
import sys
import traceback
from typing import Any

_OWNER = "_LEVADA_PROFILING_PROCESS"


def profile_until_exit(path: str) -> None:
    """A process that this one starts writes a file of its own, if it has anything to say."""
    from levada._measure.profile import profile

    path = os.path.abspath(path)
    _require_writable(path, "LEVADA_PROFILE")
    owner = os.environ.setdefault(_OWNER, str(os.getpid()))
    running = profile().__enter__()

    def finish() -> None:
        running.__exit__()
        if owner == str(os.getpid()):
            running.save(path)
        elif running.regions or running.overheads:
            stem, suffix = os.path.splitext(path)
            running.save(f"{stem}.{os.getpid()}{suffix}")

    atexit.register(finish)


def add_commands(commands: Any) -> None:
    command = commands.add_parser(
        "profile",
        help="run a script, and measure each region of its jitted functions",
        description="Runs a Python script, prints a row for each region of its jitted functions, "
        "and saves a trace for `levada report` and Perfetto. The exit status is the script's.",
    )
    command.add_argument("-o", "--output", default="levada-trace.json", help="default: %(default)s")
    command.add_argument(
        "-e",
        "--events",
        action="append",
        metavar="NAMES",
        help="counters to read, between commas; `levada events` lists them. Default: LEVADA_EVENTS",
    )
    command.add_argument(
        "--json",
        action="store_true",
        help="print the regions as JSON, and send the script's own output to standard error",
    )
    command.add_argument("script")
    command.add_argument("arguments", nargs=argparse.REMAINDER, help="for the script")
    command.set_defaults(run=_profile_script)


def _profile_script(options: argparse.Namespace) -> int:
    from levada._measure.profile import profile
    from levada._measure.trace_file import to_plain

    output = os.path.abspath(options.output)  # the script may change folders
    try:
        running = profile(",".join(options.events) if options.events else None)
        _require_writable(output, "the trace")
        with open(options.script, "rb"):
            if os.path.exists(output) and os.path.samefile(output, options.script):
                raise ValueError("the trace would overwrite the script")
    except (OSError, ValueError) as error:
        print(f"levada: {error}", file=sys.stderr)
        return 2
    process = os.getpid()
    with running, contextlib.redirect_stdout(sys.stderr if options.json else sys.stdout):
        status = _run_as_main(options.script, options.arguments)
    if os.getpid() != process:  # the script has forked
        return status
    running.save(output)
    if options.json:
        print(
            json.dumps(
                to_plain({"regions": running.regions, "overheads": running.overheads}), indent=2
            )
        )
    else:
        print(f"{running}\n\nThe trace is in {options.output}.")
    return status


def _run_as_main(script: str, arguments: list[str]) -> int:
    """Gives the status that Python would. However the script ends, its profile is worth having."""
    path = os.path.abspath(script)
    sys.argv = [script, *arguments]
    sys.path.insert(0, os.path.dirname(os.path.realpath(script)))
    try:
        runpy.run_path(path, run_name="__main__")
    except SystemExit as leaving:
        if leaving.code is None or isinstance(leaving.code, int):
            return leaving.code or 0
        print(leaving.code, file=sys.stderr)
        return 1
    except BaseException as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != path:
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        return 130 if isinstance(error, KeyboardInterrupt) else 1
    return 0


def _require_writable(path: str, what: str) -> None:
    """Asked first, so that no long run is lost."""
    folder = os.path.dirname(path)
    if os.path.isdir(path):
        raise ValueError(f"{what} must name a file, but {path} is a folder")
    if not os.path.isdir(folder):
        raise ValueError(f"{what} cannot go to {path}, since there is no folder {folder}")
    if not os.access(path if os.path.exists(path) else folder, os.W_OK):
        raise ValueError(f"{what} cannot go to {path}, which is not writable")
