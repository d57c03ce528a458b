"""What a profile costs, how much of the time it has figures for, and whether any passes 100%."""

import copy
import runpy
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import levada

ROOT = Path(__file__).parent.parent
FOLDERS = (ROOT / "benchmarks/programs", ROOT / "tests/python/cases/programs")
NESTS = 16


@levada.jit(fallback="none")
def triads(arrays: tuple[Any, ...], b: Any, c: Any) -> None:
    """Their lengths are unrelated, so each is a region."""
    for a in arrays:
        a[:] = b[: len(a)] + 3 * c[: len(a)]


def least_seconds(function: Callable[..., Any], arguments: tuple[Any, ...]) -> float:
    results = levada.bench(function, lambda: arguments, mode="batch", min_time=0.2, profile=False)
    [state] = results.states
    assert state.batch
    return state.batch.min


def added_by_profile(nests: int) -> float:
    arguments = tuple(np.zeros(8 + n) for n in range(nests)), np.ones(64), np.ones(64)
    triads(*arguments)  # with the answer in place, further calls change nothing
    plain = least_seconds(triads, arguments)
    with levada.profile() as p:
        profiled = least_seconds(triads, arguments)
    if len(p.regions) != nests:
        raise SystemExit(f"there are {len(p.regions)} regions, and not {nests}")
    return profiled - plain


def survey(path: Path) -> tuple[float, float, float, float]:
    """The compiled time, that with a figure, the highest share, and the slowdown."""
    program = runpy.run_path(str(path))
    kernel, inputs = levada.jit(program["kernel"], fallback="none"), program["inputs"]("large")
    plain = least_seconds(kernel, inputs)
    with levada.profile():
        profiled = least_seconds(kernel, inputs)
    arguments = copy.deepcopy(inputs)
    with levada.profile() as p:
        kernel(*arguments)
    known = [region for region in p.regions if region.bandwidth_utilization is not None]
    shares = [region.bandwidth_utilization or 0 for region in p.regions]
    shares += [region.flops_utilization or 0 for region in p.regions]
    total = sum(region.time.total for region in p.regions + p.overheads)
    return total, sum(region.time.total for region in known), max(shares), profiled / plain


def main() -> None:
    one, many = (min(added_by_profile(nests) for _ in range(3)) for nests in (1, NESTS))
    each = (many - one) / (NESTS - 1)
    print(f"A profile adds {each * 1e9:.0f} ns to a region,", end=" ")
    print(f"and {(one - each) * 1e9:.0f} ns to a call.\n")
    print(f"{'program':22}{'with a figure':>14}{'highest share':>15}{'slowdown':>10}")
    rows = []
    for path in sorted(path for folder in FOLDERS for path in folder.glob("*.py")):
        rows.append(survey(path))
        total, known, highest, slowdown = rows[-1]
        print(f"{path.stem:22}{known / total:14.0%}{highest:15.0%}{slowdown:9.2f}x", flush=True)
    totals, knowns, highests, slowdowns = zip(*rows, strict=True)
    covered, typical = sum(knowns) / sum(totals), statistics.geometric_mean(slowdowns)
    print(f"{'all':22}{covered:14.0%}{max(highests):15.0%}{typical:9.2f}x")


if __name__ == "__main__":
    main()
