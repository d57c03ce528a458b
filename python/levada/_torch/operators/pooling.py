"""Pooling, and its gradients."""

import contextlib
import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from levada._core import Expr
from levada._torch.arrays import Array, allocate, full, size_of, variable
from levada._torch.graph import Node
from levada._torch.kernels.windows import Fold, Window, slide
from levada._torch.numbers import Number, as_index, is_nan, maximum, number, where
from levada._torch.operators.indexing import scatter_into
from levada._torch.operators.registry import Kind, Result, aten, lowers
from levada._torch.writing import Index, NotCovered, in_order, named, nest, pieces, raveled

# For the position of a window: where it begins and ends along each axis, and its divisor.
Boxes = Callable[[Sequence[Expr]], tuple[list[tuple[Expr, Expr]], Expr]]


def _is_padded(node: Node) -> bool:
    """Without padding, a pool does better in one nest with what comes before it."""
    padding = node.arguments[3]
    return any(padding) if isinstance(padding, Sequence) else bool(padding)


def _lowest(dtype: str) -> float:
    if not dtype.startswith("float"):
        raise NotCovered("for integers")
    return -math.inf


def _slid(out: Result, x: Array, window: Window, fold: Fold) -> Array:
    if x.rank == len(window.size) + 2:
        return slide(out, x, window, fold)
    batched = dataclasses.replace(
        out, shape=[Expr(1), *out.shape], finish=lambda value, at: out.finish(value, at[1:])
    )
    return slide(batched, x.with_axes([None, *range(x.rank)]), window, fold).at(0)


@lowers(kind=Kind.KERNEL, leads=_is_padded)
def max_pool(out: Result, x: Array, *rest: Any) -> Array:
    """Where the positions are not needed. The last argument is the rank."""
    fold = Fold(_lowest(x.dtype), lambda top, element, *_: maximum(top, element))
    return _slid(out, x, Window.of(rest[-1], *rest[:5]), fold)


@contextlib.contextmanager
def _within(ranges: Sequence[tuple[Expr, Expr]]) -> Iterator[list[Expr]]:
    with contextlib.ExitStack() as loops:
        yield [loops.enter_context(in_order(end, begin)) for begin, end in ranges]


def _largest_in_boxes(out: Result, x: Array, boxes: Boxes, gaps: Sequence[Index]) -> list[Array]:
    """Each with its position in its plane. A NaN wins, and so does the first of equals."""
    rank = len(gaps)
    values, positions = out.allocate(x.order), allocate(out.shape, "int64", x.order)
    with nest(out.shape, x.order) as at:
        ranges, _ = boxes(at[-rank:])
        corner = [named(begin) for begin, _ in ranges]
        top = variable(number(_lowest(x.dtype), x.dtype))
        found = variable(number(raveled(corner, x.shape[-rank:]), "int64"))
        counts = [pieces(end - begin, gap) for (begin, end), gap in zip(ranges, gaps, strict=True)]
        with nest(counts, ordered=range(rank)) as tap:
            source = [first + gap * k for first, gap, k in zip(corner, gaps, tap, strict=True)]
            element = x[[*at[:-rank], *source]].now()
            wins = ((element > top[()]) | is_nan(element)).now()
            found[()] = where(wins, raveled(source, x.shape[-rank:]), found[()])
            top[()] = where(wins, element, top[()])
        values[at], positions[at] = top[()], found[()]
    return [values, positions]


def _largest(rank: int, out: Result, x: Array, *rest: Any) -> list[Array]:
    window = Window.of(rank, *rest[:5])

    def boxes(position: Sequence[Expr]) -> tuple[list[tuple[Expr, Expr]], Expr]:
        ranges, spans = [], window.spans([1] * rank)
        for k, first in enumerate(window.source(position, [0] * rank)):
            start, gap = first - window.padding[k], window.dilation[k]
            begin = start + pieces((-start).max(0), gap) * gap
            ranges.append((begin, (start + spans[k]).min(x.shape[k - rank])))
        return ranges, Expr(1)

    return _largest_in_boxes(out, x, boxes, window.dilation)


def _adaptive_largest(rank: int, out: Result, x: Array, _: Any) -> list[Array]:
    return _largest_in_boxes(
        out, x, _adaptive_boxes(out.shape[-rank:], x.shape[-rank:]), [1] * rank
    )


def _to_the_largest(rank: int, out: Result, gradient: Array, _: Array, *rest: Any) -> Array:
    def planes(array: Array) -> Array:
        return array.reshaped([*array.shape[:-rank], size_of(array.shape[-rank:])])

    result = full([*out.shape[:-rank], size_of(out.shape[-rank:])], 0, out.dtype)
    scatter_into(result, -1, planes(rest[-1]), planes(gradient), Number.__add__)
    return result.reshaped(out.shape)


