"""Sums as NumPy and Python themselves compute them, for `reorder=False`."""

import math
from typing import Any

import numpy as np

from levada._library import native
from levada._library.intrinsics import in_python
from levada._library.parts import axes_of, scalar_or_array


def _by_numpy(result: Any, a: Any, axis: Any, keepdims: bool, initial: Any, where: Any) -> None:
    start = {} if initial is None else {"initial": initial}
    with np.errstate(all="ignore"):
        result[...] = np.add.reduce(a, axis, result.dtype, keepdims=keepdims, where=where, **start)


def exact_sum(result: Any, a: Any, axis: Any, keepdims: bool, initial: Any, where: Any) -> Any:
    """Fills `result`, which has the sum's shape and dtype, and gives it as NumPy would."""
    is_plain = (
        initial is None
        and where is True
        and a.dtype == result.dtype
        and a.dtype.name in ("float32", "float64")
    )
    is_whole = len(axes_of(axis, a.ndim)) == a.ndim if a.ndim else False
    if is_plain and is_whole and (a.ndim == 1 or a.flags.c_contiguous or a.flags.f_contiguous):
        step = a.strides[0] // a.itemsize if a.ndim == 1 else 1
        routine = "levada:pairwise_sum_" + a.dtype.name
        result[...] = native.call(routine, a, a.size, step, returns=a.dtype)
    else:  # the order depends on how NumPy buffers, so NumPy does it
        in_python(_by_numpy, result, a, axis, keepdims, initial, where)
    return scalar_or_array(result)


def compensated_sum(items: Any, total: Any) -> Any:
    """`sum` from Python 3.12 on, which keeps what adding its own floats loses (Neumaier, 1974)."""
    lost = 0.0
    for item in items:
        if type(total) is float and type(item) is float:
            large, small = (total, item) if abs(total) >= abs(item) else (item, total)
            total = total + item
            lost += large - total + small
        elif isinstance(item, int):
            total = total + item
        else:
            total, lost = _restored(total, lost) + item, 0.0
    return _restored(total, lost)


def _restored(total: Any, lost: float) -> Any:
    return total + lost if type(total) is float and lost != 0 and math.isfinite(lost) else total
