"""Runs a script of benchmarks, in this process or in a fresh one."""

import contextlib
import os
import pickle
import runpy
import signal
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Iterator
from pathlib import Path

from levada._measure.bench.results import Results, load
from levada._measure.bench.session import Request, Session, this_machine
from levada._scripts import printing_to_stderr, source_of


class ScriptError(Exception):
    """`results` has what was measured before the script failed."""

    def __init__(self, message: str, results: Results) -> None:
        super().__init__(message)
        self.results = results


def run_here(script: str, session: Session) -> Results:
    """As `python script` would, except that it prints to stderr."""
    source_of(script)  # for its errors
    failure = None
    try:
        with _as_main(script, session):
            runpy.run_path(script, run_name="__main__")
    except SystemExit as stop:
        if stop.code:
            cause = f"it ended with status {stop.code}" if isinstance(stop.code, int) else stop.code
            failure = f"{script}: {cause}"
    except (Exception, KeyboardInterrupt) as error:
        failure = _in_one_line(error, script)
    if not failure:
        try:
            session.check_request()
        except ValueError as error:
            failure = f"{script}: {error}"
    results = Results(this_machine(), tuple(session.states))
    if failure:
        raise ScriptError(failure, results)
    return results


def run_fresh(script: str, request: Request) -> Results:
    with tempfile.TemporaryDirectory() as folder:
        order, output, failure = (Path(folder, name) for name in ("order", "out.json", "failure"))
        order.write_bytes(pickle.dumps((script, request)))
        command = [sys.executable, "-P", "-m", __name__, *map(str, (order, output, failure))]
        status = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=2).returncode
        results = load(output) if output.exists() else Results(this_machine(), ())
        if failure.exists():
            raise ScriptError(os.fsdecode(failure.read_bytes()), results)
        if status or not output.exists():
            cause = signal.strsignal(-status) if status < 0 else f"status {status}"
            raise ScriptError(f"{script}: its process ended early ({cause})", results)
        return results


@contextlib.contextmanager
def _as_main(script: str, session: Session) -> Iterator[None]:
    argv, path, folder = sys.argv, sys.path[:], os.getcwd()
    sys.argv, Session.current = [script], session
    sys.path.insert(0, os.path.dirname(os.path.realpath(script)))
    try:
        with printing_to_stderr():
            yield
    finally:
        os.chdir(folder)
        sys.argv, sys.path[:], Session.current = argv, path, None


def _in_one_line(error: BaseException, script: str) -> str:
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == script]
    place = f"{script}:{lines[-1]}" if lines else script
    message = ": ".join(filter(None, [type(error).__name__, " ".join(str(error).split())]))
    return f"{place}: {message}" + "".join(f" ({n})" for n in getattr(error, "__notes__", ()))


def _serve(order: str, output: str, failure: str) -> None:
    """The other end of `run_fresh`."""
    script, request = pickle.loads(Path(order).read_bytes())
    try:
        run_here(script, Session(request)).save(output)
    except ScriptError as error:
        error.results.save(output)
        Path(failure).write_bytes(os.fsencode(str(error)))


if __name__ == "__main__":
    _serve(*sys.argv[1:])
