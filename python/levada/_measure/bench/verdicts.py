"""Whether times differ by more than their noise. Each time stands for a whole process.

Noise scales times, so the tests are on logarithms. They are Student's for pairs and Welch's
otherwise, with the extremes trimmed once there are enough times (Tukey and McLaughlin 1963; Yuen
1974), so that one disturbed process hides nothing.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

# The chance that a comparison of equals finds a difference in any of its rows.
FALSE_ALARMS = 0.02
# A verdict of "same" is firm if it rules out a change of this much beyond the threshold.
_MARGIN = 0.10
_LARGEST_LOGARITHM = 100


class Verdict(NamedTuple):
    word: str  # "faster", "slower" or "same"
    ratio: float  # of the new time to the old
    low: float
    high: float
    is_firm: bool


class _Estimate(NamedTuple):
    mean: float
    variance: float  # of that mean
    freedom: float


def judge(
    old: Sequence[float], new: Sequence[float], *, is_paired: bool, threshold: float, risk: float
) -> Verdict:
    """The true ratio lies outside the verdict's interval with a chance of `risk`."""
    if is_paired:
        change = _trimmed(np.log(new) - np.log(old))
    else:
        change = _difference(_trimmed(np.log(old)), _trimmed(np.log(new)))
    reach = float(stdtrit(change.freedom, 1 - risk / 2)) * math.sqrt(change.variance)
    low, high, least = change.mean - reach, change.mean + reach, math.log1p(threshold)
    word = "same"
    if abs(change.mean) > max(reach, least):
        word = "slower" if change.mean > 0 else "faster"
    is_firm = word != "same" or max(-low, high) < math.log1p(threshold + _MARGIN)
    ratio, low, high = (math.exp(min(x, _LARGEST_LOGARITHM)) for x in (change.mean, low, high))
    return Verdict(word, ratio, low, high, is_firm)


def _trimmed(values: np.ndarray) -> _Estimate:
    count = len(values)
    cut = max(0, count - 3) // 5  # from each end: none of seven, and towards a fifth of many
    kept = np.sort(values)[cut : count - cut]
    squares = count * np.var(np.clip(values, kept[0], kept[-1]))
    freedom = len(kept) - 1
    return _Estimate(float(kept.mean()), float(squares) / (len(kept) * freedom), freedom)


def _difference(old: _Estimate, new: _Estimate) -> _Estimate:
    variance = old.variance + new.variance
    spread = old.variance**2 / old.freedom + new.variance**2 / new.freedom
    return _Estimate(new.mean - old.mean, variance, variance**2 / spread if spread else 1)
