"""From the FX graph that AOTAutograd gives to a `Graph`."""

from __future__ import annotations

import math
import operator
from typing import Any

import torch
from torch.fx.node import map_arg
from torch.utils._pytree import tree_leaves, tree_map

from levada._torch.graph import Graph, Node, Scalar, Spec, Value
from levada._torch.places import NOWHERE, place_of
from levada._torch.sizes import Size, are_equal, as_if_not_empty, dense_order

aten = torch.ops.aten

_SCALAR_DTYPES = {torch.SymInt: "int64", torch.SymFloat: "float64", torch.SymBool: "bool"}
_SIZE_QUERIES = (aten.sym_size, aten.sym_stride, aten.sym_numel, aten.sym_storage_offset)


def steady_inputs() -> set[int]:
    """The positions of the parameters and buffers that the graph being compiled does not change."""
    facts = torch._guards.TracingContext.get().fw_metadata
    assert facts is not None
    if facts.tokens or any(hasattr(each, "attrs") for each in facts.subclass_inp_meta):
        return set()  # effects and subclasses add inputs, which moves the positions
    changed = {k for k, info in enumerate(facts.input_info) if info.mutates_data}
    return set(facts.static_input_indices) - changed


def fix_filter_sizes(module: torch.fx.GraphModule) -> None:
    """Tiles need them. Asking for a dynamic size's value makes Dynamo guard it."""
    for node in module.graph.find_nodes(op="call_function", target=aten.convolution.default):
        _, weight, *_, groups = map_arg(node.args, lambda operand: operand.meta["val"])
        for size in (*weight.shape, groups):
            int(size)


def read(module: torch.fx.GraphModule, frozen: set[int] | None = None) -> Graph:
    reader = _Reader(module)
    for node in module.graph.nodes:
        reader.found[node] = getattr(reader, node.op)(node)
    inputs = reader.inputs
    constants = None if frozen is None else frozenset(inputs[k] for k in frozen if inputs[k].spec)
    return Graph(inputs, reader.attributes, reader.nodes, reader.outputs, reader.ranges, constants)


class _Reader:
    """Has a method for each kind of FX node, which gives what stands for it."""

    def __init__(self, module: torch.fx.GraphModule) -> None:
        self._module = module
        self.found: dict[torch.fx.Node, Any] = {}
        self.inputs: list[Value] = []
        self.attributes: dict[Value, Any] = {}
        self.nodes: list[Node] = []
        self.outputs: tuple[Any, ...] = ()
        self.ranges: dict[Any, Any] = {}

    def placeholder(self, node: torch.fx.Node) -> Any:
        example = node.meta.get("val")
        self.inputs.append(self._value(example))
        return self._stand_in(self.inputs[-1], example)

    def get_attr(self, node: torch.fx.Node) -> Value:
        attribute = operator.attrgetter(str(node.target))(self._module)
        value = self._value(attribute)
        self.attributes[value] = attribute
        return value

    def output(self, node: torch.fx.Node) -> None:
        self.outputs = tuple(self._converted(node.args[0]))

    def call_function(self, node: torch.fx.Node) -> Any:
        op, example = node.target, node.meta.get("val")
        args, kwargs = self._converted(node.args), dict(self._converted(node.kwargs))
        if op is operator.getitem and isinstance(args[0], (list, tuple)):
            return args[0][args[1]]
        if _is_arithmetic(node):
            return self._stand_in(self._value(example), example)
        if op is aten._assert_tensor_metadata.default:  # tracing has checked it
            return None
        if isinstance(op, torch._ops.OpOverload):
            args, kwargs = _by_schema(op, args, kwargs)
        results = tree_map(self._value, example)
        place = place_of(node) or (self.nodes[-1].place if self.nodes else NOWHERE)
        self.nodes.append(Node(op, args, kwargs, tuple(tree_leaves(results)), place))
        return tree_map(self._stand_in, results, example)

    def _converted(self, arguments: Any) -> Any:
        return map_arg(arguments, self.found.__getitem__)

    def _stand_in(self, value: Value, example: Any) -> Any:
        if type(example) in (int, float, bool):
            return example
        if value.expr is None:
            return value
        dtype = _SCALAR_DTYPES[type(example)]
        return value.expr if type(value.expr) is int else Scalar(value.expr, dtype)

    def _value(self, example: Any) -> Value:
        if type(example) in _SCALAR_DTYPES:
            return Value(None, self._size(example))
        if not isinstance(example, torch.Tensor):
            return Value(None)
        if oddity := _oddity(example):
            return Value(Spec(example.dtype, example.device, (), (), False, oddity))
        shape = tuple(map(self._size, example.shape))
        strides = tuple(as_if_not_empty(self._size(step)) for step in example.stride())
        held = as_if_not_empty(self._size(example.untyped_storage().nbytes()))
        fills = are_equal(held, math.prod(shape) * example.itemsize)
        fills = fills and dense_order(shape, strides) is not None
        return Value(Spec(example.dtype, example.device, shape, strides, fills))

    def _size(self, number: Any) -> Size:
        if type(number) is int:
            return number
        expr = number.node.expr
        known = number.node.shape_env.var_to_range
        self.ranges.update({name: known[name] for name in expr.free_symbols if name in known})
        return int(expr) if expr.is_Integer else expr


def _is_arithmetic(node: torch.fx.Node) -> bool:
    """Whether it gives a number that its expression alone determines."""
    if type(node.meta.get("val")) not in (*_SCALAR_DTYPES, int, float, bool):
        return False
    if getattr(node.target, "overloadpacket", None) in _SIZE_QUERIES:
        return True
    is_torch_op = isinstance(node.target, torch._ops.OperatorBase)
    operands = (operand.meta.get("val") for operand in node.all_input_nodes)
    return not is_torch_op and not any(isinstance(it, torch.Tensor) for it in operands)


def _oddity(tensor: torch.Tensor) -> str:
    if tensor.layout != torch.strided or tensor.is_nested:
        return "sparse and nested tensors"
    return "lazily negated tensors" if tensor.is_neg() else ""


def _by_schema(
    op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    positional, named = list(args), {}
    for formal in op._schema.arguments[len(args) :]:
        actual = kwargs.get(formal.name, formal.default_value)
        if formal.kwarg_only:
            named[formal.name] = actual
        else:
            positional.append(actual)
    return tuple(positional), named
