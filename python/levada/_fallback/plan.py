"""Which runs of a function's statements are compiled. A plan only ever splits them further."""

from __future__ import annotations

import ast
import collections
import contextlib
import types
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from levada import _core
from levada._errors import CompileError
from levada._fallback import managers, outline, worth
from levada._fallback.driver import Driver
from levada._fallback.signatures import types_of
from levada._fallback.sites import Layout, Site, own_nodes
from levada._jit import JitFunction
from levada._options import Options
from levada._reader import source

if TYPE_CHECKING:
    from levada._capture.session import Call
    from levada._fallback.memory import Fallback

# A value that is new at each step of a loop, such as a growing list, must not compile at each step.
MAX_VARIANTS_OF_A_KIND = 8
_DECLINED: tuple[int, dict[str, Any]] = 0, {}


class CompiledRun(JitFunction):
    """Returns its refusal, so that nothing which the statements raise is taken for one."""

    def __init__(self, outlined: outline.Outlined, options: Options) -> None:
        super().__init__(outlined.function, options)
        self.exits = outlined.exits
        self._counts: collections.Counter[Hashable] = collections.Counter()

    def _compile(self, arguments: tuple[Any, ...]) -> None:
        kind = types_of(arguments)
        if self._counts[kind] >= MAX_VARIANTS_OF_A_KIND:
            raise CompileError(
                "this code reads a string, a function, a list's length or another object that "
                f"has changed {MAX_VARIANTS_OF_A_KIND} times, and each change takes a compilation"
            )
        super()._compile(arguments)
        self._counts[kind] += 1

    def _reading(self) -> contextlib.AbstractContextManager[None]:
        return source.reading(self.py_func)

    def _tell_of_python(self, call: Call, cause: str) -> None:
        """The function that this is a part of has told of it."""

    def _refused(self, arguments: tuple[Any, ...], error: CompileError) -> Any:
        return error

    def _abandoned(self, arguments: tuple[Any, ...], reason: CompileError) -> Any:
        return reason._through(())


class Rewriting:
    """What all the plans of one function share."""

    def __init__(self, function: types.FunctionType, options: Options) -> None:
        self.layout = Layout(function)
        self.driver = Driver(self.layout)
        self._options = options
        self._compiled: dict[tuple[Site, Site, tuple[str, ...]], CompiledRun] = {}

    def compiled(self, run: Sequence[Site], parameters: tuple[str, ...]) -> CompiledRun:
        key = run[0], run[-1], parameters
        if key not in self._compiled:
            outlined = outline.outline(self.layout, run, parameters)
            self._compiled[key] = CompiledRun(outlined, self._options)
        return self._compiled[key]

    def remarks_on(self, run: Sequence[Site]) -> list[tuple[str, int, str]]:
        versions = (c for key, c in self._compiled.items() if key[:2] == (run[0], run[-1]))
        return [
            remark for compiled in versions for remark in compiled._specializer.latest_remarks()
        ]


class Run:
    def __init__(self, rewriting: Rewriting, sites: Sequence[Site]) -> None:
        self.sites = sites
        self._rewriting = rewriting
        self._inputs = outline.inputs_of(rewriting.layout, sites)
        self._compiled = rewriting.compiled(sites, self._inputs)
        self._end = sites[-1].index + 1
        exposed = sites[0].exits.on_error | sites[0].exits.on_swallowed_error
        self._is_exposed = any(site.binds & exposed for site in sites)

    def __call__(self, variables: dict[str, Any]) -> tuple[int, dict[str, Any]] | CompileError:
        if self._is_exposed and len(_safe_part(self.sites, variables)) < len(self.sites):
            return _DECLINED
        names, compiled = self._inputs, self._compiled
        try:
            arguments = [variables[name] for name in names]
        except KeyError:
            names = tuple(name for name in names if name in variables)
            if not self._rewriting.layout.locals.issuperset(set(self._inputs) - set(names)):
                return _DECLINED  # an empty cell raises another error than an unbound local
            arguments = [variables[name] for name in names]
            compiled = self._rewriting.compiled(self.sites, names)
        result = compiled(*arguments)
        if type(result) is CompileError:
            return result
        changed = {}
        for position, key in enumerate(compiled.exits[result[0]], 1):
            # An output with no value was deleted if it came in, and else was never assigned.
            if result[position] is not source.NoValue or key in names:
                changed[key] = result[position]
        return self._end, changed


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
                return _DECLINED
            while run := self._runs.get(index) or self._choose(index, variables):
                outcome = run(variables)
                if not isinstance(outcome, CompileError):
                    return outcome
                self._split(run, outcome)
            return _DECLINED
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
        sites = _safe_part(self._candidate(index), variables)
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


def _safe_part(sites: Sequence[Site], variables: dict[str, Any]) -> Sequence[Site]:
    """A run that raises has no outputs, so it must not have assigned what is read after that."""
    if not sites:
        return sites
    exits = sites[0].exits
    exposed = exits.on_error
    if not all(managers.lets_errors_through(variables[name]) for name in exits.managers):
        exposed |= exits.on_swallowed_error
    for position, site in enumerate(sites):
        in_place = {n for n in site.binds - site.rebinds if type(variables.get(n)) is np.ndarray}
        if (site.binds - in_place) & exposed:
            return sites[: position + _assigns_last(site.node)]
    return sites


def _assigns_last(node: ast.stmt) -> bool:
    """Whether nothing in the statement can raise once it has assigned a variable."""
    match node:
        case ast.Assign([ast.Tuple(targets)]) | ast.Assign(targets):
            is_plain = all(isinstance(target, ast.Name) for target in targets)
        case _:
            is_plain = isinstance(node, (ast.AugAssign, ast.AnnAssign))
    return is_plain and not any(isinstance(inner, ast.NamedExpr) for inner in ast.walk(node))
