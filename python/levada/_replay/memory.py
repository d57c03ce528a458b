"""An entry's inputs in memory, with the strides and the overlap that they had."""

import contextlib
import math
import mmap
import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from levada import _core
from levada._replay.entries import Entry, Input, Stored

UNWRITTEN = 0xA5  # each byte of an element that has no value yet
_HUGE_PAGES_FROM = 4 << 20  # as in NumPy
_MAP_NORESERVE = getattr(mmap, "MAP_NORESERVE", 0x4000)  # Python names it from 3.13


def load(entry: Entry, dtype: str, stored: Stored) -> Any:
    """The elements of a file whose header the core has checked."""
    count, path = math.prod(stored.shape), entry.folder / stored.file
    elements = np.fromfile(path, dtype, count, offset=stored.header_bytes)
    if elements.size != count:
        raise _core.Refusal(f"the capture's file {stored.file!r} has been cut short")
    return elements.reshape(stored.shape)


class Inputs:
    """`values` has an argument for each input but the routines."""

    def __init__(self, entry: Entry) -> None:
        given = [each for each in entry.inputs if each.kind != "routine"]
        arrays = [each for each in given if each.kind == "array"]
        _require_room(entry, arrays)
        buffers = _allocate(entry.buffers, arrays)
        self.values = tuple(
            _view(each, buffers) if each.kind == "array" else _scalar(entry, each) for each in given
        )
        # An array that had not been written may overlap one that had.
        for each in sorted(arrays, key=lambda each: each.stored is not None):
            elements = (
                load(entry, each.dtype, each.stored) if each.stored else _unwritten(each.dtype)
            )
            np.copyto(_distinct(_view(each, buffers)), elements)
        self._saved: list[tuple[Any, Any]] = []

    def save(self, positions: Iterable[int]) -> None:
        """Keeps a copy of these arrays, for `restore`."""
        written = [_distinct(self.values[position]) for position in positions]
        self._saved = [(array, array.copy("K")) for array in written]

    def restore(self) -> None:
        for array, saved in self._saved:
            np.copyto(array, saved)


def _scalar(entry: Entry, given: Input) -> Any:
    return load(entry, given.dtype, given.stored)[()] if given.stored else np.int64(given.value)


def _unwritten(dtype: str) -> Any:
    return np.full(np.dtype(dtype).itemsize, UNWRITTEN, np.uint8).view(dtype).reshape(())


def _view(given: Input, buffers: list[Any]) -> Any:
    offset = given.offset if math.prod(given.shape) else 0  # an empty one need not be aligned
    return np.ndarray(given.shape, given.dtype, buffers[given.buffer], offset, given.strides)


def _distinct(array: Any) -> Any:
    """With one element along each axis that does not move."""
    return array[(*(slice(None if stride else 1) for stride in array.strides), ...)]


def _count(given: Input) -> int:
    pairs = zip(given.shape, given.strides, strict=True)
    return math.prod(extent if stride else min(extent, 1) for extent, stride in pairs)


def _bytes(given: Input) -> int:
    return _count(given) * np.dtype(given.dtype).itemsize


def _touched_bytes(given: Input) -> int:
    """A bound on the pages that hold its elements."""
    stretches, length = 1, np.dtype(given.dtype).itemsize
    for stride, extent in sorted(zip(map(abs, given.strides), given.shape, strict=True)):
        if stride <= length + mmap.PAGESIZE:
            length += max(extent - 1, 0) * stride
        else:
            stretches *= extent
    return stretches * (length + mmap.PAGESIZE) if _count(given) else 0


def _require_room(entry: Entry, arrays: list[Input]) -> None:
    touched = [0] * len(entry.buffers)
    for each in arrays:
        touched[each.buffer] += _touched_bytes(each)
    outputs = [math.prod(o.stored.shape) * np.dtype(o.dtype).itemsize for o in entry.outputs]
    # One file at a time is in memory too.
    needed = sum(map(min, touched, entry.buffers)) + max([0, *map(_bytes, arrays), *outputs])
    if needed > (there := os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE):
        raise _core.Refusal(
            f"its arrays need {needed / 2**30:,.1f} GiB of memory, and this machine has "
            f"{there / 2**30:,.1f} GiB"
        )


def _allocate(sizes: list[int], arrays: list[Input]) -> list[Any]:
    """Pages cost nothing until they are touched, so the gaps in a view are free."""
    filled = [0] * len(sizes)
    for each in arrays:
        filled[each.buffer] += _bytes(each)
    buffers = []
    for size, used in zip(sizes, filled, strict=True):
        memory = mmap.mmap(-1, size + 1, flags=mmap.MAP_PRIVATE | _MAP_NORESERVE)
        is_dense = _HUGE_PAGES_FROM <= size <= 2 * used
        with contextlib.suppress(OSError):  # a kernel without huge pages
            memory.madvise(mmap.MADV_HUGEPAGE if is_dense else mmap.MADV_NOHUGEPAGE)
        buffers.append(memory)
    return buffers
