"""Python's numbers, `math` and `cmath`: values, types, signs of zero and exceptions."""

import cmath
import itertools
import math
import operator

import numpy as np
import pytest
from language import without_bets

import levada

INF, NAN = math.inf, math.nan
INTS = (7, 0, 1, -1, 2, -3, 63, 64, 2**31, -(2**40) - 1, 2**53 + 1, 2**63 - 1, -(2**63))
SMALL = (7, 0, 1, -1, 2, -3, 12, 20, 21, 66)
FLOATS = (2.5, 0.0, -0.0, 1.0, -1.0, 0.3, -3.5, 2.0**53, 2.0**63, 1e308, 5e-324, INF, -INF, NAN)
COMPLEXES = (1.5 - 2j, 0j, 1j, 1 + 0j, -2 + 0j, complex(-2, -0.0), 0.1 + 0.2j, 800 + 1j, 1 + 800j)
BOOLS = (True, False)
COMPARISONS = (operator.lt, operator.le, operator.eq, operator.ne, operator.gt, operator.ge)
RING = (operator.add, operator.sub, operator.mul)
DIVISIONS = (operator.truediv, operator.floordiv, operator.mod, divmod)
BITS = (operator.and_, operator.or_, operator.xor, operator.rshift)


def outcome(function, *arguments):
    try:
        with np.errstate(all="ignore"):
            return function(*arguments)
    except (ArithmeticError, AttributeError, TypeError, ValueError) as error:
        return type(error)


def matches(got, want, ulps):
    parts = want if isinstance(want, tuple) else (want,)
    if any(type(part) is int and not -(2**63) <= part < 2**63 for part in parts):
        return got is OverflowError
    if type(got) is not type(want):
        return False
    if isinstance(want, tuple):
        return all(matches(*pair, ulps) for pair in zip(got, want, strict=True))
    if ulps and isinstance(want, (float, complex)) and cmath.isfinite(want) and want:
        return abs(got - want) <= ulps * math.ulp(abs(want))
    return repr(got) == repr(want) or (isinstance(want, complex) and bool(ulps) and got == want)


def check(functions, *pools, ulps=0):
    """Every function on every combination of arguments. They share one compiled dispatcher."""
    functions = tuple(functions)

    def pick(which, *arguments):
        for position, function in enumerate(functions):
            if position == which:
                return function(*arguments)

    compiled, wrong = levada.jit(pick), []
    calls = list(itertools.product(*pools))
    with without_bets():
        # The largest ints come first, so that one variant serves them all.
        outcome(compiled, -1, *(max(p, key=abs) if type(p[0]) is int else p[0] for p in pools))
        for (which, function), call in itertools.product(enumerate(functions), calls):
            got, want = outcome(compiled, which, *call), outcome(function, *call)
            if not matches(got, want, ulps):
                wrong.append(f"{which} {function.__name__}{call}: {got!r}, expected {want!r}")
    assert not wrong, "\n".join([f"{len(wrong)} differ", *wrong[:: len(wrong) // 25 + 1]])


def named(module, names):
    return [getattr(module, name) for name in names.split()]


@pytest.mark.parametrize(
    "pools",
    [(FLOATS, FLOATS), (INTS, FLOATS), (FLOATS, INTS), (FLOATS, np.array(FLOATS))],
    ids=["floats", "int_float", "float_int", "float_numpy"],
)
def test_real_operators(pools):
    check([*RING, *DIVISIONS, *COMPARISONS, operator.and_, min, max], *pools)


def test_int_operators():
    check([*RING, *DIVISIONS[1:], *COMPARISONS, *BITS, min, max], INTS, INTS)
    check([operator.truediv], SMALL, SMALL)
    check([operator.truediv], INTS, INTS, ulps=2)  # beyond 2**53, an operand is rounded first


def test_bool_operators():
    def each(a, b):
        a, b = a > 0, b > 0
        return a + b, a - b, a * b, a & b, a | b, a ^ b, a << b, a**b, -a, +a, a < b, abs(a), a is b

    check([each, lambda a, b: (a > 0) / (b > 0), lambda a, b: (a > 0) & b], SMALL, SMALL)


def test_powers_and_shifts():
    check([pow, operator.lshift], SMALL + (2**31, -2), SMALL + (31, 62, 63), ulps=1)
    check([lambda x, y: abs(x) ** y, math.pow], FLOATS, FLOATS, ulps=1)
    check([pow, lambda x, n: x**2, lambda x, n: x**-1, lambda x, n: x**3], FLOATS, SMALL, ulps=1)


@pytest.mark.parametrize("others", [COMPLEXES[:7], FLOATS[:7], SMALL[:6]])
def test_complex_operators(others):
    operators = [*RING, *DIVISIONS, operator.eq, operator.lt, lambda z, w: w / z]
    check(operators, COMPLEXES, others, ulps=4)
    check([pow], COMPLEXES[:7], others, ulps=32)


@pytest.mark.parametrize("pool", [INTS, FLOATS, COMPLEXES, np.array(FLOATS), np.array(INTS)])
def test_conversions(pool):
    functions = [int, float, complex, bool, abs, round, *named(math, "floor ceil trunc")]
    parts = [lambda x: x.real, lambda x: x.imag]
    check([*functions, *named(operator, "neg pos invert index"), *parts], pool)


def test_math_on_one_float():
    names = (
        "sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh "
        "asinh acosh atanh erf erfc gamma lgamma fabs isnan isinf isfinite radians degrees"
    )
    check(named(math, names), FLOATS, ulps=8)


def test_math_on_two_floats():
    check(named(math, "atan2 copysign nextafter fmod hypot log"), FLOATS, FLOATS, ulps=2)
