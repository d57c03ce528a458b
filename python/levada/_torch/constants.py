"""The results of a frozen graph's work on weights, kept for as long as those weights last."""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from typing import Any, NamedTuple

import torch

from levada._torch.eager import run_node
from levada._torch.graph import Graph, Node, Value
from levada._torch.sizes import Sizes


class _Kept(NamedTuple):
    stamps: list[tuple[int, int]]
    result: torch.Tensor
    # They keep the addresses from being used again, and say when a weight has gone.
    holders: list[Any]


class Constant:
    """One value. Modules of one class share a graph, so it is kept for each set of weights."""

    def __init__(self, value: Value, graph: Graph) -> None:
        self.value = value
        self._nodes: list[Node] = []
        needed = {value: None}
        for node in reversed(graph.nodes):
            if any(result in needed for result in node.results):
                needed.update(dict.fromkeys(node.operands))
                self._nodes.insert(0, node)
        self.sources = [each for each in needed if each not in graph.producers]
        self._kept: dict[tuple[int, ...], _Kept] = {}

    def find(self, values: dict[Value, Any]) -> torch.Tensor:
        weights = [values[source] for source in self.sources]
        key, stamps = tuple(map(id, weights)), list(map(_stamp, weights))
        kept = self._kept.get(key)
        if kept is None or kept.stamps != stamps:
            kept = self._kept[key] = _Kept(
                stamps, self._compute(weights), self._holders(key, weights)
            )
        return kept.result

    def _compute(self, weights: Iterable[torch.Tensor]) -> torch.Tensor:
        values = dict(zip(self.sources, weights, strict=True))
        with torch.no_grad():
            for node in self._nodes:
                values.update(zip(node.results, run_node(node, values, Sizes(())), strict=True))
        return values[self.value]

    def _holders(self, key: tuple[int, ...], weights: Iterable[torch.Tensor]) -> list[Any]:
        owner = weakref.ref(self)

        def forget(_: object) -> None:
            if constant := owner():
                constant._kept.pop(key, None)

        return [(each.untyped_storage(), weakref.ref(each, forget)) for each in weights]


def _stamp(weight: torch.Tensor) -> tuple[int, int]:
    """It changes with any write but one through `.data`, or to an inference tensor."""
    return weight.data_ptr(), 0 if weight.is_inference() else weight._version
