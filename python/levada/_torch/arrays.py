"""Tensors in the IR: views of `src/array`, whose shapes PyTorch has checked already."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from levada import _core
from levada._core import Expr
from levada._torch.numbers import Number, number
from levada._torch.writing import Index, expr, inside, nest, writer

Formula = Callable[[list[Expr]], Any]


class Array:
    def __init__(self, view: _core.View) -> None:
        self.view = view
        self.shape = view.shape
        self.rank = len(self.shape)
        self.dtype = view.dtype

    @property
    def order(self) -> list[int]:
        """The axes from slowest to fastest."""
        return writer().arrays.axis_order(self.view)

    @property
    def strides(self) -> list[Expr]:
        return writer().builder.strides(self.view)

    def axis(self, dim: int) -> int:
        return dim % max(self.rank, 1)

    def __getitem__(self, indices: Sequence[Index]) -> Number:
        """Broadcasts: further leading indices, and those of unit axes, are ignored."""
        own = zip(indices[len(indices) - self.rank :], self.shape, strict=True)
        return Number(self.view.at([0 if extent == 1 else index for index, extent in own]).load())

    def __setitem__(self, indices: Sequence[Index], element: Any) -> None:
        writer().builder.store(self.view.at(indices), number(element, self.dtype).value)

    def at(self, *indices: Index) -> Array:
        return Array(self.view.at(indices))

    def sliced(self, axis: int, start: Index, extent: Index, step: Index = 1) -> Array:
        return Array(self.view.sliced(axis, start, extent, step))

    def with_axes(self, axes: Iterable[int | None]) -> Array:
        """None is a new unit axis. Axes that are left out stay at their first element."""
        return Array(self.view.with_axes(list(axes)))

    def selected(self, axis: int, index: Index) -> Array:
        return self.sliced(axis, index, 1).with_axes(k for k in range(self.rank) if k != axis)

    def transposed(self, first: int = -2, second: int = -1) -> Array:
        axes = list(range(self.rank))
        if axes:
            axes[first], axes[second] = axes[second], axes[first]
        return self.with_axes(axes)

    def expanded(self, shape: Sequence[Index]) -> Array:
        array = self.with_axes([None] * (len(shape) - self.rank) + list(range(self.rank)))
        for axis, (own, extent) in enumerate(zip(array.shape, shape, strict=True)):
            if own != extent:
                array = array.sliced(axis, 0, extent, 0 if own == 1 else 1)
        return array

    def reshaped(self, shape: Sequence[Index]) -> Array:
        """A view where the strides allow one, and else a copy."""
        own = [axis for axis, extent in enumerate(self.shape) if extent != 1]
        if [self.shape[axis] for axis in own] == [extent for extent in shape if extent != 1]:
            axes = iter(own)
            return self.with_axes(None if extent == 1 else next(axes) for extent in shape)
        return Array(writer().arrays.reshape(self.view, shape)).expanded(shape)

    def windows(self, axis: int, count: Index, size: Index, step: Index, gap: Index = 1) -> Array:
        """`count` windows along `axis`, with the places in each as a new last axis."""
        doubled = self.with_axes([*range(self.rank), axis])
        return doubled.sliced(axis, 0, count, step).sliced(self.rank, 0, size, gap)

    def to(self, dtype: str) -> Array:
        return self if dtype == self.dtype else elementwise(lambda x: x.to(dtype), self)

    def copied(self, order: Sequence[int] | None = None) -> Array:
        return tabulate(self.shape, self.order if order is None else order, self.__getitem__)

    def fill(self, formula: Formula) -> None:
        """`formula` must read no element of this array but the one at its indices."""
        with nest(self.shape, self.order) as indices:
            self[indices] = formula(indices)

    def add(self, terms: Array) -> None:
        self.fill(lambda at: self[at] + terms[at])


def size_of(shape: Iterable[Index]) -> Expr:
    return expr(math.prod(shape))


def allocate(shape: Sequence[Index], dtype: str, order: Iterable[int] | None = None) -> Array:
    axes = list(range(len(shape)) if order is None else order)
    return Array(writer().builder.allocate_in_order(shape, dtype, axes))


def tabulate(shape: Sequence[Index], order: Iterable[int] | None, formula: Formula) -> Array:
    """A new array, of the dtype that `formula` gives."""
    axes = list(range(len(shape)) if order is None else order)
    ahead = writer().builder.hole()
    with nest(shape, axes) as indices:
        element: Number = formula(indices)
        with inside(ahead):
            result = allocate(shape, element.dtype, axes)
        result[indices] = element
    return result


def full(shape: Sequence[Index], value: Any, dtype: str, order: Any = None) -> Array:
    return tabulate(shape, order, lambda _: number(value, dtype))


def common_order(operands: Sequence[Array], rank: int) -> list[int]:
    return writer().arrays.iteration_order([operand.view for operand in operands], rank)


def broadcast_shape(operands: Sequence[Array]) -> list[Expr]:
    shape = [Expr(1)] * max(operand.rank for operand in operands)
    for operand in operands:
        for axis in range(-operand.rank, 0):
            shape[axis] = operand.shape[axis] if shape[axis] == 1 else shape[axis]
    return shape


def elementwise(function: Callable[..., Number], *operands: Array) -> Array:
    shape = broadcast_shape(operands)
    order = common_order(operands, len(shape))
    return tabulate(shape, order, lambda at: function(*(operand[at] for operand in operands)))


def as_array(result: _core.View | _core.Value) -> Array:
    """`src/array` gives a scalar where PyTorch has a tensor of rank 0."""
    if isinstance(result, _core.View):
        return Array(result)
    return tabulate([], None, lambda _: Number(result))


def reduce(name: str, array: Array, axes: Iterable[int], dtype: str | None = None) -> Array:
    """`np.<name>.reduce`, which keeps the axes."""
    return as_array(
        writer().arrays.reduce(name, array.view, list(axes), True, dtype or array.dtype)
    )


def matmul(left: Array, right: Array) -> Array:
    terms = right.sliced(right.rank - 2, 0, left.shape[-1])
    return as_array(writer().arrays.matmul(left.view, terms.view))


def variable(start: Number) -> Array:
    register = Array(writer().builder.variable(start.dtype))
    register[()] = start
    return register


def folded(combiner: str, start: Number, count: Index, term: Callable[[Expr], Number]) -> Number:
    """`start` and `count` terms, which are combined in any order."""
    builder, total = writer().builder, variable(start)
    body, index = builder.open_reduce(0, count, total.view, combiner)
    with inside(body):
        builder.combine(total.view, term(index).value, combiner)
    return total[()].now()


def copy_with_border(target: Array, source: Array, starts: Sequence[Index], value: Any) -> None:
    """Sets `target[i]` to `source[starts + i]`, or to `value` where that lies outside."""
    simplify = writer().builder.simplify
    for axis in target.order:
        start, extent = expr(starts[axis]), target.shape[axis]
        begin = simplify((-start).max(0).min(extent))
        end = simplify((source.shape[axis] - start).min(extent).max(begin))
        for first, count in ((Expr(0), begin), (end, simplify(extent - end))):
            if count != 0:
                target.sliced(axis, first, count).fill(lambda _: value)
        target = target.sliced(axis, begin, simplify(end - begin))
        source = source.sliced(axis, start + begin, simplify(end - begin))
    target.fill(lambda at: Number(source.view.at(at).load()))
