"""What `options={"freeze": True}` does to a graph: work on weights alone is done once."""

from __future__ import annotations

import math
from collections.abc import Container

import torch

from levada._torch.graph import Graph, Node, Scalar, Value, leaves
from levada._torch.kernels.panels import Packed, PanelShape, Slabs, pack, packed_shape
from levada._torch.operators.convolution import is_depthwise, taps_in_a_run
from levada._torch.operators.pooling import max_pool
from levada._torch.operators.registry import Kind, aten, kind_of
from levada._torch.rewrites import Rewriter, is_batch_norm, rewritten, scale_and_shift

_FEWEST_COLUMNS = 4


def constants_of(graph: Graph, eager: Container[Node]) -> set[Value]:
    """The values that are the same in each call."""
    known = {*(graph.frozen or ()), *graph.attributes}
    for node in graph.nodes:
        if node in eager or node.op is max_pool or leaves(node.arguments, Scalar):
            continue
        if known.issuperset(node.operands):
            known.update(node.results)
    return {value for value in known if value.spec and _is_static(value)}


def _is_static(value: Value) -> bool:
    return all(type(extent) is int for extent in value.tensor.shape)


def with_folded_normalization(graph: Graph, eager: Container[Node]) -> Graph:
    """A batch normalization goes into the weights of the layer before it."""
    constants = constants_of(graph, eager)

    def fold(r: Rewriter) -> None:
        if not is_batch_norm(r) or graph.only_user(x := r.node.arguments[0]) is None:
            return
        layer = graph.producers.get(x)
        if layer is None or layer in eager or not constants.issuperset(r.node.operands[1:]):
            return
        if layer.op is aten.convolution.default and not layer.arguments[6]:
            source, weight, bias, *rest = layer.arguments
            axis = 0
        elif layer.op is aten.addmm.default and layer.arguments[3:] == (1, 1):
            bias, source, weight, *rest = layer.arguments
            axis = 1
        elif layer.op is aten.mm.default:
            (source, weight), bias, rest, axis = layer.arguments, None, [1, 1], 1
        else:
            return
        is_by_channel = bias is None or (
            bias in constants and bias.tensor.shape == x.tensor.shape[1:2]
        )
        if weight not in constants or not is_by_channel:
            return
        scale, shift = scale_and_shift(r, bias)
        factors = r.along(scale, axis, len(weight.tensor.shape))
        scaled = r.emit(
            aten.mul.Tensor, [weight, factors], weight.tensor.reshaped(weight.tensor.shape)
        )
        r.node = layer.derived(layer.op, [], r.node.result)  # the result is the layer's work now
        if axis == 0:
            r.finish(aten.convolution.default, source, scaled, shift, *rest)
        else:
            r.finish(aten.addmm.default, shift, source, scaled, *rest)

    return rewritten(graph, eager, fold)


def pack_matrix(weight: torch.Tensor) -> torch.Tensor:
    return pack(weight[None, None])


def pack_filters(weight: torch.Tensor, groups: int, runs: int) -> torch.Tensor:
    by_run = weight.movedim(1, -1).reshape(groups, len(weight) // groups, runs, -1)
    return pack(by_run.movedim(1, -1))


def with_packed_weights(graph: Graph, eager: Container[Node]) -> Graph:
    constants = constants_of(graph, eager)

    def replace(r: Rewriter) -> None:
        op, arguments = r.node.op, r.node.arguments
        if op not in (aten.mm.default, aten.convolution.default) or r.node.result in constants:
            return
        x, weight, *rest = arguments
        spec = weight.tensor
        if weight not in constants or not spec.dtype.is_floating_point or spec.device.type != "cpu":
            return
        if 0 in spec.shape + x.tensor.shape or leaves(rest, Scalar):
            return
        if op is aten.mm.default and x.tensor.shape[0] == 1:  # it only streams the weights
            return
        if op is aten.mm.default:
            groups, runs, (length, columns), how = 1, 1, spec.shape, [pack_matrix, weight]
        else:
            *_, dilation, is_transposed, _, groups = rest
            if is_transposed or is_depthwise(spec.shape, groups):
                return
            together = taps_in_a_run(spec.shape, dilation, groups)
            runs, length = math.prod(spec.shape[2:]) // together, together * spec.shape[1]
            columns, how = spec.shape[0] // groups, [pack_filters, weight, groups, runs]
        if columns >= _FEWEST_COLUMNS:
            shape = PanelShape.of(spec.dtype)
            packed = spec.reshaped(packed_shape(groups, Slabs(runs, length, shape), columns, shape))
            r.finish(op, x, Packed(r.emit(how[0], how[1:], packed), spec.shape), *rest)

    return rewritten(graph, eager, replace)


def split_off_constants(
    graph: Graph, eager: Container[Node], exposed: Container[Value]
) -> tuple[Graph, Graph]:
    """The graph for each call, and the one that computes what that takes for granted.

    What the caller gets is made anew, since the caller may write to it.
    """
    constants = constants_of(graph, eager)
    once = [
        node for node in graph.nodes if constants.issuperset(node.results) and node not in eager
    ]
    made = {
        node
        for node in once
        if not any(result in exposed for result in node.results)
        and (node.op in (pack_matrix, pack_filters) or kind_of(node) is not Kind.VIEW)
    }
    return graph.with_nodes([n for n in graph.nodes if n not in made]), graph.with_nodes(once)
