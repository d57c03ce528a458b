"""Python's results for the rare numbers on which the machine's own operation gives another."""

from __future__ import annotations

import cmath
import contextlib
import itertools
import math
from collections.abc import Callable
from typing import Any

from levada._core import Refusal, Value, apply, literal
from levada._reader import numbers
from levada._reader.context import Reader
from levada._reader.values import TRUE, select

EXACT_IN_FLOAT = 2**53
_QUOTIENT_BITS = 56  # a float's, and enough below them to round by
_DIGIT_BITS = 30
_SMALL_POWER_OF_TWO = 2**900  # scaling a quotient by less than this is exact
_SPECIAL_PARTS = (math.nan, math.inf, -math.inf, 0.0, -0.0)


def _unless(r: Reader, is_usual: Value, usual: Value, rare: Callable[[], Value]) -> Value:
    """What `rare` writes runs only where it is needed."""
    result = r.builder.variable(usual.dtype)
    r.builder.store(result, usual)
    outside = r.builder.current()
    r.builder.resume(r.builder.open_if(~is_usual)[0])
    r.builder.store(result, rare())
    r.builder.resume(outside)
    return r.builder.let(result.load())


def _split(integer: Any) -> tuple[Any, int]:
    """A constant's odd factor and its power of two. Any other integer stays whole."""
    power = integer & -integer if type(integer) is int and integer else 1
    return (integer // power, power) if power > 1 else (integer, 1)


def quotient(r: Reader, above: Any, below: Any) -> Value:
    """`int / int`, rounded once. `below` has been checked for zero."""
    usual = apply("divide", *(numbers.to_value(r, n, "float64") for n in (above, below)))
    (above, up), (below, down) = _split(above), _split(below)
    if numbers.is_huge(above) or numbers.is_huge(below) or max(up, down) > _SMALL_POWER_OF_TWO:
        raise Refusal("`/` on an int beyond 64 bits is not supported; convert it with float()")
    if type(below) is int and abs(below) <= 1:
        return usual
    a, b = (r.builder.let(numbers.to_value(r, n, "int64")) for n in (above, below))
    limits = [literal(limit, "int64") for limit in (-EXACT_IN_FLOAT, EXACT_IN_FLOAT)]
    is_usual = TRUE
    for n in (b, a):  # a bet on the divisor often bounds the dividend, as in `i / n`
        for fits in (apply("less_equal", limits[0], n), apply("less_equal", n, limits[1])):
            if not r.builder.holds(fits):
                is_usual &= fits
    if is_usual.literal:
        return usual

    def rare() -> Value:
        size = apply("multiply", _long_division(r, a, b), literal(up / down, "float64"))
        return apply("copy_sign", size, usual)

    return _unless(r, is_usual, usual, rare)


def _long_division(r: Reader, above: Value, below: Value) -> Value:
    """`abs(above / below)`. Floats guess each digit, and wrapping integers keep what is left.

    A digit is rounded to nearest, so what is left is about half the divisor at most, and fits.
    """

    def do(op: str, *operands: Value | int) -> Value:
        values = (literal(x, "uint64") if isinstance(x, int) else x for x in operands)
        return r.builder.let(apply(op, *values))

    def scaled(x: Value, biased_exponent: Value) -> Value:
        return do("multiply", x, do("shift_left", biased_exponent, 52).bitcast("float64"))

    a, b = (apply("abs", n).cast("uint64") for n in (above, below))
    divisor = b.cast("float64")
    exponent = do("shift_right", do("divide", a.cast("float64"), divisor).bitcast("uint64"), 52)
    highest = 1023 + _QUOTIENT_BITS
    shift = do("subtract", highest, do("minimum", do("maximum", exponent, 1023 - 64), highest))
    last = do("minimum", shift, _DIGIT_BITS)
    digits, rest = do("floor_divide", a, b), do("remainder", a, b)
    for bits in (do("subtract", shift, last), last):
        fraction = do("divide", rest.cast("int64").cast("float64"), divisor)
        digit = do("rint", scaled(fraction, do("add", 1023, bits))).cast("int64").cast("uint64")
        rest = do("subtract", do("shift_left", rest, bits), do("multiply", digit, b))
        digits = do("add", do("shift_left", digits, bits), digit)
    floor = do("subtract", digits, do("shift_right", rest, 63))
    sticky = do("or", floor, do("minimum", rest, 1))
    return scaled(sticky.cast("float64"), do("subtract", 1023, shift))


def _is_exactly(part: Value, constant: float) -> Value:
    if math.isnan(constant):
        return apply("not_equal", part, part)
    return apply("equal", part.bitcast("int64"), literal(constant, "float64").bitcast("int64"))


def as_in_cmath(r: Reader, name: str, z: Value, is_finite: Value, result: Value) -> Value:
    """Where both parts are NaN, infinite or zero, `cmath` has a table, which is not C's."""

    def rare() -> Value:
        found = result
        for real, imag in itertools.product(_SPECIAL_PARTS, repeat=2):
            if real or imag:
                with contextlib.suppress(ValueError):  # which the caller checks for
                    entry = literal(getattr(cmath, name)(complex(real, imag)), "complex128")
                    is_here = _is_exactly(apply("real", z), real)
                    found = select(is_here & _is_exactly(apply("imag", z), imag), entry, found)
        return found

    return _unless(r, is_finite, result, rare)
