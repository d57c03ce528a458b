"""The flops and bytes that a profile counts, against closed forms."""

import copy

import numpy as np
import pytest
import test_cases
from oracle import agree

import levada

N = 200


def numbers(*shape, dtype=float):
    return np.random.default_rng(0).random(shape).astype(dtype)


def regions_of(function, *arguments):
    compiled = levada.jit(function, fallback="none")
    with levada.profile() as p:
        agree(function, *copy.deepcopy(arguments), compiled=compiled)
    return p.regions


def counts(function, *arguments):
    regions = regions_of(function, *arguments)
    return sum(region.flops for region in regions), sum(region.bytes for region in regions)


@pytest.mark.parametrize(("dtype", "flops"), [("f", 2), ("d", 2), ("D", 8), ("q", 0)])
def test_a_matrix_product(dtype, flops):
    def gemm(a, b):
        return a @ b

    m, k, n = 70, 50, 90
    a, b = numbers(m, k, dtype=dtype), numbers(k, n, dtype=dtype)
    assert counts(gemm, a, b) == (flops * m * n * k, (m * k + k * n + m * n) * a.itemsize)


def triad(a, b, c, scale):
    a[:] = b + scale * c


@pytest.mark.parametrize("n", [7, 300_000])
def test_a_triad(n):
    assert counts(triad, numbers(n), numbers(n), numbers(n), 3.0) == (2 * n, 24 * n)


def stencil_in_slices(a, b):
    b[1:-1, 1:-1] = 0.25 * (a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:])


def stencil_in_loops(a, b):
    for i in range(1, a.shape[0] - 1):
        for j in range(1, a.shape[1] - 1):
            b[i, j] = 0.25 * (a[i - 1, j] + a[i + 1, j] + a[i, j - 1] + a[i, j + 1])


@pytest.mark.parametrize("stencil", [stencil_in_slices, stencil_in_loops])
def test_a_stencil_reads_each_element_once(stencil):
    inside = (N - 2) * (N + 8)
    expected = 4 * inside, 8 * (N * (N + 10) + inside)
    assert counts(stencil, numbers(N, N + 10), numbers(N, N + 10)) == expected


def lower_product(a, x, y):
    for i in range(len(x)):
        for j in range(i + 1):
            y[i] += a[i, j] * x[j]


@pytest.mark.parametrize("n", [N, 1000])
def test_a_triangular_nest(n):
    half = n * (n + 1) // 2
    assert counts(lower_product, numbers(n, n), numbers(n), numbers(n)) == (
        2 * half,
        8 * (half + 3 * n),
    )


def test_a_part_of_an_array_that_is_read_again_and_again_counts_once():
    def iterate(a, steps):
        x = 0.0
        for _ in range(steps):
            for i in range(len(a)):
                for j in range(i):
                    x = x * 0.5 + a[i, j]
        return x

    half = 30 * 29 // 2
    assert counts(iterate, numbers(30, 30), 9) == (9 * 2 * half, 8 * half)


def test_an_array_under_two_names_or_with_no_stride_counts_once():
    def add(a, b, out):
        out[:] = a + b

    a, out = numbers(N + 1), numbers(N)
    with levada.profile() as same:
        levada.jit(add)(a[1:], a[1:], out)
    with levada.profile() as shifted:
        levada.jit(add)(a[1:], a[:-1], out)
    with levada.profile() as broadcast:
        levada.jit(add)(a[1:], np.broadcast_to(a[0], N), out)
    found = [p.regions[0].bytes for p in (same, shifted, broadcast)]
    assert found == [16 * N, 16 * N + 8, 16 * N + 8]


@pytest.mark.parametrize("prefix", [0, 0.1, 0.5, 1])
def test_an_early_exit_counts_what_was_read_before_it(prefix):
    def equal(a, b):
        return np.array_equal(a, b)

    n = 1 << 21
    a, b = np.ones(n, "i"), np.ones(n, "i")
    b[int(prefix * n) :] = 2
    flops, moved = counts(equal, a, b)
    assert flops == 0
    # The search ends with the block that has the answer.
    assert 8 * prefix * n <= moved <= 8 * min(2 * prefix * n + 4096, (prefix + 0.2) * n, n)


def test_a_return_from_a_loop_counts_its_trips():
    def first_above(a, limit):
        total = 0.0
        for i in range(len(a)):
            total = total * 0.5 + a[i]
            if total > limit:
                return i
        return -1

    a = np.zeros(N)
    assert counts(first_above, a, 1.0) == (2 * N, 8 * N)
    a[41] = 2
    assert counts(first_above, a, 1.0) == (2 * 42, 8 * 42)


@pytest.mark.parametrize("n", [50, 100_000])
def test_loops_that_depend_on_data_count_their_real_trips(n):
    def halvings(a, out):
        for i in range(len(a)):
            x = a[i]
            while x > 1:
                x = np.sqrt(x)
                x = x - 1
                a[i] = x
            out[i] = x

    a = np.where(numbers(n) < 0.3, 64.0, 0.5)  # 64 takes three rounds
    flops, moved = counts(halvings, a, numbers(n))
    assert flops >= 6 * (a > 1).sum()  # vectors also compute the lanes that have left
    assert 16 * n + 8 * (a > 1).sum() <= moved <= 24 * n


