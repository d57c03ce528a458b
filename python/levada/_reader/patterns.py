"""`match`, on constants, captures, alternatives, sequences and bare classes."""

from __future__ import annotations

import ast
import collections
from collections.abc import Callable, Sequence
from typing import Any

from levada._core import Refusal, Value
from levada._reader import (
    calls,
    conditions,
    containers,
    expressions,
    flow,
    operators,
    statements,
    subscripts,
    variables,
)
from levada._reader.context import Reader
from levada._reader.values import equal, is_known, number, type_of


def run(r: Reader, subject: Any, cases: Sequence[ast.match_case], live: flow.Live) -> None:
    if not cases:
        return
    case = cases[0]
    r.visit(case.pattern.lineno)
    found = _matches(r, case.pattern, subject)
    if guard := case.guard:
        found = _both(r, found, lambda: conditions.truth_of(r, guard))
    flow.branch(
        r,
        found,
        lambda: statements.run(r, case.body),
        lambda: run(r, subject, cases[1:], live),
        live,
    )


def _both(r: Reader, first: Value, second: Callable[[], Value]) -> Value:
    return operators.truth(r, flow.branch(r, first, lambda: number(second(), bool), lambda: False))


def _matches(r: Reader, pattern: ast.pattern, subject: Any) -> Value:
    """Whether the subject fits. As in Python, names are bound only if all of it does."""
    captured: Any = flow.fork(r, subject, lambda option: _captures(r, pattern, option))

    def bind(pairs: Any) -> bool:
        for name, value in pairs or ():
            variables.bind(r, name, value)
        return pairs is not None

    return operators.truth(r, flow.fork(r, captured, bind))


def _captures(r: Reader, pattern: ast.pattern, subject: Any) -> Any:
    """The names that the pattern binds, with their values, or None if it does not match."""

    def only_if(test: Any) -> Any:
        return flow.branch(r, operators.truth(r, test), lambda: (), lambda: None)

    match pattern:
        case ast.MatchValue(value):
            return only_if(operators.apply(r, "equal", subject, expressions.evaluate(r, value)))
        case ast.MatchSingleton(value):
            return only_if(operators.is_same(r, subject, value))
        case ast.MatchClass(kind, [], [], []):
            return only_if(calls.call(r, isinstance, [subject, expressions.evaluate(r, kind)]))
        case ast.MatchAs(inner, name):
            own = ((name, subject),) if name else ()
            return _all(r, [(inner, subject)], own) if inner else own
        case ast.MatchOr([first, *others]):

            def or_others(found: Any) -> Any:
                is_done = found is not None or not others
                return found if is_done else _captures(r, ast.MatchOr(others), subject)

            return flow.fork(r, _captures(r, first, subject), or_others)
        case ast.MatchSequence(parts) if not any(isinstance(p, ast.MatchStar) for p in parts):
            if not issubclass(type_of(subject), (tuple, list, range, collections.deque)):
                if is_known(subject) and isinstance(subject, Sequence) and type(subject) is not str:
                    raise Refusal(f"matching a '{type(subject).__name__}' is not supported")
                return None

            def items() -> Any:
                return _all(
                    r, [(p, subscripts.get(r, subject, k)) for k, p in enumerate(parts)], ()
                )

            return flow.branch(
                r, equal(containers.length(r, subject), len(parts)), items, lambda: None
            )
    raise Refusal("this kind of pattern is not supported; use `if`")


def _all(r: Reader, tests: Sequence[tuple[ast.pattern, Any]], found: tuple[Any, ...]) -> Any:
    if not tests:
        return found
    pattern, subject = tests[0]
    captured = flow.fork(r, subject, lambda option: _captures(r, pattern, option))
    return flow.fork(
        r, captured, lambda more: None if more is None else _all(r, tests[1:], (*found, *more))
    )
