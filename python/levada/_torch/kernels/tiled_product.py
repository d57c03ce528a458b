"""A product in tiles. Each is finished, with its bias, activation and residual, while in cache."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable

from levada import _core
from levada._core import Expr
from levada._torch.arrays import Array, allocate
from levada._torch.kernels.panels import PanelShape, Slab, Slabs, even_piece, part_length
from levada._torch.numbers import Number
from levada._torch.writing import (
    Index,
    expr,
    in_order,
    in_parallel,
    named,
    pieces,
    unraveled,
    work_of,
    writer,
)

_WIDEST_TILE = 256
_USUAL_EXTENT = 768  # stands for a dynamic one when the tiles are chosen
# What it costs to bring a tile its factors, as so many more rows or columns of it.
_PACKED_RIGHT, _LOOSE_RIGHT, _LEFT_IN_PLACE, _GATHERED_LEFT = 5, 12, 4, 10

# Fills a block with some rows of a group's left factor, given the group, the top row and the slab.
Gather = Callable[[Array, Expr, Expr, Slab], None]
# For a group and a row, gives what stores an element of that row in a column.
RowWriter = Callable[[Expr, Expr], Callable[[Expr, Number], None]]


@dataclasses.dataclass(frozen=True)
class Factors:
    """Those of `groups` products."""

    groups: Index
    rows: Index
    columns: Index
    left: Array | Gather  # an array by group, row and term
    right: Array  # by group, term and column, or packed
    slabs: Slabs | None  # for a right factor that is packed, or a left one that is gathered

    @property
    def is_packed(self) -> bool:
        return self.right.rank == 5


def multiply(result: Array, left: Array, right: Array, *, adds: bool = False) -> None:
    writer().builder.multiply_tiles(result.view, left.view, right.view, adds)


def even_part(extent: Index, most: int, grain: int) -> Expr:
    """As `even_piece`, for an extent that may be dynamic. `most` is a multiple of `grain`."""
    known = expr(extent).constant
    if known is not None:
        return Expr(min(even_piece(known, most, grain), known))
    count = named(pieces(extent, most).max(1))
    return named((pieces(pieces(extent, count), grain) * grain).min(most).max(1))


def multiply_in_tiles(factors: Factors, row_writer: RowWriter) -> None:
    shape = PanelShape.of(factors.right.dtype)
    most_rows, width = _tile_size(factors, shape)
    height = even_part(factors.rows, most_rows, shape.rows)
    grid = [factors.groups, named(pieces(factors.rows, height)), pieces(factors.columns, width)]
    terms = factors.slabs.runs * factors.slabs.length if factors.slabs else factors.right.shape[1]
    work = work_of(factors.groups, expr(factors.rows) + _PACKED_RIGHT, factors.columns, terms, 0.1)
    with in_parallel(math.prod(grid), work) as job:
        group, down, across = unraveled(job, grid)
        top, first = named(down * height), named(across * width)
        rows = part_length(top, height, factors.rows)
        columns = part_length(first, width, factors.columns)
        sums = allocate([most_rows, width], factors.right.dtype).sliced(0, 0, rows)
        _sum_tile(factors, sums, group, top, first, columns, most_rows)
        with in_parallel(rows) as row:
            write = row_writer(group, top + row)
            with in_parallel(columns) as column:
                write(first + column, Number(sums.at(row, column).view.load()))


def _sum_tile(
    factors: Factors, sums: Array, group: Expr, top: Expr, first: Expr, columns: Expr, most: int
) -> None:
    left, right, slabs, rows = factors.left, factors.right.at(group), factors.slabs, sums.shape[0]
    if isinstance(left, Array):
        left = left.at(group).sliced(0, top, rows)
    if not factors.is_packed:
        sums, right = sums.sliced(1, 0, columns), right.sliced(1, first, columns)
    if slabs is None:
        assert isinstance(left, Array)
        return multiply(sums, left, right)
    adds = slabs.count > 1
    if adds:
        sums.fill(lambda _: 0)
    gathered = None if isinstance(left, Array) else allocate([most, slabs.depth], sums.dtype)
    with in_order(slabs.count) as position:
        slab = slabs[position]
        start, depth = slab.first_run * slabs.length + slab.first, named(slab.runs * slab.length)
        if isinstance(left, Array):
            block = left.sliced(1, start, depth)
        else:
            assert gathered is not None
            block = gathered.sliced(0, 0, rows).sliced(1, 0, depth)
            left(block, group, top, slab)
        if not factors.is_packed:
            return multiply(sums, block, right.sliced(0, start, depth), adds=adds)
        width = right.shape[-1]
        with in_order(pieces(columns, width)) as panel:
            terms = right.at(position, first // width + panel).sliced(0, 0, depth)
            multiply(sums.sliced(1, panel * width, width), block, terms, adds=adds)


def _tile_size(factors: Factors, shape: PanelShape) -> tuple[int, int]:
    """The most rows and the columns for which the slowest processor is done soonest."""
    groups = expr(factors.groups).constant or 1
    rows, columns = (expr(n).constant or _USUAL_EXTENT for n in (factors.rows, factors.columns))
    panel = factors.right.shape[-1].constant if factors.is_packed else shape.width
    assert panel is not None
    right_cost = _PACKED_RIGHT if factors.is_packed else _LOOSE_RIGHT
    left_cost = _LEFT_IN_PLACE if isinstance(factors.left, Array) else _GATHERED_LEFT
    processors = _core.processor_count()
    # The left factor's block and the sums share the second cache with the passing panels.
    element_bytes = 4 if factors.right.dtype == "float32" else 8
    room = _core.cache_shares()[1] * 3 // 4 // element_bytes

    def duration(tile: tuple[int, int]) -> float:
        height, width = tile
        jobs = groups * math.ceil(rows / height) * math.ceil(columns / width)
        # With a part of a job to spare, since processors never keep quite in step.
        return (math.ceil(jobs / processors) + 0.2) * (height + right_cost) * (width + left_cost)

    tiles = []
    for width in range(panel, min(max(_WIDEST_TILE, panel), columns + panel - 1) + 1, panel):
        tallest = max(min(room // (shape.depth + width), 256) // shape.rows, 1) * shape.rows
        fewest = math.ceil(rows / tallest)
        for count in range(fewest, fewest + 4 * processors):
            tiles.append((math.ceil(rows / count / shape.rows) * shape.rows, width))
    return min(tiles, key=duration)
