"""The variants of a function that report their inputs and outputs."""

import functools
import types
from typing import TYPE_CHECKING, Any

import numpy as np

from levada import _core
from levada._blueprint import Blueprint
from levada._capture.session import Call
from levada._errors import CompileError
from levada._options import Options
from levada._specialize import Specializer

if TYPE_CHECKING:
    from levada._reader.entry import Reading

_HOOK = ("constant", np.uint64(_core.CAPTURE_HOOK)), ("scalar", np.uint64)


class CapturingSpecializer(Specializer):
    def __init__(self, function: types.FunctionType, options: Options, scope: str) -> None:
        super().__init__(function, options)
        self._scope = scope
        self._plan: _core.CapturePlan  # of the latest variant
        self._variants: list[_core.Variant] = []
        self._made: tuple[tuple[_core.Dispatcher, _core.CapturePlan], ...] = ()

    def run(self, call: Call, arguments: tuple[Any, ...], declined: object) -> Any:
        """Records the call if a variant accepts it."""
        for dispatcher, plan in self._made:
            result = call.record(plan, functools.partial(dispatcher._run, arguments, declined))
            if result is not declined:
                return result
        return declined

    def extend(
        self, call: Call, arguments: tuple[Any, ...], *, tells_of_python: bool = True
    ) -> bool:
        """Makes a variant for the call. If it cannot, the call is to run as usual."""
        if any(variant.accepts(arguments) for variant in self._variants):
            return True  # another thread has been quicker
        try:
            variant = self.variant(arguments)
        except Exception as error:
            if not (isinstance(error, CompileError) and error._stack):
                call.warn(f"{self._title} is not captured: {getattr(error, 'cause', error)}")
            elif tells_of_python:
                self.warn_of_python(call, error.cause)
            return False
        self._variants.append(variant)
        dispatcher = _core.Dispatcher(-1)
        dispatcher._add(variant)
        self._made += ((dispatcher, self._plan),)
        return True

    def warn_of_python(self, call: Call, cause: str) -> None:
        call.warn(f"{self._title} is captured only where it does not run in Python: {cause}")

    @property
    def _title(self) -> str:
        code = self._function.__code__
        return f"{code.co_filename}:{code.co_firstlineno}: {self._function.__qualname__}"

    def _disk(self) -> None:
        """A stored variant lacks the plan. The machine code is cached anyway."""

    def _build(self, reading: "Reading") -> tuple[Blueprint, _core.Executable]:
        target, reorder = self._options.target, self._options.reorder
        name, line = _storable(self._function.__qualname__), self._function.__code__.co_firstlineno
        program, self._plan = reading.program.normalized(reorder).instrumented(
            name, self._scope == "region", target, reorder, line, reading.labels
        )
        executable = program.specialized(reorder, target).load(self._options.cache, target)
        return reading.blueprint._replace(steps=[*reading.blueprint.steps, _HOOK]), executable


def _storable(name: str) -> str:
    return name[:1000].encode(errors="replace").decode()
