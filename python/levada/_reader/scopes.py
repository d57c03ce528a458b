"""Which names a function binds, and where each is still needed."""

from __future__ import annotations

import ast
import dataclasses
import functools
import types
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from levada._reader.source import FunctionNode

if TYPE_CHECKING:
    from levada._reader.flow import Exit

Names = frozenset[str]
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_CONSUMERS = ("sum", "min", "max", "any", "all", "list", "tuple", "sorted")


def _own_nodes(roots: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The nodes that bind names in the scope of `roots`."""
    pending = list(roots)
    while pending:
        node = pending.pop()
        yield node
        if isinstance(node, _COMPREHENSIONS):
            pending += [inner.target for inner in ast.walk(node) if type(inner) is ast.NamedExpr]
        elif not isinstance(node, (ast.FunctionDef, ast.Lambda, ast.ClassDef)):
            pending += ast.iter_child_nodes(node)


def bound_names(roots: Iterable[ast.AST]) -> Names:
    names = set()
    for node in _own_nodes(roots):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, (ast.FunctionDef, ast.ClassDef)):
            names.add(node.name)
        elif isinstance(node, ast.MatchAs) and node.name:
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
    return frozenset(names)


def parameters_of(node: FunctionNode) -> list[str]:
    """In the order of a code object's variables."""
    spec = node.args
    every = [*spec.posonlyargs, *spec.args, *spec.kwonlyargs, spec.vararg, spec.kwarg]
    return [parameter.arg for parameter in every if parameter]


def _read_names(node: ast.AST) -> Names:
    return frozenset(
        name.id
        for name in ast.walk(node)
        if isinstance(name, ast.Name) and not isinstance(name.ctx, ast.Store)
    )


def _free_names(node: FunctionNode | ast.GeneratorExp) -> Names:
    if isinstance(node, ast.GeneratorExp):
        return frozenset(name.id for name in ast.walk(node) if isinstance(name, ast.Name))
    return scope_of(node).free


def _used_at_once(node: ast.AST) -> list[ast.expr]:
    """The arguments of a call that are done with when it returns."""
    match node:
        case ast.Call(ast.Name(name), [ast.GeneratorExp() as items, *_]) if name in _CONSUMERS:
            return [items]
    return []


class Scope:
    """What the syntax alone says about one function."""

    def __init__(self, node: FunctionNode) -> None:
        self.body: list[ast.stmt] = (
            [ast.copy_location(ast.Return(node.body), node.body)]
            if isinstance(node, ast.Lambda)
            else node.body
        )
        own = list(_own_nodes(self.body))
        self.globals = frozenset(n for s in own if isinstance(s, ast.Global) for n in s.names)
        outer = frozenset(n for s in own if isinstance(s, ast.Nonlocal) for n in s.names)
        self.locals = (bound_names(self.body) | set(parameters_of(node))) - self.globals - outer
        every = [inner for statement in self.body for inner in ast.walk(statement)]
        # The variables of enclosing functions that it may use, and those that it may assign.
        self.free = frozenset(n.id for n in every if isinstance(n, ast.Name)) - self.locals
        self.rebound = self.free & {n for s in every if type(s) is ast.Nonlocal for n in s.names}
        self.is_generator = any(isinstance(n, (ast.Yield, ast.YieldFrom)) for n in own)
        self.returns_early = any(isinstance(n, ast.Return) and n is not self.body[-1] for n in own)
        # Inner functions may run at any later time, so what they mention is always live.
        prompt = {part for call in every for part in _used_at_once(call)}
        self.captured = self.locals & {
            name
            for inner in every
            if isinstance(inner, (ast.FunctionDef, ast.Lambda, ast.GeneratorExp))
            and inner not in prompt
            for name in _free_names(inner)
        }
        self.live_after: dict[ast.stmt, Names] = {}
        self.live_at_head: dict[ast.stmt, Names] = {}
        self._live_before(self.body, frozenset(), None)

    def _live_before(self, block: list[ast.stmt], live: Names, loop: ast.stmt | None) -> Names:
        for statement in reversed(block):
            self.live_after[statement] = live | self.captured
            live = self._live_before_one(statement, live, loop)
        return live

    def _live_before_one(self, statement: ast.stmt, after: Names, loop: ast.stmt | None) -> Names:
        match statement:
            case ast.If(test, body, orelse):
                arms = self._live_before(body, after, loop) | self._live_before(orelse, after, loop)
                return arms | _read_names(test)
            case ast.For() | ast.While():
                return self._live_before_loop(statement, after, loop)
            case ast.Match(subject, cases):
                tests = [subject, *(c.pattern for c in cases), *(c.guard for c in cases if c.guard)]
                bodies = (self._live_before(case.body, after, loop) for case in cases)
                return after.union(*bodies, *map(_read_names, tests))
            case ast.With(items, body):
                used = frozenset[str]().union(*map(_read_names, items))
                return self._live_before(body, after, loop) | used
            case ast.Break() if loop:
                return self.live_after[loop]
            case ast.Continue() if loop:
                return self.live_at_head[loop]
            case ast.Return() | ast.Raise():
                return _read_names(statement)
            case ast.Assign(targets):
                return after - bound_names(targets) | _read_names(statement)
            case ast.AnnAssign(target, value=ast.expr()):
                return after - bound_names([target]) | _read_names(statement)
            case ast.FunctionDef(name):
                return after - {name} | _read_names(statement)
            case ast.AugAssign(target):
                return after | bound_names([target]) | _read_names(statement)
            case _:
                return after | _read_names(statement)

    def _live_before_loop(
        self, loop: ast.For | ast.While, after: Names, outer: ast.stmt | None
    ) -> Names:
        head = self._live_before(loop.orelse, after, outer) | self.captured
        if isinstance(loop, ast.While):
            endless = isinstance(loop.test, ast.Constant) and bool(loop.test.value)
            head = (self.captured if endless else head) | _read_names(loop.test)
        head |= self.live_at_head.get(loop, frozenset())
        while True:
            self.live_at_head[loop] = head
            needed = self._live_before(loop.body, head, loop)
            if isinstance(loop, ast.For):
                needed = needed - bound_names([loop.target]) | _read_names(loop.target)
            if needed <= head:
                return head | _read_names(loop.iter) if isinstance(loop, ast.For) else head
            head |= needed


scope_of = functools.lru_cache(maxsize=4096)(Scope)


@dataclasses.dataclass(eq=False)
class Frame:
    """One run of a function or a comprehension. Its variables are keyed `(frame, name)`."""

    function: types.FunctionType  # the outermost one, which has the globals and the cells
    scope: Scope
    locals: Names
    parent: Frame | None
    serial: int
    is_library: bool  # Levada's own code: its globals are constants, and its lines are not shown
    branches_at_entry: int
    returns: Any = None  # what a `return` before the end jumps to
    yields: Callable[[Any], None] | None = None  # reads the loop that consumes a generator
    loops: list[tuple[Exit | None, Exit | None]] = dataclasses.field(default_factory=list)
    waiting_for: Names | None = None  # what it still needs, while a generator works for its loop
    unfolded: int = 0  # how many recursive calls have been inlined within it
