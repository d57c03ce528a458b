"""The variants of a function that report their inputs and outputs."""

import functools
import types
from typing import TYPE_CHECKING, Any

import numpy as np

from levada import _core
from levada._blueprint import Blueprint
from levada._capture.session import Call
from levada._history import Policy
from levada._options import Options
from levada._specialize import Specializer

if TYPE_CHECKING:
    from levada._reader.entry import Reading

HOOK = ("constant", np.uint64(_core.CAPTURE_HOOK)), ("scalar", np.uint64)


class CapturingSpecializer(Specializer):
    def __init__(
        self, function: types.FunctionType, options: Options, scope: str, policy: Policy
    ) -> None:
        super().__init__(function, options)
        self._scope = scope
        self._fixed_policy = policy
        self._plan: _core.CapturePlan  # of the latest variant
        self._recorded: tuple[tuple[_core.Variant, _core.CapturePlan], ...] = ()

    def run(self, call: Call, arguments: tuple[Any, ...], declined: object) -> Any:
        """Records the call if a variant accepts it."""
        for variant, plan in self._recorded:
            result = call.record(plan, functools.partial(variant.run, arguments, declined))
            if result is not declined:
                return result
        return declined

    def extend(self, call: Call, arguments: tuple[Any, ...]) -> bool:
        """Makes a variant for the call. If it cannot, the call is to run as usual."""
        if self.policy_in_use(arguments):
            return True  # another thread has been quicker
        try:
            variant = self.variant(arguments)
        except Exception as error:
            call.warn_of(self._function, f"is not captured: {getattr(error, 'cause', error)}")
            return False
        self._recorded += ((variant, self._plan),)
        return True

    def _policy(self, arguments: tuple[Any, ...]) -> Policy:
        return self._fixed_policy

    def _disk(self) -> None:
        """A stored variant lacks the plan. The machine code is cached anyway."""

    def _build(self, reading: "Reading") -> tuple[Blueprint, _core.Executable]:
        target, reorder = self._options.target, self._options.reorder
        name, line = storable(self._function.__qualname__), self._function.__code__.co_firstlineno
        program, self._plan = reading.program.normalized(reorder).instrumented(
            name, self._scope == "region", target, reorder, line, reading.labels
        )
        executable = program.specialized(reorder, target).load(self._options.cache, target)
        return reading.blueprint._replace(steps=[*reading.blueprint.steps, HOOK]), executable


def storable(name: str) -> str:
    return name[:1000].encode(errors="replace").decode()
