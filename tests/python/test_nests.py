"""The shape of loop nests: order, fission, tiles, split ranges and collapse."""

import os
import re
import runpy
from random import Random

import numpy as np
import pytest
from oracle import agree, count, miniature_machine
from random_nests import write_nests

import levada

REORDERED = "loops reordered"
IN_STRIPS = "a strip of columns"
FREED = "loop split"
TILED = "tiled for the cache"
JAMMED = "several iterations at a time"
SPLIT = "range split"
COLLAPSED = "loops collapsed"


def grid(*shape, seed=0):
    """Small whole numbers, whose sums are the same in any order."""
    return np.random.default_rng(seed).integers(1, 9, shape).astype(float)


def remarks(function, *arguments, exact=True, reorder=True):
    """What the optimizer says, for a small machine, of a function that agrees with NumPy."""
    with miniature_machine():
        compiled = levada.jit(function, fallback="none", cache=False, reorder=reorder)
        agree(function, *arguments, exact=exact, compiled=compiled)
        return str(compiled.explain(*arguments))


def loops_of(function, *arguments):
    """The lines of the optimized program that start a loop, without their indices' names."""
    text = str(levada.jit(function).program(*arguments))
    return re.findall(r"^( *(?:map|for|reduce)) s\d+ (in .*):$", text, re.MULTILINE)


def test_slices_and_both_loop_orders_give_one_nest():
    def slices(a, b):
        b[1:, 1:] = 2 * a[1:, 1:]

    def by_rows(a, b):
        for i in range(a.shape[0] - 1):
            for j in range(a.shape[1] - 1):
                b[i + 1, j + 1] = 2 * a[i + 1, j + 1]

    def by_columns(a, b):
        for j in range(a.shape[1] - 1):
            for i in range(a.shape[0] - 1):
                b[i + 1, j + 1] = 2 * a[i + 1, j + 1]

    def column_slices(a, b):
        for j in range(a.shape[1] - 1):
            b[1:, j + 1] = 2 * a[1:, j + 1]

    for order in "CF":
        a, b = (np.array(grid(9, 7), order=order) for _ in range(2))
        nests = [loops_of(each, a, b) for each in (slices, by_rows, by_columns, column_slices)]
        assert len(nests[0]) == 2 and nests.count(nests[0]) == 4


def three_axes(a, b):
    for k in range(a.shape[2]):
        for j in range(a.shape[1]):
            for i in range(a.shape[0]):
                b[i, j, k] = a[i, j, k] + k


def test_three_loops_are_sorted_by_stride():
    arguments = grid(5, 6, 7), grid(5, 6, 7)
    ends = [re.search(r"s\d+", text)[0] for _, text in loops_of(three_axes, *arguments)]
    assert ends == ["s0", "s1", "s2"]
    agree(three_axes, *arguments, exact=True)


def triangle(a, b):
    for j in range(a.shape[1]):
        for i in range(j + 1, a.shape[0]):
            b[i, j] = 2 * a[i, j]


def recurrence(a, b):
    for j in range(a.shape[1]):
        b[0, j] = a[0, j]
        for i in range(1, a.shape[0]):
            b[i, j] = 0.5 * b[i - 1, j] + a[i, j]


def row_sums(a, b):
    sums = np.zeros(len(a))
    for j in range(a.shape[1]):
        for i in range(a.shape[0]):
            sums[i] += a[i, j]
    return sums


def column_norms(a, b):
    for j in range(a.shape[1]):
        total = 0.0
        for i in range(a.shape[0]):
            total += a[i, j] ** 2
        for i in range(a.shape[0]):
            b[i, j] = a[i, j] / np.sqrt(total)


def sums_below_the_diagonal(a, b):
    for j in range(a.shape[1]):
        for i in range(j + 1, a.shape[0]):
            b[0, j] += a[i, j]


def with_a_scratch_column(a, b):
    n = len(a)
    for j in range(a.shape[1]):
        c = np.ones(n)
        for i in range(1, n):
            c[i] = a[i, j] / (2 + c[i - 1])
        for i in range(n - 2, -1, -1):
            b[i, j] -= c[i] * b[i + 1, j]


