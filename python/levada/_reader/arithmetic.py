"""Python's own arithmetic on bool, int, float and complex, with the exceptions that it raises."""

from __future__ import annotations

import contextlib
import math
import operator
from typing import Any

from levada import _core
from levada._core import Expr, Value, apply
from levada._reader import numbers, rare_numbers
from levada._reader.context import Reader
from levada._reader.numbers import TOO_LARGE, to_value
from levada._reader.rare_numbers import EXACT_IN_FLOAT
from levada._reader.values import (
    INT64_MIN,
    Scalar,
    equal,
    from_index,
    less,
    less_equal,
    number,
    select,
    type_name,
    type_of,
)

_TOWER: list[type] = [bool, int, float, complex]
_BITWISE = {"bitwise_and": "and", "bitwise_or": "or", "bitwise_xor": "xor"}
_RING = {"add": operator.add, "subtract": operator.sub, "multiply": operator.mul}
_MAX_TERMS = 200  # past this, a product is not multiplied out
COMPLEX_POWER = (
    "a negative float raised to a fractional power is a complex number, which compiled code does "
    "not switch to; write complex(x) ** y if that is meant"
)


def real(constant: float) -> Value:
    return _core.literal(constant, "float64")


def is_nan(value: Value) -> Value:
    return apply("not_equal", value, value)


def is_infinite(value: Value) -> Value:
    return apply("equal", apply("abs", value), real(math.inf))


def is_finite(value: Value) -> Value:
    return apply("less", apply("abs", value), real(math.inf))


def is_nonzero(value: Value) -> Value:
    if value.dtype == "bool":
        return value
    if value.dtype == "float16":
        value = value.cast("float32")
    return apply("not_equal", value, _core.literal(0, value.dtype))


def int_value(r: Reader, value: Value) -> Any:
    """A Python int whose uses the index algebra can follow."""
    return from_index(r.builder.let_index(value))


def _expr(r: Reader, value: Any) -> Expr:
    return r.builder.let_index(to_value(r, value, "int64"))


def _widest(*operands: Any) -> type:
    return _TOWER[max(_TOWER.index(type_of(operand)) for operand in operands)]


def binary(r: Reader, name: str, left: Any, right: Any) -> Any:
    """`name` is that of the NumPy ufunc for the operator."""
    kind = _widest(left, right)
    if kind is bool and name in _BITWISE:
        return number(apply(_BITWISE[name], to_value(r, left), to_value(r, right)), bool)
    if kind in (bool, int) and name != "divide":
        return _integer(r, name, left, right)
    if kind in (bool, int):
        if not numbers.is_huge(right):
            r.check(is_nonzero(to_value(r, right)), ZeroDivisionError, "division by zero")
        return number(rare_numbers.quotient(r, left, right), float)
    dtype = "complex128" if kind is complex else "float64"
    a, b = to_value(r, left, dtype), to_value(r, right, dtype)
    if name == "power":
        return Scalar(_complex_power(r, a, b) if kind is complex else float_power(r, a, b), kind)
    if name == "divide" or (kind is float and name in ("floor_divide", "remainder")):
        r.check(is_nonzero(to_value(r, right)), ZeroDivisionError, "division by zero")
    elif name not in _RING:
        r.fail(TypeError, f"unsupported operand types: '{type_name(left)}', '{type_name(right)}'")
    return number(apply(name, a, b), kind)


