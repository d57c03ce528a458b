"""`levada.capture`: which calls are recorded, and where."""

import itertools
import operator
import os
import threading
import traceback
import types
import warnings
import weakref
from collections.abc import Callable, Container, Iterable, Iterator
from typing import Any, NamedTuple, Self

from levada import _core
from levada._errors import Abandoned, CompileError, DeviceError

_SCOPES = ("region", "function")
_ALL_CALLS = range(2**63)
_PATIENCE = 10.0  # seconds; a time loop that has longer to go is recorded only in part
# These end a call for causes that a replay would not meet again.
_ACCIDENTS = (KeyboardInterrupt, MemoryError, DeviceError, Abandoned, CompileError)

_lock = threading.Lock()
_running: list["Capture"] = []  # the last one records


class Capture:
    """Records the chosen calls of jitted functions, on all threads, while it is entered."""

    def __init__(self, path: str, scope: str, calls: Container[int], max_bytes: int | None) -> None:
        self._path = path
        self._scope = scope
        self._calls = calls
        self._max_bytes = max_bytes
        self._has_chosen = False
        self._restart()

    def _restart(self) -> None:
        self._folder = _core.CaptureFolder(self._path, self._max_bytes)
        self._counters: weakref.WeakKeyDictionary[object, Iterator[int]]
        self._counters = weakref.WeakKeyDictionary()
        self._told: set[str] = set()
        self._errors: list[RuntimeWarning] = []  # warnings that a filter has made errors

    def __enter__(self) -> Self:
        with _lock:
            if self in _running:
                raise RuntimeError("this capture is running already")
            self._restart()
            self._has_chosen = False
            _running.append(self)
            _core.set_capturing(True)
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self._stop()
        if not self._has_chosen and kind is None:
            warnings.warn(
                f"nothing is captured in {self._path}: no jitted function had a chosen call",
                RuntimeWarning,
                stacklevel=2,
            )

    def _stop(self) -> None:
        with _lock:
            _running.remove(self)
            _core.set_capturing(bool(_running))
        try:
            self._folder.close()
        except _core.Refusal as refusal:
            self._warn(f"the last calls are missing from the capture: {refusal}")
        if self._errors:
            raise self._errors[0]

    def _warn(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            try:
                warnings.warn_explicit(message, RuntimeWarning, "levada.capture", 0, "levada")
            except RuntimeWarning as error:  # raised now, it would cost the call its result
                self._errors.append(error)


class Call(NamedTuple):
    """A call that is to be recorded."""

    capture: Capture
    number: int

    @property
    def scope(self) -> str:
        return self.capture._scope

    def warn_of(self, function: types.FunctionType, predicate: str) -> None:
        place = f"{function.__code__.co_filename}:{function.__code__.co_firstlineno}"
        self.capture._warn(f"{place}: {function.__qualname__} {predicate}")

    def record(self, plan: _core.CapturePlan, run: Callable[[], Any]) -> Any:
        troubles: list[str] = []
        try:
            return self.capture._folder.record(
                plan, self.number, _PATIENCE, run, _line_of, troubles
            )
        finally:
            for trouble in troubles:
                self.capture._warn(trouble)


def _line_of(error: BaseException) -> int | None:
    if isinstance(error, _ACCIDENTS):
        return None
    return [0, *(line for _, line in traceback.walk_tb(error.__traceback__))][-1]


def next_call(function: object) -> Call | None:
    """Counts a call of a jitted function, and gives it if it is one of the chosen."""
    with _lock:
        if not _running:
            return None
        running = _running[-1]
        number = next(running._counters.setdefault(function, itertools.count()))
    if number not in running._calls:
        return None
    running._has_chosen = True
    return Call(running, number)


def capture(
    folder: str | os.PathLike[str],
    *,
    scope: str = "region",
    calls: str | int | Iterable[int] = "first",
    max_bytes: int | None = None,
) -> Capture:
    """Saves what jitted functions get and give within the `with` block, for `levada replay`.

    folder: where the capture goes. If one is there already, this adds to it.
    scope: "region" records each region of a function apart, and "function" all of it as one.
    calls: "first", "all", or the numbers of the calls to record. Each function's count from 0.
    max_bytes: the most that is written.

    What cannot be saved gives a RuntimeWarning, and the program runs on.
    """
    if scope not in _SCOPES:
        raise ValueError(f"scope must be 'region' or 'function', not {scope!r}")
    if max_bytes is not None:
        max_bytes = min(_count(max_bytes, "max_bytes"), 2**63)
    if not (path := os.fsdecode(folder)) or "\0" in path:
        raise ValueError(f"folder must name a folder, not {path!r}")
    return Capture(os.path.abspath(path), scope, _chosen(calls), max_bytes)


def _chosen(calls: Any) -> Container[int]:
    if isinstance(calls, str):
        if calls not in ("first", "all"):
            raise ValueError(f"calls must be 'first', 'all' or numbers of calls, not {calls!r}")
        return _ALL_CALLS if calls == "all" else (0,)
    if isinstance(calls, range) and calls and min(calls[0], calls[-1]) >= 0:
        return calls
    numbers = calls if isinstance(calls, Iterable) else [calls]
    return {_count(number, "the number of a call") for number in numbers}


def _count(value: Any, what: str) -> int:
    if isinstance(value, float) and value.is_integer():  # as in 1e9
        value = int(value)
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{what} must be an integer, not {value!r}")
    if value < 0:
        raise ValueError(f"{what} cannot be negative, but is {value}")
    return operator.index(value)


def _restart_in_child() -> None:
    """Another thread may have been writing, and is not there to unlock."""
    global _lock
    _lock = threading.Lock()
    for running in _running:
        running._restart()


def _trust_the_child() -> None:
    """Its calls are not seen from here, and may be the only ones."""
    for running in _running:
        running._has_chosen = True


os.register_at_fork(before=_trust_the_child, after_in_child=_restart_in_child)
