"""Reductions and scans."""

import functools
from collections.abc import Sequence
from typing import Any

from levada._torch.arrays import Array, as_array, elementwise, reduce, size_of
from levada._torch.numbers import maximum, number
from levada._torch.operators.registry import Result, aten, lowers
from levada._torch.writing import writer

Dims = Sequence[int] | int | None


def axes_of(x: Array, dims: Dims) -> list[int]:
    """No dims mean all."""
    listed = [dims] if isinstance(dims, int) else dims
    return [x.axis(dim) for dim in listed] if listed and x.rank else list(range(x.rank))


def mean_of(x: Array, axes: Sequence[int]) -> Array:
    count = size_of(x.shape[axis] for axis in axes)
    return elementwise(lambda total: total / count, reduce("add", x, axes))


def _reduced(name: str, out: Result, x: Array, dims: Dims = None, *_: Any) -> Array:
    return reduce(name, x.to(out.dtype), axes_of(x, dims)).reshaped(out.shape)


def _reduced_wholly(name: str, out: Result, x: Array, *_: Any) -> Array:
    return _reduced(name, out, x)


for _name, _by_dims, _whole in (
    ("add", aten.sum.dim_IntList, aten.sum.default),
    ("multiply", aten.prod.dim_int, aten.prod.default),
    ("maximum", aten.amax, aten.max.default),
    ("minimum", aten.amin, aten.min.default),
):
    lowers(_by_dims)(functools.partial(_reduced, _name))
    lowers(_whole)(functools.partial(_reduced_wholly, _name))


@lowers(aten.any.default, aten.any.dim, aten.any.dims)
def any_of(out: Result, x: Array, dims: Dims = None, *_: Any) -> Array:
    axes = [] if isinstance(dims, Sequence) and not dims else axes_of(x, dims)
    return reduce("logical_or", x.to("bool"), axes).reshaped(out.shape)


@lowers(aten.mean.dim)
def mean(out: Result, x: Array, dims: Dims, *_: Any) -> Array:
    return mean_of(x.to(out.dtype), axes_of(x, dims)).reshaped(out.shape)


@lowers(aten.mean.default)
def mean_of_all(out: Result, x: Array, *_: Any) -> Array:
    return mean(out, x, None)


@lowers(aten.var_mean.correction)
def var_mean(out: Result, x: Array, dims: Dims, correction: Any, *_: Any) -> list[Array]:
    axes, wide = axes_of(x, dims), x.to("float64")
    centers = mean_of(wide, axes)
    squares = reduce("add", elementwise(lambda a, m: (a - m) * (a - m), wide, centers), axes)
    count = number(size_of(x.shape[axis] for axis in axes), "float64")
    freedom = maximum(count - (1 if correction is None else correction), 0)
    spread = elementwise(lambda total: total / freedom, squares)
    return [spread.reshaped(out.shape), centers.reshaped(out.shape)]


@lowers(aten.var.correction)
def var(out: Result, *arguments: Any) -> Array:
    return var_mean(out, *arguments)[0]


def _position(largest: bool, out: Result, x: Array, dim: int | None, *_: Any) -> Array:
    found = writer().arrays.arg_extreme(largest, x.view, dim if x.rank else None, True)
    return as_array(found).reshaped(out.shape)


def _extreme(largest: bool, out: Result, x: Array, dim: int, *_: Any) -> list[Array]:
    value = _reduced("maximum" if largest else "minimum", out, x, dim)
    return [value, _position(largest, out, x, dim)]


lowers(aten.argmax)(functools.partial(_position, True))
lowers(aten.argmin)(functools.partial(_position, False))
lowers(aten.max.dim)(functools.partial(_extreme, True))
lowers(aten.min.dim)(functools.partial(_extreme, False))


def _scanned(name: str, out: Result, x: Array, dim: int, *_: Any) -> Array:
    x, wide = x.to(out.dtype), "float64" if out.dtype == "float32" else out.dtype
    return Array(writer().arrays.accumulate(name, x.view, dim, wide)) if x.rank else x


lowers(aten.cumsum.default)(functools.partial(_scanned, "add"))
lowers(aten.cumprod.default)(functools.partial(_scanned, "multiply"))
