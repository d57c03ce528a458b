"""From a stage to a program."""

from __future__ import annotations

import functools
from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from levada import _core
from levada._core import Expr
from levada._escaping import as_text
from levada._torch.arrays import Array, allocate, common_order, tabulate
from levada._torch.coverage import DTYPES
from levada._torch.epilogues import permutes
from levada._torch.graph import Graph, Node, Scalar, Value, mapped
from levada._torch.kernels.tiled_attention import Attention, attend
from levada._torch.numbers import Number, number
from levada._torch.operators.registry import Kind, Result, aten, kind_of, operator_for, unchanged
from levada._torch.parameters import Parameters
from levada._torch.sizes import Size, dense_order, dense_strides
from levada._torch.stages import Stage
from levada._torch.writing import NotCovered, Writer, raveled, unraveled, writing

Layouts = Mapping[Value, tuple[Size, ...]]  # the strides that each input has


class Declined(Exception):
    def __init__(self, node: Node, cause: str) -> None:
        self.node, self.cause = node, cause


class Lowered(NamedTuple):
    program: _core.Program
    parameters: list[int | Scalar]  # an int is the position of an input
    integers: list[Size]  # what each int64 parameter holds
    strides: list[tuple[Size, ...]]  # of each output


def lower(
    stage: Stage, graph: Graph, layouts: Layouts, exposed: Container[Value], is_for_cpu: bool
) -> Lowered:
    """Raises `Declined`."""
    new = Writer(stage.name, is_for_cpu)
    with writing(new):
        return _Lowering(new, stage, graph).run(layouts, exposed)


class _Lowering:
    def __init__(self, writer: Writer, stage: Stage, graph: Graph) -> None:
        self._writer, self._stage, self._graph = writer, stage, graph
        self._parameters = Parameters(writer.builder, graph.ranges)
        self._arrays: dict[Value, Array] = {}
        self._views = {result: view for view in stage.views for result in view.results}
        self._node = stage.nodes[0]

    def run(self, layouts: Layouts, exposed: Container[Value]) -> Lowered:
        stage, builder = self._stage, self._writer.builder
        self._move_to(stage.nodes[0])
        for position, value in enumerate(stage.inputs):
            self._arrays[value] = self._parameters.array(position, value.tensor, layouts[value])
        try:
            if stage.has_kernel:
                self._kernel()
            else:
                for node in stage.nodes:
                    self._plain(node)
        except NotCovered as refusal:
            raise Declined(self._node, f" {refusal}") from None
        except (_core.Refusal, _core.PathEnded, OverflowError):
            raise Declined(self._node, " with these arguments") from None
        taken = {self._arrays[value].view.container for value in stage.inputs}
        outputs = [self._output(value, value in exposed, taken) for value in stage.outputs]
        operands: list[Any] = []
        for array, strides in outputs:
            sizes = [*array.shape, *map(self._parameters.expr, strides)]
            operands += [array.view, *map(_core.index, sizes)]
        builder.emit_return(0, operands)
        builder.finish()
        program = self._writer.program
        program.describe([("tuple", [("array", it.dtype, it.rank) for it, _ in outputs])], [], [])
        order, integers = self._parameters.order, self._parameters.integers
        return Lowered(program, order, integers, [strides for _, strides in outputs])

    def _move_to(self, node: Node) -> None:
        self._node = node
        self._writer.builder.set_location(as_text(node.place.file), node.place.line)

    def _shape(self, value: Value) -> list[Expr]:
        return list(map(self._parameters.expr, value.tensor.shape))

    def _array(self, value: Value) -> Array:
        missing = [value]
        while missing[-1] not in self._arrays:
            missing.append(self._views[missing[-1]].arguments[0])
        node = self._node
        for each in reversed(missing[:-1]):
            self._plain(self._views[each])
            self._move_to(node)
        return self._arrays[value]

    def _arguments(self, node: Node) -> Any:
        return mapped(node.arguments, self._array, self._parameters.number)

    def _result(self, node: Node, last: Node | None = None, finish: Any = unchanged) -> Result:
        first = node.first_tensor

        wanted = tuple(each.spec is not None and self._graph.is_used(each) for each in node.results)
        dtype, final = (DTYPES[it.first_tensor.tensor.dtype] for it in (node, last or node))
        return Result(self._shape(first), dtype, final, wanted, finish)

    def _plain(self, node: Node) -> None:
        self._move_to(node)
        arguments, out = self._arguments(node), self._result(node)
        if kind_of(node).is_pointwise:
            order = common_order([self._array(each) for each in node.operands], out.rank)
            load = self._arrays.__getitem__
            made = tabulate(out.shape, order, lambda at: self._element(node, lambda v: load(v)[at]))
        else:
            made = _lowering_of(node)(out, *arguments)
        self._keep(node, made)

    def _keep(self, node: Node, made: Any) -> None:
        for value, array in zip(
            node.results, made if isinstance(made, list) else [made], strict=False
        ):
            if array is not None and value.spec and self._graph.is_used(value):
                self._arrays[value] = self._as(value, array.to(DTYPES[value.tensor.dtype]))

    def _as(self, value: Value, array: Array) -> Array:
        """With PyTorch's spelling of each extent, so that equal ones look equal."""
        for axis, extent in enumerate(self._shape(value)):
            array = array if array.shape[axis] == extent else array.sliced(axis, 0, extent)
        return array

    def _element(self, node: Node, load: Callable[[Value], Number]) -> Number:
        dtype = DTYPES[node.result.tensor.dtype]
        working = dtype if kind_of(node) is Kind.POINTWISE else _common_dtype(node.arguments)

        def converted(argument: Any, formal: Any) -> Any:
            if isinstance(argument, Value):
                return load(argument).to("bool" if formal.name == "condition" else working)
            if isinstance(argument, Scalar):
                argument = self._parameters.number(argument)
            is_operand = any(word in str(formal.type) for word in ("Tensor", "number"))
            return number(argument, working) if is_operand and argument is not None else argument

        element: Number = _lowering_of(node)(
            *map(converted, node.arguments, node.op._schema.arguments)
        )
        return element.to(dtype)

    def _kernel(self) -> None:
        kernel, *epilogue = self._stage.nodes
        inner = {node.result for node in self._stage.nodes}
        for node in self._stage.nodes:
            self._move_to(node)
            for operand in node.operands:  # ahead of the kernel's loops, in case they are copies
                if operand not in inner:
                    self._array(operand)
        self._move_to(kernel)
        finish = functools.partial(self._finished, kernel, epilogue) if epilogue else unchanged
        if self._stage.attention:
            return self._attention(kernel, finish)
        last = self._stage.nodes[-1]
        made = _lowering_of(kernel)(self._result(kernel, last, finish), *self._arguments(kernel))
        if not epilogue:
            return self._keep(kernel, made)
        arrays = {kernel.result: made}
        for node in epilogue:  # the views that lead to the last result
            made = next(arrays[operand] for operand in node.operands if operand in arrays)
            if kind_of(node) is Kind.VIEW:
                made = _lowering_of(node)(self._result(node), made, *node.arguments[1:])
            arrays[node.result] = made
        self._keep(last, made)

    def _finished(
        self, kernel: Node, epilogue: list[Node], element: Number, at: list[Expr]
    ) -> Number:
        elements, places = {kernel.result: element}, {kernel.result: at}

        def load(place: list[Expr], value: Value) -> Number:
            return elements[value] if value in elements else self._arrays[value][place]

        for node in epilogue:
            self._move_to(node)
            source = next(operand for operand in node.operands if operand in elements)
            place = places[source]
            if kind_of(node) is Kind.VIEW:
                element, place = (
                    elements[source],
                    _moved(node, place, self._shape(source), self._shape(node.result)),
                )
            else:
                element = self._element(node, functools.partial(load, place))
            elements[node.result], places[node.result] = element, place
        self._move_to(kernel)
        return element

    def _attention(self, kernel: Node, finish: Any) -> None:
        softmax, last = self._stage.attention[0], self._stage.attention[-1]
        queries, keys = self._arguments(kernel)
        values, out = self._array(last.arguments[1]), self._result(last)
        result = allocate(out.shape, out.dtype)
        is_safe = softmax.op is aten._safe_softmax.default
        attend(Attention(queries, keys.transposed(), values, finish, False, is_safe), result)
        self._keep(last, result)

    def _output(self, value: Value, is_exposed: bool, taken: set[int]) -> tuple[Array, Any]:
        """A dense array of its own, with eager mode's strides if PyTorch gets to see it."""
        self._move_to(self._graph.producers[value])
        array, spec = self._arrays[value], value.tensor
        eager_order = dense_order(spec.shape, spec.strides) if is_exposed else None
        order = array.order if eager_order is None else eager_order
        wanted = zip(array.shape, array.strides, dense_strides(array.shape, order), strict=True)
        if array.view.container in taken or any(n != 1 and own != step for n, own, step in wanted):
            array = array.copied(order)
        taken.add(array.view.container)
        return array, dense_strides(spec.shape, order) if eager_order is None else spec.strides


