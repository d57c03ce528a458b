"""Attention a tile of scores at a time, with the softmax rescaled as larger scores turn up."""

from __future__ import annotations

import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterator

from levada._core import Expr
from levada._torch.arrays import (
    Array,
    allocate,
    elementwise,
    folded,
    full,
    matmul,
    reduce,
    tabulate,
)
from levada._torch.kernels.panels import PanelShape, part_length
from levada._torch.kernels.tiled_product import even_part, multiply
from levada._torch.numbers import Number, exp_of_negative, log, number, where
from levada._torch.writing import (
    in_order,
    in_parallel,
    less,
    named,
    pieces,
    unraveled,
    work_of,
    writer,
)

_MOST_QUERIES, _MOST_CAUSAL_QUERIES, _MOST_KEYS = 216, 72, 256
_QUERIES_IN_A_BAND = 256


@dataclasses.dataclass(frozen=True)
class Attention:
    """The arrays have the same stack axes, though several queries' heads may share a key's."""

    queries: Array
    keys: Array
    values: Array
    score: Callable[[Number, list[Expr]], Number]  # from a product, and its place among them all
    is_causal: bool = False
    spares_masked_rows: bool = False  # whether a row with no finite score gives zeros, or else NaN

    def masked_score(self, product: Number, at: list[Expr]) -> Number:
        score = self.score(product, at)
        return where(less(at[-2], at[-1]), -math.inf, score) if self.is_causal else score

    def shared_head(self, array: Array, head: list[Expr]) -> Array:
        shares = self.queries.shape[len(head) - 1] // array.shape[len(head) - 1]
        is_shared = array.shape[len(head) - 1] != self.queries.shape[len(head) - 1]
        return array.at(*head[:-1], head[-1] // shares if is_shared else head[-1])

    def divisor(self, total: Number) -> Number:
        return where(total.equals(0), 1, total) if self.spares_masked_rows else total


def attend(task: Attention, result: Array, log_totals: Array | None = None) -> None:
    """`log_totals` gets the logarithm of each row's sum, which a backward graph needs."""
    (_attend_in_tiles if writer().is_for_cpu else _attend_in_bands)(task, result, log_totals)


def _shift(top: Number) -> Number:
    return where(top.equals(-math.inf), 0, top)


def _attend_in_tiles(task: Attention, result: Array, log_totals: Array | None) -> None:
    *stack, count, depth = task.queries.shape
    length, size, dtype = task.keys.shape[-2], result.shape[-1], result.dtype
    shape = PanelShape.of(dtype)
    most = _MOST_CAUSAL_QUERIES if task.is_causal else _MOST_QUERIES
    height, width = even_part(count, most, shape.rows), even_part(length, _MOST_KEYS, shape.width)
    grid = [*stack, named(pieces(count, height))]
    with in_parallel(math.prod(grid), work_of(*stack, count, length, depth + size, 0.1)) as job:
        *head, down = unraveled(job, grid)
        top = named(down * height)
        rows = part_length(top, height, count)
        queries = task.queries.at(*head).sliced(0, top, rows)
        keys, values = (task.shared_head(each, head) for each in (task.keys, task.values))
        tile = allocate([height.constant or most, _MOST_KEYS + shape.width], dtype)
        sums = full([rows, size], 0, dtype)
        tops, totals = full([rows], -math.inf, dtype), full([rows], 0, dtype)
        end = named(length.min(top + rows)) if task.is_causal else length
        with in_order(pieces(end, width)) as across:
            first = named(across * width)
            columns = named((end - first).min(width))
            scores = tile.sliced(0, 0, rows).sliced(1, 0, columns)
            multiply(scores, queries, keys.sliced(0, first, columns).transposed())
            with in_parallel(rows) as row:
                line, place = scores.at(row), [*head, top + row]
                line.fill(lambda at: task.masked_score(line[at], [*place, first + at[0]]))
                _take_in(line, sums.at(row), tops.at(row), totals.at(row))
            multiply(sums, scores, values.sliced(0, first, columns), adds=True)
        with in_parallel(rows) as row:
            total = task.divisor(totals[[row]]).now()
            share = (1 / total).now()
            result.at(*head, top + row).fill(lambda at: sums[[row, *at]] * share)
            if log_totals is not None:
                log_totals[[*head, top + row]] = _shift(tops[[row]]) + log(total)


def _take_in(scores: Array, sums: Array, top: Array, total: Array) -> None:
    """Turns a row's scores into weights, and brings what the row has so far to their scale."""
    count = scores.shape[0]
    new_top = folded("maximum", top[()], count, lambda k: scores[[k]])
    shift = _shift(new_top).now()
    scores.fill(lambda at: exp_of_negative(scores[at] - shift))
    weight = folded("add", number(0, scores.dtype), count, lambda k: scores[[k]])
    factor = exp_of_negative(top[()] - shift).now()
    total[()] = total[()] * factor + weight
    top[()] = new_top
    sums.fill(lambda at: sums[at] * factor)


def _scores_of_band(task: Attention, keys: Array, top: Expr, rows: Expr) -> Array:
    """Those of some queries of all heads."""
    down = keys.rank - 2
    products = matmul(task.queries.sliced(down, top, rows), keys.transposed())

    def score(at: list[Expr]) -> Number:
        return task.masked_score(products[at], [*at[:down], top + at[down], at[-1]])

    return tabulate(products.shape, None, score)


@contextlib.contextmanager
def _bands(count: Expr) -> Iterator[tuple[Expr, Expr]]:
    height = even_part(count, _QUERIES_IN_A_BAND, 1)
    with in_order(pieces(count, height)) as band:
        top = named(band * height)
        yield top, part_length(top, height, count)


def _attend_in_bands(task: Attention, result: Array, log_totals: Array | None) -> None:
    """For a device, whose batched products take all heads at once."""
    down = result.rank - 2
    keys, values = (_for_each_head(task, each) for each in (task.keys, task.values))
    with _bands(result.shape[down]) as (top, rows):
        scores = _scores_of_band(task, keys, top, rows)
        shifts = elementwise(_shift, reduce("maximum", scores, [down + 1]))
        weights = elementwise(lambda s, shift: exp_of_negative(s - shift), scores, shifts)
        totals = elementwise(task.divisor, reduce("add", weights, [down + 1]))
        sums = matmul(weights, values)
        result.sliced(down, top, rows).fill(lambda at: sums[at] / totals[at])
        if log_totals is not None:
            logs = elementwise(lambda shift, total: shift + log(total), shifts, totals)
            log_totals.sliced(down, top, rows).fill(lambda at: logs[[*at, 0]])


def gradients_of(
    task: Attention, scale: Number, gradient: Array, result: Array, log_totals: Array
) -> list[Array]:
    """Of the queries, keys and values, by batch and head. The weights are computed again."""
    keys, values = (_for_each_head(task, each) for each in (task.keys, task.values))
    of_queries = allocate(task.queries.shape, keys.dtype)
    of_keys, of_values = (full(each.shape, 0, each.dtype) for each in (keys, values))
    with _bands(result.shape[2]) as (top, rows):
        given, made, logs, queries = (
            each.sliced(2, top, rows)
            for each in (gradient, result, log_totals.with_axes([0, 1, 2, None]), task.queries)
        )
        scores = _scores_of_band(task, keys, top, rows)
        weights = elementwise(lambda s, total: exp_of_negative(s - total), scores, logs)
        usual = reduce("add", elementwise(Number.__mul__, given, made), [3])
        of_weights = matmul(given, values.transposed())
        of_scores = elementwise(lambda w, g, u: w * (g - u) * scale, weights, of_weights, usual)
        of_queries.sliced(2, top, rows).fill(matmul(of_scores, keys).__getitem__)
        of_keys.add(matmul(of_scores.transposed(), queries))
        of_values.add(matmul(weights.transposed(), given))
    heads = task.keys.shape[1]
    shares = keys.shape[1] // heads
    by_key = [each.windows(1, heads, shares, shares) for each in (of_keys, of_values)]
    return [of_queries, *(reduce("add", each, [4]).selected(4, 0) for each in by_key)]


def _for_each_head(task: Attention, array: Array) -> Array:
    shape = [*task.queries.shape[:-2], *array.shape[-2:]]
    if shape == array.shape:
        return array
    return tabulate(shape, None, lambda at: task.shared_head(array, at[:-2])[at[-2:]])
