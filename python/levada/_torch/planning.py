"""From a graph to the steps that run it. The order of the rewrites is here."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

from levada import _core
from levada._options import Options
from levada._torch import freezing, rewrites, vendor_layers
from levada._torch.building import Code, Workshop
from levada._torch.constants import Constant
from levada._torch.coverage import name_of, uncovered
from levada._torch.graph import Graph, Node, Value, mapped
from levada._torch.lowering import Declined
from levada._torch.sizes import Size, Sizes
from levada._torch.stages import Stage, steps_of


class Call(NamedTuple):
    stage: Stage
    code: Code
    layouts: list[tuple[Size, ...]]  # of its inputs
    with_gaps: list[Value]  # outputs that PyTorch is to get with strides that are not dense


@dataclasses.dataclass(frozen=True)
class Plan:
    constants: list[Constant]
    steps: list[Call | Node]
    causes: dict[Node, str]  # for the nodes that are left to PyTorch
    library_calls: list[Node]


def plan(graph: Graph, options: Options, is_for_profile: bool, sizes: Sizes) -> Plan:
    causes = uncovered(graph)
    with Workshop(options, is_for_profile, sizes) as workshop:
        while True:
            try:
                attempt = _attempt(graph, causes, options, workshop)
            except Declined as declined:
                causes |= _alike(graph, declined)
                continue
            if not (refused := _refused(attempt)):
                return attempt
            causes |= refused


def _attempt(graph: Graph, causes: dict[Node, str], options: Options, workshop: Workshop) -> Plan:
    freezes, is_for_cpu = graph.frozen is not None, options.target == "cpu"
    graph = rewrites.without_repeats(graph, causes)
    graph, library_calls = vendor_layers.passed_on(graph, causes) if is_for_cpu else (graph, [])
    eager = {*causes, *library_calls}
    if freezes:  # while each layer still has its bias
        graph = freezing.with_folded_normalization(graph, eager)
    graph = rewrites.rewritten(graph, eager, rewrites.take_apart)
    if freezes and is_for_cpu:
        graph = freezing.with_packed_weights(graph, eager)
    graph = rewrites.without_dead_nodes(graph, eager)
    graph, exposed = rewrites.without_needless_copies(graph, eager)
    once = graph.with_nodes([])
    if freezes:
        graph, once = freezing.split_off_constants(graph, eager, exposed)
        graph = rewrites.without_dead_nodes(graph, eager)

    layouts: dict[Value, tuple[Size, ...]] = {}
    steps: list[Call | Node] = []
    constants: dict[Value, Constant] = {}
    for step in steps_of(graph, eager, exposed):
        if isinstance(step, Node):
            steps.append(step)
            continue
        for value in step.inputs:
            layouts.setdefault(value, value.tensor.strides)
            if value in once.producers and value not in graph.producers and value not in constants:
                constants[value] = Constant(value, once)
        code = workshop.code_for(step, graph, layouts, exposed)
        made = dict(zip(step.outputs, code.lowered.strides, strict=True))
        with_gaps = [it for it in made if it in exposed and made[it] != it.tensor.strides]
        steps.append(Call(step, code, [layouts[value] for value in step.inputs], with_gaps))
        layouts |= made | {value: value.tensor.strides for value in with_gaps}
    return Plan(list(constants.values()), steps, dict(causes), library_calls)


def _alike(graph: Graph, declined: Declined) -> dict[Node, str]:
    """The same node in every layer, so that the graph is not planned again for each."""

    def traits(node: Node) -> str:
        return repr((node.op, mapped(node.arguments, lambda value: value.spec, repr)))

    origin = declined.node.origin or declined.node
    cause, wanted = name_of(origin.op) + declined.cause, traits(origin)
    return {node: cause for node in graph.nodes if node.op is origin.op and traits(node) == wanted}


def _refused(attempt: Plan) -> dict[Node, str]:
    """The nodes of the stages that could not be built, as for want of a C compiler."""
    causes: dict[Node, str] = {}
    for step in attempt.steps:
        if isinstance(step, Call):
            try:
                step.code.built.result()
            except _core.Refusal as refusal:
                cause = f"what could not be built ({refusal})"
                causes |= {node.origin or node: cause for node in step.stage.own}
    return causes
