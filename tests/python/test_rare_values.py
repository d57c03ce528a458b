"""Values and arguments on which the obvious machine code would differ from Python or NumPy."""

import cmath
import itertools
import math
import random

import numpy as np
import pytest
from oracle import agree, count
from scipy import special

import levada

NAN = math.nan


def quotients(above, below):
    out = np.empty((len(above), 4))
    for k in range(len(above)):
        a, b = int(above[k]), int(below[k])
        out[k] = a / b, a / 10**20, 3 * 2**70 / b, a / 1000
    return out


def test_a_quotient_of_ints_is_rounded_once():
    rng = random.Random(0)
    edges = [1, -1, 3, 2**53, 2**53 + 1, 2**54 + 2, 2**62, 2**63 - 1, -(2**63), 1 - 2**63]
    pairs = list(itertools.product([0, *edges], edges))
    for _ in range(5000):
        a, b = (rng.getrandbits(rng.choice([rng.randint(1, 63), 63])) | 1 for _ in "ab")
        tie, small = rng.getrandbits(53) | 2**53 | 1, rng.randint(1, 500)
        near_tie = (tie * b >> 54) + rng.randint(0, 1)
        pairs += [(a, b), (-a, b), (a, -b), (near_tie, b), (tie * small + a % 3 - 1, small)]
    above, below = np.array(pairs).T.copy()
    compiled = agree(quotients, above, below, exact=True)
    assert compiled(above, below).tobytes() == quotients(above, below).tobytes()  # signs of zero
    agree(quotients, above, 0 * below, compiled=compiled)


def ramp(out, n):
    for i in range(n):
        out[i] = i / n + (i + 1) / 3 + 1 / (i + 1)


def test_a_quotient_of_ints_in_range_has_no_branch():
    assert count(ramp, np.zeros(100), 100, line=r".*shift_left") == 0
    assert count(quotients, np.ones(9, int), np.ones(9, int), line=r".*shift_left") > 0


def test_a_quotient_with_an_odd_int_beyond_64_bits_is_refused():
    with pytest.raises(levada.CompileError, match="beyond 64 bits"):
        levada.jit(lambda n: n / (2**64 - 1), fallback="none")(5)


CMATH = (cmath.exp, cmath.sin, cmath.cos, cmath.sinh, cmath.cosh, cmath.tan, cmath.tanh)
CMATH += (cmath.asin, cmath.acos, cmath.atan, cmath.acosh)
PARTS = [NAN, math.inf, -math.inf, 0.0, -0.0, 2.0, -4.0]


def one_of_cmath(which, z, base):
    for k, function in enumerate(CMATH):
        if k == which:
            return function(z)
    return cmath.log(z, base)


def outcome(function, *arguments):
    try:
        return f"{function(*arguments):.10g}"
    except (ValueError, OverflowError) as error:
        return type(error)


def test_cmath_on_special_values():
    compiled = levada.jit(one_of_cmath, fallback="none")
    points = [complex(*parts) for parts in itertools.product(PARTS, repeat=2)]
    calls = itertools.chain(
        itertools.product(range(len(CMATH)), points, [0j]),
        itertools.product([-1], points, [*points, 1 + 0j]),
    )
    assert [c for c in calls if outcome(compiled, *c) != outcome(one_of_cmath, *c)] == []


def with_itself(x):
    items = [1, x]
    return x in items, items.index(x), items.count(x), items == [1, x], (x, 1) < (x, 2)


def test_a_nan_matches_itself():
    agree(with_itself, NAN)


def among(x, y):
    return x in [y], (1, x) == (1, y)


def in_order(a):
    return sorted([(x, 0) for x in a], reverse=True)


def root(x):
    return x**0.5


@pytest.mark.parametrize(
    ("function", "usual", "rare"),
    [
        (among, (NAN, 1.0), [(NAN, NAN), (NAN, float("nan"))]),
        (in_order, (np.array([3.0, 1, 2]),), [(np.array([3, NAN, 1, 2, NAN, 0, 5]),)]),
        (root, (4.0,), [(-4.0,)]),
    ],
)
def test_a_run_that_changes_nothing_starts_again_in_python(function, usual, rare):
    strict, lenient = agree(function, *usual), levada.jit(function, fallback="python")
    with pytest.raises(levada.CompileError):
        strict(*rare[0])
    with pytest.warns(levada.FallbackWarning) as told:
        assert [repr(lenient(*each)) for each in rare] == [repr(function(*each)) for each in rare]
    assert len(told) == 1


def partly_in_python(a, x):
    text = repr({x})
    for k in range(len(a)):
        x = x - float(a[k])
    return text, x**0.5


def test_statements_of_a_split_function_start_again_too():
    compiled, a = levada.jit(partly_in_python, fallback="python"), np.ones(10_000)
    with pytest.warns(levada.FallbackWarning):
        for x in (2e4, 1.0, 2e4):
            assert compiled(a, x) == partly_in_python(a, x)


def writes(a, x):
    a += 1
    return x**0.5


def draws(rng, x):
    return rng.random() + x**0.5


def prints(text, x):
    print(text)
    return x**0.5


@pytest.mark.parametrize(
    ("function", "first"), [(writes, np.zeros(2)), (draws, np.random.default_rng(0)), (prints, "")]
)
def test_a_run_with_effects_is_not_repeated(function, first):
    with pytest.raises(levada.CompileError, match="fractional power"):
        levada.jit(function, fallback="python")(first, -4.0)


def assign_list(a, how, x):
    if how == 0:
        a[0, ::-1] = [7, x]
    elif how == 1:
        a[:] = [7, x]
    elif how == 2:
        a[0, [0, 1]] = [7, x]
    elif how == 3:
        a[:] = [[7, 8], [9]]
    else:
        a[:] = [a[1], a[0]]


def test_a_list_is_assigned_item_by_item_unless_it_is_broadcast():
    compiled = levada.jit(assign_list, fallback="none")
    for how, x in itertools.product(range(5), [NAN, 5.0]):
        agree(assign_list, np.arange(4).reshape(2, 2), how, x, compiled=compiled)


def test_insert_wraps_a_low_index_twice():
    def insert(a, indices):
        return np.insert(a, indices, [10, 20])

    compiled = levada.jit(insert, fallback="none")
    for indices in itertools.product(range(-10, 6), repeat=2):
        agree(insert, np.arange(3), np.array(indices), compiled=compiled)


@pytest.mark.parametrize("function", [lambda x: special.gamma(x), lambda x: special.ndtr(x)])
def test_scipy_errors_are_left_to_python(function):
    compiled = agree(function, np.array([0.0, NAN]))
    with special.errstate(all="warn"), pytest.raises(levada.CompileError, match="errstate"):
        compiled(np.array([0.0, NAN]))


def test_scipy_raises_what_it_is_asked_to():
    compiled = levada.jit(lambda x: special.gamma(x), fallback="python")
    assert np.isnan(compiled(-np.ones(2))).all()
    with special.errstate(singular="raise"), pytest.warns(levada.FallbackWarning):
        with pytest.raises(special.SpecialFunctionError):
            compiled(-np.ones(2))


@pytest.mark.parametrize(
    "function",
    [
        lambda a: (a.any(0, None, None, True), a.all(1, bool), a.var(0, None, None, 1, True)),
        lambda a: a.any(0, None, True),
        lambda a: a.std(correction=1),
    ],
)
def test_methods_take_their_own_parameters(function):
    agree(function, np.eye(3))
