"""Expressions."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Sequence
from typing import Any

from levada import _outcomes
from levada._core import Refusal, Value
from levada._reader import (
    attributes,
    calls,
    containers,
    flow,
    iteration,
    operators,
    outputs,
    scopes,
    source,
    statements,
    subscripts,
    variables,
)
from levada._reader.context import Reader
from levada._reader.scopes import Frame
from levada._reader.values import Closure, Deferred, Dict, number, type_of

_CONVERSIONS: dict[int, Callable[[Any], Any]] = {ord("s"): str, ord("r"): repr, ord("a"): ascii}
_UNSUPPORTED = {ast.Set: "sets", ast.SetComp: "sets", ast.Await: "await", ast.Starred: "`*` here"}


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
            return number(~condition(r, operand), bool)
        case ast.UnaryOp(op, operand):
            return operators.apply(r, operators.OPERATORS[type(op)][0], evaluate(r, operand))
        case ast.BoolOp(op, values):
            return _short_circuit(r, isinstance(op, ast.And), values, evaluate)
        case ast.Compare(left, ops, comparators):
            return _comparison(r, evaluate(r, left), ops, comparators)
        case ast.IfExp(test, body, orelse):
            chosen = condition(r, test)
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
            return _comprehension(r, node)
        case ast.Lambda():
            return closure(r, node)
        case ast.NamedExpr(target, value):
            result = evaluate(r, value)
            variables.bind(r, target.id, result)
            return result
        case ast.JoinedStr(values):
            return text(_outcomes.joined, *(evaluate(r, part) for part in values))
        case ast.FormattedValue(value, conversion, spec):
            convert = _CONVERSIONS.get(conversion)
            operands = evaluate(r, value), evaluate(r, spec) if spec else ""
            return text(functools.partial(_outcomes.formatted, convert), *operands)
    raise Refusal(f"{_UNSUPPORTED.get(type(node), type(node).__name__)} is not supported")


def text(function: Callable[..., str], *operands: Any) -> Any:
    """A string that is put together now if it can be, and else after the compiled code ends."""
    if all(type(operand) in (str, int, bool, type(None)) for operand in operands):
        try:
            return function(*operands)
        except (TypeError, ValueError):
            pass
    return Deferred(function, operands, str)


def condition(r: Reader, node: ast.expr) -> Value:
    """The truth of an expression whose value is not needed."""

    def as_bool(r: Reader, node: ast.expr) -> Any:
        return number(condition(r, node), bool)

    if isinstance(node, ast.BoolOp):
        return operators.truth(
            r, _short_circuit(r, isinstance(node.op, ast.And), node.values, as_bool)
        )
    return operators.truth(r, evaluate(r, node))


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


def _short_circuit(
    r: Reader, is_and: bool, nodes: Sequence[ast.expr], value_of: Callable[[Reader, ast.expr], Any]
) -> Any:
    first = value_of(r, nodes[0])
    if len(nodes) == 1:
        return first
    return _then(r, first, is_and, lambda: _short_circuit(r, is_and, nodes[1:], value_of))


def _then(r: Reader, first: Any, is_and: bool, rest: Callable[[], Any]) -> Any:
    """`first and rest()`, or `first or rest()`."""
    truth = operators.truth(r, first)
    if type_of(first) is bool:
        first = not is_and
    return flow.branch(r, truth if is_and else ~truth, rest, lambda: first)


def _comparison(r: Reader, left: Any, ops: Sequence[ast.cmpop], nodes: Sequence[ast.expr]) -> Any:
    right, op = evaluate(r, nodes[0]), ops[0]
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
        args = _items(r, node.args)
        pairs = _pairs(r, [k.arg for k in node.keywords], [k.value for k in node.keywords])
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


def _comprehension(r: Reader, node: ast.ListComp | ast.DictComp | ast.GeneratorExp) -> Any:
    outer, first = r.frame, evaluate(r, node.generators[0].iter)
    names = scopes.bound_names(generator.target for generator in node.generators)
    frame = Frame(
        outer.function, outer.scope, names, outer, r.serial(), outer.is_library, r.branches
    )

    def produce(consume: iteration.Body, walk: iteration.Walk) -> None:
        consumer = r.frame

        def clause(depth: int) -> None:
            if depth == len(node.generators):
                is_dict = isinstance(node, ast.DictComp)
                parts = (node.key, node.value) if isinstance(node, ast.DictComp) else (node.elt,)
                items = tuple(evaluate(r, part) for part in parts)
                with r.inside(consumer):
                    consume(items if is_dict else items[0])
                return
            generator = node.generators[depth]

            def step(item: Any) -> None:
                statements.assign(r, generator.target, item)
                if generator.ifs:
                    test = ast.BoolOp(ast.And(), generator.ifs)
                    flow.branch(r, condition(r, test), lambda: clause(depth + 1), lambda: None)
                else:
                    clause(depth + 1)

            iteration.for_each(r, evaluate(r, generator.iter) if depth else first, step, walk)

        with r.inside(frame):
            clause(0)

    generator = iteration.new_iterator(r, produce)
    if isinstance(node, ast.GeneratorExp):
        return generator
    items = containers.to_list(r, generator)
    if isinstance(node, ast.DictComp):
        return containers.new_dict(r, containers.fixed_items(r, items))
    return items
