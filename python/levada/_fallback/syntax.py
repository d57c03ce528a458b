"""Walking and making syntax trees, and the names that a piece of one reads and stores."""

import ast
from collections.abc import Iterable, Iterator, Sequence

from levada._reader import scopes, source
from levada._reader.scopes import Names

NONE: Names = frozenset()
SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
LOOPS = (ast.For, ast.AsyncFor, ast.While)
_NAMED = (ast.ExceptHandler, ast.MatchAs, ast.MatchStar, ast.AsyncFunctionDef)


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
    return names_read(roots).union(declared, *map(names_stored, roots))


def names_read(roots: Iterable[ast.AST]) -> Names:
    every = [node for root in roots for node in ast.walk(root)]
    updated = {node.target for node in every if isinstance(node, ast.AugAssign)}
    return frozenset(
        node.id
        for node in every
        if isinstance(node, ast.Name) and (node in updated or not isinstance(node.ctx, ast.Store))
    )


def names_stored(root: ast.stmt, with_updates: bool = True) -> Names:
    """Those of inner functions too, since they may be `nonlocal`."""
    every = list(ast.walk(root))
    left_out = {n.target for n in every if isinstance(n, ast.AugAssign) and not with_updates}
    names = (n for n in every if isinstance(n, ast.Name) and n not in left_out)
    stored = {name.id for name in names if not isinstance(name.ctx, ast.Load)}
    return scopes.bound_names(n for n in every if isinstance(n, (ast.alias, *SCOPES))).union(
        stored, names_captured(every)
    )


def names_captured(nodes: Sequence[ast.AST]) -> Names:
    names = [node.name for node in nodes if isinstance(node, _NAMED)]
    names += [node.rest for node in nodes if isinstance(node, ast.MatchMapping)]
    return frozenset(filter(None, names))
