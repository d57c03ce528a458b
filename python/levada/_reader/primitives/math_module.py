"""`math` and `cmath`, which raise where the C library gives NaN or infinity."""

from __future__ import annotations

import cmath
import functools
import math
from collections.abc import Callable
from typing import Any

from levada._core import Value, apply
from levada._library import intrinsics, python_numbers
from levada._reader import arithmetic, numbers, rare_numbers
from levada._reader.arithmetic import is_finite, is_infinite, is_nan, real
from levada._reader.context import Reader
from levada._reader.primitives.python import as_number, as_real, on_numbers, written_in_python
from levada._reader.registry import primitive
from levada._reader.values import Scalar, is_integral, number, type_name, type_of

Test = Callable[[Value], Value]


def _below(limit: float) -> Test:
    return lambda x: apply("less", x, real(limit))


def _at_most(limit: float) -> Test:
    return lambda x: apply("less_equal", x, real(limit))


def _is_pole_of_gamma(x: Value) -> Value:
    return _at_most(0)(x) & apply("equal", apply("floor", x), x)


# Each function's operation, the arguments outside its domain, and whether it can overflow.
_UNARY: dict[str, tuple[str, Test | None, bool]] = {
    "sqrt": ("sqrt", _below(0), False),
    "cbrt": ("cbrt", None, False),
    "exp": ("exp", None, True),
    "exp2": ("exp2", None, True),
    "expm1": ("expm1", None, True),
    "log2": ("log2", _at_most(0), False),
    "log10": ("log10", _at_most(0), False),
    "log1p": ("log1p", _at_most(-1), False),
    "sin": ("sin", is_infinite, False),
    "cos": ("cos", is_infinite, False),
    "tan": ("tan", is_infinite, False),
    "asin": ("asin", lambda x: apply("less", real(1), apply("abs", x)), False),
    "acos": ("acos", lambda x: apply("less", real(1), apply("abs", x)), False),
    "atan": ("atan", None, False),
    "sinh": ("sinh", None, True),
    "cosh": ("cosh", None, True),
    "tanh": ("tanh", None, False),
    "asinh": ("asinh", None, False),
    "acosh": ("acosh", _below(1), False),
    "atanh": ("atanh", lambda x: apply("less_equal", real(1), apply("abs", x)), False),
    "erf": ("erf", None, False),
    "erfc": ("erfc", None, False),
    "gamma": ("gamma", _is_pole_of_gamma, True),
    "lgamma": ("log_gamma", lambda x: _is_pole_of_gamma(x) & is_finite(x), True),
    "fabs": ("abs", None, False),
}
_TESTS: dict[str, Test] = {"isnan": is_nan, "isinf": is_infinite, "isfinite": is_finite}
_BINARY = {"atan2": "atan2", "copysign": "copy_sign", "nextafter": "next_after"}


def _checked(op: str, is_outside: Test | None, can_overflow: bool, r: Reader, value: Any) -> Scalar:
    x = r.builder.let(as_real(r, value))
    if is_outside:
        r.check(~is_outside(x), ValueError, "math domain error")
    result = apply(op, x)
    if can_overflow:
        result = r.builder.let(result)
        r.check(~(is_infinite(result) & is_finite(x)), OverflowError, "math range error")
    return Scalar(result, float)


def _test(test: Test, r: Reader, value: Any) -> Any:
    return number(test(as_real(r, value)), bool)


def _binary(op: str, r: Reader, x: Any, y: Any) -> Scalar:
    return Scalar(apply(op, as_real(r, x), as_real(r, y)), float)


def _rounded(op: str, r: Reader, value: Any) -> Any:
    value = as_number(r, value)
    if is_integral(value) and type_of(value) in (int, bool):
        return arithmetic.unary(r, "positive", value)
    if op == "trunc" and not hasattr(type_of(value), "__trunc__"):
        r.fail(TypeError, f"type {type_name(value)} doesn't define __trunc__ method")
    return arithmetic.to_int(r, apply(op, as_real(r, value)))


def _scaled(factor: float, r: Reader, value: Any) -> Scalar:
    return Scalar(apply("multiply", as_real(r, value), real(factor)), float)


_HANDLERS = {
    **{name: functools.partial(_checked, *entry) for name, entry in _UNARY.items()},
    **{name: functools.partial(_test, test) for name, test in _TESTS.items()},
    **{name: functools.partial(_binary, op) for name, op in _BINARY.items()},
    **{name: functools.partial(_rounded, name) for name in ("floor", "ceil", "trunc")},
    "radians": functools.partial(_scaled, math.pi / 180),
    "degrees": functools.partial(_scaled, 180 / math.pi),
}
for _name, _handler in _HANDLERS.items():
    on_numbers(getattr(math, _name))(_handler)


