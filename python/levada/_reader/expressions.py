"""Expressions."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Sequence
from typing import Any

from levada import _outcomes
from levada._core import Refusal
from levada._reader import (
    attributes,
    calls,
    conditions,
    containers,
    flow,
    generators,
    iteration,
    operators,
    outputs,
    source,
    subscripts,
    variables,
    wrappers,
)
from levada._reader.context import Reader
from levada._reader.values import Closure, Deferred, Dict, Scalar, Union, number, one_of, type_of

_CONVERSIONS: dict[int, Callable[[Any], Any]] = {ord("s"): str, ord("r"): repr, ord("a"): ascii}
_NO_SETS = "sets are not supported in compiled code; use a list, or an array of bools"
_UNSUPPORTED: dict[type, str] = {
    ast.Set: _NO_SETS,
    ast.SetComp: _NO_SETS,
    ast.YieldFrom: "the value of `yield from` cannot be used in compiled code",
}


def evaluate(r: Reader, node: ast.expr) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.Name(name):
            r.visit(node.lineno)
            return variables.look_up(r, name)
        case ast.BinOp():
            return _binary_chain(r, node)
        case ast.UnaryOp(ast.Not(), operand):
            return number(~conditions.truth_of(r, operand), bool)
        case ast.UnaryOp(op, operand):
            return operators.apply(r, operators.OPERATORS[type(op)][0], evaluate(r, operand))
        case ast.BoolOp(op, values):
            return _short_circuit(r, isinstance(op, ast.And), values)
        case ast.Compare(left, ops, comparators):
            return _comparison(r, evaluate(r, left), ops, comparators)
        case ast.IfExp(test, body, orelse):
            chosen = conditions.truth_of(r, test)
            return flow.branch(r, chosen, lambda: evaluate(r, body), lambda: evaluate(r, orelse))
        case ast.Call():
            return _call(r, node)
        case ast.Attribute(value, name):
            return attributes.get(r, evaluate(r, value), name)
        case ast.Subscript(value, index):
            return subscripts.get(r, evaluate(r, value), evaluate(r, index))
        case ast.Slice(lower, upper, step):
            return slice(*(part and evaluate(r, part) for part in (lower, upper, step)))
        case source.Outputs():
            return outputs.evaluate(r, node)
        case ast.Tuple(items):
            return tuple(_items(r, items))
        case ast.List(items):
            return containers.new_list(r, _items(r, items))
        case ast.Dict(keys, values):
            return containers.new_dict(r, _pairs(r, keys, values))
        case ast.ListComp() | ast.DictComp() | ast.GeneratorExp():
            return generators.comprehension(r, node)
        case ast.Yield(value):
            assert r.frame.yields is not None
            return r.frame.yields(value and evaluate(r, value))
        case ast.Lambda():
            return closure(r, node)
        case ast.NamedExpr(target, value):
            result = evaluate(r, value)
            variables.bind(r, target.id, result)
            return result
        case ast.JoinedStr(values):
            return text(r, _outcomes.joined, *(evaluate(r, part) for part in values))
        case ast.FormattedValue(value, conversion, spec):
            convert = _CONVERSIONS.get(conversion)
            operands = evaluate(r, value), evaluate(r, spec) if spec else ""
            return text(r, functools.partial(_outcomes.formatted, convert), *operands)
    raise Refusal(_UNSUPPORTED.get(type(node), "this expression is not supported in compiled code"))


def text(r: Reader, function: Callable[..., str], *operands: Any) -> Any:
    """A string that is put together now if it can be, and else after the compiled code ends."""
    if operators.is_constant(operands):
        return r.evaluate(function, *operands)
    if operators.is_constant(stand_ins := _stand_in(operands)):
        r.evaluate(function, *stand_ins)  # a format that does not suit the types fails here
    return Deferred(function, containers.snapshot(r, operands), str)


def _stand_in(value: Any) -> Any:
    if isinstance(value, Scalar):
        return value.type(1)
    return tuple(map(_stand_in, value)) if type(value) is tuple else value


def _binary_chain(r: Reader, node: ast.expr) -> Any:
    """Without recursion to the left, since a long sum nests as deep as it is long."""
    chain = []
    while isinstance(node, ast.BinOp):
        chain.append(node)
        node = node.left
    result = evaluate(r, node)
    for link in reversed(chain):
        right = evaluate(r, link.right)
        result = operators.apply(r, operators.OPERATORS[type(link.op)][0], result, right)
    return result


def _short_circuit(r: Reader, is_and: bool, nodes: Sequence[ast.expr]) -> Any:
    first = evaluate(r, nodes[0])
    if len(nodes) == 1:
        return first
    return _then(r, first, is_and, lambda: _short_circuit(r, is_and, nodes[1:]))


def _then(r: Reader, first: Any, is_and: bool, rest: Callable[[], Any]) -> Any:
    """`first and rest()`, or `first or rest()`."""
    truth = operators.truth(r, first)
    if type_of(first) is bool:
        first = not is_and
    elif isinstance(first, Union) and not is_and:  # `x or default` is never None
        others = tuple(option for option in first.options if option[1] is not None)
        first = one_of(others)
    return flow.branch(r, truth if is_and else ~truth, rest, lambda: first)


def _comparison(r: Reader, left: Any, ops: Sequence[ast.cmpop], nodes: Sequence[ast.expr]) -> Any:
    node, op = nodes[0], ops[0]
    if isinstance(node, ast.Set) and len(ops) == 1 and isinstance(op, (ast.In, ast.NotIn)):
        node = ast.Tuple(node.elts)
    right = evaluate(r, node)
    if isinstance(op, (ast.Is, ast.IsNot)):
        result = operators.is_same(r, left, right)
    elif isinstance(op, (ast.In, ast.NotIn)):
        result = operators.contains(r, right, left)
    else:
        result = operators.apply(r, operators.OPERATORS[type(op)][0], left, right)
    if isinstance(op, (ast.IsNot, ast.NotIn)):
        result = number(~operators.truth(r, result), bool)
    if len(ops) == 1:
        return result
    return _then(r, result, True, lambda: _comparison(r, right, ops[1:], nodes[1:]))


def _items(r: Reader, nodes: Sequence[ast.expr]) -> list[Any]:
    items: list[Any] = []
    for node in nodes:
        if isinstance(node, ast.Starred):
            items += iteration.unpack(r, evaluate(r, node.value))
        else:
            items.append(evaluate(r, node))
    return items


def _pairs(
    r: Reader, keys: Sequence[ast.expr | str | None], values: Sequence[ast.expr]
) -> list[tuple[Any, Any]]:
    pairs: list[tuple[Any, Any]] = []
    for key, value in zip(keys, values, strict=True):
        if key is not None:
            pairs.append((key if isinstance(key, str) else evaluate(r, key), evaluate(r, value)))
        elif isinstance(mapping := evaluate(r, value), Dict):
            pairs += containers.pairs(r, mapping)
        else:
            raise Refusal("`**` is supported on dicts alone")
    return pairs


def _call(r: Reader, node: ast.Call) -> Any:
    def with_arguments(function: Any) -> Any:
        match node:
            case ast.Call(_, [ast.Starred(rows)], []) if function is zip:
                return wrappers.zip_star(r, evaluate(r, rows))
        args = _items(r, node.args)
        pairs = _pairs(r, [k.arg for k in node.keywords], [k.value for k in node.keywords])
        if not all(type(name) is str for name, _ in pairs):
            r.fail(TypeError, "keywords must be strings")
        if len(dict(pairs)) != len(pairs):
            r.fail(TypeError, "got multiple values for a keyword argument")
        r.visit(node.lineno)
        return calls.call(r, function, args, dict(pairs))

    if isinstance(node.func, ast.Attribute):
        receiver, name = evaluate(r, node.func.value), node.func.attr
        return flow.fork(r, receiver, lambda each: with_arguments(attributes.get(r, each, name)))
    return with_arguments(evaluate(r, node.func))


def closure(r: Reader, node: ast.FunctionDef | ast.Lambda) -> Closure:
    spec = node.args
    positional = [*spec.posonlyargs, *spec.args]
    pairs = [
        *zip(positional[len(positional) - len(spec.defaults) :], spec.defaults, strict=True),
        *zip(spec.kwonlyargs, spec.kw_defaults, strict=True),
    ]
    return Closure(node, r.frame, {p.arg: evaluate(r, value) for p, value in pairs if value})
