"""The statements of a function, each with what it binds and what is needed after it."""

from __future__ import annotations

import ast
import dataclasses
import re
import types
from collections.abc import Sequence

from levada._binding import parameter_names
from levada._core import Refusal
from levada._fallback.liveness import Exits, Liveness
from levada._fallback.syntax import (
    NONE,
    blocks_of,
    define,
    mentioned,
    names_captured,
    names_stored,
    own_nodes,
)
from levada._reader import scopes, source
from levada._reader.scopes import Names

_SUSPENDS = (ast.Yield, ast.YieldFrom, ast.Await, ast.AsyncFor, ast.AsyncWith)


@dataclasses.dataclass(eq=False)
class Site:
    index: int
    node: ast.stmt
    binds: Names
    rebinds: Names  # `binds`, without the names that only `+=` and the like assign
    may_compile: bool
    live_after: Names
    exits: Exits
    following: Site | None = None

    def holds(self, line: int) -> bool:
        return self.node.lineno <= line <= (self.node.end_lineno or 0)


class Layout:
    """The statements of one function, in the order in which they are written."""

    def __init__(self, function: types.FunctionType) -> None:
        self.code, self.namespace = code, namespace = function.__code__, function.__globals__
        node = source.definition_of(code, namespace)
        if isinstance(node, ast.Lambda):
            node = define("<lambda>", node.args, [ast.copy_location(ast.Return(node.body), node)])
        self.node = node
        every = list(ast.walk(node))
        if any(map(_reads_the_frame, every)):
            raise Refusal("the function looks at its own frame")
        own = list(own_nodes(node.body))
        self.globals = frozenset(n for s in own if isinstance(s, ast.Global) for n in s.names)
        written = scopes.bound_names(node.body) | names_captured(own) | set(parameter_names(code))
        self.locals = written & {*code.co_varnames, *code.co_cellvars}
        self.variables = self.locals | set(code.co_freevars)
        self._nonlocals = frozenset(code.co_freevars) & {
            name for s in every if isinstance(s, ast.Nonlocal) for name in s.names
        }

        # An inner function may run at any later time, and numexpr or pandas look up in the caller's
        # frame the names that they find in a string.
        always = frozenset(code.co_cellvars) | _words_in_strings(every)
        liveness = Liveness()
        liveness.before(node.body, NONE, Exits())
        self.sites: list[Site] = []
        self._add_block(node.body, liveness, always)

    def _add_block(self, block: list[ast.stmt], liveness: Liveness, always: Names) -> None:
        previous = None
        for node in block:
            exits = liveness.exits[node]
            on_error = exits.on_error | (always if node in liveness.in_try else NONE)
            on_swallowed_error = exits.on_swallowed_error | (always if exits.managers else NONE)
            anyway = always | on_error | on_swallowed_error  # an `__exit__` on the way may raise
            site = Site(
                len(self.sites),
                node,
                names_stored(node) & self.locals,
                names_stored(node, with_updates=False) & self.locals,
                self._may_compile(node),
                liveness.after[node] | anyway,
                Exits(
                    exits.on_break | anyway,
                    exits.on_continue | anyway,
                    exits.on_return | anyway,
                    on_error,
                    on_swallowed_error,
                    exits.managers,
                ),
            )
            self.sites.append(site)
            if previous:
                previous.following = site
            previous = site
            for inner in blocks_of(node):
                self._add_block(inner, liveness, always)

    def _may_compile(self, statement: ast.stmt) -> bool:
        """False where a function of its own would give the statement another meaning."""
        if isinstance(statement, (ast.Global, ast.Nonlocal)):
            return False
        for node in own_nodes([statement]):
            is_async = isinstance(node, ast.comprehension) and node.is_async
            if isinstance(node, _SUSPENDS) or is_async or getattr(node, "finalbody", None):
                return False
        names = mentioned([statement])
        is_private = any(name.startswith("__") and not name.endswith("__") for name in names)
        declared = {n for s in ast.walk(statement) if isinstance(s, ast.Nonlocal) for n in s.names}
        is_shared = (names_stored(statement) | declared) & self._nonlocals
        return not (is_private or is_shared or "super" in names)


def _words_in_strings(nodes: Sequence[ast.AST]) -> Names:
    """If there is a call named like those that evaluate a string in the caller's frame."""
    texts = (node.value for node in nodes if isinstance(node, ast.Constant))
    callees = (node.func for node in nodes if isinstance(node, ast.Call))
    names = {getattr(callee, "attr", None) or getattr(callee, "id", None) for callee in callees}
    if not names & {"eval", "evaluate", "query"}:
        return NONE
    return frozenset(w for text in texts if isinstance(text, str) for w in re.findall(r"\w+", text))


def _reads_the_frame(node: ast.AST) -> bool:
    match node:
        case ast.Call(ast.Name("vars" | "dir"), []) | ast.Call(ast.Name("eval" | "exec"), [_]):
            return True
        case ast.Name("locals" | "breakpoint") | ast.Attribute(_, "f_locals" | "set_trace"):
            return True
    return False