def transposes(a, b):
    return np.ascontiguousarray(a.T), a[:30, :30] + b[:30, :30].T


def distances(a, b):
    return ((a[:, None, :] - b[None, :, :]) ** 2).sum(-1)


def rolls(a, b):
    return np.roll(a, 1, 1) + np.roll(a, -2, 1) + np.roll(a, 1, 0), np.roll(b, len(a), 1)


def boundaries(a, b):
    n, m = a.shape
    for i in range(n):
        for j in range(m):
            left = j - 1
            if left < 0:
                left += m
            if j == m - 1:
                b[i, j] = 0
            else:
                b[i, j] = a[i, left] + a[i, (j + 2) % m] + a[i, min(j + 3, m - 1)] + a[i, j - 2]


def diagonal_recurrence(a, b):
    for j in range(1, a.shape[1]):
        for i in range(1, a.shape[0]):
            b[i, j] = b[i - 1, j - 1] + a[i, j]


def mirror(a, b):
    for i in range(a.shape[1]):
        for j in range(i):
            a[j, i] = a[i, j]


def blur(a, b):
    n, m = a.shape
    radius = n // 20
    for i in range(n):
        for j in range(m):
            total = 0.0
            for k in range(-radius, radius + 1):
                total += a[i, min(max(j + k, 0), m - 1)]
            b[i, j] = total


def guarded_window(a, b):
    n, m = a.shape
    for i in range(n):
        for j in range(m):
            for k in range(-2, 3):
                if 0 <= j + k < m:
                    b[i, j] += a[i, j + k]


def whole_arrays(a, b):
    b[1:] += a[:-1]
    return (a * b).sum()


@pytest.mark.parametrize(
    ("function", "remark"),
    [
        (triangle, REORDERED),
        (recurrence, REORDERED),
        (row_sums, REORDERED),
        (column_norms, IN_STRIPS),
        (sums_below_the_diagonal, IN_STRIPS),
        (with_a_scratch_column, IN_STRIPS),
        (transposes, TILED),
        (distances, JAMMED),
        (rolls, SPLIT),
        (boundaries, SPLIT),
        (diagonal_recurrence, REORDERED),
        (mirror, TILED),
        (blur, IN_STRIPS),
        (guarded_window, SPLIT),
        (whole_arrays, COLLAPSED),
    ],
)
def test_a_nest_is_reshaped(function, remark):
    arguments = grid(71, 45), grid(71, 45, seed=1)
    arguments[0][3, 4] = np.nan
    assert remark in remarks(function, *arguments)


def test_a_strip_has_no_more_scratch_columns_than_there_are_columns():
    arguments = grid(71, 5), grid(71, 5, seed=1)
    text = str(agree(with_a_scratch_column, *arguments).program(*arguments))
    assert not re.search(r"allocate c\d+: float64\[s\d+, \d+\]", text)


def test_the_middle_of_a_split_range_has_plain_subscripts():
    text = str(levada.jit(boundaries).program(grid(9, 50), grid(9, 50)))
    middle = re.search(r"map .* vector:\n(.*?)\n +for ", text, re.DOTALL)[1]
    assert "=" in middle and not re.search(r"select|mod|min|if|check", middle)


def test_narrow_rows_make_one_vector_loop():
    def advance(x, v):
        for k in range(3):
            for i in range(len(x)):
                x[i, k] += v[i, k]

    assert count(advance, grid(50, 3), grid(50, 3), line=r"map s\d+ in \[0, 3\*s\d+\) vector") == 1


def test_rows_with_gaps_or_a_use_of_the_index_are_not_collapsed():
    def near_misses(a, b):
        b[:, 1:] += a[:, :-1]
        return a + np.arange(a.shape[1]), a * a[:, :1]

    assert COLLAPSED not in remarks(near_misses, grid(9, 7), grid(9, 7))


