"""Repeating and rotating elements."""

import math
from typing import Any

import numpy as np

from levada._library import implements
from levada._library.intrinsics import has_order
from levada._library.joining import gather_into
from levada._library.layouts import choose, element, is_constant, settled, tabulate
from levada._library.parts import along, as_tuple, axis_of, replaced, with_rank


@implements(np.tile)
def tile(A: Any, reps: Any) -> Any:
    counts = as_tuple(reps)
    a = with_rank(A, len(counts))
    counts = (1,) * (a.ndim - len(counts)) + counts
    pairs = tuple(zip(counts, a.shape, strict=True))
    result = np.empty([extent for pair in pairs for extent in pair], a.dtype)
    if not settled(has_order(a, "C")) and settled(math.prod(counts) == 1):
        return np.array(a)
    result[...] = a[(None, slice(None)) * a.ndim]
    return result.reshape([count * extent for count, extent in pairs])


@implements(np.repeat, np.ndarray.repeat)
def repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    a = with_rank(a, 1)
    if isinstance(repeats, np.ndarray):
        if not np.can_cast(repeats.dtype, np.intp):
            raise TypeError("Cannot cast the counts to dtype('int64') according to the rule 'safe'")
    elif not np.ndim(repeats):
        return _repeated_evenly(a, int(repeats), axis)
    counts = np.asarray(repeats, np.intp)
    if counts.ndim > 1:
        raise ValueError("object too deep for desired array")
    if settled(counts.size == 1):
        return _repeated_evenly(a, counts.item(), axis)
    a, axis = (np.ravel(a), 0) if axis is None else (a, axis_of(axis, a.ndim))
    if len(counts) != a.shape[axis]:
        raise ValueError("operands could not be broadcast together")
    total = 0
    for count in counts:
        if count < 0:
            raise ValueError("repeats may not contain negative values.")
        total += int(count)
    runs, end = np.empty(total, a.dtype if a.ndim == 1 else np.intp), 0
    for k in range(len(counts)):
        start, end = end, end + int(counts[k])
        runs[start:end] = a[k] if a.ndim == 1 else k
    if a.ndim == 1:
        return runs
    return gather_into(np.empty(replaced(a.shape, axis, total), a.dtype), a, axis, runs)


def _repeated_evenly(a: Any, count: int, axis: Any) -> Any:
    after = a.ndim if axis is None else axis_of(axis, a.ndim) + 1
    result = np.empty((*a.shape[:after], count, *a.shape[after:]), a.dtype)
    result[...] = a[along(after, None)]
    if axis is None:
        return np.ravel(result)
    return result.reshape(replaced(a.shape, after - 1, a.shape[after - 1] * count))


@implements(np.resize)
def resize(a: Any, new_shape: Any) -> Any:
    flat = np.ravel(a)
    result = np.empty(as_tuple(new_shape), flat.dtype)
    target = np.ravel(result)
    if settled(len(flat) == 0):
        target[:] = 0
    else:
        for start in range(0, len(target), len(flat)):
            run = target[start : start + len(flat)]
            tabulate(run, lambda k: element(flat, (k,)))
    return result


@implements(np.roll)
def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    a = np.asarray(a)
    if axis is None:
        return roll(np.ravel(a), shift, 0).reshape(a.shape)
    axes, shifts = [axis_of(k, a.ndim) for k in as_tuple(axis)], as_tuple(shift)
    if np.ndim(shift) > 1 or (len(shifts) != len(axes) and 1 not in (len(shifts), len(axes))):
        raise ValueError("'shift' and 'axis' should be scalars or 1D sequences of one length")
    totals = [0] * a.ndim
    for k in tuple(range(len(axes) if len(shifts) == 1 else len(shifts))):
        totals[axes[k % len(axes)]] += int(shifts[k % len(shifts)])
    offsets = [_within_one_turn(total, n) for total, n in zip(totals, a.shape, strict=True)]

    def source(*at: int) -> Any:
        return element(a, tuple([_wrapped(k, offsets[i], a.shape[i]) for i, k in enumerate(at)]))

    return tabulate(np.empty_like(a), source)


def _within_one_turn(shift: int, length: int) -> int:
    """A shift by one stays a constant, which lets the optimizer peel the ends off a loop."""
    return shift if is_constant(shift) and -1 <= shift <= 1 else shift % max(length, 1)


def _wrapped(position: int, shift: int, length: int) -> Any:
    source = position - shift
    if is_constant(shift) and shift <= 0:
        return choose(source < length, source, source - length) if shift else position
    return choose(source < 0, source + length, source)
