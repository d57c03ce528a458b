"""Statements."""

from __future__ import annotations

import ast
import importlib
from collections.abc import Callable, Sequence
from typing import Any

from levada._core import Expr, Refusal
from levada._reader import (
    attributes,
    calls,
    containers,
    expressions,
    flow,
    iteration,
    operators,
    scopes,
    subscripts,
    variables,
)
from levada._reader.context import Key, Reader
from levada._reader.values import UNBOUND, Array, Union

_UNSUPPORTED = {
    ast.Try: "`try`",
    ast.With: "`with`",
    ast.Match: "`match`",
    ast.ClassDef: "defining a class",
    ast.Delete: "`del` of anything but a name",
    ast.Raise: "this form of `raise`",
    ast.ImportFrom: "a relative import",
}


def run_body(r: Reader, body: Sequence[ast.stmt]) -> Any:
    """Reads a function's statements, and gives the value of a `return` at their end."""
    last = body[-1]
    if not isinstance(last, ast.Return):
        return run(r, body)
    run(r, body[:-1])
    r.visit(last.lineno)
    return expressions.evaluate(r, last.value) if last.value else None


def run(r: Reader, block: Sequence[ast.stmt]) -> None:
    for statement in block:
        r.visit(statement.lineno)
        _run_one(r, statement)


def _run_one(r: Reader, node: ast.stmt) -> None:
    evaluate = expressions.evaluate
    match node:
        case ast.Assign(targets, value):
            result = evaluate(r, value)
            for target in targets:
                assign(r, target, result)
        case ast.AnnAssign(target, value=ast.expr() as value):
            assign(r, target, evaluate(r, value))
        case ast.AugAssign():
            _augmented(r, node)
        case ast.Expr(value):
            evaluate(r, value)
        case ast.If(test, body, orelse):
            _choice(r, test, lambda: run(r, body), lambda: run(r, orelse), _live_after(r, node))
        case ast.For() | ast.While():
            _loop(r, node)
        case ast.Break() | ast.Continue():
            exit_ = r.frame.loops[-1][isinstance(node, ast.Continue)]
            assert exit_ is not None
            exit_.jump(r)
        case ast.Return(value):
            assert r.frame.returns is not None
            r.frame.returns.jump(r, value and evaluate(r, value))
        case ast.Raise(ast.expr() as error, None | ast.Constant(None)):
            r.outcomes.raise_(r, evaluate(r, error))
        case ast.Assert(test, message):

            def fail() -> None:
                arguments = [evaluate(r, message)] if message else []
                r.outcomes.raise_(r, calls.call(r, AssertionError, arguments))

            if __debug__:
                _choice(r, test, lambda: None, fail, _live_after(r, node))
        case ast.FunctionDef(name, decorator_list=decorators):
            wrappers = [evaluate(r, decorator) for decorator in decorators]
            function = expressions.closure(r, node)
            for wrapper in reversed(wrappers):
                function = calls.call(r, wrapper, [function])
            variables.bind(r, name, function)
        case ast.Import() | ast.ImportFrom(level=0):
            _import(r, node)
        case ast.Delete(targets) if all(isinstance(target, ast.Name) for target in targets):
            for name in sorted(scopes.bound_names(targets)):
                variables.look_up(r, name)
                variables.bind(r, name, UNBOUND)
        case ast.Pass() | ast.Global() | ast.Nonlocal() | ast.AnnAssign():
            pass
        case _:
            what = _UNSUPPORTED.get(type(node), type(node).__name__)
            raise Refusal(f"{what} is not supported in compiled code")


def _live_after(r: Reader, node: ast.stmt) -> flow.Live:
    return flow.Live(r.frame, r.frame.scope.live_after[node])


def _choice(
    r: Reader,
    test: ast.expr,
    then: Callable[[], None],
    otherwise: Callable[[], None],
    live: flow.Live | None,
) -> None:
    flow.branch(r, expressions.condition(r, test), then, otherwise, live)


def assign(r: Reader, target: ast.expr, value: Any) -> None:
    match target:
        case ast.Name(name):
            variables.bind(r, name, value)
        case ast.Subscript(container, index):
            evaluated = expressions.evaluate(r, container), expressions.evaluate(r, index)
            subscripts.assign(r, *evaluated, value)
        case ast.Tuple(targets) | ast.List(targets):
            if isinstance(value, Union):
                value = flow.fork(r, value, lambda option: _unpacked(r, targets, option))
            else:
                value = _unpacked(r, targets, value)
            for each, item in zip(targets, value, strict=True):
                assign(r, each.value if isinstance(each, ast.Starred) else each, item)
        case _:
            raise Refusal("assigning to an attribute is not supported in compiled code")