def test_costly_statements_leave_a_recurrence():
    def likelihood(x, y):
        level, total = x[0], x[0]
        for i in range(len(x)):
            level = 0.5 * level + np.exp(x[i] / 8)
            y[i] = level
            total += np.log(level)
        return total

    x = grid(103)
    assert FREED in remarks(likelihood, x, x.copy(), exact=False)
    assert count(likelihood, x, x.copy(), line="map.*vector") == 2


def test_costly_statements_that_feed_themselves_stay():
    def feedback(x, y, places):
        for i in range(1, len(x)):
            y[i] = np.sin(x[i - 1]) + y[i - 1]

    def through_a_gather(x, y, places):
        for i in range(len(x)):
            place = places[i] % len(x)
            x[place] = np.sin(x[place])
            y[0] = y[0] / 2 + i

    x, places = grid(50), grid(50).astype(int)
    assert FREED not in remarks(feedback, x, x, places, exact=False)
    assert FREED not in remarks(through_a_gather, x, x.copy(), places, exact=False)


def test_a_sweep_that_looks_ahead_keeps_its_order():
    def sweep(b):
        for j in range(1, b.shape[1]):
            for i in range(b.shape[0] - 1):
                b[i, j] = b[i + 1, j - 1] + 1

    assert REORDERED not in remarks(sweep, grid(30, 20))


def test_a_conditional_update_of_one_element_is_a_reduction():
    def forces(x, f):
        for i in range(len(x)):
            for j in range(len(x)):
                if x[j] > x[i]:
                    f[i] += x[j] - x[i]

    assert count(forces, grid(40), grid(40), line="reduce.*vector") >= 1
    agree(forces, grid(40), -np.zeros(40), exact=True)


def test_overlapping_arguments_keep_their_order():
    whole = grid(31, 21)
    assert REORDERED not in remarks(recurrence, whole[1:, :-1], whole[:-1, 1:])


def test_a_nest_that_raises_writes_in_its_own_order():
    def by_columns(a, b):
        for j in range(a.shape[1]):
            for i in range(a.shape[0]):
                if a[i, j] < 0:
                    raise ValueError("negative")
                b[i, j] = a[i, j]

    a = grid(9, 8)
    a[4, 5] = -1
    assert REORDERED not in remarks(by_columns, a, np.zeros_like(a))


def test_a_written_order_of_sums_is_kept():
    def total(a):
        s = 0.0
        for j in range(a.shape[1]):
            for i in range(a.shape[0]):
                s += a[i, j]
        return s

    assert REORDERED in remarks(total, grid(20, 30))
    assert REORDERED not in remarks(total, grid(20, 30) / 7, reorder=False)


@pytest.mark.parametrize("seed", range(int(os.environ.get("LEVADA_TEST_PROGRAMS", "6"))))
def test_random_nests_agree_with_numpy(seed, tmp_path):
    random = Random(seed)
    source = write_nests(random)
    print(source)
    (tmp_path / "nests.py").write_text(source)
    kernel = runpy.run_path(str(tmp_path / "nests.py"))["kernel"]
    order = random.choice("CCF")
    with miniature_machine():
        compiled = levada.jit(kernel, fallback="none", cache=False)
        for n, m in [(41, 37), (5, 70), (35, 5), (6, 6)]:
            a, b, t = grid(n, m), grid(n, m, seed=1), grid(m, n)
            matrices = [np.array(each, order=order) for each in (a, b, t)]
            agree(kernel, *matrices, grid(n), grid(m), random.randint(-9, 45), compiled=compiled)


@pytest.mark.parametrize(("length", "lags"), [(99, 23), (9, 3), (9, 9), (9, 0)])
def test_sums_over_ranges_that_differ_share_their_loads(length, lags):
    def autocorrelation(x, lags):
        r = np.zeros(lags)
        for k in range(lags):
            r[k] = np.sum(x[: len(x) - k] * x[k:])
        return r

    x = np.random.default_rng(0).random(length)
    assert "4 iterations at a time" in agree(autocorrelation, x, lags).explain(x, lags)
