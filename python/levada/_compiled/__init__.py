"""`Program.compile`: running a stored program without the function that it came from."""

import inspect
from typing import Any

from levada import _core
from levada._compiled import outcomes
from levada._compiled.signature import Signature
from levada._errors import TRAPPED, CompileError
from levada._escaping import escape

_DECLINED = object()


class CompiledProgram:
    """A program in machine code."""

    def __init__(self, program: _core.Program, target: str) -> None:
        self._target = target
        self._signature = Signature(program)
        self.__signature__: inspect.Signature = self._signature.in_python
        self._forms = outcomes.forms_of(program)
        if target != "cpu":
            from levada._device_forms import for_device

            self._forms = list(map(for_device, self._forms))
        self._executable = program.scheduled_for(target).load(True, target)
        # By which arrays are writable, since a view of one that is not must not be either.
        self._variants: dict[tuple[bool, ...], _core.Variant] = {}

    def __repr__(self) -> str:
        return f"<levada program for {self._target}, of ({self._signature})>"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if kwargs or len(args) != len(self._signature.arguments):
            args = self.__signature__.bind(*args, **kwargs).args
        if _core.numpy_traps_errors():
            raise CompileError(TRAPPED)
        if self._target != "cpu":
            from levada._device_arrays import Loan, device_arrays_in

            if on_device := list(device_arrays_in(args)):
                return Loan(self._target, on_device).run(self._run, args)
        return self._run(args)

    def _run(self, given: tuple[Any, ...]) -> Any:
        signature = self._signature
        values = signature.convert(given)
        writable = signature.writable(values)
        if writable not in self._variants:
            self._variants[writable] = signature.variant(
                self._executable, writable, self._forms, outcomes.make_error
            )
        result = self._variants[writable].run(values, _DECLINED)
        if result is _DECLINED:
            raise ValueError(signature.objection_to(values))
        return result


def compile_stored(program: _core.Program, target: str) -> CompiledProgram:
    try:
        return CompiledProgram(program, target)
    except _core.Refusal as refusal:
        cause = str(refusal)
    except (RuntimeError, OverflowError, IndexError) as error:  # C++ has met what it never writes
        cause = f"it breaks a rule of the optimizer or the code generator: {escape(str(error))}"
    raise CompileError(f"cannot compile the program: {cause}")
