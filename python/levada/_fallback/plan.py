"""Which runs of a function's statements are compiled. A plan only ever splits them further."""

from __future__ import annotations

import ast
import collections
import types
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from levada import _core
from levada._errors import CompileError
from levada._fallback import worth
from levada._fallback.runs import DECLINED, Rewriting, Run, safe_part
from levada._fallback.sites import Site
from levada._fallback.syntax import own_nodes
from levada._reader import source

if TYPE_CHECKING:
    from levada._fallback.memory import Fallback


class Plan:
    """Each decision is about speed alone, so threads may race to make it."""

    def __init__(self, owner: Fallback, rewriting: Rewriting, helpers: dict[Any, Plan]) -> None:
        self.layout, self._rewriting = rewriting.layout, rewriting
        self.helpers = helpers  # shared by all the plans that one kind of call leads to
        self._owner = owner
        self._watch = [site.may_compile for site in self.layout.sites]
        self._watch += [True] * len(rewriting.driver.calls)
        self._runs: dict[int, Run] = {}
        self._longest: dict[int, int] = {}
        supplied = {
            ".watch": self._watch,
            ".step": self._step,
            ".route": self._route,
            ".locals": locals,
            ".unbound": source.NoValue,
        }
        self._cells = {name: types.CellType(value) for name, value in supplied.items()}

    def driver_of(self, function: types.FunctionType) -> types.FunctionType:
        """Shares the globals, cells and defaults of `function`."""
        code, names = self._rewriting.driver.code, self.layout.code.co_freevars
        cells = self._cells | dict(zip(names, function.__closure__ or (), strict=True))
        closure = tuple([cells[name] for name in code.co_freevars])
        driver = types.FunctionType(
            code, function.__globals__, function.__name__, function.__defaults__, closure
        )
        driver.__kwdefaults__ = function.__kwdefaults__
        return driver

    def leave_to_python(self, line: int) -> None:
        """The statement on this line, and the control flow around it."""
        for site in self.layout.sites:
            if site.holds(line):
                self._watch[site.index] = False

    def leaves(self, file: str, line: int) -> bool:
        holding = [self._watch[site.index] for site in self.layout.sites if site.holds(line)]
        return file == self.layout.code.co_filename and bool(holding) and not holding[0]

    def remarks_on(self, run: Sequence[Site]) -> list[tuple[str, int, str]]:
        return self._rewriting.remarks_on(run)

    def foreseen_runs(self) -> Iterator[tuple[Sequence[Site], bool]]:
        """Each run, and whether it has been chosen or is only a candidate."""
        end = 0
        for site in self.layout.sites:
            if site.index < end or not self._watch[site.index]:
                continue
            run = self._runs.get(site.index)
            sites = run.sites if run else self._candidate(site.index)
            inside = (node for node in own_nodes([sites[-1].node]) if isinstance(node, ast.stmt))
            end = sites[-1].index + len(list(inside))
            if run or worth.may_be_worthwhile([each.node for each in sites]):
                yield sites, run is not None

    def _step(self, index: int, variables: dict[str, Any]) -> tuple[int, dict[str, Any]]:
        """Runs the statements from `index` up to the index returned, and gives their outputs."""
        try:
            if _core.numpy_traps_errors():
                self._owner.warn_of_traps(self.layout.code, self.layout.sites[index].node.lineno)
                return DECLINED
            while run := self._runs.get(index) or self._choose(index, variables):
                outcome = run(variables)
                if not isinstance(outcome, CompileError):
                    return outcome
                self._split(run, outcome)
            return DECLINED
        finally:
            variables.clear()  # up to Python 3.12 the frame keeps it, and so the old values

    def _candidate(self, index: int) -> list[Site]:
        found: list[Site] = []
        site: Site | None = self.layout.sites[index]
        while site and self._watch[site.index] and len(found) != self._longest.get(index):
            found.append(site)
            site = site.following
        return found

    def _choose(self, index: int, variables: dict[str, Any]) -> Run | None:
        sites = safe_part(self._candidate(index), variables)
        values = collections.ChainMap(variables, self.layout.namespace)
        if worth.is_worthwhile([site.node for site in sites], values):
            self._runs[index] = run = Run(self._rewriting, sites)
            return run
        self._watch[index] = False
        for site in sites:
            self._watch[site.index] = False
            if any(isinstance(node, ast.Call) for node in ast.walk(site.node)):
                break  # what it returns may make the rest worthwhile
        return None

    def _split(self, run: Run, error: CompileError) -> None:
        first = run.sites[0]
        line = error._stack[0][1] if error._stack else 0
        if any(site.holds(line) for site in run.sites):
            self._owner.warn(error)
            self.leave_to_python(line)
        elif len(run.sites) > 1:  # an input or an output is at fault: find whose it is
            self._longest[first.index] = len(run.sites) // 2
        else:
            if worth.has_loop(first.node):
                self._owner.warn_of_cause(error.cause, self.layout.code, first.node.lineno)
            self._watch[first.index] = False
        self._runs.pop(first.index, None)

    def _route(self, index: int, callee: Any) -> Callable[..., Any]:
        """What to call in place of `callee`, from a statement that runs in Python."""
        is_method = type(callee) is types.MethodType
        function = callee.__func__ if is_method else callee
        plan = self._owner.plan_of_helper(function, self.helpers)
        if plan is None or not any(plan._watch):
            self._watch[index] = False
            return callee  # type: ignore[no-any-return]
        driver = plan.driver_of(function)
        return types.MethodType(driver, callee.__self__) if is_method else driver
