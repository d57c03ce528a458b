"""Which nodes are left to eager PyTorch, and why."""

from __future__ import annotations

import operator
from typing import Any

import torch

from levada._torch.graph import Graph, Node, Scalar, Spec, leaves
from levada._torch.operators.registry import Kind, aten, kind_of, operator_for
from levada._torch.sizes import symbols_in

DTYPES = {
    getattr(torch, name): name
    for name in ("bool", "uint8", "int8", "int16", "int32", "int64", "float32", "float64")
}
# The cause for a node that computes nothing, so that leaving it to PyTorch is no fallback.
NO_LOSS = ""

_BOOKKEEPING = (
    aten._assert_async,
    aten._assert_scalar,
    aten._local_scalar_dense,
    aten.as_strided_copy,
    aten.as_strided_scatter,
    aten.sym_constrain_range,
    aten.sym_constrain_range_for_size,
)


def name_of(op: Any) -> str:
    is_aten = isinstance(op, torch._ops.OpOverload)
    return str(op.overloadpacket if is_aten else getattr(op, "__name__", op))


def uncovered(graph: Graph) -> dict[Node, str]:
    """Each cause completes "... runs in eager PyTorch"."""
    sizes = [value.expr for value in graph.inputs]
    sizes += [
        n for value in graph.inputs if value.spec for n in value.spec.shape + value.spec.strides
    ]
    known = {size for size in sizes if getattr(size, "is_Symbol", False)}
    causes = {node: _cause(graph, node, known) for node in graph.nodes}
    return {node: cause for node, cause in causes.items() if cause is not None}


def _cause(graph: Graph, node: Node, known: set[Any]) -> str | None:
    name = name_of(node.op)
    specs = [value.spec for value in (*node.results, *node.operands) if value.spec]
    if getattr(node.op, "overloadpacket", None) in _BOOKKEEPING or _moves_data(node):
        return NO_LOSS
    is_view = getattr(node.op, "is_view", False) or node.op is operator.getitem
    is_known = all(each.spec for each in node.operands) and any(it.spec for it in node.results)
    if operator_for(node.op) is None or not is_known:
        return NO_LOSS if is_view else name
    cause = next(filter(None, map(_objection_to, specs)), None)
    sizes = [size for spec in specs for size in spec.shape + spec.strides]
    if symbols_in(sizes + [each.expr for each in leaves(node.arguments, Scalar)]) - known:
        cause = cause or "work on sizes and numbers that the data decides"
    if cause:
        return NO_LOSS if kind_of(node) is Kind.VIEW else cause
    if any(_has_odd_storage_seen(graph, result) for result in node.results):
        return f"{name} before as_strided"
    return None


def _objection_to(spec: Spec) -> str | None:
    if spec.oddity:
        return f"work on {spec.oddity}"
    if spec.dtype not in DTYPES:
        return f"work on {spec.dtype}"
    return None if spec.device.type in ("cpu", "cuda") else f"work on the device {spec.device.type}"


def _moves_data(node: Node) -> bool:
    if node.kwargs.get("pin_memory"):
        return True
    if getattr(node.op, "overloadpacket", None) not in (aten._to_copy, aten.copy):
        return False
    return any(each.tensor.device != node.result.tensor.device for each in node.operands)


def _has_odd_storage_seen(graph: Graph, value: Any) -> bool:
    """A compiled result has no elements but its own, which `as_strided` could tell."""
    if not value.spec or value.spec.fills_storage or kind_of(graph.producers[value]) is Kind.VIEW:
        return False
    views = [value]
    for view in views:
        for user in graph.users[view]:
            if "as_strided" in name_of(user.op):
                return True
            views += user.results if getattr(user.op, "is_view", False) else ()
    return False
