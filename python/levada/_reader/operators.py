"""Python's operators, on every kind of value."""

from __future__ import annotations

import ast
import functools
import operator
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from levada._core import Expr, Refusal, Value
from levada._library import lists, sequences
from levada._reader import (
    arithmetic,
    calls,
    containers,
    expressions,
    flow,
    numbers,
    own_objects,
    ufuncs,
)
from levada._reader.context import Reader
from levada._reader.values import (
    FALSE,
    TRUE,
    UNBOUND,
    Array,
    Boxed,
    Deque,
    Dict,
    Growable,
    Instance,
    List,
    Mutable,
    OwnObject,
    Range,
    Scalar,
    Union,
    Wrapper,
    equal,
    is_integral,
    is_known,
    is_number,
    is_plain_enum,
    is_python_number,
    less,
    number,
    numpy_result,
    type_name,
    type_of,
)

# Each operator's ufunc, and the function that computes it on constants.
OPERATORS: dict[type, tuple[str, Callable[..., Any]]] = {
    ast.Add: ("add", operator.add),
    ast.Sub: ("subtract", operator.sub),
    ast.Mult: ("multiply", operator.mul),
    ast.Div: ("divide", operator.truediv),
    ast.FloorDiv: ("floor_divide", operator.floordiv),
    ast.Mod: ("remainder", operator.mod),
    ast.Pow: ("power", operator.pow),
    ast.MatMult: ("matmul", operator.matmul),
    ast.BitAnd: ("bitwise_and", operator.and_),
    ast.BitOr: ("bitwise_or", operator.or_),
    ast.BitXor: ("bitwise_xor", operator.xor),
    ast.LShift: ("left_shift", operator.lshift),
    ast.RShift: ("right_shift", operator.rshift),
    ast.USub: ("negative", operator.neg),
    ast.UAdd: ("positive", operator.pos),
    ast.Invert: ("invert", operator.invert),
    ast.Eq: ("equal", operator.eq),
    ast.NotEq: ("not_equal", operator.ne),
    ast.Lt: ("less", operator.lt),
    ast.LtE: ("less_equal", operator.le),
    ast.Gt: ("greater", operator.gt),
    ast.GtE: ("greater_equal", operator.ge),
}
_ON_CONSTANTS = dict([*OPERATORS.values(), ("absolute", operator.abs)])
_COMPARISONS = frozenset(["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"])
_PLAIN_CONSTANTS = (str, type(None), np.dtype, type, type(...), bytes, frozenset)
_MAX_CONSTANT_BITS = 1 << 16
_TWO_NANS = (
    "a NaN in a list or tuple matches the very same object alone, and compiled code cannot tell "
    "whether these two are one; compare the numbers with == or math.isnan"
)


def is_constant(value: Any) -> bool:
    """Whether operators on it can neither change nor see anything that changes."""
    if isinstance(value, tuple):
        return type(value) is tuple and all(map(is_constant, value))
    return (
        isinstance(value, _PLAIN_CONSTANTS)
        or is_plain_enum(value)
        or (is_number(value) and is_known(value))
    )


def apply(r: Reader, name: str, *operands: Any) -> Any:
    """The operator whose ufunc is called `name`."""
    if all(map(numbers.all_numbers, operands)) and name != "matmul":
        return numbers.each(r, functools.partial(_on_numbers, r, name), *operands)
    is_numeric = all(isinstance(o, Array) or numbers.all_numbers(o) for o in operands)
    if is_numeric and name != "matmul":
        return _on_arrays(r, name, *operands)
    if any(isinstance(operand, Union) for operand in operands):
        return flow.fork_all(r, operands, functools.partial(apply, r, name))
    if (result := own_objects.overloaded(r, name, operands)) is not UNBOUND:
        return result
    if any(operand is None for operand in operands) and name not in ("equal", "not_equal"):
        _unsupported(r, name, operands)
    if name == "matmul" and all(map(is_number, operands)):
        r.fail(TypeError, "unsupported operand type(s) for @")
    if name == "matmul":
        return calls.call(r, np.matmul, list(operands))
    if any(isinstance(operand, Array) for operand in operands):
        return ufuncs.apply(r, name, operands)
    if all(map(is_constant, operands)) and not any(isinstance(o, np.generic) for o in operands):
        return r.evaluate(_ON_CONSTANTS[name], *operands)
    if len(operands) == 1:
        _unsupported(r, name, operands)
    return _on_objects(r, name, *operands)


