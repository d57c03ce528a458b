"""What benchmarks have found, as plain data. Times are in seconds, and shares are fractions."""

import dataclasses
import statistics
from collections.abc import Iterable
from typing import NamedTuple

from levada._measure.bench.axes import Label, describe

CLOCKS = ("cold", "batch", "device")


class Timing(NamedTuple):
    """The time of one call, over the samples of one process."""

    samples: int
    calls: int  # in each sample
    mean: float
    min: float
    lower_quartile: float
    median: float
    upper_quartile: float
    max: float
    noise: float | None  # the standard deviation over the mean
    stopped: str  # "quiet", "settled", "enough" or "timeout"


class Run(NamedTuple):
    """One state in one process."""

    process: str
    cold: Timing | None = None
    batch: Timing | None = None
    device: Timing | None = None  # the kernels of a cold call, by the device's events


class Traffic(NamedTuple):
    """What one call moves, and how long that would take at the ceilings."""

    bytes: int | None = None
    least_cold_time: float | None = None
    least_batch_time: float | None = None
    is_on_device: bool = False


class Figures(NamedTuple):
    """One clock's summary. With several processes, the time and noise are over their medians."""

    time: float
    min: float
    noise: float | None
    samples: int
    elements_per_second: float | None
    bandwidth: float | None
    utilization: float | None


@dataclasses.dataclass(frozen=True)
class State:
    """One benchmark at one value of each axis."""

    benchmark: str
    axes: dict[str, Label]
    skipped: str | None = None  # why
    elements: int | None = None
    traffic: Traffic = Traffic()
    notes: tuple[str, ...] = ()
    runs: tuple[Run, ...] = ()

    @property
    def cold(self) -> Figures | None:
        return self._figures("cold")

    @property
    def batch(self) -> Figures | None:
        return self._figures("batch")

    @property
    def device(self) -> Figures | None:
        return self._figures("device")

    @property
    def bytes(self) -> int | None:
        return self.traffic.bytes

    @property
    def _key(self) -> tuple[str, frozenset[tuple[str, Label]]]:
        return self.benchmark, frozenset(self.axes.items())

    @property
    def _title(self) -> str:
        return f"{self.benchmark} ({describe(self.axes)})" if self.axes else self.benchmark

    def _timings(self, clock: str) -> list[Timing]:
        return [timing for run in self.runs if (timing := getattr(run, clock))]

    def _figures(self, clock: str) -> Figures | None:
        timings, traffic = self._timings(clock), self.traffic
        if not timings:
            return None
        medians = [timing.median for timing in timings]
        time, noise = statistics.median(medians), timings[0].noise
        if len(medians) > 1 and time > 0:
            noise = statistics.stdev(medians) / statistics.fmean(medians)

        def rate(amount: float | None) -> float | None:
            return None if amount is None or time == 0 else amount / time

        # A device's bytes say nothing of the wall time, which has the transfers in it.
        moved = traffic if traffic.is_on_device == (clock == "device") else Traffic()
        return Figures(
            time,
            min(timing.min for timing in timings),
            noise,
            sum(timing.samples for timing in timings),
            rate(self.elements),
            rate(moved.bytes),
            rate(moved.least_batch_time if clock == "batch" else moved.least_cold_time),
        )


def pooled(states: Iterable[State]) -> tuple[State, ...]:
    """Joins the runs that different processes made of each state."""
    groups: dict[object, list[State]] = {}
    for state in states:
        groups.setdefault(state._key, []).append(state)
    return tuple(map(_joined, groups.values()))


def _joined(states: list[State]) -> State:
    timed = [state for state in states if state.runs] or states
    runs = tuple(run for state in timed for run in state.runs)
    if len({run.process for run in runs}) < len(runs):
        raise ValueError(f"the same process is given twice for {timed[0]._title}")
    notes = tuple(dict.fromkeys(note for state in timed for note in state.notes))
    return dataclasses.replace(timed[0], runs=runs, notes=notes)
