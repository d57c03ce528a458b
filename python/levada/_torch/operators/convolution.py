"""Convolutions of any rank, and their gradients. Results have the channels last."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from levada._core import Expr
from levada._torch.arrays import Array, allocate, copy_with_border, full, matmul, reduce, size_of
from levada._torch.kernels.panels import Packed, PanelShape, Slab, Slabs
from levada._torch.kernels.tiled_product import Factors, Gather, multiply_in_tiles
from levada._torch.kernels.windows import Fold, Window, has_channels_last, slide
from levada._torch.numbers import Number, as_index, multiply_add
from levada._torch.operators.products import suits_tiles
from levada._torch.operators.registry import Kind, Result, aten, lowers
from levada._torch.writing import (
    Index,
    NotCovered,
    constant,
    in_parallel,
    inside,
    is_within,
    nest,
    unraveled,
    writer,
)

_FEW_CHANNELS = 16


def is_depthwise(weight_shape: Sequence[Any], groups: Any) -> bool:
    return bool(weight_shape[1] == 1 and weight_shape[0] == groups)


def taps_in_a_run(weight_shape: Sequence[int], dilation: Sequence[Any], groups: int) -> int:
    """With few channels, the taps along the last axis are gathered as one run."""
    lie_together = groups == 1 and dilation[-1] == 1
    return weight_shape[-1] if lie_together and weight_shape[1] < _FEW_CHANNELS else 1


def _channels_last(rank: int) -> list[int]:
    return [0, *range(2, rank), 1]


@lowers(aten.convolution.default, kind=Kind.KERNEL)
def convolution(
    out: Result,
    x: Array,
    weight: Array | Packed,
    bias: None,  # a rewrite has made it an addition
    stride: Any,
    padding: Any,
    dilation: Any,
    is_transposed: bool,
    _: Any,
    groups: Any,
) -> Array:
    window = Window.of(x.rank - 2, weight.shape[2:], stride, padding, dilation)
    groups = constant(as_index(groups))
    if any(extent == 0 for extent in (*x.shape, *out.shape)):
        return out.like(full(out.shape, 0, out.dtype))
    if isinstance(weight, Array):
        if is_transposed:
            return out.like(_spread(out.shape, x, weight, window, groups))
        if is_depthwise(weight.shape, groups):
            return _depthwise(out, x, weight, window)
        if not suits_tiles(x):
            return out.like(_by_one_product(out.shape, x, weight, window, groups))
    return _in_tiles(out, x, weight, window, groups)


def _depthwise(out: Result, x: Array, weight: Array, window: Window) -> Array:
    taps = weight.copied([*range(1, x.rank), 0]) if has_channels_last(x) else weight

    def step(total: Number, element: Number, tap: Sequence[Index], at: list[Expr]) -> Number:
        return multiply_add(element, taps[[at[1], 0, *tap]], total)

    return slide(out, x, window, Fold(0, step))


def _matrices(weight: Array, groups: int) -> Array:
    """By group, term and column, where the terms go through the channels of each tap."""
    shape: list[Index] = [groups, weight.shape[0] // groups, size_of(weight.shape[1:])]
    return weight.with_axes(_channels_last(weight.rank)).reshaped(shape).transposed()


def _rows(x: Array, groups: int) -> Array:
    """By group, position and channel."""
    shape: list[Index] = [size_of([x.shape[0], *x.shape[2:]]), groups, x.shape[1] // groups]
    return x.with_axes(_channels_last(x.rank)).reshaped(shape).transposed(0, 1)


def _from_rows(rows: Array, shape: Sequence[Expr]) -> Array:
    channels_last = rows.transposed(0, 1).reshaped([shape[0], *shape[2:], shape[1]])
    return channels_last.with_axes([0, len(shape) - 1, *range(1, len(shape) - 1)])


def _patches(x: Array, counts: Sequence[Expr], window: Window, groups: int) -> Array:
    """By group, position and term."""
    patches, rank = window.padded(x, counts, 0), x.rank
    for k, count in enumerate(counts):
        patches = patches.windows(
            2 + k, count, window.size[k], window.stride[k], window.dilation[k]
        )
    channels = x.shape[1] // groups
    grouped = patches.windows(1, groups, channels, channels)
    ordered = grouped.with_axes([1, 0, *range(2, grouped.rank)]).copied(range(grouped.rank))
    terms = size_of(ordered.shape[rank:])
    return ordered.reshaped([groups, size_of([x.shape[0], *counts]), terms])


def _by_one_product(
    shape: Sequence[Expr], x: Array, weight: Array, window: Window, groups: int
) -> Array:
    rows = matmul(_patches(x, shape[2:], window, groups), _matrices(weight, groups))
    return _from_rows(rows, shape)


def _in_tiles(out: Result, x: Array, weight: Array | Packed, window: Window, groups: int) -> Array:
    sizes = list(map(constant, weight.shape))
    columns, positions = sizes[0] // groups, [out.shape[0], *out.shape[2:]]
    together = taps_in_a_run(sizes, window.dilation, groups)
    slabs = Slabs(math.prod(window.size) // together, together * sizes[1], PanelShape.of(x.dtype))
    is_one_to_one = all(size == 1 for size in (*window.size, *window.stride))
    left: Array | Gather
    if is_one_to_one and all(pad == 0 for pad in window.padding):
        left = _rows(x if has_channels_last(x) else x.copied(_channels_last(x.rank)), groups)
    else:
        left = _gatherer(x, positions, window, sizes[1], together)
    right = weight.panels if isinstance(weight, Packed) else _matrices(weight, groups)
    result = out.allocate(_channels_last(x.rank))

    def row_writer(group: Expr, row: Expr) -> Callable[[Expr, Number], None]:
        image, *position = unraveled(row, positions)

        def write(column: Expr, element: Number) -> None:
            at = [image, group * columns + column, *position]
            result[at] = out.finish(element, at)

        return write

    multiply_in_tiles(Factors(groups, size_of(positions), columns, left, right, slabs), row_writer)
    return result


def _gatherer(
    x: Array, positions: Sequence[Expr], window: Window, channels: int, together: int
) -> Gather:
    padding: Sequence[Index] = window.padding
    if together > 1 or not has_channels_last(x):
        x, padding = window.padded(x, positions[1:], 0, _channels_last(x.rank)), [0] * len(padding)
    pixels = x.with_axes(_channels_last(x.rank))
    if together > 1:  # the run goes on into the pixels that follow
        flat = pixels.reshaped([*pixels.shape[:-2], pixels.shape[-2] * channels])
        pixels = flat.windows(x.rank - 2, x.shape[-1] - together + 1, together * channels, channels)
    taps = [*window.size[:-1], window.size[-1] // together]

    def gather(block: Array, group: Expr, top: Expr, slab: Slab) -> None:
        with in_parallel(block.shape[0]) as row:
            image, *position = unraveled(top + row, positions)
            with in_parallel(slab.runs) as run:
                padded = window.source(position, unraveled(slab.first_run + run, taps))
                source = [index - pad for index, pad in zip(padded, padding, strict=True)]
                target = block.at(row).sliced(0, run * slab.length, slab.length)
                terms = pixels.at(image, *source).sliced(
                    0, group * channels + slab.first, slab.length
                )
                tests = zip(source, x.shape[2:], padding, strict=True)
                _copy_if(target, terms, [is_within(at, n) for at, n, pad in tests if pad != 0])

    return gather


def _copy_if(target: Array, source: Array, conditions: Sequence[Any]) -> None:
    """Else it fills with zeros."""
    if not conditions:
        return target.fill(source.__getitem__)
    then, otherwise = writer().builder.open_if(functools.reduce(operator.and_, conditions))
    with inside(then):
        target.fill(source.__getitem__)
    with inside(otherwise):
        target.fill(lambda _: 0)


def _spread(shape: Sequence[Expr], x: Array, weight: Array, window: Window, groups: int) -> Array:
    """The transposed convolution: each pixel of `x` adds to a window of the result."""
    order, counts = _channels_last(x.rank), x.shape[2:]
    whole = full([*shape[:2], *window.spans(counts)], 0, x.dtype, order)
    pixels = _rows(x, groups)
    by_group = weight.windows(0, groups, weight.shape[0] // groups, weight.shape[0] // groups)
    taps = by_group.with_axes([*range(2, x.rank), 0, x.rank, 1]).copied(range(x.rank + 1))
    with nest(window.size, ordered=range(len(counts))) as tap:
        terms = _from_rows(matmul(pixels, taps.at(*tap)), [*shape[:2], *counts])
        part = whole
        for k, start in enumerate(window.source([0] * len(counts), tap)):
            part = part.sliced(2 + k, start, counts[k], window.stride[k])
        part.add(terms)
    result = allocate(shape, x.dtype, order)
    copy_with_border(result, whole, [0, 0, *window.padding], 0)
    return result


def _weight_gradient(
    small: Array, large: Array, weight: Array, window: Window, groups: int
) -> Array:
    """`small` has a pixel for each window of `large`."""
    patches = _patches(large, small.shape[2:], window, groups)
    sums = matmul(_rows(small, groups).transposed(), patches)
    channels_last = sums.reshaped([weight.shape[0], *weight.shape[2:], weight.shape[1]])
    return channels_last.with_axes([0, weight.rank - 1, *range(1, weight.rank - 1)])


@lowers(aten.convolution_backward.default)
def gradients(
    out: Result, gradient: Array, x: Array, weight: Array, _: Any, *rest: Any
) -> list[Array | None]:
    stride, padding, dilation, is_transposed, _, groups, _ = rest
    window = Window.of(x.rank - 2, weight.shape[2:], stride, padding, dilation)
    groups = constant(as_index(groups))
    if any(extent == 0 for extent in (*x.shape, *gradient.shape)):
        raise NotCovered("for an empty tensor")
    backwards = _by_one_product if is_transposed else _spread
    pair = (x, gradient) if is_transposed else (gradient, x)
    return [
        backwards(x.shape, gradient, weight, window, groups) if out.wanted[0] else None,
        _weight_gradient(*pair, weight, window, groups) if out.wanted[1] else None,
        reduce("add", gradient, [0, *range(2, x.rank)]).with_axes([1]) if out.wanted[2] else None,
    ]