def _on_numbers(r: Reader, name: str, *operands: Any) -> Any:
    if is_known(operands):
        is_growing = name in ("power", "left_shift") and all(type(o) is int for o in operands)
        if is_growing and abs(operands[0]) > (name == "power") and operands[1] > _MAX_CONSTANT_BITS:
            r.fail(OverflowError, numbers.TOO_LARGE)
        with np.errstate(all="ignore"):
            return r.evaluate(_ON_CONSTANTS[name], *operands)
    if [type_of(operand) for operand in operands] == [complex, np.float64]:
        # NumPy's float64 is a Python float, so a complex on its left does not defer to it.
        operands = operands[0], number(numbers.to_value(r, operands[1]), float)
    if not all(map(is_python_number, operands)):
        return _on_arrays(r, name, *operands)
    if len(operands) == 1:
        return arithmetic.unary(r, name, *operands)
    return (arithmetic.compare if name in _COMPARISONS else arithmetic.binary)(r, name, *operands)


def _on_arrays(r: Reader, name: str, *operands: Any, out: Array | None = None) -> Any:
    return ufuncs.apply(r, ufuncs.POWER_OPERATOR if name == "power" else name, operands, out)


def _on_objects(r: Reader, name: str, left: Any, right: Any) -> Any:
    sequences = [isinstance(operand, (tuple, List)) for operand in (left, right)]
    if name == "multiply" and sum(sequences) == 1:
        return containers.repeated(r, *((left, right) if sequences[0] else (right, left)))
    if any(sequences) and any(issubclass(type_of(o), np.generic) for o in (left, right)):
        return ufuncs.apply(r, name, [left, right])
    is_alike = all(sequences) and isinstance(left, List) == isinstance(right, List)
    if name == "add" and is_alike:
        return containers.concatenated(r, left, right)
    if name in _COMPARISONS and is_alike:
        items = containers.content(r, left), containers.content(r, right)
        if any(isinstance(each, Growable) for each in items):
            return calls.call(r, lists.compared, [_ON_CONSTANTS[name], left, right])
        return _compare_items(r, name, *items)
    is_plain = all(isinstance(o, (tuple, List)) or is_number(o) for o in (left, right))
    if name in ("equal", "not_equal") and is_plain:
        return name == "not_equal"
    if type_of(left) is str and name in ("add", "remainder", "multiply"):
        return expressions.text(r, _ON_CONSTANTS[name], left, right)
    if name in ("equal", "not_equal") and any(o is None or type(o) is str for o in (left, right)):
        if all(
            is_number(o) or is_constant(o) or isinstance(o, (tuple, List)) for o in (left, right)
        ):
            return name == "not_equal"
    raise Refusal(
        f"the operator '{name}' is not supported on '{type_name(left)}' and '{type_name(right)}'"
    )


def _unsupported(r: Reader, name: str, operands: tuple[Any, ...]) -> NoReturn:
    types = " and ".join(f"'{type_name(operand)}'" for operand in operands)
    if any(operand is None or isinstance(operand, (tuple, List)) for operand in operands):
        r.fail(TypeError, f"unsupported operand type(s) for {name}: {types}")
    raise Refusal(f"the operator '{name}' is not supported on {types}")


def matches(r: Reader, left: Any, right: Any) -> Value:
    """`left is right or left == right`, which is how containers compare their items."""

    def decide(a: Any, b: Any) -> Any:
        if a is b:
            return True
        if is_number(a) and type_of(a) is type_of(b) and numbers.is_inexact(numbers.dtype_of(a)):
            first, second = (truth(r, apply(r, "equal", each, each)) for each in (a, b))
            r.give_up_unless(first | second, _TWO_NANS)
        return number(truth(r, apply(r, "equal", a, b)), bool)

    if left is right:
        return TRUE
    if numbers.all_numbers(left) and numbers.all_numbers(right):
        return truth(r, numbers.each(r, decide, left, right))
    return truth(r, flow.fork(r, left, lambda a: flow.fork(r, right, lambda b: decide(a, b))))


