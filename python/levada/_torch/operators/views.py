"""Operators that only rearrange. Extents come from the result, so few are computed again."""

import functools
from collections.abc import Sequence
from typing import Any

from levada._core import Expr
from levada._torch.arrays import Array
from levada._torch.numbers import Number, as_index, where
from levada._torch.operators.registry import Kind, Result, aten, lowers
from levada._torch.writing import Index, less, writer

view = functools.partial(lowers, kind=Kind.VIEW)


@view(
    aten._unsafe_view,
    aten.alias,
    aten.detach,
    aten.squeeze,
    aten.unsqueeze,
    aten.view.default,
)
def reshape(out: Result, x: Array, *_: Any) -> Array:
    return x.reshaped(out.shape)


@view(aten.expand)
def expand(out: Result, x: Array, *_: Any) -> Array:
    return x.expanded(out.shape)


@view(aten.permute)
def permute(out: Result, x: Array, dims: Sequence[int]) -> Array:
    return x.with_axes(map(x.axis, dims))


@view(aten.t, aten.transpose.int)
def transpose(out: Result, x: Array, first: int = 0, second: int = -1) -> Array:
    return x.transposed(first, second)


def wrapped(position: Number | Index, extent: Expr) -> Expr:
    """A negative position counts from the end."""
    index = as_index(position)
    is_negative = writer().builder.decide(less(index, 0))
    if is_negative is None:
        return where(less(index, 0), index + extent, index).as_index()
    return index + extent if is_negative else index


@view(aten.slice.Tensor)
def sliced(out: Result, x: Array, dim: int, start: Any, _: Any, step: Any) -> Array:
    axis, simplify = x.axis(dim), writer().builder.simplify
    first = wrapped(0 if start is None else start, x.shape[axis]).max(0).min(x.shape[axis])
    return x.sliced(axis, simplify(first), out.shape[axis], as_index(step))


@view(aten.select.int)
def select(out: Result, x: Array, dim: int, index: Any) -> Array:
    return x.selected(x.axis(dim), wrapped(index, x.shape[dim]))


@view(aten.split_with_sizes)
def split(out: Result, x: Array, sizes: Sequence[Any], dim: int) -> list[Array]:
    parts, start = [], Expr(0)
    for size in map(as_index, sizes):
        parts.append(x.sliced(x.axis(dim), start, size))
        start += size
    return parts


@view(aten.diagonal.default)
def diagonal(out: Result, x: Array, offset: Any, first: int, second: int) -> Array:
    return Array(writer().arrays.diagonal(x.view, as_index(offset), first, second))


@view(aten.unfold)
def unfold(out: Result, x: Array, dim: int, size: int, step: int) -> Array:
    if x.rank == 0:
        return x.expanded(out.shape)
    return x.windows(x.axis(dim), out.shape[x.axis(dim)], size, step)
