"""The runtime's sums for each site, as `_core.Recording.tallies` gives them."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from levada._measure.records import Times


class Site(NamedTuple):
    name: str
    kind: str
    node: int | None
    lines: tuple[tuple[str, int], ...]
    parent: int
    is_counted: bool
    is_rounded_up: bool
    has_looked_up_runs: bool
    has_all_flops: bool
    calls_out: bool
    is_opaque: bool


class Load(NamedTuple):
    """Runs that are held against the same ceilings."""

    threads: int  # 0 on a device
    size: int
    single_flops: float
    double_flops: float
    bytes: float
    read_bytes: float
    working_set: int


class Count(NamedTuple):
    value: float
    reads: int
    obstacle: str


class Tally:
    """One site's, over all threads."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self.calls = self.failed_calls = 0
        self.seconds = self._squares = self._most = self.doubtful_bytes = 0.0
        self._least = math.inf
        self.loads: list[Load] = []
        self.spans: list[tuple[int, float, float]] = []  # a thread, a start and a duration
        self._counts: list[dict[str, Count]] = []

    def add(self, sums: tuple[Any, ...], events: Iterable[str]) -> None:
        calls, failed, seconds, squares, least, most, doubtful, loads, spans, counts = sums
        self.calls += calls
        self.failed_calls += failed
        self.seconds += seconds
        self._squares += squares
        self._least, self._most = min(self._least, least), max(self._most, most)
        self.doubtful_bytes += doubtful
        self.loads += map(Load._make, loads)
        self.spans += spans
        self._counts.append(dict(zip(events, map(Count._make, counts), strict=False)))

    def times(self) -> Times:
        mean = self.seconds / self.calls
        variance = max(self._squares - self.seconds * mean, 0) / max(self.calls - 1, 1)
        return Times(self.seconds, mean, self._least, self._most, math.sqrt(variance))

    def count(self, event: str, combination: str) -> float | str:
        """Its value, or why there is none."""
        if self.site.kind == "transfer":
            return "counters are not read for a transfer"
        counts = [found[event] for found in self._counts if event in found]
        if len(counts) < len(self._counts):
            return "some of the calls ran under another profile, without this event"
        if obstacle := next((count.obstacle for count in counts if count.obstacle), None):
            return obstacle
        values = [count.value for count in counts]
        if combination in ("min", "max"):
            return min(values) if combination == "min" else max(values)
        return sum(values) / (sum(count.reads for count in counts) if combination == "mean" else 1)
