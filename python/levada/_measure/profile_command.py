"""`levada profile`. It imports what it needs when it runs."""

import argparse
import contextlib
import json
import os
import signal
import sys
import threading
import traceback
from typing import TYPE_CHECKING, Any

from levada import _scripts
from levada._escaping import cause_of
from levada._measure.whole_process import DEFAULT_TRACE, require_writable

if TYPE_CHECKING:
    from levada._measure.records import Trace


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
        require_writable(output, "the trace")
        program = native_programs.program_named(options.script)
        source = b"" if program else _scripts.source_of(options.script)
        if os.path.exists(output) and os.path.samefile(output, program or options.script):
            raise ValueError("the trace would overwrite the script")
    except (OSError, ValueError) as error:
        print(f"levada: {cause_of(error)}", file=sys.stderr)
        return 2
    if program:
        return _profile_program(program, running._events, output, options)
    process = os.getpid()
    with running, _scripts.printing_to_stderr() if options.json else contextlib.nullcontext():
        status = _run_as_main(options.script, source, options.arguments)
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
    from levada._measure import plain, table, trace_file

    if options.json:
        figures = {"regions": trace.regions, "overheads": trace.overheads}
        print(json.dumps(plain.to_plain(figures), indent=2))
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


def _run_as_main(script: str, source: bytes, arguments: list[str]) -> int:
    """Gives the status that Python would. However the script ends, its profile is worth having."""
    # Not runpy, which would take `__main__` away from the script's threads and exit handlers.
    module, path = _scripts.module_for("__main__", script, arguments), os.path.abspath(script)
    if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        _scripts.run_in(module, source)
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
