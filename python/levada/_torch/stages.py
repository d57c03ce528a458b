"""Cutting a graph into stages, each of which becomes one program."""

from __future__ import annotations

import dataclasses
import functools
import re
from collections.abc import Container, Iterable, Iterator
from typing import Any

from levada._torch.epilogues import Epilogues
from levada._torch.graph import Graph, Node, Value
from levada._torch.operators.registry import Kind, kind_of, operator_for

# A run of this many nodes ends where a repeated layer does, so that the next can share its code.
_LONG_RUN = 12
_LONGEST_RUN = 48


@dataclasses.dataclass(eq=False)
class Stage:
    """A run of nodes, or a kernel and its epilogue: the pointwise nodes and views that follow it.

    Attention that is written out is a product, its epilogue, and then the nodes in `attention`: a
    softmax, some views and a second product.
    """

    nodes: list[Node]
    has_kernel: bool = False
    attention: list[Node] = dataclasses.field(default_factory=list)
    views: list[Node] = dataclasses.field(default_factory=list)  # that its nodes need
    inputs: list[Value] = dataclasses.field(default_factory=list)
    outputs: list[Value] = dataclasses.field(default_factory=list)

    @property
    def own(self) -> list[Node]:
        return self.nodes + self.attention

    @functools.cached_property
    def name(self) -> str:
        return " + ".join(dict.fromkeys(node.place.module for node in self.own))

    @property
    def device(self) -> Any:
        return self.nodes[0].first_tensor.tensor.device


def steps_of(graph: Graph, eager: Container[Node], exposed: Container[Value]) -> list[Stage | Node]:
    """In order. A node among them runs in PyTorch."""
    cutter = _Cutter(graph, eager, exposed)
    steps = list(cutter.steps())
    read = {value for step in steps if isinstance(step, Stage) for value in cutter.connect(step)}
    for step in steps:
        if isinstance(step, Stage):
            made = (result for node in step.own for result in node.results if result.spec)
            step.outputs = [value for value in made if value in read or value in exposed]
    return steps


class _Cutter:
    def __init__(self, graph: Graph, eager: Container[Node], exposed: Container[Value]) -> None:
        self._graph, self._eager = graph, eager
        self._epilogues = Epilogues(graph, eager, exposed)
        self._shown: set[Node] = set()

    def steps(self) -> Iterator[Stage | Node]:
        waiting: dict[Node, Stage] = {}  # by their last node
        run: list[Node] = []
        for node in self._graph.nodes:
            if node not in self._epilogues.taken and self._leads(node):
                nodes, attention = self._epilogues.of(node)
                stage = Stage(nodes, True, attention)
                self._epilogues.taken.update(stage.own)
                waiting[stage.own[-1]] = stage
            is_plain = node not in self._epilogues.taken and node not in self._eager
            if is_plain and kind_of(node) is Kind.VIEW:
                continue
            if run and (node in self._eager or node in waiting or (is_plain and _ends(run, node))):
                yield Stage(run)
                run = []
            if node in self._eager:
                yield from self._views_for(node.operands)
                yield node
            elif node in waiting:
                yield waiting.pop(node)
            elif is_plain:
                run.append(node)
        if run:
            yield Stage(run)
        yield from self._views_for(self._graph.returned)

    def connect(self, stage: Stage) -> list[Value]:
        """Finds its views and its inputs."""
        known = {result for node in stage.own for result in node.results}
        pending = [operand for node in reversed(stage.own) for operand in reversed(node.operands)]
        while pending:
            if (value := pending.pop()) in known:
                continue
            if (view := self._view_that_gives(value)) is None:
                known.add(value)
                stage.inputs.append(value)
            else:
                known.update(view.results)
                stage.views.append(view)
                pending += view.operands
        stage.views.sort(key=self._graph.positions.__getitem__)
        return stage.inputs

    def _view_that_gives(self, value: Value) -> Node | None:
        node = self._graph.producers.get(value)
        is_view = node is not None and node not in self._eager and kind_of(node) is Kind.VIEW
        return node if is_view else None

    def _views_for(self, values: Iterable[Value]) -> list[Node]:
        """PyTorch makes the views that it gets, so they alias as in eager mode."""
        pending, found = list(values), []
        while pending:
            view = self._view_that_gives(pending.pop())
            if view is not None and view not in self._shown:
                self._shown.add(view)
                found.append(view)
                pending += view.operands
        return sorted(found, key=self._graph.positions.__getitem__)

    def _leads(self, node: Node) -> bool:
        found = None if node in self._eager else operator_for(node.op)
        return found is not None and found.kind is Kind.KERNEL and found.leads(node)


def _ends(run: list[Node], node: Node) -> bool:
    def layer(of: Node) -> list[str]:
        return re.findall(r"\b\d+\b", of.place.module)[:1]

    is_long = len(run) >= _LONG_RUN and layer(node) != layer(run[-1])
    moves = node.first_tensor.tensor.device != run[0].first_tensor.tensor.device
    return is_long or len(run) >= _LONGEST_RUN or moves
