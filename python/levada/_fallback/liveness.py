"""Which variables are still needed after each statement, however it is left."""

import ast
from collections.abc import Sequence
from typing import NamedTuple

from levada._fallback.syntax import NONE, jumps_out, manager_variable, names_read
from levada._reader.scopes import Names


class Exits(NamedTuple):
    """The variables that are needed after each way to leave a block early."""

    on_break: Names = NONE
    on_continue: Names = NONE
    on_return: Names = NONE
    on_error: Names = NONE
    on_swallowed_error: Names = NONE  # if an enclosing `with` swallows it
    managers: tuple[str, ...] = ()  # where the driver keeps those of the enclosing `with`s


class Liveness:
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
                return arms | names_read([test])
            case ast.For() | ast.AsyncFor() | ast.While():
                return self._before_loop(node, after, exits)
            case ast.Try() | ast.TryStar():
                return self._before_try(node, after, exits)
            case ast.With(items, body) | ast.AsyncWith(items, body):
                inner = exits._replace(
                    on_swallowed_error=exits.on_swallowed_error | after,
                    managers=(*exits.managers, *map(manager_variable, items)),
                )
                return self.before(body, after, inner) | names_read(items)
            case ast.Match(_, cases):
                return after.union(
                    names_read([node]), *(self.before(c.body, after, exits) for c in cases)
                )
            case ast.Break():
                return exits.on_break
            case ast.Continue():
                return exits.on_continue
            case ast.Return():
                return exits.on_return | names_read([node])
            case ast.Assign(targets):
                return after - _plain_targets(targets) | names_read([node])
            case ast.AnnAssign(target, value=ast.expr()):
                return after - _plain_targets([target]) | names_read([node])
        return after | names_read([node])

    def _before_loop(
        self, loop: ast.For | ast.AsyncFor | ast.While, after: Names, exits: Exits
    ) -> Names:
        header = names_read([loop.test] if isinstance(loop, ast.While) else [loop.target])
        assigned = NONE if isinstance(loop, ast.While) else _plain_targets([loop.target])
        head = self.before(loop.orelse, after, exits) | header | self._heads.get(loop, NONE)
        while True:
            inner = exits._replace(on_break=after, on_continue=head)
            needed = self.before(loop.body, head, inner) - assigned
            if needed <= head:
                self._heads[loop] = head
                return head if isinstance(loop, ast.While) else head | names_read([loop.iter])
            head |= needed

    def _before_try(self, node: ast.Try | ast.TryStar, after: Names, exits: Exits) -> Names:
        self.in_try.update(ast.walk(node))
        jumps = exits.on_break | exits.on_continue
        self.before(node.finalbody, after | jumps | exits.on_return, exits)
        final = names_read(node.finalbody) | (jumps if any(jumps_out(node.finalbody)) else NONE)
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
            handled |= names_read([handler.type] if handler.type else [])
        after = self.before(node.orelse, after, exits)
        return self.before(node.body, after, exits._replace(on_error=exits.on_error | handled))


def _plain_targets(targets: Sequence[ast.expr]) -> Names:
    found = NONE
    for target in targets:
        if isinstance(target, ast.Name):
            found |= {target.id}
        elif isinstance(target, (ast.Tuple, ast.List)):
            found |= _plain_targets(target.elts)
    return found
