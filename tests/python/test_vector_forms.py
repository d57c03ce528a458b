"""Innermost loops brought to forms that run in vectors, and near misses that must stay."""

import itertools
import math
import os
import runpy
from random import Random

import numpy as np
import pytest
from oracle import agree, count, miniature_machine
from random_branches import write_loop

import levada

SEARCH = "position of an extreme"
MASKS = "branches turned into masks"
FLAGS = "checks made on whole vectors"
SELECTED = "run only where it holds"
STRAIGHT = "straight from the mask"
AHEAD = "computed ahead"
ODD = [0.0, -0.0, np.inf, -np.inf, np.nan]


def explained(compiled, *arguments):
    return str(compiled.explain(*arguments))


def with_ties(size, seed=0, odd=()):
    random = np.random.default_rng(seed)
    values = random.integers(-3, 4, size).astype(float)
    for value in odd:
        values.flat[random.integers(0, values.size, 3)] = value
    return values


def rows_of_all_kinds():
    for size in (7, 33, 700):
        yield from (with_ties(size, seed, ODD[:seed]) for seed in range(6))
        yield from (np.full(size, value) for value in ODD)
        yield np.arange(size, dtype=float)
        yield -np.abs(with_ties(size, 1)) * np.where(np.arange(size) % 3, 1, -0.0)


def test_positions_of_extremes_keep_the_first_and_any_nan():
    def positions(a, single, whole):
        return a.argmin(), single.argmax(), whole.argmax(), (a > 2).argmax(), (a > -3).argmin()

    with miniature_machine():
        compiled = levada.jit(positions, fallback="none")
        for a in rows_of_all_kinds():
            arguments = a, a.astype(np.float32), (a > 0).astype(np.int8) - (a < 0)
            agree(positions, *arguments, compiled=compiled)
        assert SEARCH in explained(compiled, *arguments)


def test_extremes_along_an_axis():
    def along(a):
        skipping = np.nanmax(a, axis=0), np.nanmin(a, axis=1), np.fmax.reduce(a, None, initial=-1)
        return a.argmax(axis=0), a.argmin(axis=1), a.argmax(), *skipping

    compiled = levada.jit(along, fallback="none")
    for odd in range(6):
        a = with_ties((9, 70), odd, ODD[:odd])
        agree(along, a, compiled=compiled)
    a[2], a[:, 5] = np.nan, np.nan
    agree(along, a, compiled=compiled)
    assert count(lambda a: np.nanmax(a), a, line="for") == 0


def test_a_loop_that_keeps_a_record():
    def nearest(a, start):
        best, where, other = start, -1, 0.0
        for j in range(len(a)):
            if j != 3 and a[j] < best:
                best, where, other = a[j], j, a[j] + j
        highest, last = start, -1
        for j in range(len(a)):
            if a[j] >= highest:
                highest, last = a[j], j
        return best, np.signbit(best), where, other, last

    with miniature_machine():
        compiled = levada.jit(nearest, fallback="none")
        for a, start in itertools.product(rows_of_all_kinds(), ODD):
            agree(nearest, a, start, exact=True, compiled=compiled)
        assert explained(compiled, a, start).count(SEARCH) == 2


def test_a_record_that_something_else_reads_stays_in_order():
    def near_misses(a):
        best, records = -np.inf, 0
        for x in a:
            if x > best:
                best, records = x, records + 1
        high, gaps = 0.0, 0.0
        for x in a:
            high = max(high, x)
            gaps += high - x
        swapped = 0.0
        for x in a:
            swapped = max(x, swapped)
        return records, gaps, swapped

    compiled = levada.jit(near_misses, fallback="none")
    for a in rows_of_all_kinds():
        agree(near_misses, a, compiled=compiled)
    assert count(near_misses, a, line="reduce") == 0


