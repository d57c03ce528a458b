"""Profiles of a whole process: `levada profile`, and LEVADA_PROFILE."""

import argparse
import atexit
import contextlib
import json
import os
import signal
import sys
import threading
import traceback
import types
from typing import TYPE_CHECKING, Any

from levada._escaping import cause_of
from levada._measure.scripts import printing_to_stderr

if TYPE_CHECKING:
    from levada._measure.profile import Profile
    from levada._measure.records import Trace

_OWNER = "_LEVADA_PROFILING_PROCESS"
DEFAULT_TRACE = "levada-trace.json"

_whole: list["Profile"] = []  # the one that LEVADA_PROFILE has started, if any


def profile_until_exit(setting: str) -> None:
    """A process that this one starts writes a file of its own, if it has anything to say."""
    from levada._measure.profile import profile

    if setting == "0":
        return
    path = os.path.abspath(DEFAULT_TRACE if setting == "1" else setting)
    _require_writable(path, "LEVADA_PROFILE")
    owner = os.environ.setdefault(_OWNER, str(os.getpid()))
    _whole.append(profile().__enter__())

    def restart() -> None:
        if _stop():
            _whole.append(profile().__enter__())

    def finish() -> None:
        if not (ended := _stop()):
            return
        stem, suffix = os.path.splitext(path)
        if owner == str(os.getpid()):
            ended.save(path)
        elif ended.regions or ended.overheads:
            ended.save(f"{stem}.{os.getpid()}{suffix}")

    os.register_at_fork(after_in_child=restart)
    atexit.register(finish)


def ignore_the_variable() -> None:
    """For Levada's own command, which may be about to read the very trace that it names."""
    _stop()
    os.environ.pop("LEVADA_PROFILE", None)


def _stop() -> "Profile | None":
    if not _whole:
        return None
    _whole[0]._stop()
    return _whole.pop()


def add_commands(commands: Any) -> None:
    command = commands.add_parser(
        "profile",
        help="run a script or a program, and measure each region of its compiled code",
        description="Runs a Python script, or a program from levada-cc --levada-instrument. Prints "
        "a row for each region of its compiled code, and saves a trace for `levada report` and "
        "Perfetto. The exit status is the script's.",
    )
    command.add_argument(
        "-o",
        "--output",
        default=DEFAULT_TRACE,
        metavar="TRACE",
        help="where the trace goes (default: %(default)s)",
    )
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
    command.add_argument("script", help="a Python script, or a program")
    command.add_argument("arguments", nargs=argparse.REMAINDER, help="passed on to it")
    command.set_defaults(run=_profile_script)


def _profile_script(options: argparse.Namespace) -> int:
    from levada._measure import native_programs
    from levada._measure.profile import profile

    output = os.path.abspath(options.output)  # the script may change folders
    try:
        running = profile(",".join(options.events) if options.events else None)
        _require_writable(output, "the trace")
        program = native_programs.program_named(options.script)
        with open(program or options.script, "rb") as file:
            if os.path.exists(output) and os.path.samefile(output, file.name):
                raise ValueError("the trace would overwrite the script")
    except (OSError, ValueError) as error:
        print(f"levada: {cause_of(error)}", file=sys.stderr)
        return 2
    if program:
        return _profile_program(program, running._events, output, options)
    process = os.getpid()
    with running, printing_to_stderr() if options.json else contextlib.nullcontext():
        status = _run_as_main(options.script, options.arguments)
        _wait_for_threads()
    if os.getpid() != process:  # the script has forked
        return status
    with _saying_why_it_waits():
        trace = running._trace
    return _present(trace, output, options, status)


def _profile_program(
    path: str, events: tuple[str, ...], output: str, options: argparse.Namespace
) -> int:
    from levada._measure import native_programs, trace_file

    command = [options.script, *options.arguments]
    ending, has_written = native_programs.run(path, command, output, events, options.json)
    status = ending if ending >= 0 else 128 - ending
    try:
        if not has_written:
            raise ValueError(native_programs.why_no_trace(options.script, ending))
        with _saying_why_it_waits():
            trace = trace_file.load(output)
    except (OSError, ValueError) as error:
        print(f"levada: {cause_of(error)}", file=sys.stderr)
        return status or 2
    return _present(trace, output, options, status)


def _saying_why_it_waits() -> contextlib.AbstractContextManager[object]:
    """On a terminal, and only while it lasts."""
    from tqdm import tqdm

    notice = "levada: measuring this machine's limits"
    return tqdm(bar_format=notice, leave=False, disable=not os.isatty(2))


def _present(trace: "Trace", output: str, options: argparse.Namespace, status: int) -> int:
    from levada._measure import table, trace_file

    if options.json:
        figures = {"regions": trace.regions, "overheads": trace.overheads}
        print(json.dumps(trace_file.to_plain(figures), indent=2))
    else:
        print(f"{table.by_region(trace)}\n")
    if not (trace.regions or trace.overheads or status):
        print(
            "levada: a profile sees only code under @levada.jit or torch.compile", file=sys.stderr
        )
    try:
        trace_file.save(trace, output)
    except OSError as error:
        print(f"levada: the trace cannot be saved: {cause_of(error)}", file=sys.stderr)
        return status or 2
    if not options.json:
        print(f"The trace is in {options.output}.")
    return status


def _wait_for_threads() -> None:
    """As Python does before it exits, which also ends the idle workers of executors."""
    with contextlib.suppress(KeyboardInterrupt, SystemExit):
        threading._shutdown()  # type: ignore[attr-defined]


def _run_as_main(script: str, arguments: list[str]) -> int:
    """Gives the status that Python would. However the script ends, its profile is worth having."""
    path = os.path.abspath(script)
    sys.argv = [script, *arguments]
    sys.path.insert(0, os.path.dirname(os.path.realpath(script)))
    # Not runpy, which would take `__main__` away from the script's threads and exit handlers.
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    module.__file__ = path
    if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with open(path, "rb") as file:
            code = compile(file.read(), path, "exec", dont_inherit=True)
        exec(code, vars(module))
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
