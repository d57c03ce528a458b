"""What the syntax says about each statement of a function."""

from __future__ import annotations

import ast
import dataclasses
import re
import types
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from levada._binding import parameter_names
from levada._core import Refusal
from levada._reader import scopes, source
from levada._reader.scopes import Names

NONE: Names = frozenset()
SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
LOOPS = (ast.For, ast.AsyncFor, ast.While)
_SUSPENDS = (ast.Yield, ast.YieldFrom, ast.Await, ast.AsyncFor, ast.AsyncWith)
_NAMED = (ast.ExceptHandler, ast.MatchAs, ast.MatchStar, ast.AsyncFunctionDef)


class Exits(NamedTuple):
    """The variables that are needed after each way to leave a block early."""

    on_break: Names = NONE
    on_continue: Names = NONE
    on_return: Names = NONE
    on_error: Names = NONE
    on_swallowed_error: Names = NONE  # if an enclosing `with` swallows it
    managers: tuple[str, ...] = ()  # where the driver keeps those of the enclosing `with`s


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
        written = scopes.bound_names(node.body) | _captures(own) | set(parameter_names(code))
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
                _stored(node) & self.locals,
                _stored(node, with_updates=False) & self.locals,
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
        is_shared = (_stored(statement) | declared) & self._nonlocals
        return not (is_private or is_shared or "super" in names)


class Liveness:
    """Which names are still needed after each statement, with exceptions taken into account."""

    def __init__(self) -> None:
        self.after: dict[ast.stmt, Names] = {}
        self.exits: dict[ast.stmt, Exits] = {}
        self.in_try: set[ast.AST] = set()
        self._heads: dict[ast.stmt, Names] = {}

    def before(self, block: Sequence[ast.stmt], live: Names, exits: Exits) -> Names:
        on_error = exits.on_error | exits.on_swallowed_error
        for node in reversed(block):
            self.after[node], self.exits[node] = live | on_error, exits
            live = self._before_one(node, live, exits) | on_error
        return live

    def _before_one(self, node: ast.stmt, after: Names, exits: Exits) -> Names:
        match node:
            case ast.If(test, body, orelse):
                arms = self.before(body, after, exits) | self.before(orelse, after, exits)
                return arms | _read([test])
            case ast.For() | ast.AsyncFor() | ast.While():
                return self._before_loop(node, after, exits)
            case ast.Try() | ast.TryStar():
                return self._before_try(node, after, exits)
            case ast.With(items, body) | ast.AsyncWith(items, body):
                inner = exits._replace(
                    on_swallowed_error=exits.on_swallowed_error | after,
                    managers=(*exits.managers, *map(manager_variable, items)),
                )
                return self.before(body, after, inner) | _read(items)
            case ast.Match(_, cases):
                return after.union(
                    _read([node]), *(self.before(c.body, after, exits) for c in cases)
                )
            case ast.Break():
                return exits.on_break
            case ast.Continue():
                return exits.on_continue
            case ast.Return():
                return exits.on_return | _read([node])
            case ast.Assign(targets):
                return after - _plain_targets(targets) | _read([node])
            case ast.AnnAssign(target, value=ast.expr()):
                return after - _plain_targets([target]) | _read([node])
        return after | _read([node])

    def _before_loop(
        self, loop: ast.For | ast.AsyncFor | ast.While, after: Names, exits: Exits
    ) -> Names:
        header = _read([loop.test] if isinstance(loop, ast.While) else [loop.target])
        assigned = NONE if isinstance(loop, ast.While) else _plain_targets([loop.target])
        head = self.before(loop.orelse, after, exits) | header | self._heads.get(loop, NONE)
        while True:
            inner = exits._replace(on_break=after, on_continue=head)
            needed = self.before(loop.body, head, inner) - assigned
            if needed <= head:
                self._heads[loop] = head
                return head if isinstance(loop, ast.While) else head | _read([loop.iter])
            head |= needed

    def _before_try(self, node: ast.Try | ast.TryStar, after: Names, exits: Exits) -> Names:
        self.in_try.update(ast.walk(node))
        jumps = exits.on_break | exits.on_continue
        self.before(node.finalbody, after | jumps | exits.on_return, exits)
        final = _read(node.finalbody) | (jumps if any(jumps_out(node.finalbody)) else NONE)
        after |= final
        exits = exits._replace(
            on_break=exits.on_break | final,
            on_continue=exits.on_continue | final,
            on_return=exits.on_return | final,
            on_error=exits.on_error | final,
        )
        handled = NONE
        for handler in reversed(node.handlers):  # one `except*` may be followed by the next
            later = handled if isinstance(node, ast.TryStar) else NONE
            inner = exits._replace(on_error=exits.on_error | later)
            handled |= self.before(handler.body, after, inner)
            handled |= _read([handler.type] if handler.type else [])
        after = self.before(node.orelse, after, exits)
        return self.before(node.body, after, exits._replace(on_error=exits.on_error | handled))


