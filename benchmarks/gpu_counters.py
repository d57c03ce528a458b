"""Reads a GPU's counters: holds the bytes that a profile counts against those of the DRAM, and
checks that replayed kernels still give the right answer."""

import argparse
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import levada
from gpu_timing import report, require_same
from levada import _core

# Each array is several times the largest L2 cache, which may hold back a part of the traffic.
ELEMENTS = 1 << 26
LEAST_RATIO, MOST_RATIO = 0.85, 1.15
DRAM = ("dram__bytes_read:stat=sum", "dram__bytes_write:stat=sum")
MANY_PASSES = "sm__throughput.pct_of_peak_sustained_elapsed"


class UnavailableError(Exception):
    pass


def triad(a: Any, b: Any) -> Any:
    return a + 3.0 * b


def squares(a: Any) -> Any:
    return (a * a + a).sum()


def differences(a: Any) -> Any:
    return a[2:] - 2.0 * a[1:-1] + a[:-2]


def advance(a: Any) -> None:
    a[:] = 2.0 * a + 1.0


def event(metric: str, target: str) -> str:
    return f"cuda:::{metric}:device={target.partition(':')[2] or 0}"


def profiled(
    function: Callable[..., Any], arguments: Sequence[Any], events: Sequence[str], target: str
) -> tuple[list[Any], float]:
    """The regions that ran on the device, and the sum of all their counts."""
    compiled = levada.jit(function, target=target, fallback="none")
    with levada.profile(events=events) as profile:
        compiled(*arguments)
    regions = [region for region in profile.regions if region.kind == target.partition(":")[0]]
    if not regions:
        raise AssertionError("nothing ran on the device")
    for region in regions:
        for reason in region.unavailable.values():
            raise UnavailableError(reason)
    return regions, sum(region.counters[name] or 0 for region in regions for name in events)


def compare_bytes(function: Callable[..., Any], arrays: Sequence[Any], target: str) -> Any:
    regions, measured = profiled(function, arrays, [event(name, target) for name in DRAM], target)
    counted = sum(region.bytes for region in regions)
    if not LEAST_RATIO <= measured / counted <= MOST_RATIO:
        raise AssertionError(f"the DRAM moved {measured:.0f} bytes, but {counted} were counted")
    return {"dram_bytes": measured, "counted_bytes": counted, "ratio": measured / counted}


def check_replay(values: Any, target: str) -> Any:
    name, actual, expected = event(MANY_PASSES, target), values.copy(), values.copy()
    _, percent = profiled(advance, [actual], [name], target)
    advance(expected)
    require_same(expected, actual)
    passes = _core.resolve_gpu_metric(name, None)["passes"]
    if passes < 2 or percent <= 0:
        raise AssertionError(f"{name} took {passes} passes, and read {percent}")
    return {"passes": passes, "percent_of_peak": percent}


def is_fault(reason: str) -> bool:
    """Whether it speaks of Levada's use of CUPTI, and not of what this machine allows."""
    return reason.startswith(("CUPTI failed", "CUPTI saw", "CUPTI did not", "CUPTI gave"))


def main(target: str, elements: int) -> None:
    _core.set_offload_threshold(0)
    try:
        profiled(squares, [np.ones(1000)], [event(DRAM[0], target)], target)
    except UnavailableError as error:
        outcome = {"error" if is_fault(str(error)) else "skipped": str(error)}
        report("counters", outcome.copy)
        return
    a, b = np.random.default_rng(0).random((2, elements))
    kernels: dict[Any, Any] = {triad: (a, b), squares: (a,), differences: (a,)}
    for function, arrays in kernels.items():
        measure = functools.partial(compare_bytes, function, arrays, target)
        report(f"DRAM bytes of {function.__name__}", measure)
    report("an in-place kernel under replay", functools.partial(check_replay, a, target))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", default="cuda")
    parser.add_argument("--elements", type=int, default=ELEMENTS, help="in each array")
    options = parser.parse_args()
    main(options.target, options.elements)