def test_a_running_extreme_is_a_reduction_that_keeps_the_first_zero():
    def spread(a, out, start):
        high, low, positive = start, 9.0, 0
        for i in range(a.shape[0]):
            for j in range(a.shape[1]):
                out[i, j] = 2 * a[i, j]
                high = max(high, a[i, j])
                if a[i, j] > 0:
                    positive += 1
                    low = min(low, a[i, j], 2 * a[i, j])
        return high, np.signbit(high), low, positive

    with miniature_machine():
        compiled = levada.jit(spread, fallback="none")
        for row, start in itertools.product(rows_of_all_kinds(), ODD):
            a = np.resize(row, (6, 70))
            agree(spread, a, np.empty_like(a), start, exact=True, compiled=compiled)
        assert count(spread, a, np.empty_like(a), start, line="for") == 0


def test_a_counter_that_starts_high_or_takes_long_steps_still_overflows():
    def counted(a, start, step):
        first, second = start, 0
        for x in a:
            if x > 0:
                first += 1
                second += step
        return first, second

    compiled = agree(counted, np.ones(9), 5, 7)
    for start, step in ((2**63 - 4, 1), (0, 2**61)):
        with pytest.raises(OverflowError):
            compiled(np.ones(9), start, step)


def test_branches_become_masks_that_touch_nothing_more():
    def piecewise(a, short, out):
        for i in range(len(a)):
            if a[i] == 0:
                continue
            if a[i] > 1:
                out[i] = np.log(a[i])
            elif i < len(short) and short[i] > 0:
                out[i] = np.exp(short[i])

    arguments = with_ties(90, 1, ODD), with_ties(20), np.full(90, 7.0)
    compiled = agree(piecewise, *arguments)
    assert MASKS in explained(compiled, *arguments)
    assert "loop vectorized" in explained(compiled, *arguments)
    assert count(piecewise, *arguments, line="if") == 3


def test_a_clamped_subscript_that_would_wrap_is_read_only_under_its_guard():
    def clamped(a, keys):
        found, looked_up, totals = np.zeros(len(keys)), np.zeros(len(keys)), np.zeros(256)
        table = np.arange(256.0)
        table[5] = a[0]
        for i in range(len(keys)):
            key = int(keys[i])
            if key < 1000:
                found[i] = a[min(2 * max(key, 0), len(a) - 1)]
        for i in range(len(keys)):
            key = int(keys[i])
            if key < 1000:
                looked_up[i] = table[np.minimum(2 * max(key, 0), 255)]
        for i in range(len(keys)):
            key = int(keys[i])
            for j in range(len(a)):
                if key < 1000:
                    totals[min(2 * max(key, 0), 255)] += a[j]
        return found, looked_up, totals

    keys = np.arange(300) % 100
    keys[::7] = 2**62 + 2**40
    agree(clamped, with_ties(300), keys)


def test_the_first_failed_check_is_the_one_reported():
    def checked(a, rows, columns):
        total = 0.0
        for x in a[0]:
            total += math.sqrt(x) / float(x - 1)
        return total, a[rows, columns]

    a, good = np.full((5, 80), 2.0), np.arange(50) % 5
    compiled = agree(checked, a, good, -good)
    assert explained(compiled, a, good, good).count(FLAGS) == 2
    with pytest.raises(IndexError, match="index 7 is out of bounds for axis 0"):
        compiled(a, np.r_[good, 7, 8], np.r_[99, good, 0])
    for bad in ([1.0, -1.0], [-1.0, 1.0]):
        a[0, [30, 60]] = bad
        agree(checked, a, good, good, compiled=compiled)


def test_math_ahead_of_a_loop_leaves_what_was_written_before_a_failure():
    def smoothed(a, out):
        level = 0.0
        for i in range(len(a)):
            level = 0.5 * level + math.log(a[i])
            out[i] = level

    a = np.linspace(1, 2, 200)
    compiled = agree(smoothed, a, np.zeros(200))
    assert AHEAD in explained(compiled, a, a.copy())
    assert AHEAD not in explained(compiled, a[:-1], a[1:])
    agree(smoothed, a[:-1] + 2, a[1:], compiled=compiled)
    a[100] = -1
    agree(smoothed, a, np.zeros(200), compiled=compiled)