def _compare_items(r: Reader, name: str, left: tuple[Any, ...], right: tuple[Any, ...]) -> Any:
    is_equality = name in ("equal", "not_equal")
    if not left or not right or (is_equality and len(left) != len(right)):
        return apply(r, name, len(left), len(right))
    same = matches(r, left[0], right[0])
    if is_equality and all(map(is_number, left + right)):
        with r.only_where(same):
            rest = truth(r, _compare_items(r, "equal", left[1:], right[1:]))
        return number(same & rest if name == "equal" else ~(same & rest), bool)
    return flow.branch(
        r,
        same,
        lambda: _compare_items(r, name, left[1:], right[1:]),
        lambda: name == "not_equal" if is_equality else apply(r, name, left[0], right[0]),
    )


def in_place(r: Reader, name: str, target: Any, operand: Any) -> Any:
    if isinstance(target, Union) and not numbers.all_numbers(target):
        return flow.fork(r, target, lambda option: in_place(r, name, option, operand))
    if isinstance(target, Array) and name == "matmul":
        return calls.call(r, np.matmul, [target, operand], {"out": target})
    if isinstance(target, Array):
        return _on_arrays(r, name, target, operand, out=target)
    if isinstance(target, List) and name == "add" and not isinstance(operand, Array):
        containers.extend(r, target, operand)
        return target
    if isinstance(target, List) and name == "multiply" and is_integral(operand):
        containers.set_item(r, target, slice(None), containers.repeated(r, target, operand))
        return target
    if method := own_objects.updater(r, name, target):
        return calls.call(r, method, [operand])
    if isinstance(target, (List, Dict, Deque)):
        raise Refusal(f"this in-place operator is not supported on a {type_name(target)}")
    return apply(r, name, target, operand)


def truth(r: Reader, value: Any) -> Value:
    if isinstance(value, Scalar):
        return arithmetic.is_nonzero(value.value)
    if isinstance(value, Union):
        if not numbers.all_numbers(value):
            return truth(r, flow.fork(r, value, lambda option: number(truth(r, option), bool)))
        return truth(r, numbers.each(r, lambda option: number(truth(r, option), bool), value))
    if isinstance(value, Array):
        message = "The truth value of an array that has not just one element is ambiguous"
        return truth(r, only_element(r, value, ValueError, message))
    if isinstance(value, (List, Dict, Range, Wrapper)):
        return less(0, containers.length(r, value))
    if method := calls.special_method(r, value, "__bool__"):
        return truth(r, calls.call(r, method, []))
    if isinstance(value, (OwnObject, Instance)) and calls.special_method(r, value, "__len__"):
        return less(0, containers.length(r, value))
    if not isinstance(value, tuple) and not is_constant(value):
        kind = type_of(value)
        if hasattr(kind, "__bool__") or hasattr(kind, "__len__"):
            raise Refusal(f"the truth of a '{type_name(value)}' is not known in compiled code")
    return TRUE if value else FALSE


def only_element(r: Reader, array: Array, error: type[Exception], message: str) -> Any:
    r.check(
        functools.reduce(Value.__and__, (equal(n, 1) for n in array.view.shape), TRUE),
        error,
        message,
    )
    return numpy_result(r.builder.let(array.view.at([Expr(0)] * array.rank).load()))


def is_same(r: Reader, left: Any, right: Any) -> Any:
    """`left is right`."""

    def decide(a: Any, b: Any) -> Any:
        if a is None or b is None or isinstance(a, Instance) and isinstance(b, Instance):
            return a is b
        if type_of(a) is not type_of(b):
            return False
        if type_of(a) in (bool, np.bool_):
            return number(truth(r, apply(r, "equal", a, b)), bool)
        has_identity = isinstance(a, Mutable) and not all(
            each.frozen or isinstance(r.get(each), Boxed) for each in (a, b)
        )
        if a is b or has_identity or (is_known((a, b)) and not isinstance(a, tuple)):
            return a is b
        raise Refusal(f"`is` cannot compare two '{type_name(a)}' objects in compiled code")

    return numbers.each(r, decide, left, right)


def contains(r: Reader, container: Any, item: Any) -> Any:
    """`item in container`."""
    if isinstance(container, Union):
        return flow.fork(r, container, lambda option: contains(r, option, item))
    if is_constant(container) and is_constant(item):
        return r.evaluate(operator.contains, container, item)
    if isinstance(container, Array):
        found = calls.call(r, np.any, [apply(r, "equal", container, item)])
        return number(truth(r, found), bool)
    if isinstance(container, Dict) and is_known(item):
        return item in dict(containers.pairs(r, container))
    if method := calls.special_method(r, container, "__contains__"):
        return number(truth(r, calls.call(r, method, [item])), bool)
    return calls.call(r, sequences.contains, [container, item])
