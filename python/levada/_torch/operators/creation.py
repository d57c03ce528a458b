"""Operators that make tensors, from nothing or from whole parts of others."""

from collections.abc import Sequence
from typing import Any

from levada._core import Expr
from levada._torch.arrays import Array, common_order, copy_with_border, full
from levada._torch.numbers import as_index, number
from levada._torch.operators.registry import Result, aten, lowers
from levada._torch.operators.views import diagonal, wrapped
from levada._torch.writing import writer


@lowers(aten.full.default)
def filled(out: Result, _: Any, value: Any, *__: Any) -> Array:
    return full(out.shape, value, out.dtype)


@lowers(aten.scalar_tensor)
def scalar_tensor(out: Result, value: Any, *_: Any) -> Array:
    return full([], value, out.dtype)


@lowers(aten.empty.memory_format, aten.empty_strided, aten.empty_permuted, aten.new_empty_strided)
def empty(out: Result, *_: Any) -> Array:
    return full(out.shape, 0, out.dtype)


@lowers(aten.arange.start_step)
def arange(out: Result, start: Any, _: Any, step: Any, *__: Any) -> Array:
    wide = "float64" if out.dtype.startswith("float") else "int64"
    return out.tabulate(None, lambda at: number(at[0], wide) * step + start)


@lowers(aten.cat.default)
def cat(out: Result, parts: Sequence[Array], dim: int) -> Array:
    axis, start = dim % out.rank, Expr(0)
    parts = [part for part in parts if part.rank == out.rank and part.shape[axis] != 0]
    result = out.allocate(common_order(parts, out.rank) if parts else None)
    for part in parts:
        result.sliced(axis, start, part.shape[axis]).fill(part.__getitem__)
        start += part.shape[axis]
    return result


@lowers(aten.constant_pad_nd)
def pad(out: Result, x: Array, widths: Sequence[Any], value: Any) -> Array:
    before = [-as_index(width) for width in reversed(widths[::2])]
    result = out.allocate(x.order)
    copy_with_border(result, x, [Expr(0)] * (x.rank - len(before)) + before, value)
    return result


@lowers(aten.flip)
def flip(out: Result, x: Array, dims: Sequence[int]) -> Array:
    order = x.order
    for axis in map(x.axis, dims if x.rank else ()):
        x = x.sliced(axis, x.shape[axis] - 1, x.shape[axis], -1)
    return x.copied(order)


@lowers(aten.repeat)
def repeat(out: Result, x: Array, counts: Sequence[Any]) -> Array:
    x = x.with_axes([None] * (out.rank - x.rank) + list(range(x.rank)))
    paired = x.with_axes(each for axis in range(x.rank) for each in (None, axis))
    shape = [each for pair in zip(map(as_index, counts), x.shape, strict=True) for each in pair]
    return paired.expanded(shape).copied(range(len(shape))).reshaped(out.shape)


@lowers(aten.slice_scatter)
def slice_scatter(
    out: Result, x: Array, source: Array, dim: int, start: Any, _: Any, step: Any
) -> Array:
    axis, result = x.axis(dim), x.copied()
    first = wrapped(0 if start is None else start, x.shape[axis]).max(0).min(x.shape[axis])
    part = result.sliced(axis, writer().builder.simplify(first), source.shape[axis], as_index(step))
    part.fill(source.__getitem__)
    return result


@lowers(aten.select_scatter)
def select_scatter(out: Result, x: Array, source: Array, dim: int, index: Any) -> Array:
    result = x.copied()
    result.selected(x.axis(dim), wrapped(index, x.shape[dim])).fill(source.__getitem__)
    return result


@lowers(aten.diagonal_scatter)
def diagonal_scatter(out: Result, x: Array, source: Array, *which: Any) -> Array:
    result = x.copied()
    diagonal(out, result, *which).fill(source.__getitem__)
    return result
