"""What the benchmarks of the PyTorch backend share."""

import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

FEWEST_ROUNDS = 7
TOLERANCE = 1e-4  # of a result's largest value


def require_same(found: Any, wanted: Any) -> float:
    """Gives the largest error."""
    pairs = zip(tree_leaves(found), tree_leaves(wanted), strict=True)
    errors = [
        float((ours - theirs).abs().max() / theirs.abs().max())
        for ours, theirs in pairs
        if isinstance(theirs, torch.Tensor)
    ]
    if not all(error <= TOLERANCE for error in errors):
        raise SystemExit(f"wrong answer: the errors are {errors}")
    return max(errors)


def medians(
    runners: Mapping[str, Callable[[Any], Any]], x: Any, seconds: float
) -> dict[str, float]:
    """They take turns, so that all meet the same noise."""
    times: dict[str, list[float]] = {name: [] for name in runners}
    end = time.perf_counter() + seconds
    while time.perf_counter() < end or min(map(len, times.values())) < FEWEST_ROUNDS:
        for name, runner in runners.items():
            start = time.perf_counter()
            runner(x)
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(each) for name, each in times.items()}
