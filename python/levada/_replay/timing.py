"""Timing several versions of one region against each other."""

import gc
import statistics
import time
from collections.abc import Callable, Sequence

_SAMPLE_SECONDS = 0.002


def interleaved(
    runs: Sequence[Callable[[], object]], restore: Callable[[], None], rounds: int
) -> list[list[float]]:
    """A sample of each in each round, so that a drift in the machine's speed falls on all alike."""
    samples: list[list[float]] = [[] for _ in runs]
    gc.disable()
    try:
        for turn in range(rounds):
            # A run leaves the caches and the threads in its own state, so none keeps its place.
            for step in range(len(runs)):
                position = (turn + step) % len(runs)
                samples[position].append(_sample(runs[position], restore))
    finally:
        gc.enable()
    return samples


def _sample(run: Callable[[], object], restore: Callable[[], None]) -> float:
    """One long run, or the median of many short ones, which an interruption does not move."""
    clock, times = time.perf_counter, list[float]()
    deadline = clock() + _SAMPLE_SECONDS
    while not times or clock() < deadline:
        restore()
        start = clock()
        result = run()
        times.append(clock() - start)
        del result
    return max(statistics.median(times), 1e-9)  # a coarse clock may not have moved
