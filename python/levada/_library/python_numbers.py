"""The functions of Python's numbers that take more than one operation."""

import cmath
import math
import operator
from typing import Any

import numpy as np

from levada._core import Refusal
from levada._library import implements
from levada._library.intrinsics import constant, float_bits, float_from_bits

_EXACT_POWERS_OF_TEN = 22
_MANTISSA_BITS, _BIAS = 52, 1023


def _real(x: Any) -> float:
    return math.copysign(x, x)  # refuses what `math` refuses, which float() does not


def _natural(n: Any) -> int:
    n = operator.index(n)
    if n < 0:
        raise ValueError("the argument must not be negative")
    return int(n)


def gcd(*integers: Any) -> int:
    a = 0
    for integer in integers:
        b = operator.index(integer)
        b = -b if b > 0 else b  # the lowest int has no positive twin
        while b != 0:
            a, b = b, a % b
    return -a


def lcm(*integers: Any) -> int:
    factors = [operator.index(integer) for integer in integers]
    if 0 in factors:
        return 0
    multiple = 1
    for factor in factors:
        multiple = abs(multiple // gcd(multiple, factor) * factor)
    return multiple


def isqrt(n: Any, /) -> int:
    n = _natural(n)
    root = int(math.sqrt(n))  # rounding may leave it one too high, and never too low
    return root - 1 if root > 0 and root > n // root else root


def perm(n: Any, k: Any = None, /) -> int:
    n, k = _natural(n), _natural(n if k is None else k)
    if k > n:
        return 0
    product = 1
    for taken in range(k):
        product *= n - taken
    return product


def factorial(n: Any, /) -> int:
    return perm(n)


def comb(n: Any, k: Any, /) -> int:
    n, k = _natural(n), _natural(k)
    if k > n:
        return 0
    count = 1
    for taken in range(min(k, n - k)):
        common = gcd(count, taken + 1)  # dividing first keeps each step below the result
        count = count // common * ((n - taken) // ((taken + 1) // common))
    return count


def bit_length(n: Any, /) -> int:
    rest, length = int(n), 0
    while rest != 0:
        rest, length = rest // 2 if rest > 0 else -(rest // -2), length + 1
    return length


def bit_count(n: Any, /) -> int:
    rest, count = int(n), 0
    while rest != 0:
        rest, count = rest // 2 if rest > 0 else -(rest // -2), count + rest % 2
    return count


def _product_modulo(a: int, b: int, modulus: int) -> int:
    """Of numbers below the modulus, with no step that passes 64 bits."""
    if modulus <= 3_037_000_500:
        return a * b % modulus
    total = 0
    while b:
        if b & 1:
            total = (total - (modulus - a)) % modulus
        a, b = (a - (modulus - a)) % modulus, b >> 1
    return total


def _inverse_modulo(a: int, modulus: int) -> int:
    b, x, y = modulus, 1, 0
    while b:
        quotient = a // b
        a, b, x, y = b, a - quotient * b, y, x - quotient * y
    if a != 1:
        raise ValueError("base is not invertible for the given modulus")
    return x % modulus


def modular_power(base: Any, exponent: Any, modulus: Any) -> int:
    if not (isinstance(base, int) and isinstance(exponent, int) and isinstance(modulus, int)):
        raise TypeError("pow() 3rd argument not allowed unless all arguments are integers")
    if modulus == 0:
        raise ValueError("pow() 3rd argument cannot be 0")
    size = abs(modulus)
    square, rest, result = base % size, abs(exponent), 1
    if exponent < 0:
        square = _inverse_modulo(square, size)
    while rest:
        if rest & 1:
            result = _product_modulo(result, square, size)
        square, rest = _product_modulo(square, square, size), rest >> 1
    return result % modulus


def _halves(x: float) -> tuple[float, float]:
    """Two floats of 26 bits that add up to `x`, so that their products are exact (Veltkamp)."""
    spread = x * 134217729.0
    high = spread - (spread - x)
    return high, x - high


def _to_multiple(size: Any, unit: Any, rest: Any, is_odd: Any) -> Any:
    """`size`, which is `rest` above a multiple of `unit`, rounded half to even."""
    is_up = rest > unit - rest or (rest == unit - rest and is_odd)
    return size + (unit - rest) if is_up else size - rest


def round_to_digits(x: Any, digits: Any) -> Any:
    """Python rounds the exact value of a float, and not its product with a power of ten."""
    places = constant(digits)
    if isinstance(x, int):
        if places >= 0:
            return int(x)
        return _to_multiple(x, 10**-places, x % 10**-places, x // 10**-places % 2 == 1)
    if abs(places) > _EXACT_POWERS_OF_TEN:
        raise Refusal("round() is supported up to 22 digits on either side of the point")
    size, scale = abs(x), float(10 ** abs(places))
    if not math.isfinite(x):
        return x
    if places < 0:
        is_odd = math.fmod(size, 2 * scale) >= scale
        return math.copysign(_to_multiple(size, scale, math.fmod(size, scale), is_odd), x)
    scaled = size * scale
    if scaled >= 2.0**53:
        return x
    (a, b), (c, d) = _halves(size), _halves(scale)
    lost = a * c - scaled + a * d + b * c + b * d
    whole = float(np.rint(scaled))
    if abs(whole - scaled) == 0.5 and lost != 0:
        whole = scaled + math.copysign(0.5, lost)
    return math.copysign(whole / scale, x)


def is_integer(x: Any, /) -> bool:
    return math.isfinite(x) and bool(np.floor(x) == x)


@implements(complex.conjugate)
def _conjugate(z: Any, /) -> complex:
    return complex(z.real, -z.imag)


@implements(float.conjugate, int.conjugate)
def _real_conjugate(x: Any, /) -> Any:
    return +x


def _are_close(a: Any, b: Any, rel_tol: float, abs_tol: float) -> bool:
    if rel_tol < 0 or abs_tol < 0:
        raise ValueError("tolerances must be non-negative")
    if a == b or cmath.isinf(a) or cmath.isinf(b):
        return bool(a == b)
    gap = np.abs(b - a)
    return bool(gap <= rel_tol * np.abs(b) or gap <= rel_tol * np.abs(a) or gap <= abs_tol)


@implements(math.isclose)
def _isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> bool:
    return _are_close(_real(a), _real(b), _real(rel_tol), _real(abs_tol))


@implements(cmath.isclose)
def _complex_isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> bool:
    return _are_close(complex(a), complex(b), _real(rel_tol), _real(abs_tol))


@implements(math.dist)
def _dist(p: Any, q: Any, /) -> float:
    if len(p) != len(q):
        raise ValueError("both points must have the same number of dimensions")
    gaps = [abs(_real(a) - _real(b)) for a, b in zip(p, q)]
    largest = max((gap for gap in gaps if gap == gap), default=0.0)
    if math.isinf(largest):
        return largest
    scale = _power_of_two(min(max(frexp(largest)[1], -1000), 1000))
    return scale * math.sqrt(math.fsum((gap / scale) ** 2 for gap in gaps))


@implements(math.fsum)
def _fsum(items: Any, /) -> float:
    """The exact sum is kept as floats that do not overlap, smallest first (Shewchuk, 1997)."""
    parts, count, not_finite, infinite = np.empty(2100), 0, 0.0, 0.0
    for item in items:
        x = _real(item)
        if not math.isfinite(x):
            not_finite, infinite, count = not_finite + x, infinite + (x if x == x else 0.0), 0
            continue
        kept = 0
        for k in range(count):
            other = float(parts[k])
            large, small = (other, x) if abs(x) < abs(other) else (x, other)
            x = large + small
            parts[kept] = lost = small - (x - large)
            kept += lost != 0
        if not math.isfinite(x):
            raise OverflowError("intermediate overflow in fsum")
        parts[kept], count = x, kept + (x != 0)
    if infinite != infinite:
        raise ValueError("-inf + inf in fsum")
    return not_finite if not_finite != 0 else _rounded_sum(parts[:count])


def _rounded_sum(parts: Any) -> float:
    total = 0.0
    for k in range(len(parts) - 1, -1, -1):
        before, part = total, float(parts[k])
        total = before + part
        lost = part - (total - before)
        if lost != 0:
            # A tie was rounded to even, but the parts below it may say that it was no tie.
            beyond = total + 2 * lost
            is_past = k > 0 and (lost < 0) == (parts[k - 1] < 0) and beyond - total == 2 * lost
            return beyond if is_past else total
    return total


def _power_of_two(exponent: int) -> float:
    return float_from_bits((exponent + _BIAS) << _MANTISSA_BITS)


def frexp(x: Any, /) -> tuple[float, int]:
    x = _real(x)
    if x == 0 or not math.isfinite(x):
        return x, 0
    shift = 64 if abs(x) < 2.0**-1022 else 0
    bits = float_bits(abs(x) * _power_of_two(shift))
    fraction = float_from_bits(bits % 2**_MANTISSA_BITS + ((_BIAS - 1) << _MANTISSA_BITS))
    return math.copysign(fraction, x), (bits >> _MANTISSA_BITS) - (_BIAS - 1) - shift


def ldexp(x: Any, i: Any, /) -> float:
    if not isinstance(i, int):
        raise TypeError("Expected an int as second argument to ldexp.")
    fraction, exponent = frexp(x)
    exponent = min(max(exponent + min(max(i, -4000), 4000), -1100), 1100)
    # The first product is exact, so the result is rounded once.
    result = fraction * _power_of_two(exponent // 2) * _power_of_two(exponent - exponent // 2)
    if math.isinf(result) and math.isfinite(fraction):
        raise OverflowError("math range error")
    return result


def modf(x: Any, /) -> tuple[float, float]:
    x = _real(x)
    whole = float(np.trunc(x))
    return math.copysign(0.0 if math.isinf(x) else x - whole, x), whole


def remainder(x: Any, y: Any, /) -> float:
    x, unit = _real(x), abs(_real(y))
    rest = math.fmod(abs(x), unit)
    is_odd = math.fmod(abs(x), 2 * unit) >= unit
    is_up = rest > unit - rest or (rest == unit - rest and is_odd)
    return math.copysign(1.0, x) * (rest - unit if is_up else rest)


def ulp(x: Any, /) -> float:
    size = abs(_real(x))
    above = math.nextafter(size, math.inf)
    if math.isinf(above):
        return size if math.isinf(size) else size - math.nextafter(size, 0.0)
    return above - size


def phase(z: Any, /) -> float:
    return math.atan2(complex(z).imag, complex(z).real)


def polar(z: Any, /) -> tuple[float, float]:
    return abs(complex(z)), phase(z)


def rect(r: Any, phi: Any, /) -> complex:
    size, angle = _real(r), _real(phi)
    if not math.isfinite(angle):
        if math.isinf(angle) and size != 0 and size == size:
            raise ValueError("math domain error")
        if size == 0:
            return 0j
        return complex(math.inf if math.isinf(size) else math.nan, math.nan)
    if angle == 0:
        return complex(size, 0.0 if size != size else math.copysign(1.0, size) * angle)
    return complex(size * math.cos(angle), size * math.sin(angle))


def log10(z: Any, /) -> complex:
    natural = cmath.log(z)
    return complex(natural.real / math.log(10), natural.imag / math.log(10))
