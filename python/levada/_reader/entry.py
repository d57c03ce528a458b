"""Reading a whole function, for one call's arguments."""

from __future__ import annotations

import ast
import contextlib
import dataclasses
import inspect
import sys
import types
from typing import Any

from levada import _core
from levada._binding import parameter_names
from levada._blueprint import Blueprint
from levada._core import PathEnded, Refusal
from levada._errors import CompileError
from levada._history import Policy
from levada._reader import calls, containers, interface, primitives
from levada._reader.boxes import Boxes
from levada._reader.context import Reader
from levada._reader.inputs import Inputs
from levada._reader.results import Outcomes
from levada._reader.source import syntax_of
from levada._reader.subroutines import Subroutines
from levada._reader.values import Dict, Reread

primitives.register_all()

MAX_READINGS = 64


@dataclasses.dataclass(frozen=True)
class Reading:
    program: _core.Program
    blueprint: Blueprint
    samples: list[Any]  # what each step found
    integers: list[int]  # the values of the int64 parameters
    labels: dict[int, str]  # what the source calls some containers and symbols


def read(
    function: types.FunctionType, arguments: tuple[Any, ...], policy: Policy, reorder: bool
) -> Reading:
    boxes, code = Boxes(), function.__code__
    for _ in range(MAX_READINGS):
        with contextlib.suppress(Reread):
            return _read_once(function, arguments, policy, reorder, boxes)
    cause = "the types of the items in this function's nested lists never settle; use arrays"
    raise CompileError(cause, code.co_filename, code.co_firstlineno)


def _read_once(
    function: types.FunctionType,
    arguments: tuple[Any, ...],
    policy: Policy,
    reorder: bool,
    boxes: Boxes,
) -> Reading:
    r = Reader(_core.Program(), function.__name__)
    r.boxes, r.reorder = boxes, reorder
    r.inputs, r.outcomes, r.subroutines = Inputs(r, policy, arguments), Outcomes(), Subroutines(r)
    r.builder.set_betting(policy.allows_bets)
    r.move_to((function.__code__.co_filename, function.__code__.co_firstlineno))
    try:
        _read_body(r, function)
        apart, unwritten = _finish(r)
    except Refusal as refusal:
        callers = getattr(refusal, "callers", ())
        raise CompileError(str(refusal), *r.place)._through(callers) from None
    except RecursionError:
        cause = (
            f"the code nests too deeply for Python's recursion limit of {sys.getrecursionlimit()}"
        )
        raise CompileError(cause, *r.place)._through(()) from None
    inputs, outcomes = r.inputs, r.outcomes
    has_effects = inputs.has_effects or bool(r.program.written_parameters())
    blueprint = Blueprint(
        inputs.steps, apart, outcomes.forms, outcomes.raised, inputs.fixed, has_effects, unwritten
    )
    interface.describe(r)
    return Reading(r.program, blueprint, inputs.samples, inputs.integers, r.labels)


def _read_body(r: Reader, function: types.FunctionType) -> None:
    code, body = function.__code__, syntax_of(function, trusted=False)
    mentioned = {node.id for node in ast.walk(body) if isinstance(node, ast.Name)}
    if "super" in mentioned:  # it takes the first argument without naming it
        mentioned.update(code.co_varnames[:1])
    r.inputs.entry(function)
    values = [
        r.inputs.argument(position, name) if name in mentioned else None
        for position, name in enumerate(parameter_names(code))
    ]
    if code.co_flags & inspect.CO_VARKEYWORDS and isinstance(values[-1], Dict):
        values[-1] = containers.new_dict(r, values[-1].initial)  # the function's own, to change
    with contextlib.suppress(PathEnded):
        r.outcomes.jump(r, calls.run(r, function, values, r.outcomes))


def _finish(r: Reader) -> tuple[list[tuple[int, int]], tuple[int, ...]]:
    """Completes the program. Gives the pairs of arrays that it takes to be apart, and the arrays
    that it never changes."""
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
    changed = {
        k for i, j, overlaps in pairs if overlaps and (written[i] or written[j]) for k in (i, j)
    }
    causes = {id(array): cause for array, cause in r.inputs.unchanging}
    for k, given in enumerate(arrays):
        if id(given.array) in causes and (written[k] or k in changed):
            raise Refusal(causes[id(given.array)])
    apart = [(i, j) for i, j, overlaps in pairs if not overlaps and (written[i] or written[j])]
    return apart, tuple(k for k in range(len(arrays)) if not written[k] and k not in changed)
