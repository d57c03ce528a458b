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


def test_integer_functions():
    check([math.gcd, math.lcm, lambda a, b: math.gcd(a, b, 6)], INTS, INTS)
    check([math.comb, math.perm, lambda n, _: math.factorial(n)], SMALL, (*SMALL, 33))
    squares = [root * root + offset for root in (3037000499, 2**26 + 1) for offset in (-1, 0)]
    check([math.isqrt, lambda n: n.bit_length(), lambda n: n.bit_count()], (*INTS, *squares))
    check([pow], INTS[:9], (*SMALL[:6], 2**62 + 1), (*SMALL[:6], 2**61 - 1, 2**63 - 1))


def test_round_to_digits():
    near_ties = [k / 1000 + 0.0005 for k in range(-40, 400)] + [0.125, 0.375, 2.675, 250.0, 1e22]
    roundings = [
        lambda x: round(x, 0),
        lambda x: round(x, ndigits=2),
        lambda x: round(x, 3),
        lambda x: round(x, 17),
        lambda x: round(x, -2),
    ]
    check(roundings, (*FLOATS, *near_ties))
    check(roundings, (*INTS[:11], 150, 250, -150, -251))


def test_parts_of_floats():
    pool = (*FLOATS, 1e-310, 1.7976931348623157e308)
    check([*named(math, "frexp modf ulp"), lambda x: x.is_integer()], pool)
    check([math.ldexp], pool, (*INTS, -1074, -1075, 1023, 1024, 2097, -2090))
    check([math.remainder, math.isclose, lambda x, y: math.isclose(x, y, rel_tol=0.5)], pool, pool)


def test_exact_sums():
    pool = (1.0, 1e100, -1e100, 2.0**-53, 2.0**-106, -0.0, 1e308, INF, -INF, NAN)
    check([lambda *terms: math.fsum(terms)], pool, pool, pool, pool[:5])
    check([lambda x, y: math.dist((x, 1, y), (0.5, y, 0))], FLOATS, FLOATS, ulps=2)


def test_cmath():
    names = (
        "sqrt exp log log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh phase "
        "polar isnan isinf isfinite"
    )
    unusual = [complex(x, y) for x in (INF, -INF, 0, 2) for y in (INF, 0, -2)] + [complex(NAN, 1)]
    check([*named(cmath, names), lambda z: z.conjugate()], (*COMPLEXES, *unusual), ulps=8)
    check([cmath.log, cmath.isclose], COMPLEXES[2:], COMPLEXES, ulps=8)
    check([cmath.rect], FLOATS, FLOATS, ulps=2)
