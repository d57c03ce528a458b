"""Cutting a graph into stages, each of which becomes one program."""

from __future__ import annotations

import dataclasses
import functools
import heapq
import re
from collections.abc import Container, Iterable, Iterator
from typing import Any

from levada._torch.graph import Graph, Node, Value
from levada._torch.operators.registry import Kind, aten, kind_of, operator_for
from levada._torch.operators.views import permute, reshape, transpose

# A run of this many nodes ends where a repeated layer does, so that the next can share its code.
_LONG_RUN = 12
_LONGEST_RUN = 48
_LONGEST_EPILOGUE = 32
_SOFTMAXES = (aten._softmax.default, aten._safe_softmax.default)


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
        return next(result.spec.device for result in self.nodes[0].results if result.spec)


def rearranges(node: Node) -> bool:
    """Whether it shows each element of its operand once."""
    found = operator_for(node.op)
    is_same_size = node.op is aten.expand.default and (
        node.result.tensor.shape == node.arguments[0].tensor.shape
    )
    return is_same_size or (found is not None and found.lower in (reshape, permute, transpose))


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
        self._graph, self._eager, self._exposed = graph, eager, exposed
        self._positions = {node: position for position, node in enumerate(graph.nodes)}
        self._taken: set[Node] = set()
        self._shown: set[Node] = set()

    def steps(self) -> Iterator[Stage | Node]:
        waiting: dict[Node, Stage] = {}  # by their last node
        run: list[Node] = []
        for node in self._graph.nodes:
            if node not in self._taken and self._leads(node):
                stage = self._with_epilogue(node)
                self._taken.update(stage.own)
                waiting[stage.own[-1]] = stage
            is_plain = node not in self._taken and node not in self._eager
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
        stage.views.sort(key=self._positions.__getitem__)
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
        return sorted(found, key=self._positions.__getitem__)

    def _leads(self, node: Node) -> bool:
        found = None if node in self._eager else operator_for(node.op)
        return found is not None and found.kind is Kind.KERNEL and found.leads(node)

    def _with_epilogue(self, kernel: Node) -> Stage:
        """The longest one of which the outside sees only the last result."""
        nodes, length = [kernel], 1
        paths: dict[Value, tuple[Node, ...]] = {kernel.result: ()}  # the views since the kernel
        pending: list[tuple[int, Node]] = []
        takes_any = len(kernel.results) == 1
        while (
            takes_any and nodes[-1].result not in self._exposed and len(nodes) < _LONGEST_EPILOGUE
        ):
            for user in self._graph.users[nodes[-1].result]:
                if (self._positions[user], user) not in pending:
                    heapq.heappush(pending, (self._positions[user], user))
            if not pending:
                break
            _, node = heapq.heappop(pending)
            if not pending and (rest := self._rest_of_attention(kernel, node, paths)):
                return Stage(nodes, True, rest)
            if (path := self._path_through(node, paths)) is None:
                break
            paths[node.result] = path
            nodes.append(node)
            if not pending and kind_of(node).is_pointwise:
                length = len(nodes)
        return Stage(nodes[:length], True)

    def _path_through(self, node: Node, paths: dict[Value, Any]) -> tuple[Node, ...] | None:
        if node in self._eager or node in self._taken:
            return None
        inner = [operand for operand in node.operands if operand in paths]
        path: tuple[Node, ...] = paths[inner[0]]
        if rearranges(node):
            is_same = node.result.tensor.shape == inner[0].tensor.shape and not permutes(node)
            return path if is_same else (*path, node) if _keeps_rows(node) else None
        spec = node.result.spec
        fits = (
            all(paths[each] == path and each.tensor.shape == spec.shape for each in inner)
            if spec
            else False
        )
        return path if fits and kind_of(node).is_pointwise else None

    def _rest_of_attention(self, kernel: Node, node: Node, paths: dict[Value, Any]) -> list[Node]:
        if kernel.op is not aten.bmm.default or node.op not in _SOFTMAXES or node in self._eager:
            return []
        scores, products = node.arguments[0], kernel.result.tensor
        rank = len(scores.tensor.shape)
        if node.arguments[1] % rank != rank - 1 or node.result.tensor.dtype != products.dtype:
            return []
        if scores.tensor.dtype != products.dtype or any(map(permutes, paths[scores])):
            return []
        if scores.tensor.shape[-1] != products.shape[-1] or 0 in products.shape:
            return []
        rest = [node]
        while rest[-1].result not in self._exposed and (
            user := self._graph.only_user(rest[-1].result)
        ):
            if user in self._eager or user in self._taken:
                break
            if user.op is aten.bmm.default:
                weights, values = user.arguments
                is_whole = weights is not values and weights.tensor.shape == products.shape
                is_empty = 0 in values.tensor.shape or 0 in kernel.arguments[0].tensor.shape
                return (
                    [*rest, user]
                    if is_whole and weights is rest[-1].result and not is_empty
                    else []
                )
            if not rearranges(user) or permutes(user):
                break
            rest.append(user)
        return []


def permutes(node: Node) -> bool:
    found = operator_for(node.op)
    return found is not None and found.lower in (permute, transpose)


def _keeps_rows(view: Node) -> bool:
    """If not, an operand's subscripts would need a division for each element."""
    before, after = view.arguments[0].tensor.shape, view.result.tensor.shape
    is_matrix = len(before) <= 3 and before[-1:] == after[-1:]
    return (
        permutes(view) or is_matrix or [n for n in before if n != 1] == [n for n in after if n != 1]
    )


def _ends(run: list[Node], node: Node) -> bool:
    def device(of: Node) -> Any:
        return next(result.spec.device for result in of.results if result.spec)

    def layer(of: Node) -> list[str]:
        return re.findall(r"\b\d+\b", of.place.module)[:1]

    is_long = len(run) >= _LONG_RUN and layer(node) != layer(run[-1])
    return is_long or len(run) >= _LONGEST_RUN or device(node) != device(run[0])
