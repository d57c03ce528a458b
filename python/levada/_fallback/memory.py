"""The calls of one jitted function that were refused, and what the user has been told."""

from __future__ import annotations

import dataclasses
import os
import types
import warnings
from collections.abc import Hashable
from typing import Any, NamedTuple

from levada._core import Refusal
from levada._errors import TRAPPED, CompileError, FallbackWarning
from levada._fallback.plan import Plan
from levada._fallback.runs import Rewriting
from levada._fallback.signatures import details_of, types_of
from levada._introspection import is_installed
from levada._options import Options

# Past this many, calls with the same types count as refused without another reading.
MAX_REFUSALS_OF_A_KIND = 16


class LeftToPython(NamedTuple):
    file: str
    line: int
    cause: str


class CompiledLines(NamedTuple):
    file: str
    first: int
    last: int
    has_run: bool  # if not, the first call may still split them or leave them to Python
    remarks: list[tuple[str, int, str]]


class Split(NamedTuple):
    left_to_python: list[LeftToPython]
    runs: list[CompiledLines]


@dataclasses.dataclass(frozen=True)
class Refused:
    reason: LeftToPython
    plan: Plan | None
    function: types.FunctionType  # the plan's driver, or with no plan the function as it is


class Fallback:
    def __init__(self, function: types.FunctionType, options: Options) -> None:
        self.code = function.__code__
        self._function = function
        self._options = options
        self._refused: dict[Hashable, Refused] = {}
        self._refused_by_types: dict[Hashable, list[Refused]] = {}
        self._rewritings: dict[Hashable, tuple[object, Rewriting | None]] = {}
        self._told: list[LeftToPython] = []

    def recall(self, arguments: tuple[Any, ...]) -> Refused | None:
        if found := self._refused.get(details_of(arguments)):
            return found
        alike = self._refused_by_types.get(types_of(arguments), [])
        return alike[-1] if len(alike) >= MAX_REFUSALS_OF_A_KIND else None

    def remember(self, arguments: tuple[Any, ...], error: CompileError) -> Refused:
        if error._stack[1:] or error.line != self.code.co_firstlineno:
            self.warn(error)
        else:
            self.warn_of_cause(error.cause, self.code, self.code.co_firstlineno)
        refused = self._refused[details_of(arguments)] = self.foresee(error)
        self._refused_by_types.setdefault(types_of(arguments), []).append(refused)
        return refused

    def foresee(self, error: CompileError) -> Refused:
        # A refusal that is not the reader's, such as for want of a C compiler, holds for any part.
        rewriting = self._rewriting_of(self._function) if error._stack else None
        plan = Plan(self, rewriting, {}) if rewriting else None
        if plan is None:
            return Refused(self._reason(error), None, self._function)
        plan.leave_to_python(error._stack[0][1])
        return Refused(self._reason(error), plan, plan.driver_of(self._function))

    def describe(self, refused: Refused) -> Split:
        plans = [refused.plan, *refused.plan.helpers.values()] if refused.plan else []
        left = [refused.reason]
        left += [told for told in self._told if any(plan.leaves(*told[:2]) for plan in plans)]
        runs = [
            CompiledLines(
                plan.layout.code.co_filename,
                sites[0].node.lineno,
                sites[-1].node.end_lineno or 0,
                is_chosen,
                plan.remarks_on(sites),
            )
            for plan in plans
            for sites, is_chosen in plan.foreseen_runs()
        ]
        return Split(list(dict.fromkeys(left)), runs)

    def plan_of_helper(self, function: Any, plans: dict[Any, Plan]) -> Plan | None:
        if type(function) is not types.FunctionType:
            return None
        rewriting = self._rewriting_of(function)
        if rewriting and rewriting not in plans:
            plans[rewriting] = Plan(self, rewriting, plans)
        return plans.get(rewriting)

    @property
    def causes(self) -> tuple[LeftToPython, ...]:
        return tuple(self._told)

    def warn(self, error: CompileError) -> None:
        """Once for each line."""
        reason = self._reason(error)
        if all(told[:2] != reason[:2] for told in self._told):
            self._tell(reason)

    def warn_of_cause(self, cause: str, code: types.CodeType, line: int) -> None:
        """Once for each cause, for those that are no one line's fault."""
        if all(told.cause != cause for told in self._told):
            self._tell(LeftToPython(code.co_filename, line, cause))

    def warn_of_traps(self, code: types.CodeType, line: int) -> None:
        self.warn_of_cause(TRAPPED, code, line)

    def _tell(self, reason: LeftToPython) -> None:
        file, line, cause = reason
        message = f"{file}:{line} runs in Python: {cause}"
        module = self._function.__globals__.get("__name__")
        warnings.warn_explicit(message, FallbackWarning, file, line, str(module))
        self._told.append(reason)  # not if a filter has made it an error: the next call raises too

    def _reason(self, error: CompileError) -> LeftToPython:
        """At the innermost line that is the user's own."""
        places = [(self.code.co_filename, error.line or self.code.co_firstlineno)]
        places += [place for place in error._stack if self._is_users(place[0])]
        return LeftToPython(*places[-1], error.cause)

    def _is_users(self, file: str) -> bool:
        is_beside = os.path.dirname(file) == os.path.dirname(self.code.co_filename)
        return is_beside or not is_installed(file)

    def _rewriting_of(self, function: types.FunctionType) -> Rewriting | None:
        code = function.__code__
        key = id(code), id(function.__globals__)
        if key not in self._rewritings:
            rewriting = None
            if self._is_users(code.co_filename):
                try:
                    rewriting = Rewriting(function, self._options)
                except (Refusal, RecursionError):
                    pass  # it runs as it is
            self._rewritings[key] = (code, function.__globals__), rewriting  # keeps the ids in use
        return self._rewritings[key][1]
