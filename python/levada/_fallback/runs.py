"""A run of statements as a jitted function, which takes and gives the variables of a frame."""

from __future__ import annotations

import ast
import collections
import contextlib
import types
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from levada._errors import CompileError
from levada._fallback import managers, outline
from levada._fallback.driver import Driver
from levada._fallback.signatures import types_of
from levada._fallback.sites import Layout, Site
from levada._jit import JitFunction
from levada._options import Options
from levada._reader import source

if TYPE_CHECKING:
    from levada._capture.session import Call

# A value that is new at each step of a loop, such as a growing list, must not compile at each step.
MAX_VARIANTS_OF_A_KIND = 8
DECLINED: tuple[int, dict[str, Any]] = 0, {}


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
        if self._is_exposed and len(safe_part(self.sites, variables)) < len(self.sites):
            return DECLINED
        names, compiled = self._inputs, self._compiled
        try:
            arguments = [variables[name] for name in names]
        except KeyError:
            names = tuple(name for name in names if name in variables)
            if not self._rewriting.layout.locals.issuperset(set(self._inputs) - set(names)):
                return DECLINED  # an empty cell raises another error than an unbound local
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


def safe_part(sites: Sequence[Site], variables: dict[str, Any]) -> Sequence[Site]:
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