def test_a_strip_whose_checks_pass_runs_in_vectors():
    def roots(a):
        for i in range(len(a)):
            if a[i] != 1:
                a[i] = math.sqrt(a[i]) + math.exp(a[i])

    a = np.linspace(1, 2, 300)
    compiled = agree(roots, a)
    assert FLAGS in explained(compiled, a)
    for bad in (-1, 1000):
        a[200] = bad
        agree(roots, a, compiled=compiled)


def test_an_integer_that_hangs_on_a_math_function_gets_the_scalar_one():
    def digits(a):
        return sum(int(math.log10(x)) for x in a)

    a = 10.0 ** np.arange(22)
    assert AHEAD not in explained(agree(digits, a), a)


def test_selection_at_every_density():
    def selected(a, mask, out):
        kept = 0
        for i in range(len(a)):
            if mask[i]:
                out[kept] = a[i]
                kept += 1
        return a[mask], np.nonzero(mask.reshape(-1, 50)), mask.sum()

    compiled = levada.jit(selected, fallback="none")
    random = np.random.default_rng(0)
    for size, density in itertools.product((50, 3200, 70_000), (0, 0.01, 0.5, 1)):
        arguments = random.random(size), random.random(size) < density, np.zeros(size)
        agree(selected, *arguments, exact=True, compiled=compiled)
    assert SELECTED in explained(compiled, *arguments)
    agree(selected, *arguments[:2], np.zeros(1000), exact=True, compiled=compiled)


def test_a_selection_with_one_use_lists_no_positions():
    def direct(a, mask, other, values):
        a[other] = values[: other.sum()]
        return a[mask]

    def changing(mask, values):
        mask[mask] = values[: mask.sum()]

    random = np.random.default_rng(0)
    compiled = levada.jit(direct, fallback="none")
    for density in (0, 0.3, 1):
        masks = random.random((2, 9, 130)) < density
        arguments = random.random((9, 130)), masks[0].copy(), masks[1].copy(), random.random(1170)
        agree(direct, *arguments, compiled=compiled)
    assert STRAIGHT in explained(compiled, *arguments)
    arguments = masks[0].ravel(), random.random(1170) < 0.5
    assert STRAIGHT not in explained(agree(changing, *arguments), *arguments)


def test_a_condition_that_the_loop_changes_is_not_tested_ahead():
    def sieve(marks):
        for i in range(len(marks) - 1):
            if marks[i]:
                marks[i + 1] = False

    marks = np.ones(100, bool)
    assert SELECTED not in explained(agree(sieve, marks), marks)


@pytest.mark.parametrize("dtype", [np.int64, np.int32, np.uint32, np.int8])
def test_integer_division_in_lanes_is_exact(dtype):
    def divided(a, b):
        return a // b, a % b, np.fmod(a, b), a // 7, a % 100, (a * 0.75).astype(np.int64)

    random, limits = np.random.default_rng(0), np.iinfo(dtype)
    sizes = random.integers(0, limits.bits, 150).astype(dtype)
    some = random.integers(limits.min, limits.max, 150, dtype) >> sizes
    edges = np.array([limits.min, limits.min + 1, limits.max, limits.max - 1, 0, 1], dtype)
    a, b = (grid.ravel() for grid in np.meshgrid(*[np.r_[some, edges, ~edges]] * 2))
    compiled = agree(divided, a, b, exact=True)
    agree(divided, a - a % np.where(b, b, 1) - 1, b, exact=True, compiled=compiled)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_float_remainders_are_exact(dtype):
    def divided(a, b):
        return a // b, a % b, np.fmod(a, b), np.signbit(a % b) & (a % b == 0)

    limits = np.finfo(dtype)
    some = np.r_[np.arange(1, 30) / 10, 10.0 ** np.arange(-20, 20, 3), limits.max, limits.tiny / 8]
    a, b = (grid.ravel() for grid in np.meshgrid(*[np.r_[some, -some, ODD].astype(dtype)] * 2))
    agree(divided, a, b, exact=True)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_inline_powers_and_complex_exp_keep_range_and_special_values(dtype):
    def inline(x, z):
        return x**-1.5, x**-0.5, x**1.5, x**2.5, np.exp(z).real, np.exp(z).imag

    limits = np.finfo(dtype)
    top = np.log(limits.max)
    some = np.r_[0.3, 2, top + 0.2, 2 * top - 9, limits.max**0.7, limits.tiny / 8, limits.tiny]
    x, y = (grid.ravel() for grid in np.meshgrid(*[np.r_[some, -some, ODD].astype(dtype)] * 2))
    z = np.stack([x, y], 1).view(np.result_type(dtype, 1j)).ravel()
    with np.errstate(all="ignore"):
        for got, want in zip(levada.jit(inline, fallback="none")(x, z), inline(x, z)):
            np.testing.assert_allclose(got, want, rtol=4 * limits.eps, atol=limits.tiny / 1e5)


