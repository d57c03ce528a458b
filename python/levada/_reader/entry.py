"""Reading a whole function, for one call's arguments."""

from __future__ import annotations

import contextlib
import dataclasses
import sys
import types
from typing import Any

from levada import _core
from levada._binding import parameter_names
from levada._core import PathEnded, Refusal
from levada._errors import CompileError
from levada._reader import calls, primitives, variables
from levada._reader.boxes import Boxes
from levada._reader.context import Reader
from levada._reader.inputs import Inputs, Policy
from levada._reader.results import Outcomes
from levada._reader.subroutines import Subroutines
from levada._reader.values import Reread

primitives.register_all()

MAX_READINGS = 64


@dataclasses.dataclass(frozen=True)
class Reading:
    program: _core.Program
    small_extents: dict[str, int]
    arguments: list[_core.Pattern]
    hidden: list[tuple[_core.Source, _core.Pattern]]
    apart: list[tuple[int, int]]
    outcomes: Outcomes

    def variant(self, executable: _core.Executable) -> _core.Variant:
        forms, make_error = self.outcomes.forms, self.outcomes.make_error
        return _core.Variant(executable, self.arguments, self.hidden, self.apart, forms, make_error)


def read(function: types.FunctionType, arguments: tuple[Any, ...], policy: Policy) -> Reading:
    boxes, code = Boxes(), function.__code__
    for _ in range(MAX_READINGS):
        with contextlib.suppress(Reread):
            return _read_once(function, arguments, policy, boxes)
    cause = "the types of the items in this function's nested lists never settle; use arrays"
    raise CompileError(cause, code.co_filename, code.co_firstlineno)


def _read_once(
    function: types.FunctionType, arguments: tuple[Any, ...], policy: Policy, boxes: Boxes
) -> Reading:
    r = Reader(_core.Program(), function.__name__)
    r.boxes = boxes
    r.inputs, r.outcomes, r.subroutines = Inputs(r, policy), Outcomes(), Subroutines(r)
    r.builder.set_betting(policy.allows_bets)
    r.move_to((function.__code__.co_filename, function.__code__.co_firstlineno))
    try:
        patterns = _read_body(r, function, arguments)
        apart = _finish(r)
    except Refusal as refusal:
        raise CompileError(str(refusal), *r.place) from None
    except RecursionError:
        cause = (
            f"the code nests too deeply for Python's recursion limit of {sys.getrecursionlimit()}"
        )
        raise CompileError(cause, *r.place) from None
    inputs = r.inputs
    return Reading(
        r.program, inputs.small_extents, patterns, inputs.hidden_patterns, apart, r.outcomes
    )


def _read_body(
    r: Reader, function: types.FunctionType, arguments: tuple[Any, ...]
) -> list[_core.Pattern]:
    names = parameter_names(function.__code__)
    adopted = [r.inputs.argument(value, name) for value, name in zip(arguments, names, strict=True)]
    try:
        values = [variables.usable(value) for value, _ in adopted]
        r.outcomes.jump(r, calls.run(r, function, values, r.outcomes))
    except PathEnded:
        pass
    return [pattern for _, pattern in adopted]


def _finish(r: Reader) -> list[tuple[int, int]]:
    """Completes the program, and gives the pairs of arrays that it takes to be apart."""
    arrays, pairs = r.inputs.arrays, list(r.inputs.overlapping_pairs())
    for i, j, overlaps in pairs:
        if overlaps:
            r.builder.may_overlap(arrays[i].array.view, arrays[j].array.view)
    r.subroutines.finish()
    r.builder.finish()
    containers_written = set(r.program.written_parameters())
    written = [given.array.view.container in containers_written for given in arrays]
    for given, is_written in zip(arrays, written, strict=True):
        if is_written and given.may_overlap_itself and given.array.writable:
            raise Refusal(f"`{given.name}` is written, but its elements may overlap one another")
    return [(i, j) for i, j, overlaps in pairs if not overlaps and (written[i] or written[j])]