def _moved(view: Node, at: list[Expr], before: list[Expr], after: list[Expr]) -> list[Expr]:
    """Where a view shows the element at some indices, given the shapes before and after it."""
    at, dims = list(at), view.arguments[1:]
    if view.op is aten.permute.default:
        return [at[dim] for dim in dims[0]]
    if permutes(view):
        first, second = dims or (0, -1)
        if at:
            at[first], at[second] = at[second], at[first]
        return at
    kept: list[Expr] = []  # along the last axes, which need no division
    while before and after and (before[-1] == after[-1] or 1 in (before[-1], after[-1])):
        if before[-1] == after[-1]:
            kept.insert(0, at[-1])
            at, before, after = at[:-1], before[:-1], after[:-1]
        elif before[-1] == 1:
            at, before = at[:-1], before[:-1]
        else:
            kept.insert(0, Expr(0))
            after = after[:-1]
    return [*unraveled(raveled(at, before), after), *kept]


def _lowering_of(node: Node) -> Callable[..., Any]:
    found = operator_for(node.op)
    assert found is not None
    return found.lower


def _common_dtype(arguments: Sequence[Any]) -> str:
    def example(argument: Any) -> Any:
        if isinstance(argument, Value):
            return torch.empty([1] * len(argument.tensor.shape[:1]), dtype=argument.tensor.dtype)
        if isinstance(argument, Scalar):
            return {"bool": True, "int64": 1, "float64": 1.0}[argument.dtype]
        return argument

    dtype = torch.result_type(example(arguments[0]), example(arguments[-1]))
    if dtype not in DTYPES:
        raise NotCovered(f"in {dtype}")
    return DTYPES[dtype]
