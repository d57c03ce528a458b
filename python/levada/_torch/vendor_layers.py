"""The layers that go to oneDNN or MKL, through PyTorch. benchmarks/torch_layers.py says why."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Container
from typing import Any

import torch

from levada._torch.graph import Graph, Node, Spec, Value
from levada._torch.operators.convolution import is_depthwise
from levada._torch.operators.registry import aten
from levada._torch.rewrites import Rewriter, rewritten
from levada._torch.sizes import dense_strides

# In multiply-adds. Less does not repay the call and the fusion that is lost.
_LEAST_WORK = 2_000_000
_FEWEST_CHANNELS, _FEWEST_COLUMNS = 32, 8
_FORMATS = {4: torch.channels_last, 5: torch.channels_last_3d}


def is_faster_there(node: Node) -> bool:
    if node.op is aten.convolution.default:
        x, weight, *_, is_transposed, _, groups = node.arguments
        shape = weight.tensor.shape
        if not all(type(size) is int for size in (*shape, groups)):
            return False
        is_narrow = shape[0] < _FEWEST_CHANNELS * groups and not is_depthwise(shape, groups)
        return (is_transposed or is_narrow) and _is_large(
            x if is_transposed else node.result, shape
        )
    if node.op is aten.convolution_backward.default:
        return _is_large(node.arguments[0], node.arguments[2].tensor.shape)
    if node.op in (aten.mm.default, aten.addmm.default):
        terms, columns = node.operands[-1].tensor.shape
        is_narrow = type(columns) is int and 1 < columns < _FEWEST_COLUMNS
        return is_narrow and _is_large(node.result, (columns, terms))
    return False


def _is_large(value: Value, weight_shape: Any) -> bool:
    spec = value.tensor
    if spec.dtype != torch.float32 or spec.device.type != "cpu":
        return False
    work = math.prod(spec.shape) * math.prod(weight_shape[1:])
    return type(work) is not int or work >= _LEAST_WORK


def convolution(x: torch.Tensor, *rest: Any) -> torch.Tensor:
    layout = _FORMATS[x.ndim]
    return aten.convolution(x.contiguous(memory_format=layout), *rest).contiguous(
        memory_format=layout
    )


def _with_channels_last(spec: Spec) -> Spec:
    strides = dense_strides(spec.shape, [0, *range(2, len(spec.shape)), 1])
    return dataclasses.replace(spec, strides=strides)


def passed_on(graph: Graph, eager: Container[Node]) -> tuple[Graph, list[Node]]:
    """Also gives the nodes that call the libraries. They keep the layout of the layers around."""
    calls: list[Node] = []

    def replace(r: Rewriter) -> None:
        if not is_faster_there(r.node):
            return
        if r.node.op is not aten.convolution.default or len(r.node.result.tensor.shape) < 4:
            return calls.append(r.node)
        x, *rest = r.node.arguments
        if x in graph.producers:  # the copy becomes the last step of whatever makes `x`
            x = r.emit(aten.clone.default, [x], _with_channels_last(x.tensor))
        result = r.emit(convolution, [x, *rest], _with_channels_last(r.node.result.tensor))
        calls.append(r.nodes[-1])
        r.finish(aten.clone.default, result)

    return rewritten(graph, eager, replace), calls
