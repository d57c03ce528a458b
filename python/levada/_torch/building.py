"""From stages to machine code. Stages that are alike, as in repeated layers, are compiled once."""

from __future__ import annotations

import concurrent.futures
import functools
import weakref
from collections.abc import Container
from typing import Any

import torch

from levada import _core
from levada._blueprint import Blueprint
from levada._capture.session import next_call
from levada._capture.variants import HOOK, storable
from levada._options import Options
from levada._torch.coverage import DTYPES
from levada._torch.graph import Graph, Scalar, Value, mapped
from levada._torch.lowering import Layouts, Lowered, lower
from levada._torch.sizes import Sizes
from levada._torch.stages import Stage

DECLINED = object()
_SCALAR_TYPES = {"bool": bool, "int64": int, "float64": float}
_shared: weakref.WeakValueDictionary[Any, Code] = weakref.WeakValueDictionary()


def target_of(device: torch.device, options: Options) -> str:
    if device.type == "cpu":
        return options.target
    return f"{'hip' if torch.version.hip else 'cuda'}:{device.index or 0}"


class Code:
    """A stage's program, which a pool of threads optimizes and builds."""

    def __init__(self, stage: Stage, lowered: Lowered, target: str, sizes: Sizes) -> None:
        """`sizes` are those of the call at hand, which pick the winners of tuning."""
        self.lowered, self.target = lowered, target
        self._name, self._place = stage.name, stage.nodes[0].place
        self._integers = [sizes[size] for size in lowered.integers]
        self._steps = [
            (("argument", position), _pattern(stage, parameter))
            for position, parameter in enumerate(lowered.parameters)
        ]
        arrays = [("array", *_type_of(value), True, False) for value in stage.outputs]
        self._form: _core.Form = "tuple", arrays
        self._recorders: dict[str, tuple[_core.Variant, _core.CapturePlan]] = {}  # by scope
        self.built: concurrent.futures.Future[_core.Variant]

    def optimized(self) -> _core.Program:
        return self.lowered.program.tuned(True, self.target, self._integers, False)[0]

    def build(self, is_for_profile: bool) -> _core.Variant:
        optimized = self.optimized()
        if not is_for_profile:
            return self._variant(optimized.load(True, self.target))
        from levada._measure.descriptions import Subject, of_program

        explained = self.lowered.program.explain(True, self.target, self._integers)
        subject = Subject(self._name, self._place[:2], self.target)
        description = of_program(subject, explained, optimized)
        return self._variant(optimized.load_for_profile(True, self.target, description))

    def run(self, arguments: tuple[Any, ...]) -> Any:
        """Gives the outputs, or `DECLINED` if a tensor has other strides than it should."""
        call = next_call(self)
        if call is None:
            return self.built.result().run(arguments, DECLINED)
        if call.scope not in self._recorders:
            self._recorders[call.scope] = self._recorder(call.scope)
        variant, plan = self._recorders[call.scope]
        return call.record(plan, functools.partial(variant.run, arguments, DECLINED))

    def _recorder(self, scope: str) -> tuple[_core.Variant, _core.CapturePlan]:
        program, plan = self.lowered.program.normalized(True).instrumented(
            storable(self._name), scope == "region", self.target, True, self._place.line, {}
        )
        executable = program.specialized(True, self.target).load(True, self.target)
        return self._variant(executable, HOOK), plan

    def _variant(self, executable: _core.Executable, *hidden: Any) -> _core.Variant:
        blueprint = Blueprint([*self._steps, *hidden], [], [self._form], {}, {}, False)
        return blueprint.variant(executable, self.target)


class Workshop:
    """Lowers stages on this thread, and meanwhile builds those before them on others."""

    def __init__(self, options: Options, is_for_profile: bool, sizes: Sizes) -> None:
        self._options, self._is_for_profile, self._sizes = options, is_for_profile, sizes
        self._pool = concurrent.futures.ThreadPoolExecutor(_core.processor_count())
        self._made: list[Code] = []  # kept, in case the graph is planned again

    def __enter__(self) -> Workshop:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown()

    def code_for(
        self, stage: Stage, graph: Graph, layouts: Layouts, exposed: Container[Value]
    ) -> Code:
        target = target_of(stage.device, self._options)
        # A profile tells the layers apart.
        places = tuple(node.place for node in stage.own) if self._is_for_profile else ()
        key = _key_of(stage, graph, layouts, exposed), target, places
        code = _shared.get(key)
        if code is None or (code.built.done() and code.built.exception()):
            lowered = lower(stage, graph, layouts, exposed, target == "cpu")
            code = Code(stage, lowered, target, self._sizes)
            code.built = self._pool.submit(code.build, self._is_for_profile)
            _shared[key] = code
        self._made.append(code)
        return code


def _type_of(value: Value) -> tuple[str, int]:
    return DTYPES[value.tensor.dtype], len(value.tensor.shape)


def _pattern(stage: Stage, parameter: int | Scalar) -> _core.Pattern:
    if isinstance(parameter, Scalar):
        return "scalar", _SCALAR_TYPES[parameter.dtype]
    return "array", *_type_of(stage.inputs[parameter]), True


def _key_of(stage: Stage, graph: Graph, layouts: Layouts, exposed: Container[Value]) -> str:
    """Stages with one key have one program, though not in one place of the source."""
    names: dict[Value, int] = {}

    def name(value: Value) -> str:
        return f"%{names.setdefault(value, len(names))}"

    def layout(value: Value, strides: Any) -> Any:
        return name(value), value.spec and (value.spec.dtype, value.spec.shape, strides)

    parts: list[Any] = [stage.has_kernel, len(stage.attention), stage.device, graph.ranges]
    parts += [layout(value, layouts[value]) for value in stage.inputs]
    for node in (*stage.views, *stage.own):
        results = [layout(each, graph.is_used(each)) for each in node.results]
        parts.append((node.op, mapped(node.arguments, name, repr), results))
    parts += [(name(each), each in exposed and each.tensor.strides) for each in stage.outputs]
    return repr(parts)