def test_explain_does_not_call_a_scalar_loop_vectorized():
    a, k = np.ones(50), np.arange(50)
    for function in (lambda a, k: a % a, lambda a, k: np.gcd(k, k), lambda a, k: k**k):
        assert "loop vectorized" not in explained(levada.jit(function), a, k)


@pytest.mark.parametrize("seed", range(int(os.environ.get("LEVADA_TEST_PROGRAMS", "12"))))
def test_a_random_loop_agrees_with_python(seed, tmp_path):
    source = write_loop(Random(seed))
    print(source)
    (tmp_path / "loop.py").write_text(source)
    kernel = runpy.run_path(str(tmp_path / "loop.py"))["kernel"]
    with miniature_machine():
        compiled = levada.jit(kernel, cache=False, fallback="none")
        for trial, size in enumerate((300, 300, 64, 9, 129, 200)):
            a, b = with_ties((2, size), trial, ODD[:trial])
            k = np.random.default_rng(trial).integers(1 - size, size, size)
            arguments = a, b, k, with_ties(size - 3), np.zeros(size), ODD[trial - 1], trial % 3
            agree(kernel, *arguments, compiled=compiled)


def reads_what_it_wrote(a, b, k):
    for j in range(len(a)):
        a[j, 0] = a[j, 0] * 2
        a[j, 1] += a[j, k]


def writes_what_it_reads(a, b, k):
    for j in range(len(a)):
        a[j, k + 1] = a[j, 0] * 2
        b[j] = a[j, 1]


def writes_twice(a, b, k):
    for j in range(len(a)):
        a[j, 0] = b[j]
        a[j, k] = b[j] * 2
        a[j, 1] = b[j] * 3


def reads_back_in_a_nest(a, b, k):
    cube = a.reshape(5, -1, a.shape[1])
    for i in range(cube.shape[0]):
        for j in range(cube.shape[1]):
            cube[i, j, 0] = cube[i, j, 0] * 2
            cube[i, j, 1] += cube[i, j, k]


@pytest.mark.parametrize("columns", [2, 9])
@pytest.mark.parametrize(
    "function", [reads_what_it_wrote, writes_what_it_reads, writes_twice, reads_back_in_a_nest]
)
def test_two_subscripts_of_one_element_keep_their_order(function, columns):
    a = np.random.default_rng(0).random((50, columns))
    compiled = agree(function, a, np.arange(50.0), 0, exact=True)
    assert "one element by two subscripts" in explained(compiled, a, np.arange(50.0), 0)


def test_a_guarded_store_with_gaps_keeps_its_branch():
    def damp(x, v):
        for i in range(len(x)):
            if x[i] > 0.9:
                v[i] = v[i] / x[i]

    x, v = np.random.default_rng(0).random(99), np.ones((99, 3))
    assert "masks" in agree(damp, x, v[:, 0].copy()).explain(x, v[:, 0].copy())
    assert "masks" not in agree(damp, x, v[:, 0]).explain(x, v[:, 0])
