"""`levada.profile`."""

import os
import threading
import time
from collections.abc import Iterable
from typing import Self

from levada import _core
from levada._measure import table, trace_file
from levada._measure.gathering import Part, gather
from levada._measure.records import Region, Trace

_lock = threading.Lock()
# The last one records. When it ends, those before it get its records too.
_running: list["Profile"] = []


class Profile:
    """What the jitted functions of all threads did while it ran. `str()` gives a table."""

    def __init__(self, events: tuple[str, ...]) -> None:
        try:
            self._recording = _core.Recording(events)
        except _core.Refusal as refusal:
            raise ValueError(str(refusal)) from None
        self._events = events
        self._inner: list[Part] = []
        self._start: float | None = None
        self._end: float | None = None
        self._final: Trace | None = None

    def __enter__(self) -> Self:
        with _lock:
            if self._start is not None:
                raise RuntimeError("a profile runs only once; call levada.profile() for another")
            _running.append(self)
            self._start = time.monotonic()
            _core.record_into(self._recording)
        return self

    def __exit__(self, *_: object) -> None:
        with _lock:
            position = _running.index(self)
            if position > 0:
                _running[position - 1]._inner += self._own_parts()
            self._inner += self._later_parts()
        self._stop()

    def _stop(self) -> None:
        with _lock:
            self._end = time.monotonic()
            _running.remove(self)
            _core.record_into(_running[-1]._recording if _running else None)

    @property
    def regions(self) -> tuple[Region, ...]:
        """Each loop nest, library call and transfer that ran, the longest first."""
        return self._trace.regions

    @property
    def overheads(self) -> tuple[Region, ...]:
        """The time in Python fallback, in compilation, and between the regions."""
        return self._trace.overheads

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes Chrome trace events, for Perfetto and for `levada report`."""
        trace_file.save(self._trace, path)

    def __repr__(self) -> str:
        return table.by_region(self._trace)

    def _repr_html_(self) -> str:
        from levada._measure.report import page

        return page.for_notebook(self._trace)

    def _own_parts(self) -> list[Part]:
        return [Part(self._events, self._recording.tallies()), *self._inner]

    def _later_parts(self) -> list[Part]:
        later = _running[_running.index(self) + 1 :] if self in _running else []
        return [part for other in later for part in other._own_parts()]

    @property
    def _trace(self) -> Trace:
        """Made on first need, since that may have to measure ceilings."""
        if self._final:
            return self._final
        combinations = dict(zip(self._events, self._recording.combinations(), strict=True))
        end = self._end or time.monotonic()
        trace = gather(
            self._own_parts() + self._later_parts(), combinations, self._start or end, end
        )
        self._final = trace if self._end else None
        return trace


def profile(events: Iterable[str] | None = None) -> Profile:
    """Measures each region of every jitted function that is called within the `with` block.

    events: the names of counters to read, as `levada events` lists them. LEVADA_EVENTS, which has
        them between commas, then none.
    """
    if events is None:
        events = os.environ.get("LEVADA_EVENTS", "")
    names = events.split(",") if isinstance(events, str) else list(events)
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"an event is named by a string, not by {name!r}")
    return Profile(tuple(dict.fromkeys(name.strip() for name in names if name.strip())))


def _renew_lock() -> None:
    global _lock
    _lock = threading.Lock()


os.register_at_fork(after_in_child=_renew_lock)
