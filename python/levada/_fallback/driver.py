"""Rewriting a function so that compiled code can take over at each statement.

Statement 7 becomes the following, where `end` is the block's own and starts at 0:

    if watch[7] and end <= 7:
        end, out = step(7, locals())
    if end > 7:
        if "x" in out: x = out.pop("x")      # for each name that it binds
        if "Break 7" in out: break           # for each kind of jump that it has
    else:
        the statement

A call `f(x)` becomes `(route(12, f) if watch[12] else f)(x)`, to reach the driver of a helper.
"""

from __future__ import annotations
import __future__

import ast
import copy
import types
import warnings
from collections.abc import Iterator

from levada._fallback import syntax
from levada._fallback.outline import jump_key
from levada._fallback.sites import Layout, Site
from levada._reader import source

# The driver's own variables start with a dot, so they cannot clash with the user's.
SUPPLIED = (".watch", ".step", ".route", ".locals", ".unbound")
_OWN = {"watch", "step", "route", "locals", "unbound", "out"}


class Driver:
    def __init__(self, layout: Layout) -> None:
        self.calls = range(len(layout.sites), len(layout.sites))  # their places in `watch`
        copies: dict[int, object] = {}
        node = copy.deepcopy(layout.node, copies)
        self._sites = {copies[id(site.node)]: site for site in layout.sites}
        own = list(syntax.own_nodes(node.body))
        self._deleted = {n.id for n in own if isinstance(n, ast.Name) and type(n.ctx) is ast.Del}
        for inner in own:
            if isinstance(inner, ast.Call):
                self._route(inner)
            elif isinstance(inner, ast.withitem):
                _keep_manager(inner)
        self._rewrite(node.body)
        self.code = _compile_in_place(node, layout.code)

    def _route(self, call: ast.Call) -> None:
        callee = call.func
        if any(isinstance(node, (ast.Call, ast.Lambda)) for node in ast.walk(callee)):
            return  # writing it twice would double the code at each link of a chain
        index = self.calls.stop
        self.calls = range(self.calls.start, index + 1)
        (statement,) = _code(f"route({index}, 0) if watch[{index}] else 0", callee)
        assert isinstance(statement, ast.Expr) and isinstance(statement.value, ast.IfExp)
        call.func = choice = statement.value
        assert isinstance(choice.body, ast.Call)
        choice.body.args[1] = choice.orelse = callee

    def _rewrite(self, block: list[ast.stmt]) -> None:
        end = {"end": f".end {self._sites[block[0]].index}"}
        rewritten = _code("end = 0", block[0], end)
        for node in block:
            site, k = self._sites[node], self._sites[node].index
            for inner in syntax.blocks_of(node):
                self._rewrite(inner)
            if not site.may_compile:
                rewritten.append(node)
                continue
            offer = f"if watch[{k}] and end <= {k}: end, out = step({k}, locals())"
            offered, choice = _code(f"{offer}\nif end > {k}: pass", node, end)
            assert isinstance(choice, ast.If)
            choice.body += self._effects(site)
            choice.orelse = [node]
            rewritten += [offered, choice]
        block[:] = rewritten

    def _effects(self, site: Site) -> Iterator[ast.stmt]:
        """What is left to do for a statement that compiled code has run."""
        for name in sorted(site.binds):
            text = f"if {name!r} in out:\n x = out.pop({name!r})"
            if name in self._deleted:
                text += "\n if x is unbound: del x"
            yield from _code(text, site.node, {"x": name})
        actions: dict[str, str] = {}
        for jump in syntax.jumps_out([site.node]):
            key = jump_key(site, jump)
            if getattr(jump, "value", None):
                actions[key] = f"return out.pop({key!r})"
            else:
                actions.setdefault(key, type(jump).__name__.lower())
        for key, action in actions.items():
            yield from _code(f"if {key!r} in out: {action}", site.node)


def _keep_manager(item: ast.withitem) -> None:
    target = ast.Name(syntax.manager_variable(item), ast.Store())
    kept = ast.NamedExpr(target, item.context_expr)
    item.context_expr = ast.copy_location(kept, item.context_expr)


def _code(text: str, place: ast.AST, names: dict[str, str] | None = None) -> list[ast.stmt]:
    module = source.parse(text)
    for node in ast.walk(module):
        ast.copy_location(node, place)
        if isinstance(node, ast.Name):
            node.id = f".{node.id}" if node.id in _OWN else (names or {})[node.id]
    return module.body


def _compile_in_place(
    node: ast.FunctionDef | ast.AsyncFunctionDef, original: types.CodeType
) -> types.CodeType:
    """Within the same functions and classes, for the sake of private names and `__qualname__`."""
    node.decorator_list, node.returns = [], None
    node.args.defaults, node.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
    for parameter in ast.walk(node.args):
        if isinstance(parameter, ast.arg):
            parameter.annotation = None
    unit: ast.stmt = node
    path = original.co_qualname.split(".")[:-1]
    name, depth = node.name, 2
    while path:
        is_function = path[-1] == "<locals>"
        if is_function:
            path.pop()
        name, depth = path.pop(), depth + 1
        if is_function:
            unit = syntax.define(name, syntax.positional(()), [unit])
        else:
            holder = source.parse("class C: pass").body[0]
            assert isinstance(holder, ast.ClassDef)
            holder.name, holder.body = name, [unit]
            unit = holder
    top: list[ast.stmt] = [] if name in original.co_freevars else [ast.Global([name])]
    outer = syntax.define(
        "<driver>", syntax.positional((*original.co_freevars, *SUPPLIED)), [*top, unit]
    )
    module = ast.fix_missing_locations(ast.Module([outer], []))
    flags = original.co_flags & __future__.annotations.compiler_flag
    with warnings.catch_warnings(action="ignore"):  # the import has given any SyntaxWarning
        code: types.CodeType = compile(
            module, original.co_filename, "exec", flags, dont_inherit=True
        )
    for _ in range(depth):
        *_, code = (inner for inner in code.co_consts if isinstance(inner, types.CodeType))
    return code
