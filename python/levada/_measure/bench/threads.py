"""The other threads of this process."""

import contextlib
import os
import threading
import time
from pathlib import Path

_TASKS = Path("/proc/self/task")
_POLL_SECONDS = 0.001
_PATIENCE_SECONDS = 0.5


def processors() -> list[int]:
    """Those of every thread, since OpenMP may have bound this one to a single core."""
    found = os.sched_getaffinity(0)
    for task in _TASKS.iterdir():
        with contextlib.suppress(ProcessLookupError):
            found |= os.sched_getaffinity(int(task.name))
    return sorted(found)


class Sleepers:
    """The threads of BLAS and OpenMP spin after their work. Until they sleep they take cores from
    what comes next, and the scheduler may then leave two threads of a team on one core."""

    def __init__(self) -> None:
        self._restless = {threading.get_native_id()}  # waiting for these is no use

    def wait(self) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while running := _running() - self._restless:
            if time.monotonic() > deadline:
                self._restless |= running
                return
            time.sleep(_POLL_SECONDS)


def _running() -> set[int]:
    found = set()
    for task in _TASKS.iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            # The state follows the name, which is in parentheses and may hold anything.
            if (task / "stat").read_bytes().rpartition(b") ")[2].startswith(b"R"):
                found.add(int(task.name))
    return found