def _undilated(rank: int, size: Any, stride: Any, padding: Any, ceil_mode: bool) -> Window:
    return Window.of(rank, size, stride, padding, 1, ceil_mode)


def _regular_boxes(window: Window, extents: Sequence[Expr], counts_padding: bool, by: Any) -> Boxes:
    def boxes(position: Sequence[Expr]) -> tuple[list[tuple[Expr, Expr]], Expr]:
        ranges, count = [], Expr(1)
        for k, first in enumerate(window.source(position, [0] * len(position))):
            pad, extent = window.padding[k], extents[k]
            begin, end = first - pad, (first - pad + window.size[k]).min(extent + pad)
            ranges.append((begin.max(0), end.min(extent)))
            count *= named(end - begin if counts_padding else end.min(extent) - begin.max(0))
        return ranges, count if by is None else as_index(by)

    return boxes


def _adaptive_boxes(counts: Sequence[Expr], extents: Sequence[Expr]) -> Boxes:
    def boxes(position: Sequence[Expr]) -> tuple[list[tuple[Expr, Expr]], Expr]:
        ranges = [
            (named(at * extent // count), named(((at + 1) * extent + count - 1) // count))
            for at, count, extent in zip(position, counts, extents, strict=True)
        ]
        return ranges, size_of(end - begin for begin, end in ranges)

    return boxes


def _average(rank: int, out: Result, x: Array, *rest: Any) -> Array:
    _lowest(x.dtype)
    window = _undilated(rank, *rest[:4])
    boxes = _regular_boxes(window, x.shape[-rank:], *rest[4:])

    fold = Fold(
        0,
        lambda total, element, *_: total + element,
        lambda total, at: total / boxes(at[-rank:])[1],
    )
    return _slid(out, x, window, fold)


def _adaptive_average(rank: int, out: Result, x: Array, _: Any) -> Array:
    pairs = list(zip(x.shape[-rank:], out.shape[-rank:], strict=True))
    if all(n.constant and count.constant and n % count == 0 for n, count in pairs):
        sizes = [n // count for n, count in pairs]
        return _average(rank, out, x, sizes, sizes, 0, False, True, None)
    boxes = _adaptive_boxes(out.shape[-rank:], x.shape[-rank:])

    def element(at: list[Expr]) -> Number:
        (ranges, count), total = boxes(at[-rank:]), variable(number(0, x.dtype))
        with _within(ranges) as source:
            total[()] = total[()] + x[[*at[:-rank], *source]]
        return total[()] / count

    return out.tabulate(x.order, element)


def _shared_out(rank: int, out: Result, gradient: Array, boxes: Boxes) -> Array:
    result = full(out.shape, 0, out.dtype)
    with nest(gradient.shape, ordered=range(out.rank - rank, out.rank)) as at:
        ranges, count = boxes(at[-rank:])
        share = (gradient[at] / count).now()
        with _within(ranges) as source:
            place = [*at[:-rank], *source]
            result[place] = result[place] + share
    return result


def _average_gradient(rank: int, out: Result, gradient: Array, _: Array, *rest: Any) -> Array:
    boxes = _regular_boxes(_undilated(rank, *rest[:4]), out.shape[-rank:], *rest[4:])
    return _shared_out(rank, out, gradient, boxes)


def _adaptive_gradient(rank: int, out: Result, gradient: Array, _: Array) -> Array:
    boxes = _adaptive_boxes(gradient.shape[-rank:], out.shape[-rank:])
    return _shared_out(rank, out, gradient, boxes)


_BY_NAME: dict[str, Callable[..., Any]] = {
    "max_pool{}d_with_indices": _largest,
    "max_pool{}d_with_indices_backward": _to_the_largest,
    "adaptive_max_pool{}d": _adaptive_largest,
    "adaptive_max_pool{}d_backward": _to_the_largest,
    "avg_pool{}d": _average,
    "avg_pool{}d_backward": _average_gradient,
    "_adaptive_avg_pool{}d": _adaptive_average,
    "_adaptive_avg_pool{}d_backward": _adaptive_gradient,
}
for _rank, (_name, _lowering) in itertools.product((2, 3), _BY_NAME.items()):
    _kind = Kind.KERNEL if _lowering is _average else Kind.ARRAY
    _register = lowers(getattr(aten, _name.format(_rank)).default, kind=_kind, leads=_is_padded)
    _register(functools.partial(_lowering, _rank))
