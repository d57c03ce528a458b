"""Weights in the order in which the runtime's product reads them."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import torch

from levada import _core
from levada._core import Expr
from levada._torch.writing import Index, named


class PanelShape(NamedTuple):
    """See `kernels::PanelShape`."""

    lanes: int
    width: int
    depth: int
    rows: int

    @classmethod
    def of(cls, dtype: object) -> PanelShape:
        return cls(*_core.panel_shape(4 if str(dtype).endswith("32") else 8))


def even_piece(extent: int, most: int, grain: int = 1) -> int:
    """The length of the fewest pieces of at most `most`, rounded up to a multiple of `grain`."""
    return math.ceil(extent / math.ceil(extent / most) / grain) * grain


class Slab(NamedTuple):
    """The terms from `first` to `first + length` in each of some runs."""

    first_run: Expr
    runs: Expr
    first: Expr
    length: Expr


class Slabs:
    """Cuts the terms of a sum, which lie in `runs` runs, into slabs as deep as a panel can be."""

    def __init__(self, runs: int, length: int, shape: PanelShape) -> None:
        self.runs, self.length = runs, length
        self.slab_length = min(even_piece(length, shape.depth, shape.lanes), length)
        self.slab_runs = even_piece(runs, max(shape.depth // length, 1))
        self.in_run = math.ceil(length / self.slab_length)
        self.count = math.ceil(runs / self.slab_runs) * self.in_run
        self.depth = self.slab_runs * self.slab_length

    def __getitem__(self, position: Expr) -> Slab:
        first_run = named(position // self.in_run * self.slab_runs)
        first = named(position % self.in_run * self.slab_length)
        runs = part_length(first_run, self.slab_runs, self.runs)
        return Slab(first_run, runs, first, part_length(first, self.slab_length, self.length))


def part_length(first: Expr, most: Index, whole: Index) -> Expr:
    """Of the piece that starts at `first`, a multiple of `most`."""
    rest = (Expr(0) + whole) % most
    return Expr(0) + most if rest == 0 else named((whole - first).min(most))


class Packed(NamedTuple):
    """Stands for a frozen weight of that shape. `panels` has the axes that `packed_shape` gives."""

    panels: Any
    shape: tuple[int, ...]


def packed_shape(groups: int, slabs: Slabs, columns: int, shape: PanelShape) -> tuple[int, ...]:
    """By group, slab, panel, term and column."""
    width = even_piece(columns, shape.width, shape.lanes)
    return groups, slabs.count, math.ceil(columns / width), slabs.depth, width


def pack(weights: torch.Tensor) -> torch.Tensor:
    """From the axes group, run, term and column."""
    groups, runs, length, columns = weights.shape
    shape = PanelShape.of(weights.dtype)
    slabs = Slabs(runs, length, shape)
    _, count, panels, depth, width = packed_shape(groups, slabs, columns, shape)
    spare = (
        *(0, panels * width - columns),
        *(0, -length % slabs.slab_length),
        *(0, -runs % slabs.slab_runs),
    )
    whole = torch.nn.functional.pad(weights, spare) if any(spare) else weights
    # From the runtime's pool, whose pages are huge.
    memory = _core.untouched_bytes(whole.numel() * whole.itemsize)
    result = torch.from_numpy(memory).view(whole.dtype).view(groups, count, panels, depth, width)
    return result.copy_(whole.reshape(groups, count, depth, panels, width).transpose(2, 3))
