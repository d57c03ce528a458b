"""A run of statements as a function of the variables that it reads."""

from __future__ import annotations

import ast
import copy
import dataclasses
import types
from collections.abc import Sequence

from levada._fallback import syntax
from levada._fallback.liveness import Exits, Liveness
from levada._fallback.sites import Layout, Site
from levada._fallback.syntax import NONE
from levada._reader import source
from levada._reader.scopes import Names


@dataclasses.dataclass(frozen=True)
class Outlined:
    """`function` returns the number of the exit that it took, and a value for each of its keys."""

    function: types.FunctionType
    exits: list[tuple[str, ...]]


def jump_key(site: Site, jump: ast.stmt) -> str:
    """Stands among the outputs for a jump out of the run. No variable has such a name."""
    return f"{type(jump).__name__} {site.index}"


def inputs_of(layout: Layout, run: Sequence[Site]) -> tuple[str, ...]:
    needed = Liveness().before([site.node for site in run], NONE, Exits())
    return tuple(sorted(needed & layout.variables))


def outline(layout: Layout, run: Sequence[Site], parameters: Sequence[str]) -> Outlined:
    """The inputs that are not among `parameters` start out unbound."""
    bound = NONE.union(*(site.binds for site in run))
    exits: list[tuple[str, ...]] = []

    def leave(live: Names, jump: dict[str, ast.expr]) -> ast.Return:
        names = sorted(bound & live)
        exits.append((*jump, *names))
        outputs = [source.Output(name, ast.Load()) for name in names]
        values = [ast.Constant(len(exits) - 1), *jump.values(), *outputs]
        return ast.Return(source.Outputs(values, ast.Load()))

    def with_exits(site: Site) -> ast.stmt:
        live = {
            ast.Break: site.exits.on_break,
            ast.Continue: site.exits.on_continue,
            ast.Return: site.exits.on_return,
        }
        replaced: dict[int, object] = {}
        for jump in syntax.jumps_out([site.node]):
            value = getattr(jump, "value", None) or ast.Constant(None)
            exit_ = leave(live[type(jump)], {jump_key(site, jump): value})
            replaced[id(jump)] = ast.copy_location(exit_, jump)
        return copy.deepcopy(site.node, replaced)

    statements = [with_exits(site) for site in run]
    unbound = syntax.mentioned([site.node for site in run]) & layout.variables - set(parameters)
    declarations: list[ast.stmt] = [
        ast.AnnAssign(ast.Name(name, ast.Store()), ast.Constant(None), None, 1)
        for name in sorted(unbound)
    ]
    if layout.globals:
        declarations.append(ast.Global(sorted(layout.globals)))
    body = [*declarations, *statements, leave(run[-1].live_after, {})]
    node = syntax.define(layout.code.co_name, syntax.positional(parameters), body)
    # A refusal on this line is the fault of an input or an output, and not of a statement.
    node.lineno = node.end_lineno = layout.code.co_firstlineno
    node.col_offset = node.end_col_offset = 0
    cells = bound & set(layout.code.co_cellvars)
    return Outlined(source.function_from(node, layout.code, layout.namespace, cells), exits)
