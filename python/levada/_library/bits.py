"""Bits packed into bytes."""

from typing import Any

import numpy as np

from levada._library import implements
from levada._library.intrinsics import has_order
from levada._library.lanes import each_lane, lanes_along, load, store
from levada._library.layouts import settled
from levada._library.parts import axis_of


def _shift(bit: Any, bitorder: str) -> Any:
    return np.uint8(bit if bitorder == "little" else 7 - bit)


def _convert(a: Any, axis: Any, bitorder: str, length_for: Any, fill: Any) -> Any:
    """Calls `fill(lane, target)` with lanes of the result, of length `length_for(len(lane))`."""
    if bitorder not in ("big", "little"):
        raise ValueError("'order' must be either 'little' or 'big'")
    a = np.ravel(a) if axis is None else np.atleast_1d(a)
    axis = axis_of(axis or 0, a.ndim)
    shape = (*a.shape[:axis], length_for(a.shape[axis]), *a.shape[axis + 1 :])
    is_fortran = settled(has_order(a, "F")) and not settled(has_order(a, "C"))
    result = np.empty(shape, np.uint8, "F" if is_fortran else "C")
    each_lane(fill, lanes_along(a, axis), lanes_along(result, axis))
    return result


@implements(np.packbits)
def packbits(a: Any, /, axis: Any = None, bitorder: str = "big") -> Any:
    def byte_at(lane: Any, k: int, bits: Any) -> Any:
        byte = np.uint8(0)
        for bit in bits:
            byte |= np.uint8(load(lane, 8 * k + bit) != 0) << _shift(bit, bitorder)
        return byte

    def fill(lane: Any, target: Any) -> None:
        whole = len(lane) // 8
        for k in range(whole):
            store(target, k, byte_at(lane, k, tuple(range(8))))
        if len(lane) % 8:
            store(target, whole, byte_at(lane, whole, range(len(lane) % 8)))

    if np.asarray(a).dtype.kind not in "biu":
        raise TypeError("Expected an input array of integer or boolean data type")
    return _convert(a, axis, bitorder, lambda bits: (bits + 7) // 8, fill)


@implements(np.unpackbits)
def unpackbits(a: Any, /, axis: Any = None, count: Any = None, bitorder: str = "big") -> Any:
    def length_for(size: int) -> Any:
        if count is None:
            return 8 * size
        if count < -8 * size:
            raise ValueError("-count larger than number of elements")
        return int(count) + 8 * size * int(count < 0)

    def fill(lane: Any, target: Any) -> None:
        whole = min(len(lane), len(target) // 8)
        for k in range(whole):
            for bit in tuple(range(8)):
                store(target, 8 * k + bit, load(lane, k) >> _shift(bit, bitorder) & 1)
        for k in range(8 * whole, len(target)):
            byte = load(lane, whole) if k < 8 * len(lane) else np.uint8(0)
            store(target, k, byte >> _shift(k % 8, bitorder) & 1)

    if np.asarray(a).dtype != np.uint8:
        raise TypeError("Expected an input array of unsigned byte data type")
    return _convert(a, axis, bitorder, length_for, fill)
