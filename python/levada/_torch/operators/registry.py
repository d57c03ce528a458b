"""The table of operators."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import torch

from levada._core import Expr
from levada._torch.arrays import Array, Formula, allocate, tabulate
from levada._torch.graph import Node
from levada._torch.numbers import Number

aten = torch.ops.aten
Lowering = TypeVar("Lowering", bound=Callable[..., Any])


class Kind(enum.Enum):
    """A lowering gets the operator's arguments in the order of its schema. But for a pointwise one,
    which maps numbers to a number, it gets a `Result` first and gives an array for each result."""

    VIEW = enum.auto()  # costs nothing, so each stage that needs it has its own
    POINTWISE = enum.auto()  # its operands are converted to the result's dtype
    COMPARISON = enum.auto()  # pointwise, in the operands' common dtype
    ARRAY = enum.auto()
    KERNEL = enum.auto()  # leads a stage, and takes in the pointwise operators after it

    @property
    def is_pointwise(self) -> bool:
        return self in (Kind.POINTWISE, Kind.COMPARISON)


@dataclasses.dataclass(frozen=True)
class Operator:
    kind: Kind
    lower: Callable[..., Any]
    leads: Callable[[Node], bool]  # whether a kernel gains by a stage of its own


def unchanged(element: Number, _: list[Expr]) -> Number:
    return element


@dataclasses.dataclass(frozen=True)
class Result:
    """The first one of an operator. A kernel passes each element through `finish`."""

    shape: list[Expr]
    dtype: str
    final_dtype: str
    wanted: tuple[bool, ...]  # which of all results are used
    finish: Callable[[Number, list[Expr]], Number] = unchanged

    @property
    def rank(self) -> int:
        return len(self.shape)

    def allocate(self, order: Iterable[int] | None = None) -> Array:
        return allocate(self.shape, self.final_dtype, order)

    def tabulate(self, order: Iterable[int] | None, formula: Formula) -> Array:
        return tabulate(self.shape, order, lambda at: self.finish(formula(at).to(self.dtype), at))

    def like(self, unfinished: Array) -> Array:
        if self.finish is unchanged:
            return unfinished
        return self.tabulate(unfinished.order, unfinished.__getitem__)


_OPERATORS: dict[Any, Operator] = {}


def lowers(
    *ops: Any, kind: Kind = Kind.ARRAY, leads: Callable[[Node], bool] = lambda _: True
) -> Callable[[Lowering], Lowering]:
    """A packet stands for all its overloads. The lowering is itself an operator, for rewrites."""

    def register(lower: Lowering) -> Lowering:
        _OPERATORS.update(dict.fromkeys((*ops, lower), Operator(kind, lower, leads)))
        return lower

    return register


def operator_for(op: Any) -> Operator | None:
    if isinstance(op, torch._ops.OpOverload) and op not in _OPERATORS:
        return None if op._schema.is_mutable else _OPERATORS.get(op.overloadpacket)
    return _OPERATORS.get(op)


def kind_of(node: Node) -> Kind:
    return _OPERATORS[node.op if node.op in _OPERATORS else node.op.overloadpacket].kind
