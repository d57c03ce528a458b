"""Tests with `and` and `or`, read so that the code they guard knows what each part says."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from levada._core import PathEnded, Value
from levada._reader import expressions, flow, numbers, operators, variables
from levada._reader.context import Reader
from levada._reader.values import FALSE, Array, number, options_of, type_of

_PLAIN_TYPES = (bool, int, float, np.int64, np.float64)
_ORDERINGS = (ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE)

Arm = Callable[[], Any]


def truth_of(r: Reader, node: ast.expr) -> Value:
    """The truth of an expression whose value is not needed."""
    match node:
        case ast.BoolOp(op, parts):
            return _all_or_any(r, isinstance(op, ast.And), parts)
        case ast.Compare(left, ops, [middle, *rest]) if rest and _is_plain_test(r, node):
            links = [ast.Compare(left, ops[:1], [middle]), ast.Compare(middle, ops[1:], rest)]
            return _all_or_any(r, True, links)
    return operators.truth(r, expressions.evaluate(r, node))


def _all_or_any(r: Reader, is_and: bool, parts: Sequence[ast.expr]) -> Value:
    def sense(truth: Value) -> Value:
        return truth if is_and else ~truth

    goes_on = sense(truth_of(r, parts[0]))
    for position, part in enumerate(parts[1:], 1):
        if r.decide(goes_on) is False:
            return sense(FALSE)
        if not _is_plain_test(r, part):

            def rest(others: Sequence[ast.expr] = parts[position:]) -> Any:
                return number(_all_or_any(r, is_and, others), bool)

            return operators.truth(r, flow.branch(r, goes_on, rest, lambda: not is_and))
        # It can run ahead of the earlier parts, so long as its checks wait for them.
        try:
            with r.only_where(goes_on):
                goes_on &= sense(truth_of(r, part))
        except PathEnded:
            goes_on = FALSE
    return sense(goes_on)


def _is_plain_test(r: Reader, node: ast.expr) -> bool:
    """Whether it only compares sums and products of numbers that are at hand."""
    match node:
        case ast.BoolOp(_, parts):
            return all(_is_plain_test(r, part) for part in parts)
        case ast.UnaryOp(ast.Not(), operand):
            return _is_plain_test(r, operand)
        case ast.Compare(left, ops, others) if all(isinstance(op, _ORDERINGS) for op in ops):
            return all(_is_plain_number(r, side) for side in (left, *others))
    return _is_plain_number(r, node)


def _is_plain_number(r: Reader, node: ast.expr) -> bool:
    match node:
        case ast.Constant(value):
            return type(value) in _PLAIN_TYPES and not numbers.is_huge(value)
        case ast.Name(name):
            options = [option for _, option in options_of(variables.peek(r, name))]
            return all(type_of(o) in _PLAIN_TYPES and not numbers.is_huge(o) for o in options)
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult(), right):
            return _is_plain_number(r, left) and _is_plain_number(r, right)
        case ast.UnaryOp(ast.USub(), operand):
            return _is_plain_number(r, operand)
        case ast.Subscript(ast.Attribute(ast.Name(name), "shape"), ast.Constant(int(axis))):
            return isinstance(array := variables.peek(r, name), Array) and axis < array.rank
        case ast.Call(ast.Name(function), [ast.Name(name)], []):
            is_sized = isinstance(array := variables.peek(r, name), Array) and array.rank > 0
            return is_sized and variables.peek(r, function) is len
    return False


def choose(
    r: Reader,
    test: ast.expr,
    then: Arm,
    otherwise: Arm,
    then_is_brief: bool,
    otherwise_is_brief: bool,
    live: flow.Live | None = None,
) -> None:
    """`if test`. A brief arm may be read once for each part of the test that leads to it."""
    match test:
        case ast.BoolOp(ast.And(), parts) if otherwise_is_brief:
            if_all(r, parts, then, otherwise, live)
        case ast.BoolOp(ast.Or(), parts) if then_is_brief:
            if_all(r, [ast.UnaryOp(ast.Not(), part) for part in parts], otherwise, then, live)
        case _:
            flow.branch(r, truth_of(r, test), then, otherwise, live)


def if_all(
    r: Reader, parts: Sequence[ast.expr], then: Arm, otherwise: Arm, live: flow.Live | None = None
) -> None:
    if not parts:
        then()
        return
    taken = 1
    while taken < len(parts) and _is_plain_test(r, parts[taken]):
        taken += 1
    holds = _all_or_any(r, True, parts[:taken])
    flow.branch(r, holds, lambda: if_all(r, parts[taken:], then, otherwise, live), otherwise, live)
