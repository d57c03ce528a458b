"""Normalizations and softmax."""

import math
from collections.abc import Sequence
from typing import Any

from levada._torch.arrays import Array, elementwise, full, reduce, size_of, tabulate
from levada._torch.numbers import Number, exp_of_negative, log, maximum, sqrt, where
from levada._torch.operators.reductions import axes_of
from levada._torch.operators.registry import Result, aten, lowers


def _moments(x: Array, axes: Sequence[int], then: Sequence[int] = ()) -> tuple[Array, Array]:
    """The mean and the variance, in float64. The axes in `then` are summed after the others."""
    count = size_of(x.shape[axis] for axis in (*axes, *then))

    def mean(terms: Array) -> Array:
        total = reduce("add", terms, axes)
        return elementwise(lambda it: it / count, reduce("add", total, then) if then else total)

    centers = mean(x.to("float64"))
    if x.dtype == "float64":
        return centers, mean(elementwise(lambda a, m: (a - m) * (a - m), x, centers))
    # The square of a float32 is exact in float64, which leaves enough digits for one pass.
    squares = mean(elementwise(lambda a: a.to("float64") * a, x))
    return centers, elementwise(lambda m, s: maximum(s - m * m, 0), centers, squares)


def _statistics(x: Array, eps: float, *axes: Sequence[int]) -> tuple[Array, Array]:
    """The mean, and the inverse of the standard deviation."""
    centers, spread = _moments(x, *axes)
    return centers.to(x.dtype), elementwise(lambda v: (1 / sqrt(v + eps)).to(x.dtype), spread)


def _normalized(x: Array, center: Array, scale: Array, weight: Any, bias: Any) -> Array:
    result = elementwise(lambda a, m, s: (a - m) * s, x, center, scale)
    if weight is not None:
        result = elementwise(Number.__mul__, result, weight)
    return result if bias is None else elementwise(Number.__add__, result, bias)


def _by_channel(vector: Array | None, x: Array) -> Any:
    return vector and vector.with_axes([0, *[None] * (x.rank - 2)])


@lowers(aten.native_layer_norm.default)
def layer_norm(
    out: Result, x: Array, shape: Sequence[Any], weight: Any, bias: Any, eps: float
) -> list[Array]:
    center, scale = _statistics(x, eps, range(x.rank - len(shape), x.rank))
    return [_normalized(x, center, scale, weight, bias), center, scale]


@lowers(aten.native_group_norm.default)
def group_norm(out: Result, x: Array, weight: Any, bias: Any, *rest: Any) -> list[Array]:
    *_, groups, eps = rest
    channels = [groups, x.shape[1] // groups]
    grouped = x.reshaped([x.shape[0], *channels, *x.shape[2:]])
    # With the channels last, a group is too short for a vector.
    center, scale = _statistics(grouped, eps, range(3, grouped.rank), [2])
    center, scale = center.with_axes([0, 1]), scale.with_axes([0, 1])

    def by_channel(by_group: Array) -> Array:
        table = tabulate(x.shape[:2], None, lambda at: by_group[at[0], at[1] // channels[1]])
        return table.with_axes([0, 1, *[None] * (x.rank - 2)])

    weight, bias = _by_channel(weight, x), _by_channel(bias, x)
    return [_normalized(x, by_channel(center), by_channel(scale), weight, bias), center, scale]


@lowers(aten._native_batch_norm_legit.no_stats)
def batch_norm_by_batch(out: Result, x: Array, weight: Any, bias: Any, *rest: Any) -> list[Array]:
    center, scale = _statistics(x, rest[-1], [0, *range(2, x.rank)])
    weight, bias = (_by_channel(each, x) for each in (weight, bias))
    return [
        _normalized(x, center, scale, weight, bias),
        center.with_axes([1]),
        scale.with_axes([1]),
    ]


@lowers(aten._native_batch_norm_legit_no_training.default)
def batch_norm(out: Result, x: Array, *rest: Any) -> list[Array]:
    """Only for where a backward graph wants the statistics too. Else it is rewritten."""
    weight, bias, center, spread = (_by_channel(each, x) for each in rest[:4])
    scale = elementwise(lambda v: 1 / sqrt(v + rest[-1]), spread)
    return [
        _normalized(x, center, scale, weight, bias),
        center.with_axes([0]),
        scale.with_axes([0]),
    ]


def _largest(x: Array, dim: int) -> Array:
    if any(extent == 0 for extent in x.shape):
        return full([], 0, x.dtype)
    return reduce("maximum", x, axes_of(x, dim))


@lowers(aten._softmax.default)
def softmax(out: Result, x: Array, dim: int, *_: Any) -> Array:
    powers = elementwise(lambda a, top: exp_of_negative(a - top), x, _largest(x, dim))
    shares = elementwise(lambda total: 1 / total, reduce("add", powers, axes_of(x, dim)))
    return elementwise(Number.__mul__, powers, shares)


@lowers(aten._safe_softmax.default)
def safe_softmax(out: Result, x: Array, dim: int, *_: Any) -> Array:
    """A row that is masked in full gives zeros."""
    x = x.to(out.dtype)
    tops = _largest(x, dim)
    return elementwise(
        lambda p, top: where(top.equals(-math.inf), 0, p), softmax(out, x, dim), tops
    )


@lowers(aten._log_softmax.default)
def log_softmax(out: Result, x: Array, dim: int, *_: Any) -> Array:
    tops = _largest(x, dim)
    totals = reduce(
        "add", elementwise(lambda a, top: exp_of_negative(a - top), x, tops), axes_of(x, dim)
    )
    return elementwise(lambda a, top, total: a - top - total, x, tops, elementwise(log, totals))
