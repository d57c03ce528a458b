"""Sliding windows that keep the channels apart: depthwise convolution and pooling."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

from levada import _core
from levada._core import Expr
from levada._torch.arrays import Array, allocate, copy_with_border, variable
from levada._torch.kernels.panels import even_piece, part_length
from levada._torch.numbers import Number, as_index
from levada._torch.operators.registry import Result
from levada._torch.writing import (
    Index,
    constant,
    in_parallel,
    named,
    nest,
    pieces,
    unraveled,
    work_of,
    writer,
)

_MOST_WRITTEN_OUT = 49
_CHANNELS_IN_A_TILE = 64
_USUAL_EXTENT = 64  # stands for a dynamic one when the tiles are chosen

# Gives the element at a place in the window.
Taps = Callable[[Sequence[Index]], Number]


@dataclasses.dataclass(frozen=True)
class Window:
    """Each list has an item for each axis after the batch and the channels."""

    size: list[int]
    stride: list[Expr]
    padding: list[Expr]
    dilation: list[Expr]
    may_overhang: bool  # the last window, as under `ceil_mode`

    @classmethod
    def of(
        cls,
        rank: int,
        size: Any,
        stride: Any,
        padding: Any,
        dilation: Any,
        may_overhang: bool = False,
    ) -> Window:
        """From ATen's arguments, where one number serves all axes and no stride is the size."""

        def each(given: Any) -> list[Expr]:
            items = list(given) if isinstance(given, Sequence) else [given]
            return list(map(as_index, items * rank if len(items) == 1 else items))

        sizes = list(map(constant, each(size)))
        return cls(sizes, each(stride or sizes), each(padding), each(dilation), may_overhang)

    def spans(self, counts: Sequence[Index]) -> list[Expr]:
        """The elements that so many windows in a row cover."""
        axes = zip(counts, self.size, self.stride, self.dilation, strict=True)
        return [stride * (count - 1) + gap * (size - 1) + 1 for count, size, stride, gap in axes]

    def source(self, position: Sequence[Index], tap: Sequence[Index]) -> list[Expr]:
        """In the input with its padding."""
        axes = zip(position, tap, self.stride, self.dilation, strict=True)
        return [stride * at + gap * step for at, step, stride, gap in axes]

    @property
    def stays_within(self) -> bool:
        return not self.may_overhang and all(pad == 0 for pad in self.padding)

    def padded(self, x: Array, counts: Sequence[Index], value: Any, order: Any = None) -> Array:
        """What so many windows cover of `x` and its padding. With `order`, it is a new array."""
        if order is None and self.stays_within:
            return x
        result = allocate([*x.shape[:2], *self.spans(counts)], x.dtype, order or x.order)
        copy_with_border(result, x, [0, 0, *(-pad for pad in self.padding)], value)
        return result

    def fold(self, start: Number, step: Callable[[Number, Sequence[Index]], Number]) -> Number:
        """Goes through the places of a window in order."""
        if math.prod(self.size) <= _MOST_WRITTEN_OUT:
            return functools.reduce(step, itertools.product(*map(range, self.size)), start)
        total = variable(start)
        with nest(self.size, ordered=range(len(self.size))) as tap:
            total[()] = step(total[()], tap)
        return total[()].now()


def has_channels_last(x: Array) -> bool:
    return x.shape[1] != 1 and x.strides[1] == 1


def slide(
    out: Result,
    x: Array,
    window: Window,
    border: Any,
    element: Callable[[Taps, list[Expr]], Number],
) -> Array:
    """The result has the layout of `x`. The padding, of `border`, is made a tile at a time."""
    spatial = list(range(2, x.rank))
    order = [0, *spatial, 1] if has_channels_last(x) else [0, 1, *spatial]

    def computed(source: Array, inside: Sequence[Expr], at: list[Expr]) -> Number:
        return element(lambda tap: source[[*inside[:2], *window.source(inside[2:], tap)]], at)

    if not writer().is_for_cpu or window.stays_within:
        whole = window.padded(x, out.shape[2:], border)
        return out.tabulate(order, lambda at: computed(whole, at, at))

    result = out.allocate(order)
    channels, rows = _tile_size(out, x, window)
    grid = [out.shape[0], pieces(out.shape[2], rows), pieces(out.shape[1], channels)]
    with in_parallel(math.prod(grid), work_of(*out.shape, math.prod(window.size), 0.2)) as job:
        image, down, across = unraveled(job, grid)
        corner = [image, named(across * channels), named(down * rows), *[Expr(0)] * (x.rank - 3)]
        shape = [
            1,
            part_length(corner[1], channels, out.shape[1]),
            part_length(corner[2], rows, out.shape[2]),
            *out.shape[3:],
        ]
        tile = allocate([1, channels, *window.spans([rows, *out.shape[3:]])], x.dtype, order)
        used = tile.sliced(1, 0, shape[1]).sliced(2, 0, window.spans(shape[2:])[0])
        starts = window.source(corner[2:], [0] * len(spatial))
        part = x.sliced(0, image, 1).sliced(1, corner[1], shape[1])
        offsets = [start - pad for start, pad in zip(starts, window.padding, strict=True)]
        copy_with_border(used, part, [0, 0, *offsets], border)
        with nest(shape, order) as inside:
            at = [first + index for first, index in zip(corner, inside, strict=True)]
            result[at] = out.finish(computed(tile, inside, at), at)
    return result


def _tile_size(out: Result, x: Array, window: Window) -> tuple[int, int]:
    """Its channels and its rows of the result."""
    count, height, *others = (extent.constant or _USUAL_EXTENT for extent in out.shape[1:])
    channels = even_piece(count, _CHANNELS_IN_A_TILE, 8) if has_channels_last(x) else 1
    channels = min(channels, count)
    steps = math.prod(stride.constant or 1 for stride in window.stride)
    row_bytes = 4 * channels * math.prod(others) * steps
    room = _core.cache_shares()[1] // 4
    most = max(room // row_bytes, window.size[0])
    return channels, even_piece(height, most) if out.shape[2].constant else most
