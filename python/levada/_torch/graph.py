"""A graph of PyTorch's operators, in a form that is cheap to rewrite."""

from __future__ import annotations

import collections
import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch.fx.node import map_aggregate

from levada._torch.sizes import Size, dense_strides


@dataclasses.dataclass(frozen=True)
class Spec:
    """A tensor as eager mode would make it."""

    dtype: torch.dtype
    device: torch.device
    shape: tuple[Size, ...]
    strides: tuple[Size, ...]
    fills_storage: bool = True
    oddity: str = ""  # what keeps it from being a plain strided array

    def reshaped(self, shape: Sequence[Size]) -> Spec:
        strides = dense_strides(shape, range(len(shape)))
        return Spec(self.dtype, self.device, tuple(shape), strides)


@dataclasses.dataclass(frozen=True)
class Scalar:
    """A number that follows from the sizes and the numbers among the inputs."""

    expr: Any
    dtype: str


@dataclasses.dataclass(eq=False)
class Value:
    """An input or a result. One that is no tensor has no spec."""

    spec: Spec | None
    expr: Any = None  # of a symbolic number

    @property
    def tensor(self) -> Spec:
        assert self.spec is not None
        return self.spec


class Place(NamedTuple):
    file: str
    line: int
    module: str


@dataclasses.dataclass(eq=False)
class Node:
    """An ATen operator has all its arguments, in the order of its schema."""

    op: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    results: tuple[Value, ...]  # nested ones are flattened
    place: Place
    origin: Node | None = None  # what it was rewritten from

    @functools.cached_property
    def arguments(self) -> tuple[Any, ...]:
        return (*self.args, *self.kwargs.values())

    @functools.cached_property
    def operands(self) -> list[Value]:
        return leaves(self.arguments, Value)

    @property
    def result(self) -> Value:
        return self.results[0]

    @property
    def first_tensor(self) -> Value:
        return next(result for result in self.results if result.spec)

    def derived(self, op: Any, arguments: Sequence[Any], *results: Value) -> Node:
        return Node(op, tuple(arguments), {}, results, self.place, self.origin or self)


@dataclasses.dataclass(frozen=True)
class Graph:
    inputs: list[Value]
    attributes: dict[Value, Any]
    nodes: list[Node]
    outputs: tuple[Any, ...]
    ranges: dict[Any, Any]  # of the symbols
    frozen: frozenset[Value] | None  # the inputs that may be taken for constants, if any may

    @functools.cached_property
    def producers(self) -> dict[Value, Node]:
        return {result: node for node in self.nodes for result in node.results}

    @functools.cached_property
    def positions(self) -> dict[Node, int]:
        return {node: position for position, node in enumerate(self.nodes)}

    @functools.cached_property
    def users(self) -> dict[Value, list[Node]]:
        found = collections.defaultdict(list)
        for node in self.nodes:
            for operand in dict.fromkeys(node.operands):
                found[operand].append(node)
        return found

    @functools.cached_property
    def returned(self) -> set[Value]:
        return set(leaves(self.outputs, Value))

    def is_used(self, value: Value) -> bool:
        return bool(self.users[value]) or value in self.returned

    def only_user(self, value: Value) -> Node | None:
        users = self.users[value]
        return users[0] if len(users) == 1 and value not in self.returned else None

    def with_nodes(self, nodes: list[Node]) -> Graph:
        return dataclasses.replace(self, nodes=nodes)


def mapped(arguments: Any, on_value: Callable[[Value], Any], on_scalar: Callable[..., Any]) -> Any:
    def convert(leaf: Any) -> Any:
        kind = type(leaf)
        return on_value(leaf) if kind is Value else on_scalar(leaf) if kind is Scalar else leaf

    return map_aggregate(arguments, convert)


def leaves(arguments: Any, kind: type) -> list[Any]:
    found: list[Any] = []
    mapped(arguments, found.append, found.append)
    return [leaf for leaf in found if type(leaf) is kind]
