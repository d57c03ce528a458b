"""From stages to machine code. Stages that are alike, as in repeated layers, are compiled once."""

from __future__ import annotations

import concurrent.futures
import functools
import weakref
from collections.abc import Container
from typing import Any

import torch

from levada import _core
from levada._options import Options
from levada._outcomes import make_error
from levada._torch.coverage import DTYPES
from levada._torch.graph import Graph, Scalar, Value
from levada._torch.lowering import Layouts, Lowered, key_of, lower
from levada._torch.stages import Stage

_SCALAR_TYPES = {"bool": bool, "int64": int, "float64": float}
_shared: weakref.WeakValueDictionary[Any, Code] = weakref.WeakValueDictionary()


def target_of(device: torch.device, options: Options) -> str:
    if device.type == "cpu":
        return options.target
    return f"{'hip' if torch.version.hip else 'cuda'}:{device.index or 0}"


class Code:
    """A stage's program, which a pool of threads optimizes and builds."""

    def __init__(self, stage: Stage, lowered: Lowered, target: str) -> None:
        self.lowered, self.target = lowered, target
        self._name, self._place = stage.name, stage.nodes[0].place[:2]
        self._steps = [
            (("argument", position), _pattern(stage, parameter))
            for position, parameter in enumerate(lowered.parameters)
        ]
        arrays = [("array", *_type_of(value), True, False) for value in stage.outputs]
        self._form: _core.Form = "tuple", arrays
        self.built: concurrent.futures.Future[_core.Variant]

    def build(self, is_for_profile: bool) -> _core.Variant:
        optimized = self.optimized()
        if is_for_profile:
            from levada._measure.descriptions import Subject, of_program

            explained = self.lowered.program.explain(True, self.target, [])
            description = of_program(
                Subject(self._name, self._place, self.target), explained, optimized
            )
            executable = optimized.load_for_profile(True, self.target, description)
        else:
            executable = optimized.load(True, self.target)
        form = self._form
        if self.target != "cpu":
            from levada._device_forms import for_device

            form = for_device(form)
        on_failure = functools.partial(make_error, {}, False)
        return _core.Variant(executable, self._steps, [], [form], on_failure)

    def optimized(self) -> _core.Program:
        return self.lowered.program.optimized(True, self.target)


class Workshop:
    """Lowers stages on this thread, and meanwhile builds those before them on others."""

    def __init__(self, options: Options, is_for_profile: bool) -> None:
        self._options, self._is_for_profile = options, is_for_profile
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
        key = key_of(stage, graph, layouts, exposed), target, places
        code = _shared.get(key)
        if code is None or (code.built.done() and code.built.exception()):
            code = Code(stage, lower(stage, graph, layouts, exposed, target == "cpu"), target)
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