def define(name: str, parameters: ast.arguments, body: list[ast.stmt]) -> ast.FunctionDef:
    template = source.parse("def f(): pass").body[0]  # the fields vary with Python's version
    assert isinstance(template, ast.FunctionDef)
    template.name, template.args, template.body = name, parameters, body
    return ast.copy_location(template, body[-1])


def positional(names: Iterable[str]) -> ast.arguments:
    parameters = [ast.arg(name) for name in names]
    return ast.arguments([], parameters, None, [], [], None, [])


def manager_variable(item: ast.withitem) -> str:
    return f".manager {item.context_expr.lineno} {item.context_expr.col_offset}"


def own_nodes(roots: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Parents first, and without the bodies of inner functions and classes."""
    pending = list(roots)
    while pending:
        node = pending.pop()
        yield node
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, SCOPES):
            body = node.body if isinstance(node.body, list) else [node.body]
            children = [child for child in children if child not in body]
        pending += children


def blocks_of(node: ast.stmt) -> list[list[ast.stmt]]:
    if isinstance(node, SCOPES):
        return []
    parts = [node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())]
    found = (
        getattr(part, field, None) for part in parts for field in ("body", "orelse", "finalbody")
    )
    return [block for block in found if block]


def jumps_out(block: Sequence[ast.stmt], in_loop: bool = False) -> Iterator[ast.stmt]:
    """Each `return`, `break` and `continue` that leaves `block`."""
    for node in block:
        if isinstance(node, ast.Return if in_loop else (ast.Return, ast.Break, ast.Continue)):
            yield node
        for inner in blocks_of(node):
            yield from jumps_out(inner, in_loop or (isinstance(node, LOOPS) and inner is node.body))


def mentioned(roots: Sequence[ast.stmt]) -> Names:
    every = (node for root in roots for node in ast.walk(root))
    declared = {name for node in every if isinstance(node, ast.Nonlocal) for name in node.names}
    return _read(roots).union(declared, *map(_stored, roots))


def _read(roots: Iterable[ast.AST]) -> Names:
    every = [node for root in roots for node in ast.walk(root)]
    updated = {node.target for node in every if isinstance(node, ast.AugAssign)}
    return frozenset(
        node.id
        for node in every
        if isinstance(node, ast.Name) and (node in updated or not isinstance(node.ctx, ast.Store))
    )


def _stored(root: ast.stmt, with_updates: bool = True) -> Names:
    """Those of inner functions too, since they may be `nonlocal`."""
    every = list(ast.walk(root))
    left_out = {n.target for n in every if isinstance(n, ast.AugAssign) and not with_updates}
    names = (n for n in every if isinstance(n, ast.Name) and n not in left_out)
    stored = {name.id for name in names if not isinstance(name.ctx, ast.Load)}
    return scopes.bound_names(n for n in every if isinstance(n, (ast.alias, *SCOPES))).union(
        stored, _captures(every)
    )


def _captures(nodes: Sequence[ast.AST]) -> Names:
    names = [node.name for node in nodes if isinstance(node, _NAMED)]
    names += [node.rest for node in nodes if isinstance(node, ast.MatchMapping)]
    return frozenset(filter(None, names))


def _plain_targets(targets: Sequence[ast.expr]) -> Names:
    found = NONE
    for target in targets:
        if isinstance(target, ast.Name):
            found |= {target.id}
        elif isinstance(target, (ast.Tuple, ast.List)):
            found |= _plain_targets(target.elts)
    return found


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
