"""Statements."""

from __future__ import annotations

import ast
import functools
import importlib
from collections.abc import Sequence
from typing import Any

from levada._core import Expr, Refusal
from levada._library import lists
from levada._reader import (
    attributes,
    calls,
    conditions,
    containers,
    expressions,
    flow,
    iteration,
    operators,
    patterns,
    scopes,
    subscripts,
    variables,
)
from levada._reader.context import Key, Reader
from levada._reader.values import UNBOUND, Array, Growable, OwnObject, SilentErrors, Union

_NO_TRY = "`try` is not supported in compiled code; test for the condition with `if`"
_UNSUPPORTED: dict[type, str] = {
    ast.Try: _NO_TRY,
    ast.TryStar: _NO_TRY,
    ast.ClassDef: "a class cannot be defined in compiled code; define it outside the function",
    ast.Raise: "`raise` needs an exception, and no cause, in compiled code",
    ast.ImportFrom: "a relative import is not supported here; move it outside the function",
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
        case ast.Expr(ast.YieldFrom(value)):
            assert r.frame.yields is not None
            iteration.for_each(r, evaluate(r, value), r.frame.yields, iteration.Walk())
        case ast.Expr(value):
            evaluate(r, value)
        case ast.If(test, body, orelse):
            arms = (lambda: run(r, body), lambda: run(r, orelse))
            conditions.choose(
                r, test, *arms, _is_brief(body), _is_brief(orelse), _live_after(r, node)
            )
        case ast.Match(subject, cases):
            patterns.run(r, evaluate(r, subject), cases, _live_after(r, node))
        case ast.With(items, body):
            for item in items:
                if not isinstance(evaluate(r, item.context_expr), SilentErrors):
                    raise Refusal("`with` is supported on np.errstate(...) alone in compiled code")
                if item.optional_vars:
                    assign(r, item.optional_vars, None)
            run(r, body)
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
                conditions.choose(r, test, lambda: None, fail, True, True, _live_after(r, node))
        case ast.FunctionDef(name, decorator_list=decorators):
            wrappers = [evaluate(r, decorator) for decorator in decorators]
            function = expressions.closure(r, node)
            for wrapper in reversed(wrappers):
                function = calls.call(r, wrapper, [function])
            variables.bind(r, name, function)
        case ast.Import() | ast.ImportFrom(level=0):
            _import(r, node)
        case ast.Delete(targets):
            for target in targets:
                _delete(r, target)
        case ast.Pass() | ast.Global() | ast.Nonlocal() | ast.AnnAssign():
            pass
        case _:
            raise Refusal(_UNSUPPORTED.get(type(node), "this statement is not supported"))


def _delete(r: Reader, target: ast.expr) -> None:
    match target:
        case ast.Name(name):
            variables.look_up(r, name)
            variables.bind(r, name, UNBOUND)
        case ast.Subscript(container, index):
            operands = expressions.evaluate(r, container), expressions.evaluate(r, index)
            flow.fork_all(r, operands, functools.partial(containers.delete, r))
        case ast.Tuple(targets) | ast.List(targets):
            for each in targets:
                _delete(r, each)
        case _:
            raise Refusal("deleting an attribute is not supported in compiled code")


def _live_after(r: Reader, node: ast.stmt) -> flow.Live:
    return flow.Live(r.frame, r.frame.scope.live_after[node])


def _is_brief(block: Sequence[ast.stmt]) -> bool:
    match block:
        case [] | [ast.Pass() | ast.Break() | ast.Continue() | ast.Raise()]:
            return True
        case [ast.Return(None | ast.Constant() | ast.Name())]:
            return True
    return False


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
        case ast.Attribute(owner, name):
            attributes.assign(r, expressions.evaluate(r, owner), name, value)


def _unpacked(r: Reader, targets: Sequence[ast.expr], value: Any) -> tuple[Any, ...]:
    star = next((k for k, target in enumerate(targets) if isinstance(target, ast.Starred)), None)
    if star is None:
        return tuple(iteration.unpack(r, value, len(targets)))
    if isinstance(value, Array) or isinstance(containers.content(r, value), Growable):
        after = len(targets) - star - 1
        head, middle, tail = calls.call(r, lists.split, [value, star, after])
        return (*head, middle, *tail)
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
            owner = expressions.evaluate(r, value)
            old = attributes.get(r, owner, name)
            if (new := updated(old)) is not old or isinstance(owner, OwnObject):
                attributes.assign(r, owner, name, new)
            elif isinstance(owner, tuple):
                r.fail(AttributeError, "can't set attribute")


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
        elif isinstance(node, ast.Match):
            found |= _own_jumps([inner for case in node.cases for inner in case.body])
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
            conditions.choose(r, node.test, lambda: None, finish, True, not node.orelse)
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