def _unpacked(r: Reader, targets: Sequence[ast.expr], value: Any) -> tuple[Any, ...]:
    star = next((k for k, target in enumerate(targets) if isinstance(target, ast.Starred)), None)
    if star is None:
        return tuple(iteration.unpack(r, value, len(targets)))
    items = iteration.unpack(r, value)
    end = len(items) - (len(targets) - star - 1)
    if end < star:
        r.fail(ValueError, "not enough values to unpack")
    return (*items[:star], containers.new_list(r, items[star:end]), *items[end:])


def _augmented(r: Reader, node: ast.AugAssign) -> None:
    def updated(old: Any) -> Any:
        name = operators.OPERATORS[type(node.op)][0]
        return operators.in_place(r, name, old, expressions.evaluate(r, node.value))

    match node.target:
        case ast.Name(name):
            old = variables.look_up(r, name)
            if (new := updated(old)) is not old:
                variables.bind(r, name, new)
        case ast.Subscript(container, index):
            target, key = expressions.evaluate(r, container), expressions.evaluate(r, index)
            subscripts.assign(r, target, key, updated(subscripts.get(r, target, key)))
        case ast.Attribute(value, name):
            old = attributes.get(r, expressions.evaluate(r, value), name)
            if updated(old) is not old:
                raise Refusal("assigning to an attribute is not supported in compiled code")


def _import(r: Reader, node: ast.Import | ast.ImportFrom) -> None:
    try:
        for alias in node.names:
            if isinstance(node, ast.ImportFrom):
                module = __import__(node.module or "", fromlist=[alias.name])
                variables.bind(r, alias.asname or alias.name, attributes.get(r, module, alias.name))
            elif alias.asname:
                variables.bind(r, alias.asname, importlib.import_module(alias.name))
            else:
                variables.bind(r, alias.name.partition(".")[0], __import__(alias.name))
    except ImportError as error:
        raise Refusal(str(error)) from None


def _own_jumps(block: Sequence[ast.stmt]) -> set[type]:
    """Which of `break` and `continue` in a loop's body belong to that loop."""
    found: set[type] = set()
    for node in block:
        if isinstance(node, (ast.Break, ast.Continue)):
            found.add(type(node))
        elif isinstance(node, (ast.For, ast.While)):
            found |= _own_jumps(node.orelse)
        elif isinstance(node, (ast.If, ast.With)):
            found |= _own_jumps([*node.body, *getattr(node, "orelse", ())])
    return found


def _assigned(r: Reader, node: ast.For | ast.While) -> list[Key]:
    """The variables that a loop is likely to carry. An array that is updated in place is not."""
    updated = {n.target for n in ast.walk(node) if isinstance(n, ast.AugAssign)}
    rebound = {
        n.id
        for n in ast.walk(node)
        if isinstance(n, ast.Name) and n not in updated and isinstance(n.ctx, ast.Store)
    }
    keys = [(r.frame, name) for name in sorted(scopes.bound_names([node]) & r.frame.locals)]
    return [key for key in keys if key[1] in rebound or not isinstance(r.get(key), Array)]


def _loop(r: Reader, node: ast.For | ast.While) -> None:
    frame, jumps = r.frame, _own_jumps(node.body)
    at_head = flow.Live(frame, frame.scope.live_at_head[node])
    iterable = expressions.evaluate(r, node.iter) if isinstance(node, ast.For) else None

    def body(done: flow.Exit | None) -> None:
        def run_body(next_round: flow.Exit | None) -> None:
            frame.loops.append((done, next_round))
            try:
                run(r, node.body)
            finally:
                frame.loops.pop()

        if ast.Continue in jumps:
            flow.labelled(r, run_body, at_head)
        else:
            run_body(None)

    def whole(done: flow.Exit | None) -> None:
        def for_round(item: Any) -> None:
            assert isinstance(node, ast.For)
            r.visit(node.lineno)
            assign(r, node.target, item)
            body(done)

        def finish() -> None:
            assert done is not None
            run(r, node.orelse)
            done.jump(r)

        def while_round(_: Expr) -> None:
            assert isinstance(node, ast.While)
            r.visit(node.lineno)
            _choice(r, node.test, lambda: None, finish, None)
            body(done)

        if isinstance(node, ast.For):
            iteration.for_each(r, iterable, for_round, iteration.Walk(at_head, _assigned(r, node)))
            run(r, node.orelse)
        else:
            flow.loop(r, None, while_round, at_head, _assigned(r, node))

    if ast.Break in jumps or isinstance(node, ast.While):
        flow.labelled(r, whole, _live_after(r, node))
    else:
        whole(None)