def test_a_branch_counts_when_it_is_taken():
    def smooth(a, out):
        level = 0.0
        for i in range(len(a)):
            if a[i] > level:
                level = np.sin(level) * 0.5
                out[i] = level

    a, out = numbers(N) - 0.5, np.full(N, np.nan)
    flops, moved = counts(smooth, a, out)
    taken = (a > 0).sum()
    assert (flops, moved) == (2 * taken, 8 * (N + taken))


def test_ragged_rows_count_their_entries_and_say_what_they_leave_out():
    def multiply(starts, columns, values, x, y):
        for i in range(len(y)):
            total = 0.0
            for k in range(starts[i], starts[i + 1]):
                total += values[k] * x[columns[k]]
            y[i] = total

    starts = np.cumsum(np.arange(N + 1) % 7)
    entries = starts[-1]
    arguments = starts, np.arange(entries + 99) % N, numbers(entries + 99), numbers(N), numbers(N)
    region = max(regions_of(multiply, *arguments), key=lambda region: region.flops)
    assert (region.flops, region.bytes) == (2 * entries, 16 * entries + 16 * N + 8)
    assert f"leave out up to {8 * N:,} more" in region.notes[0]


def test_there_is_no_figure_where_most_bytes_depend_on_data():
    def chase(following, steps):
        at = 0
        for _ in range(steps):
            at = following[at]
        return at

    [region] = regions_of(chase, np.roll(np.arange(N), 1), 1000)
    assert region.bytes is region.bandwidth_utilization is region.bound is None
    assert "depend on data" in region.notes[0]


def test_there_is_no_figure_for_a_library_routine():
    def ordered(a):
        a.sort()

    [region] = regions_of(ordered, numbers(N))
    assert (region.name, region.flops, region.bytes) == ("sort", None, None)
    assert ["library routine" in note for note in region.notes] == [True, True]


def test_a_time_tiled_nest_counts_the_traffic_of_its_tiles():
    def heat(u, v, steps):
        for _ in range(steps):
            v[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
            u[1:-1, 1:-1] = 0.25 * (v[:-2, 1:-1] + v[2:, 1:-1] + v[1:-1, :-2] + v[1:-1, 2:])

    n, steps = 1000, 24
    u, v = numbers(n, n), numbers(n, n)
    assert "time" in levada.jit(heat).explain(u, v, steps)
    flops, moved = counts(heat, u, v, steps)
    assert flops == steps * 8 * (n - 2) ** 2
    assert 3 * 8 * (n - 2) ** 2 <= moved <= steps * 4 * u.nbytes / 4  # untiled, 4 arrays in a step


@pytest.mark.parametrize("path", test_cases.TRAPS + test_cases.PROGRAMS, ids=lambda path: path.stem)
def test_counting_changes_no_answer(path):
    case = test_cases.load(path)
    if not hasattr(case, "MAY_RAISE"):
        with levada.profile():
            agree(case.kernel, *case.inputs("small"))


def while_prefix(a, n):
    total = 0.0
    for _ in range(30):
        i = 0
        while i < n:
            total = total * 0.5 + a[i]
            i += 1
    return total


def ring(a, n):
    total, at = 0.0, 0
    for _ in range(30 * n):
        total = total * 0.5 + a[at]
        at += 1
        if at == n:
            at = 0
    return total


def toggled(a, n):
    rows, total = a[: 100 * n].reshape(200, n // 2), 0.0
    for step in range(30):
        for i in range(n // 2):
            total = total * 0.5 + rows[step % 2, i]
    return total


@pytest.mark.parametrize("function", [while_prefix, ring, toggled])
def test_a_cursor_that_comes_back_counts_only_as_far_as_it_goes(function):
    assert counts(function, numbers(10_000), 100)[1] in (8 * 100, 8 * 101)  # with its end


def test_windows_that_may_overlap_say_so():
    def sums(a, low, high, out):
        for k in range(len(out)):
            out[k] = a[low[k] : high[k]].sum()

    low = np.arange(N) % 10
    [region] = regions_of(sums, numbers(100_000), low, low + 100, numbers(N))
    assert "may count twice where they overlap" in region.notes[0]


def test_a_bisection_is_not_taken_for_a_scan():
    def locate(edges, x):
        return np.searchsorted(edges, x)

    regions = regions_of(locate, np.arange(100_000.0), np.full(N, 7.5))
    assert sum(region.bytes or 0 for region in regions) <= 8 * 4 * N
    assert any("depend on data" in note for region in regions for note in region.notes)


def test_single_random_draws_are_not_timed():
    def walk(generator, n):
        return generator.normal(size=n)

    with levada.profile() as p:
        levada.jit(walk)(np.random.default_rng(0), 5000)
    assert {region.calls for region in p.regions} == {1}
