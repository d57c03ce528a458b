"""np.pad."""

from typing import Any

import numpy as np

from levada._core import Refusal
from levada._library import implements
from levada._library.layouts import choose, element, settled, tabulate
from levada._library.parts import along, empty_as, replaced

_STATISTICS = ("maximum", "minimum", "mean", "median")
# Each mode, and the one keyword that it takes.
_KEYWORDS = (
    ("constant", "constant_values"),
    ("linear_ramp", "end_values"),
    ("reflect", "reflect_type"),
    ("symmetric", "reflect_type"),
    ("edge", None),
    ("wrap", None),
    ("empty", None),
    *((mode, "stat_length") for mode in _STATISTICS),
)


@implements(np.pad)
def pad(array: Any, pad_width: Any, mode: Any = "constant", **kwargs: Any) -> Any:
    a = np.asarray(array)
    if callable(mode) or isinstance(pad_width, dict):
        raise Refusal("np.pad is not supported with a function as its mode or a dict of widths")
    if np.asarray(pad_width).dtype.kind != "i":
        raise TypeError("`pad_width` must be of integral type.")
    widths = _counts(pad_width, a.ndim)
    keywords: Any = [keyword for name, keyword in _KEYWORDS if name == mode]
    if not keywords or any(keyword != keywords[0] for keyword in kwargs):
        raise ValueError(f"mode '{mode}' is not supported, or not with these keywords")
    spans = [(before, n, after) for (before, after), n in zip(widths, a.shape, strict=True)]
    result = empty_as(a, [sum(span) for span in spans])
    inside = tuple([slice(before, before + n) for before, n, _ in spans])
    result[(*inside, ...)] = a
    if mode == "empty":
        return result
    for before, n, after in spans:
        if mode != "constant" and n == 0 and before + after > 0:
            raise ValueError("can't extend an empty axis using modes other than 'constant'")
    if mode == "constant" or settled(a.size > 0):
        for axis, span in enumerate(spans):
            # The corners are left to the last axis that they lie on.
            region = result[(slice(None),) * (axis + 1) + inside[axis + 1 :]]
            _pad_axis(region, axis, span, mode, kwargs.get(keywords[0]))
    return result


def _pairs(values: Any, rank: int) -> Any:
    """A value for each end of each axis."""
    depth = np.ndim(values)
    rows = tuple(values) if depth == 2 else (values,) if depth else ((values,),)
    if depth > 2 or len(rows) not in (1, rank) or not 1 <= len(rows[0]) <= 2:
        raise ValueError("operands could not be broadcast together to a pair for each axis")
    return [(rows[axis % len(rows)][0], rows[axis % len(rows)][-1]) for axis in range(rank)]


def _counts(values: Any, rank: int) -> Any:
    pairs = [(round(before), round(after)) for before, after in _pairs(values, rank)]
    for before, after in pairs:
        if settled(before < 0) or settled(after < 0):
            raise ValueError("index can't contain negative values")
    return pairs


def _pad_axis(region: Any, axis: int, span: Any, mode: str, option: Any) -> None:
    before, length, after = span
    core = region[along(axis, slice(before, before + length))]
    ends = region[along(axis, slice(before))], region[along(axis, slice(before + length, None))]
    if mode in ("reflect", "symmetric") and option == "odd" and settled(length > 1):
        _reflect_oddly(np.moveaxis(region, axis, 0), before, length, after, mode == "reflect")
    elif mode == "constant":
        ends[0][...], ends[1][...] = _values(option, core.ndim)[axis]
    elif mode == "linear_ramp":
        values, layers = _values(option, core.ndim)[axis], np.moveaxis(core, axis, 0)
        for side, width, step in ((0, before, 1), (-1, after, -1)):
            ramp = np.linspace(values[side], layers[side, ...], width, False, dtype=core.dtype)
            np.moveaxis(ends[side], axis, 0)[::step] = ramp
    elif mode in _STATISTICS:
        first, last = (length, length) if option is None else _counts(option, core.ndim)[axis]
        head = _statistic(mode, core[along(axis, slice(first))], axis)
        rest = core[along(axis, slice(max(length - last, 0), None))]
        ends[0][...], ends[1][...] = head, head if option is None else _statistic(mode, rest, axis)
    else:
        _copy_from_core(ends[0], core, axis, -before, mode)
        _copy_from_core(ends[1], core, axis, length, mode)


def _values(option: Any, rank: int) -> Any:
    """NumPy takes one pair as its own scalars, and a table as Python's."""
    values = np.asarray(0 if option is None else option)
    pairs = _pairs(values, rank)
    is_table = values.ndim == 2 and settled(len(values) > 1)
    return [(first.item(), last.item()) for first, last in pairs] if is_table else pairs


def _statistic(mode: str, chunk: Any, axis: int) -> Any:
    if mode in ("maximum", "minimum"):
        return (np.max if mode == "maximum" else np.min)(chunk, axis, keepdims=True)
    average = (np.mean if mode == "mean" else np.median)(chunk, axis, keepdims=True)
    return np.rint(average) if chunk.dtype.kind in "iu" else average


def _copy_from_core(end: Any, core: Any, axis: int, start: int, mode: str) -> None:
    def source(*at: int) -> Any:
        return element(core, replaced(at, axis, _folded(start + at[axis], core.shape[axis], mode)))

    tabulate(end, source)


def _folded(position: int, length: int, mode: str) -> Any:
    """The position in the core that one outside it repeats."""
    if mode == "edge":
        return choose(position < 0, 0, length - 1)
    if mode == "wrap":
        return position % max(length, 1)
    period = max(2 * length - (2 if mode == "reflect" else 0), 1)
    phase = position % period
    return min(phase, period - phase - (mode == "symmetric"))


def _reflect_oddly(layers: Any, before: int, length: int, after: int, skips_edge: bool) -> None:
    """Each round reflects as many whole periods as there are, about the elements at the ends."""
    skip = int(skips_edge)
    low, high = before, before + length - 1
    while low > 0 or high < len(layers) - 1:
        reach = (high - low + 1 - skip) // (length - skip) * (length - skip)
        left, right = min(reach, low), min(reach, len(layers) - 1 - high)
        for k in range(left):
            layers[low - 1 - k] = 2 * layers[low] - layers[low + skip + k]
        for k in range(right):
            layers[high + 1 + k] = 2 * layers[high] - layers[high - skip - k]
        low, high = low - left, high + right