def _integer(r: Reader, name: str, left: Any, right: Any) -> Any:
    if name == "bitwise_and" and (numbers.is_huge(left) or numbers.is_huge(right)):
        mask, other = (left, right) if numbers.is_huge(left) else (right, left)
        r.check(less_equal(0, _expr(r, other)), OverflowError, TOO_LARGE)
        return _integer(r, name, other, mask % 2**63)
    a, b = _expr(r, left), _expr(r, right)
    if name in _RING:
        return from_index(exact(r, name, a, b))
    if name in ("floor_divide", "remainder"):
        r.check(~equal(b, 0), ZeroDivisionError, "integer division or modulo by zero")
        if name == "floor_divide":
            r.check(less(INT64_MIN, a) | ~equal(b, -1), OverflowError, TOO_LARGE)
        return from_index(r.builder.simplify(a // b if name == "floor_divide" else a % b))
    if name == "power":
        return _integer_power(r, a, b)
    if name in _BITWISE:
        return int_value(r, apply(_BITWISE[name], _core.index(a), _core.index(b)))
    r.check(less_equal(0, b), ValueError, "negative shift count")
    if name == "right_shift":
        return int_value(r, apply("shift_right", _core.index(a), _core.index(b)))
    if b.constant is not None and b.constant < 63:
        return from_index(exact(r, "multiply", a, Expr(1 << b.constant)))
    shifted = r.builder.let(apply("shift_left", _core.index(a), _core.index(b)))
    back = apply("shift_right", shifted, _core.index(b))
    r.check(apply("equal", back, _core.index(a)), OverflowError, TOO_LARGE)
    return int_value(r, shifted)


def exact(r: Reader, name: str, a: Expr, b: Expr) -> Expr:
    """A sum, difference or product that raises OverflowError rather than wrap."""
    result: Expr | None = None
    if a.size * b.size < _MAX_TERMS or name != "multiply":
        with contextlib.suppress(OverflowError):
            result = _RING[name](a, b)
    if result is not None and r.builder.fits(result):
        return r.builder.let_index(_core.index(result))
    operands = _core.index(a), _core.index(b)
    r.check(~apply(f"{name}_overflows", *operands), OverflowError, TOO_LARGE)
    if result is None or r.predicate.literal is None:  # then the check may not have been made
        return r.builder.let_index(apply(name, *operands))
    return r.builder.let_index(_core.index(result))


def _integer_power(r: Reader, base: Expr, exponent: Expr) -> Any:
    if exponent.constant is not None and 0 <= exponent.constant <= 4:
        result = Expr(1)
        for _ in range(exponent.constant):
            result = exact(r, "multiply", result, base)
        return from_index(result)
    a, b = _core.index(base), _core.index(exponent)
    is_whole = less_equal(0, exponent)
    estimate = apply("power", a.cast("float64"), b.cast("float64"))
    fits = apply("less", apply("abs", estimate), real(2.0**63))
    is_lowest = apply("equal", estimate, real(-(2.0**63)))
    r.check(~is_whole | fits | is_lowest | equal(exponent, 1), OverflowError, TOO_LARGE)
    if r.builder.holds(is_whole):
        return int_value(r, apply("power", a, b))
    r.check(
        is_whole | ~equal(base, 0), ZeroDivisionError, "0.0 cannot be raised to a negative power"
    )
    whole = int_value(r, apply("power", a, b))
    return numbers.choose(r, [(is_whole, whole), (~is_whole, Scalar(estimate, float))])


def float_power(r: Reader, base: Value, exponent: Value, *, in_math: bool = False) -> Value:
    zero = real(0.0)
    finite = is_finite(base) & is_finite(exponent)
    known = exponent.literal
    if not (isinstance(known, float) and known >= 0):
        is_pole = apply("equal", base, zero) & apply("less", exponent, zero) & finite
        error = ValueError if in_math else ZeroDivisionError
        r.check(~is_pole, error, "0.0 cannot be raised to a negative power")
    if not (isinstance(known, float) and known.is_integer()):
        is_fraction = apply("not_equal", apply("floor", exponent), exponent)
        is_real = ~(apply("less", base, zero) & is_fraction & finite)
        if in_math:
            r.check(is_real, ValueError, "math domain error")
        else:
            r.give_up_unless(is_real, COMPLEX_POWER)
    power = apply("multiply", base, base) if known == 2 else apply("power", base, exponent)
    result = r.builder.let(power)
    if not (isinstance(known, float) and 0 <= known <= 1):
        r.check(~(is_infinite(result) & finite), OverflowError, "numerical result out of range")
    return result


def _complex_power(r: Reader, base: Value, exponent: Value) -> Value:
    is_usual = apply("less_equal", real(0.0), apply("real", exponent))
    is_usual &= ~is_nonzero(apply("imag", exponent))
    r.check(is_nonzero(base) | is_usual, ZeroDivisionError, "0.0 to a negative or complex power")
    result = r.builder.let(apply("power", base, exponent))
    overflows = is_infinite(apply("real", result)) | is_infinite(apply("imag", result))
    r.check(~overflows, OverflowError, "complex exponentiation")
    return result


def unary(r: Reader, name: str, operand: Any) -> Any:
    kind = type_of(operand)
    if kind in (bool, int):
        a = _expr(r, operand)
        if name == "invert":
            return int_value(r, apply("not", _core.index(a)))
        if name == "positive":
            return from_index(a)
        negated = exact(r, "subtract", Expr(0), a)
        return from_index(negated if name == "negative" else r.builder.simplify(a.max(negated)))
    if name == "invert":
        r.fail(TypeError, f"bad operand type for unary ~: '{kind.__name__}'")
    if name == "positive":
        return operand
    value = to_value(r, operand)
    if name == "negative":
        return Scalar(apply("negate", value), kind)
    size = apply("abs", value)
    if kind is complex:
        finite = is_finite(apply("real", value)) & is_finite(apply("imag", value))
        r.check(~(is_infinite(size) & finite), OverflowError, "absolute value too large")
    return Scalar(size, float)


def compare(r: Reader, name: str, left: Any, right: Any) -> Any:
    if name in ("greater", "greater_equal"):
        name, left, right = name.replace("greater", "less"), right, left
    kind = _widest(left, right)
    if kind is complex and name.startswith("less"):
        r.fail(TypeError, "complex numbers are not ordered")
    if kind in (bool, int):
        if numbers.is_huge(left) or numbers.is_huge(right):
            left, right = ((v > 0) - (v < 0) if numbers.is_huge(v) else 0 for v in (left, right))
        return number(apply(name, _core.index(_expr(r, left)), _core.index(_expr(r, right))), bool)
    dtype = "complex128" if kind is complex else "float64"
    a, b = to_value(r, left, dtype), to_value(r, right, dtype)
    result = apply(name, a, b)
    for whole, other, is_left in ((left, b, True), (right, a, False)):
        if kind is float and type_of(whole) is int and not numbers.is_huge(whole):
            low, high = r.builder.interval(to_value(r, whole))
            is_small = other.literal is not None and abs(other.literal) < EXACT_IN_FLOAT
            if max(-low, high) > EXACT_IN_FLOAT and not is_small:
                # Where rounding has made the two equal, the int decides.
                pair = to_value(r, whole), other.cast("int64")
                tie = apply(name, *(pair if is_left else pair[::-1]))
                beyond = apply(name, *((real(0), real(1)) if is_left else (real(1), real(0))))
                tie = select(apply("less", other, real(2.0**63)), tie, beyond)
                result = select(apply("equal", a, b), tie, result)
    return number(result, bool)


def to_int(r: Reader, value: Value) -> Any:
    """`int()` of a real number."""
    if value.dtype == "uint64":
        r.check(apply("less", value, _core.literal(2**63, "uint64")), OverflowError, TOO_LARGE)
    if value.dtype.startswith("float"):
        value = r.builder.let(value.cast("float64"))
        r.check(~is_nan(value), ValueError, "cannot convert float NaN to integer")
        fits = apply("less_equal", real(-(2.0**63)), value) & apply("less", value, real(2.0**63))
        r.check(fits, OverflowError, "cannot convert so large a float to a 64-bit integer")
    return int_value(r, value.cast("int64"))
