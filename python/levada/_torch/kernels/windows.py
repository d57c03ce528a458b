"""Sliding windows that keep the channels apart: depthwise convolution and pooling."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from levada import _core
from levada._core import Expr
from levada._torch.arrays import Array, allocate, copy_with_border, full, variable
from levada._torch.kernels.panels import even_piece, part_length
from levada._torch.numbers import Number, as_index, number
from levada._torch.operators.registry import Result, unchanged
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

_MOST_WRITTEN_OUT = 25
_ABREAST = 4
_CHANNELS_IN_A_TILE = 64
_USUAL_EXTENT = 64  # stands for a dynamic one when the tiles are chosen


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


class Fold(NamedTuple):
    """What is done with a window. The last argument is its place in the result."""

    border: float  # what the padding holds, and what the fold starts from
    step: Callable[[Number, Number, Sequence[Index], list[Expr]], Number]  # so far, element, tap
    end: Callable[[Number, list[Expr]], Number] = unchanged


def has_channels_last(x: Array) -> bool:
    return x.shape[1] != 1 and x.strides[1] == 1


def slide(out: Result, x: Array, window: Window, fold: Fold) -> Array:
    """The result has the layout of `x`. On the CPU, the padding is made a tile at a time."""
    spatial = list(range(2, x.rank))
    order = [0, *spatial, 1] if has_channels_last(x) else [0, 1, *spatial]
    if not writer().is_for_cpu or window.stays_within:
        whole = window.padded(x, out.shape[2:], fold.border)
        return out.tabulate(order, lambda at: _one_window(whole, window, fold, at))

    result = out.allocate(order)
    channels, rows = _tile_size(out, x, window)
    grid = [out.shape[0], pieces(out.shape[2], rows), pieces(out.shape[1], channels)]
    with in_parallel(math.prod(grid), work_of(*out.shape, math.prod(window.size), 0.2)) as job:
        image, down, across = unraveled(job, grid)
        corner = [image, named(across * channels), named(down * rows), *[Expr(0)] * (x.rank - 3)]
        shape = [
            Expr(1),
            part_length(corner[1], channels, out.shape[1]),
            part_length(corner[2], rows, out.shape[2]),
            *out.shape[3:],
        ]
        tile = allocate([1, channels, *window.spans([rows, *out.shape[3:]])], x.dtype, order)
        used = tile.sliced(1, 0, shape[1]).sliced(2, 0, window.spans(shape[2:])[0])
        starts = window.source(corner[2:], [0] * len(spatial))
        part = x.sliced(0, image, 1).sliced(1, corner[1], shape[1])
        offsets = [start - pad for start, pad in zip(starts, window.padding, strict=True)]
        copy_with_border(used, part, [0, 0, *offsets], fold.border)

        def write(total: Number, at: list[Expr]) -> None:
            result[at] = out.finish(fold.end(total, at), at)

        _Tile(tile, corner, shape, order, window, fold).run(write)
    return result


def _one_window(source: Array, window: Window, fold: Fold, at: list[Expr]) -> Number:
    def step(total: Number, tap: Sequence[Index]) -> Number:
        return fold.step(total, source[[*at[:2], *window.source(at[2:], tap)]], tap, at)

    start = number(fold.border, source.dtype)
    if math.prod(window.size) <= _MOST_WRITTEN_OUT:
        taps = itertools.product(*map(range, window.size))
        return fold.end(functools.reduce(step, taps, start), at)
    total = variable(start)
    with nest(window.size, ordered=range(len(window.size))) as tap:
        total[()] = step(total[()], tap)
    return fold.end(total[()].now(), at)


@dataclasses.dataclass(frozen=True)
class _Tile:
    """Where vectors lie along the channels, neighbors in a line share their loads."""

    source: Array
    corner: list[Expr]
    shape: list[Expr]
    order: list[int]
    window: Window
    fold: Fold

    def run(self, write: Callable[[Number, list[Expr]], None]) -> None:
        size, dtype = self.window.size, self.source.dtype
        with nest(self.shape, self.order[:-2] if self.order[-1] == 1 else self.order[:-1]) as line:
            if math.prod(size) <= _MOST_WRITTEN_OUT:
                taps = list(itertools.product(*map(range, size)))
                start = number(self.fold.border, dtype)
                return self._along(
                    line, taps, lambda _: start, lambda it, at: write(it, self._place(at))
                )
            # A large window goes a row at a time, through the sums of one line.
            extents = [n if axis in self._inner_axes else 1 for axis, n in enumerate(self.shape)]
            sums = full(extents, self.fold.border, dtype, self.order)

            def keep(total: Number, at: list[Expr]) -> None:
                sums[[at[k] if k in self._inner_axes else 0 for k in range(len(at))]] = total

            with nest(size[:-1], ordered=range(len(size) - 1)) as row:
                self._along(line, [[*row, k] for k in range(size[-1])], sums.__getitem__, keep)
            with nest(extents, self.order) as inner:
                write(sums[inner], self._place([a + b for a, b in zip(line, inner, strict=True)]))

    @property
    def _inner_axes(self) -> list[int]:
        return self.order[-2:] if self.order[-1] == 1 else self.order[-1:]

    def _place(self, at: Sequence[Expr]) -> list[Expr]:
        return [first + index for first, index in zip(self.corner, at, strict=True)]

    def _along(
        self,
        line: list[Expr],
        taps: Sequence[Sequence[Index]],
        start: Callable[[list[Expr]], Number],
        end: Callable[[Number, list[Expr]], None],
    ) -> None:
        def neighbors(first: Expr, count: int, channel: Expr) -> None:
            places = [[line[0], channel, *line[2:-1], first + k] for k in range(count)]
            totals = list(map(start, places))
            for tap, (k, at) in itertools.product(taps, enumerate(places)):
                element = self.source[[*at[:2], *self.window.source(at[2:], tap)]]
                totals[k] = self.fold.step(totals[k], element, tap, self._place(at)).now()
            for total, at in zip(totals, places, strict=True):
                end(total, at)

        length = self.shape[-1]
        if self.order[-1] != 1:
            with in_parallel(length) as position:
                return neighbors(position, 1, line[1])
        for count, first, groups in (
            (_ABREAST, Expr(0), named(length // _ABREAST)),
            (1, named(length // _ABREAST * _ABREAST), named(length % _ABREAST)),
        ):
            if groups != 0:
                with in_parallel(groups) as group, in_parallel(self.shape[1]) as channel:
                    neighbors(first + group * count, count, channel)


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
