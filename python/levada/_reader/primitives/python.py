"""Python's built-in functions."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from levada import _core, _outcomes
from levada._core import Expr, Refusal
from levada._library import python_numbers, sequences
from levada._reader import (
    arithmetic,
    calls,
    containers,
    expressions,
    flow,
    iteration,
    numbers,
    operators,
)
from levada._reader.context import Reader
from levada._reader.registry import Function, primitive
from levada._reader.values import (
    UNBOUND,
    Array,
    List,
    Range,
    Scalar,
    equal,
    from_index,
    is_integral,
    is_known,
    is_number,
    number,
    type_name,
    type_of,
)


def as_number(r: Reader, value: Any) -> Any:
    """A number, or the one in a 0-d array."""
    if isinstance(value, Array):
        if value.rank:
            r.fail(TypeError, "only 0-dimensional arrays can be converted to Python scalars")
        return operators.only_element(r, value, TypeError, "")
    if is_number(value):
        return value
    if value is None or isinstance(value, (tuple, List)):
        r.fail(TypeError, f"must be a real number, not '{type_name(value)}'")
    raise Refusal(f"converting a '{type_name(value)}' to a number is not supported")


def as_real(r: Reader, value: Any) -> _core.Value:
    value = as_number(r, value)
    if type_of(value) is complex:
        r.fail(TypeError, "must be a real number, not 'complex'")
    return numbers.to_value(r, value, "float64")


def on_numbers(*subjects: Any) -> Callable[[Function], Function]:
    """Registers a function of numbers. Constants are computed now, and unions need no branch."""

    def register(handler: Function) -> Function:
        for subject in subjects:

            @functools.wraps(handler)
            def distribute(r: Reader, *args: Any, _subject: Any = subject) -> Any:
                def resolved(*values: Any) -> Any:
                    if all(is_known(v) and (is_number(v) or type(v) is str) for v in values):
                        with np.errstate(all="ignore"):
                            return r.evaluate(_subject, *values)
                    return handler(r, *values)

                if all(map(numbers.all_numbers, args)):
                    return numbers.each(r, resolved, *args)
                return flow.fork_all(r, args, resolved)

            primitive(subject, takes_unions=True)(distribute)
        return handler

    return register


@on_numbers(float)
def _float(r: Reader, value: Any = 0.0, /) -> Any:
    return Scalar(as_real(r, value), float)


@on_numbers(int)
def _int(r: Reader, value: Any = 0, /) -> Any:
    value = as_number(r, value)
    is_complex = numbers.dtype_of(value).startswith("complex")
    return arithmetic.to_int(r, as_real(r, value) if is_complex else numbers.to_value(r, value))


@on_numbers(complex)
def _complex(r: Reader, real: Any = 0.0, imag: Any = None, /) -> Any:
    parts = [as_number(r, part) for part in (real, imag) if part is not None]
    if len(parts) == 1:
        return Scalar(numbers.to_value(r, parts[0], "complex128"), complex)
    if any(numbers.dtype_of(part).startswith("complex") for part in parts):
        raise Refusal("complex() of two arguments is supported on real numbers alone")
    return Scalar(_core.apply("make_complex", *(as_real(r, part) for part in parts)), complex)


def written_in_python(implementation: Any, subject: Any, r: Reader, *args: Any) -> Any:
    """A function of numbers that the library has. On constants it is computed now."""
    if operators.is_constant(args):
        return r.evaluate(subject, *args)
    return calls.call(r, implementation, args)


@primitive(round, takes_unions=True)
def _round(r: Reader, number: Any, ndigits: Any = None) -> Any:
    def resolved(value: Any, digits: Any) -> Any:
        if not is_number(value):
            raise Refusal(f"round() of a '{type_name(value)}' is not supported; use np.round")
        if not hasattr(type_of(value), "__round__"):
            r.fail(TypeError, f"type {type_name(value)} doesn't define __round__ method")
        if digits is None and is_integral(value):
            return calls.call(r, int, [value])
        if digits is None and not is_known(value):
            return arithmetic.to_int(r, _core.apply("rint", as_real(r, value)))
        is_numpy = issubclass(type_of(value), np.generic)
        rounded = np.round if is_numpy else python_numbers.round_to_digits
        return written_in_python(rounded, round, r, value, digits)

    return flow.fork_all(r, [number, ndigits], resolved)


@primitive(bool, takes_unions=True)
def _bool(r: Reader, value: Any = False, /) -> Any:
    return number(operators.truth(r, value), bool)


@primitive(abs, takes_unions=True)
def _abs(r: Reader, value: Any, /) -> Any:
    return operators.apply(r, "absolute", value)


def _operator(name: str, r: Reader, *operands: Any) -> Any:
    return operators.apply(r, name, *operands)


for _name, _function in operators.OPERATORS.values():
    primitive(_function, takes_unions=True)(functools.partial(_operator, _name))


@primitive(pow, takes_unions=True)
def _pow(r: Reader, base: Any, exp: Any, mod: Any = None) -> Any:
    if mod is not None:
        return written_in_python(python_numbers.modular_power, pow, r, base, exp, mod)
    return operators.apply(r, "power", base, exp)


def _extreme(
    largest: bool, r: Reader, first: Any, /, *rest: Any, key: Any = None, default: Any = UNBOUND
) -> Any:
    items = (first, *rest) if rest else first
    if key is None and isinstance(items, tuple) and items and all(map(numbers.all_numbers, items)):
        return functools.reduce(functools.partial(_better, r, largest), items)
    defaults = () if default is UNBOUND else (default,)
    return calls.call(r, sequences.extreme, [largest, items, key, defaults])


def _better(r: Reader, largest: bool, best: Any, other: Any) -> Any:
    kind = type_of(best)
    if kind is type_of(other) and is_integral(best) and not is_known((best, other)):
        a, b = numbers.to_value(r, best), numbers.to_value(r, other)
        if kind is int and a.expr is not None and b.expr is not None:
            return from_index(
                r.builder.simplify((Expr.max if largest else Expr.min)(a.expr, b.expr))
            )
        return number(_core.apply("maximum" if largest else "minimum", a, b), kind)
    wins = operators.truth(r, operators.apply(r, "greater" if largest else "less", other, best))
    return numbers.choose(r, [(wins, other), (~wins, best)])


primitive(min, takes_unions=True)(functools.partial(_extreme, False))
primitive(max, takes_unions=True)(functools.partial(_extreme, True))


@primitive(len, takes_mixed_items=True)
def _len(r: Reader, value: Any, /) -> Any:
    return from_index(containers.length(r, value))


@primitive(isinstance, takes_unions=True)
def _isinstance(r: Reader, value: Any, kinds: Any, /) -> Any:
    if not is_known(kinds):
        raise Refusal("the class in isinstance() must be known when the function is compiled")
    return numbers.each(r, lambda option: r.evaluate(issubclass, type_of(option), kinds), value)


@primitive(type, takes_mixed_items=True)
def _type(r: Reader, value: Any, /) -> type:
    if isinstance(value, iteration.Iterator):
        raise Refusal("type() of an iterator is not supported")
    return type_of(value)


@primitive(callable)
def _callable(r: Reader, value: Any, /) -> bool:
    return any("__call__" in vars(kind) for kind in type_of(value).__mro__)


@primitive(str, takes_unions=True)
def _str(r: Reader, value: Any, /) -> Any:
    return expressions.text(r, str, value)


@primitive(repr, takes_unions=True)
def _repr(r: Reader, value: Any, /) -> Any:
    return expressions.text(r, repr, value)


@primitive(format, takes_unions=True)
def _format_one(r: Reader, value: Any, form: Any = "", /) -> Any:
    return expressions.text(r, format, value, form)


@primitive(str.format, takes_unions=True)
def _format(r: Reader, form: Any, /, *args: Any, **kwargs: Any) -> Any:
    fill = functools.partial(_outcomes.call_with_names, str.format, tuple(kwargs))
    return expressions.text(r, fill, form, *args, *kwargs.values())


@primitive(slice, takes_unions=True)
def _slice(r: Reader, *bounds: Any) -> Any:
    return r.evaluate(slice, *bounds)


@primitive(range, takes_unions=True)
def _range(r: Reader, first: Any, stop: Any = UNBOUND, step: Any = 1, /) -> Range:
    bounds = (0, first, 1) if stop is UNBOUND else (first, stop, step)
    start, end, stride = (numbers.to_index(r, bound) for bound in bounds)
    r.check(~equal(stride, 0), ValueError, "range() arg 3 must not be zero")
    return Range(*map(from_index, (start, end, stride)))


@primitive(operator.index)
def _index(r: Reader, value: Any, /) -> Any:
    return from_index(numbers.to_index(r, value))
