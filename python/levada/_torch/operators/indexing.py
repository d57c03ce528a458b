"""Operators that take positions from a tensor. A bad one raises what eager mode raises."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from levada import _core
from levada._core import Expr
from levada._torch.arrays import Array, broadcast_shape, elementwise, full
from levada._torch.numbers import Number, maximum, minimum, number, ufunc, where
from levada._torch.operators.registry import Result, aten, lowers
from levada._torch.writing import NotCovered, is_within, less, nest, writer

_OUT_OF_BOUNDS = "index {} is out of bounds for dimension {} with size {}"
_COMBINERS: dict[str, Callable[[Number, Number], Number]] = {
    "add": Number.__add__,
    "amax": maximum,
    "amin": minimum,
    "mean": Number.__add__,
    "multiply": Number.__mul__,
    "prod": Number.__mul__,
    "sum": Number.__add__,
}


def _checked(position: Number, x: Array, axis: int, error: str, *, wraps: bool = False) -> Expr:
    given, extent = position.as_index(), x.shape[axis]
    fits = less(-extent - 1, given) & less(given, extent) if wraps else is_within(given, extent)
    values = [_core.index(each) for each in (given, axis, extent)]
    writer().builder.check(fits, error, _OUT_OF_BOUNDS, values)
    return where(less(given, 0), given + extent, given).as_index() if wraps else given


def _taken(out: Result, x: Array, axes: Sequence[int], arrays: Sequence[Array]) -> Array:
    """`x` at arrays of valid positions along `axes`. The axes keep their order in memory."""
    depth, others = len(broadcast_shape(arrays)), [k for k in range(x.rank) if k not in axes]
    first = axes[0] if list(axes) == list(range(axes[0], axes[-1] + 1)) else 0
    places = {axis: k if k < first else k + depth for k, axis in enumerate(others)}
    order: list[int] = []
    for axis in x.order:
        order += [places[axis]] if axis in places else range(first, first + depth)
    result = out.allocate(dict.fromkeys(order))
    with nest(out.shape, dict.fromkeys(order)) as at:
        source = {axis: at[place] for axis, place in places.items()}
        for axis, array in zip(axes, arrays, strict=True):
            source[axis] = array[at[first : first + depth]].as_index()
        result[at] = x[[source[axis] for axis in range(x.rank)]]
    return result


def _valid(positions: Array, x: Array, axis: int, error: str, *, wraps: bool = False) -> Array:
    def check(position: Number) -> Number:
        return number(_checked(position, x, axis, error, wraps=wraps), "int64")

    key, checked = (positions.view, x.shape[axis], wraps), writer().checked
    valid: Array = checked.get(key) or checked.setdefault(key, elementwise(check, positions))
    return valid


def _given(indices: Sequence[Array | None]) -> dict[int, Array]:
    found = {axis: index for axis, index in enumerate(indices) if index is not None}
    if any(index.dtype in ("bool", "uint8") for index in found.values()):
        raise NotCovered("with a mask")
    return found


@lowers(aten.index.Tensor, aten._unsafe_index.Tensor)
def index(out: Result, x: Array, indices: Sequence[Array | None]) -> Array:
    given = _given(indices)
    if any(extent == 0 for extent in broadcast_shape(list(given.values()))):
        return out.allocate()
    valid = [_valid(each, x, axis, "IndexError", wraps=True) for axis, each in given.items()]
    return _taken(out, x, list(given), valid)


@lowers(aten.embedding)
def embedding(out: Result, table: Array, indices: Array, *_: Any) -> Array:
    return _taken(out, table, [0], [_valid(indices, table, 0, "IndexError")])


@lowers(aten.index_select.default)
def index_select(out: Result, x: Array, dim: int, indices: Array) -> Array:
    if x.rank == 0:
        _valid(indices, x.reshaped([1]), 0, "IndexError")
        return x
    error = "IndexError" if x.axis(dim) == 0 or x.rank == 1 else "RuntimeError"
    listed = indices if indices.rank else indices.reshaped([1])
    return _taken(out, x, [x.axis(dim)], [_valid(listed, x, x.axis(dim), error)])


def _at_least_1d(x: Array) -> Array:
    return x if x.rank else x.reshaped([1])


@lowers(aten.gather.default)
def gather(out: Result, x: Array, dim: int, indices: Array, *_: Any) -> Array:
    x, axis = _at_least_1d(x), x.axis(dim)
    if any(extent == 0 for extent in out.shape):
        return out.allocate()

    def element(at: list[Expr]) -> Number:
        position = _checked(indices[at], x, axis, "RuntimeError")
        return x[[*at[:axis], position, *at[axis + 1 :]]]

    return out.tabulate(indices.order, element)


def scatter_into(
    target: Array, dim: int, indices: Array, source: Any, combine: Callable[..., Number]
) -> None:
    if any(extent == 0 for extent in indices.shape):
        return
    target, indices, axis = _at_least_1d(target), _at_least_1d(indices), target.axis(dim)
    with nest(indices.shape, indices.order, ordered=[axis]) as at:
        place = [*at[:axis], _checked(indices[at], target, axis, "RuntimeError"), *at[axis + 1 :]]
        term = source[at] if isinstance(source, Array) else source
        target[place] = combine(target[place], number(term, target.dtype))


def _latest(_: Number, new: Number) -> Number:
    return new


@lowers(aten.scatter.src, aten.scatter.value, aten.scatter.reduce, aten.scatter.value_reduce)
def scatter(out: Result, x: Array, dim: int, indices: Array, source: Any, how: str = "") -> Array:
    result = x.copied()
    scatter_into(result, dim, indices, source, _COMBINERS[how] if how else _latest)
    return result


lowers(aten.scatter_add.default)(functools.partial(scatter, how="add"))


@lowers(aten.scatter_reduce.two)
def scatter_reduce(
    out: Result, x: Array, dim: int, indices: Array, source: Array, how: str, includes_self: bool
) -> Array:
    result, combine = x.copied(), _COMBINERS[how]
    if not includes_self:  # any term will do as the start of an extreme
        start = source if how in ("amax", "amin") else int(how == "prod")
        scatter_into(result, dim, indices, start, _latest)
    scatter_into(result, dim, indices, source, combine)
    if how != "mean":
        return result
    counts = full(x.shape, int(includes_self), "int64")
    scatter_into(counts, dim, indices, 1, combine)
    divide = "divide" if out.dtype.startswith("float") else "floor_divide"
    return elementwise(lambda total, count: ufunc(divide, total, maximum(count, 1)), result, counts)


@lowers(aten.index_put.default, aten._unsafe_index_put.default)
def index_put(
    out: Result, x: Array, indices: Sequence[Array | None], values: Array, accumulates: bool
) -> Array:
    subscripts: list[Any] = [
        _core.Slice(None, None, None)
        if index is None
        else (index.to("bool") if index.dtype == "uint8" else index).view
        for index in indices
    ]
    result, source = x.copied(), values.to(x.dtype).view
    if accumulates:
        writer().arrays.update_at("add", result.view, subscripts, source)
    else:
        writer().arrays.assign_subscript(result.view, subscripts, source)
    return result
