"""What the library needs for views, for loops over elements and for planning an einsum."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from levada._core import Expr, Refusal
from levada._library import einsum_plan, layouts
from levada._reader import attributes, calls, containers, flow, iteration, numbers, operators
from levada._reader.context import Reader
from levada._reader.primitives.numpy_core import shape_of
from levada._reader.registry import primitive
from levada._reader.subscripts import assign, part
from levada._reader.values import Array, from_index, is_known, less_equal

_MAX_UNROLLED = 16


@primitive(layouts.settled)
def _settled(r: Reader, condition: Any) -> Any:
    return numbers.settled_truth(r, operators.truth(r, condition))


@primitive(layouts.unrolled)
def _unrolled(r: Reader, items: Any) -> Any:
    count = containers.length(r, items)
    is_few = r.builder.holds(less_equal(count, _MAX_UNROLLED))
    pinned = r.builder.pin(count) if is_few else None
    return items if pinned is None else iteration.unpack(r, items, pinned)


@primitive(layouts.choose)
def _choose(r: Reader, condition: Any, if_true: Any, if_false: Any) -> Any:
    truth = operators.truth(r, condition)
    return numbers.choose(r, [(truth, if_true), (~truth, if_false)])


@primitive(layouts.element)
def _element(r: Reader, array: Array, index: tuple[Any, ...]) -> Any:
    return part(r, array, array.view.at([numbers.to_index(r, each) for each in index]))


@primitive(layouts.tabulate)
def _tabulate(r: Reader, out: Array, formula: Any) -> Array:
    def nest(axes: list[int], position: dict[int, Expr]) -> None:
        if axes:
            bounds = Expr(0), out.view.shape[axes[0]]
            flow.loop(r, bounds, lambda k: nest(axes[1:], position | {axes[0]: k}))
        else:
            index = [position[axis] for axis in range(out.rank)]
            value = calls.call(r, formula, [from_index(k) for k in index])
            assign(r, out.viewed(out.view.at(index)), (), value)

    nest(r.arrays.axis_order(out.view), {})
    return out


@primitive(layouts.windows)
def _windows(r: Reader, array: Array, axis: int, size: Any) -> Array:
    return array.viewed(r.arrays.windows(array.view, axis, numbers.to_index(r, size)))


@primitive(layouts.diagonal_of)
def _diagonal_of(r: Reader, array: Array, offset: Any, first: int, second: int) -> Array:
    return array.viewed(r.arrays.diagonal(array.view, numbers.to_index(r, offset), first, second))


@primitive(layouts.memory_order)
def _memory_order(r: Reader, *arrays: Array) -> tuple[int, ...]:
    rank = max(array.rank for array in arrays)
    return tuple(r.arrays.iteration_order([array.view for array in arrays], rank))


@primitive(layouts.vectorized_parts)
def _vectorized_parts(r: Reader, function: np.vectorize) -> tuple[Any, ...]:
    names = "pyfunc", "otypes", "cache", "signature"
    pyfunc, otypes, cache, signature = (attributes.get(r, function, n) for n in names)
    return pyfunc, otypes, None, tuple(function.excluded), cache, signature


@primitive(np.broadcast_shapes)
def _broadcast_shapes(r: Reader, *shapes: Any) -> tuple[Any, ...]:
    extents = [shape_of(r, shape) for shape in shapes]
    for extent in (extent for shape in extents for extent in shape):
        r.check(less_equal(0, extent), ValueError, "negative dimensions are not allowed")
    return tuple(map(from_index, r.arrays.broadcast_shapes(extents)))


def _planned(function: Callable[..., Any], r: Reader, *args: Any) -> Any:
    if not is_known(args):
        raise Refusal("the subscripts of np.einsum must be known when the function is compiled")
    return r.evaluate(function, *args)


for _function in (
    einsum_plan.parse,
    einsum_plan.spelled,
    einsum_plan.next_pair,
    einsum_plan.optimized_order,
):
    primitive(_function)(functools.partial(_planned, _function))

primitive(layouts.is_constant)(lambda r, number: is_known(number))
