"""Rewrites that lay bare what can be fused into a product, or folded into its weights."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Container, Sequence
from typing import Any

from levada._torch.graph import Graph, Node, Spec, Value, mapped
from levada._torch.operators.pooling import max_pool
from levada._torch.operators.registry import Kind, aten, kind_of

_POOL_RANKS = {aten.max_pool2d_with_indices.default: 2, aten.max_pool3d_with_indices.default: 3}
_COPIES = (aten.clone.default, aten._to_copy.default, aten.lift_fresh_copy.default)


class Rewriter:
    """Collects the nodes that replace one."""

    def __init__(self, graph: Graph, node: Node) -> None:
        self.graph, self.node = graph, node
        self.nodes: list[Node] = []

    def emit(self, op: Any, arguments: Sequence[Any], like: Value | Spec) -> Value:
        value = Value(like if isinstance(like, Spec) else like.spec)
        self.nodes.append(self.node.derived(op, arguments, value))
        return value

    def finish(self, op: Any, *arguments: Any) -> None:
        """Gives the node's first result."""
        self.nodes.append(self.node.derived(op, arguments, self.node.result))

    def along(self, vector: Value, axis: int, rank: int) -> Value:
        """Ready to broadcast along that axis."""
        shape = [*vector.tensor.shape, *[1] * (rank - axis - 1)]
        return self.emit(aten.view.default, [vector, shape], vector.tensor.reshaped(shape))

    def pointwise(self, op: Any, first: Value, *others: Any) -> Value:
        return self.emit(op, [first, *others], first.tensor.reshaped(first.tensor.shape))

    @property
    def has_one_use(self) -> bool:
        return not any(map(self.graph.is_used, self.node.results[1:]))


def rewritten(graph: Graph, eager: Container[Node], rule: Callable[[Rewriter], None]) -> Graph:
    nodes = []
    for node in graph.nodes:
        rewriter = Rewriter(graph, node)
        if node not in eager:
            rule(rewriter)
        nodes += rewriter.nodes or [node]
    return graph.with_nodes(nodes)


def without_dead_nodes(graph: Graph, eager: Container[Node]) -> Graph:
    needed, nodes = set(graph.returned), []
    for node in reversed(graph.nodes):
        if node in eager or not needed.isdisjoint(node.results):
            needed.update(node.operands)
            nodes.append(node)
    return graph.with_nodes(nodes[::-1])


def without_repeats(graph: Graph, eager: Container[Node]) -> Graph:
    """A repeated node becomes a copy of the first one's result, which most users do not need."""
    firsts: dict[str, Value] = {}
    same: dict[Value, Value] = {}

    def replace(r: Rewriter) -> None:
        if len(r.node.results) == 1:
            arguments = mapped(
                r.node.arguments, lambda value: f"%{id(same.get(value, value))}", repr
            )
            first = firsts.setdefault(repr((r.node.op, arguments)), r.node.result)
            same[r.node.result] = first
            if first is not r.node.result and kind_of(r.node) is not Kind.VIEW:
                r.finish(aten.clone.default, first)

    return rewritten(graph, eager, replace)


def is_batch_norm(r: Rewriter) -> bool:
    return r.node.op is aten._native_batch_norm_legit_no_training.default and r.has_one_use


def scale_and_shift(r: Rewriter, earlier_bias: Value | None = None) -> tuple[Value, Value]:
    """Those of a batch normalization, by channel."""
    _, weight, bias, center, spread, _, eps = r.node.arguments
    scale = r.pointwise(aten.rsqrt.default, r.pointwise(aten.add.Tensor, spread, eps, 1))
    if weight is not None:
        scale = r.pointwise(aten.mul.Tensor, scale, weight)
    offset = r.pointwise(aten.neg.default, center)
    if earlier_bias is not None:
        offset = r.pointwise(aten.add.Tensor, offset, earlier_bias, 1)
    shift = r.pointwise(aten.mul.Tensor, offset, scale)
    return scale, shift if bias is None else r.pointwise(aten.add.Tensor, shift, bias, 1)


def take_apart(r: Rewriter) -> None:
    """Biases and batch normalizations become pointwise operators."""
    op, arguments, result = r.node.op, r.node.arguments, r.node.result
    if is_batch_norm(r):
        scale, shift = (r.along(each, 1, len(result.tensor.shape)) for each in scale_and_shift(r))
        r.finish(aten.add.Tensor, r.emit(aten.mul.Tensor, [arguments[0], scale], result), shift, 1)
    elif op is aten.addmm.default and arguments[3:] == (1, 1):
        r.finish(aten.add.Tensor, r.emit(aten.mm.default, arguments[1:3], result), arguments[0], 1)
    elif op is aten.convolution.default and arguments[2] is not None:
        plain = r.emit(op, [*arguments[:2], None, *arguments[3:]], result)
        r.finish(aten.add.Tensor, plain, r.along(arguments[2], 1, len(result.tensor.shape)), 1)
    elif op in _POOL_RANKS and r.has_one_use:
        r.finish(max_pool, *arguments, _POOL_RANKS[op])


def without_needless_copies(graph: Graph, eager: Container[Node]) -> tuple[Graph, set[Value]]:
    """Also gives the values that PyTorch gets to see, with their strides and their aliasing."""
    exposed, nodes = set(graph.returned), []
    for node in reversed(graph.nodes):
        is_exposed = not exposed.isdisjoint(node.results)
        if node in eager or (is_exposed and kind_of(node) is Kind.VIEW):
            exposed.update(node.operands)
        elif node.op in _COPIES and not is_exposed:
            source = node.arguments[0]
            if source.tensor.dtype == node.result.tensor.dtype:
                node = node.derived(aten.alias.default, [source], node.result)
        nodes.append(node)
    return dataclasses.replace(graph, nodes=nodes[::-1]), exposed