@on_numbers(math.log)
def _log(r: Reader, value: Any, base: Any = None, /) -> Any:
    logs = [_checked("log", _at_most(0), False, r, x) for x in (value, base) if x is not None]
    return logs[0] if base is None else arithmetic.binary(r, "divide", *logs)


@on_numbers(math.pow)
def _pow(r: Reader, x: Any, y: Any, /) -> Scalar:
    return Scalar(arithmetic.float_power(r, as_real(r, x), as_real(r, y), in_math=True), float)


@on_numbers(math.fmod)
def _fmod(r: Reader, x: Any, y: Any, /) -> Scalar:
    a, b = as_real(r, x), as_real(r, y)
    result = r.builder.let(apply("fmod", a, b))
    r.check(~is_nan(result) | is_nan(a) | is_nan(b), ValueError, "math domain error")
    return Scalar(result, float)


@on_numbers(math.hypot)
def _hypot(r: Reader, *coordinates: Any) -> Scalar:
    parts = [apply("abs", as_real(r, coordinate)) for coordinate in coordinates]
    return Scalar(functools.reduce(functools.partial(apply, "hypot"), parts), float)


def _as_complex(r: Reader, value: Any) -> Value:
    return r.builder.let(numbers.to_value(r, as_number(r, value), "complex128"))


def _either_part(test: Test, z: Value) -> Value:
    return test(apply("real", z)) | test(apply("imag", z))


def _of_complex(op: str, r: Reader, value: Any) -> Scalar:
    z = _as_complex(r, value)
    result = r.builder.let(apply(op, z))
    is_valid = ~_either_part(is_nan, result) | _either_part(is_nan, z)
    r.check(is_valid, ValueError, "math domain error")
    is_exact = _either_part(is_infinite, z) | _either_part(is_nan, z)
    error = OverflowError if op in _BOUNDLESS else ValueError
    r.check(is_exact | ~_either_part(is_infinite, result), error, "math range error")
    return Scalar(rare_numbers.as_in_cmath(r, op, z, ~is_exact, result), complex)


_BOUNDLESS = ("exp", "sin", "cos", "sinh", "cosh")  # the others are infinite only at a pole
for _name in (
    *_BOUNDLESS,
    "sqrt",
    "tan",
    "tanh",
    "asin",
    "acos",
    "atan",
    "asinh",
    "acosh",
    "atanh",
):
    on_numbers(getattr(cmath, _name))(functools.partial(_of_complex, _name))


@on_numbers(cmath.log)
def _complex_log(r: Reader, value: Any, base: Any = None, /) -> Any:
    if base is None:
        return _of_complex("log", r, value)
    # Only the base decides on an error: the logarithm of zero is minus infinity here.
    above = Scalar(apply("log", _as_complex(r, value)), complex)
    below = _of_complex("log", r, base)
    r.check(arithmetic.is_nonzero(below.value), ValueError, "math domain error")
    return arithmetic.binary(r, "divide", above, below)


def _complex_test(name: str, r: Reader, value: Any) -> Any:
    z = _as_complex(r, value)
    if name == "isfinite":
        return number(~_either_part(lambda part: ~is_finite(part), z), bool)
    return number(_either_part(_TESTS[name], z), bool)


for _name in _TESTS:
    on_numbers(getattr(cmath, _name))(functools.partial(_complex_test, _name))

_IN_THE_LIBRARY = {
    math: "gcd lcm isqrt factorial comb perm frexp ldexp modf remainder ulp",
    cmath: "phase polar rect log10",
    int: "bit_length bit_count",
    float: "is_integer",
}
for _owner, _names in _IN_THE_LIBRARY.items():
    for _name in _names.split():
        _subject, _written = getattr(_owner, _name), getattr(python_numbers, _name)
        primitive(_subject)(functools.partial(written_in_python, _written, _subject))


@primitive(intrinsics.float_bits)
def _float_bits(r: Reader, x: Any) -> Any:
    return arithmetic.int_value(r, numbers.to_value(r, x).bitcast("int64"))


@primitive(intrinsics.float_from_bits)
def _float_from_bits(r: Reader, bits: Any) -> Any:
    return number(numbers.to_value(r, bits).bitcast("float64"), float)
