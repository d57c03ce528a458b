"""Profiles of programs that levada-cc has built."""

import os
import shutil
import signal
import subprocess
from collections.abc import Sequence

from levada import _core


def program_named(name: str) -> str | None:
    """The path to run, unless `name` is a Python script."""
    path = name if os.path.exists(name) else shutil.which(name)
    if path is None or name.endswith(".py") or not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        start = file.readline(256)
    is_wrapper = start.startswith(b"#!") and b"python" not in start and os.access(path, os.X_OK)
    return os.path.abspath(path) if start.startswith(b"\x7fELF") or is_wrapper else None


def run(
    path: str, command: Sequence[str], output: str, events: Sequence[str], is_quiet: bool
) -> tuple[int, bool]:
    """Gives its exit status, and whether it has written `output`. If quiet, it prints to stderr."""
    before = _stamp_of(output)
    environment = os.environ | {"LEVADA_PROFILE": output, "LEVADA_EVENTS": ",".join(events)}
    environment.pop("_LEVADA_PROFILING_PROCESS", None)
    try:
        child = subprocess.Popen(
            command, executable=path, env=environment, stdout=2 if is_quiet else None
        )
    except OSError as error:
        raise _core.Refusal(f"{command[0]} cannot be run: {error.strerror}") from None
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the program gets it too, and decides
    signal.signal(signal.SIGTERM, lambda *_: child.terminate())
    status = child.wait()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    return status, _stamp_of(output) != before


def why_no_trace(name: str, status: int) -> str:
    if status < 0:
        return f"{name} wrote no trace, since a signal ended it ({signal.strsignal(-status)})"
    return (
        f"{name} wrote no trace. Build it with levada-cc --levada-instrument, and let it end by "
        "exit or by returning from main; --levada-explain says which loops are lifted"
    )


def _stamp_of(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
