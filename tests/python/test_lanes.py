"""Wavefronts and outer loops in lanes: they fire, and give the bits of the written order."""

import math
import os
import runpy
from random import Random

import numpy as np
import pytest
from oracle import agree, count, miniature_machine
from random_recurrences import write_iteration, write_sweep

import levada

WAVEFRONT = "runs as a wavefront"
VECTORS = "outer loop vectorized"
ROWS = "rows of a recurrence"


def grid(*shape):
    return np.random.default_rng(1).random(shape)


def remarks(function, *cases):
    """What the compiler says of the first case, once all agree exactly."""
    compiled = None
    for arguments in cases:
        compiled = agree(function, *arguments, exact=True, compiled=compiled)
    return str(compiled.explain(*cases[0]))


def relax(u, f, sweeps):
    n, m = u.shape
    for _ in range(sweeps):
        change = 0.0
        for i in range(1, n - 1):
            for j in range(1, m - 1):
                new = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - f[i, j])
                change = max(change, abs(new - u[i, j]))
                u[i, j] = new
    return change


def test_gauss_seidel_is_a_wavefront_at_any_size():
    shapes = [(21, 30), (10, 256), (10, 257), (30, 9), (9, 40), (5, 5)]
    cases = [(*grid(2, *shape), 2) for shape in shapes]
    with_nan = grid(2, 21, 30)
    with_nan[1, 12, 20] = np.nan
    assert WAVEFRONT in remarks(relax, *cases, (*with_nan, 2), (*with_nan, 0))


def test_a_sweep_over_overlapping_arrays_stays_in_order():
    whole = grid(30, 30)
    assert WAVEFRONT not in remarks(relax, (whole[:20], whole[5:25], 2))


def test_a_banded_table_with_a_row_prelude_is_a_wavefront():
    def warp(a, b, band):
        cost = np.full((len(a) + 1, len(b) + 1), np.inf)
        cost[0, 0] = 0.0
        for i in range(1, len(a) + 1):
            cost[i, 0] = 50.0 * i
            sample = a[i - 1]
            for j in range(max(1, i - band), min(len(b), i + band) + 1):
                best = min(cost[i - 1, j], cost[i, j - 1], cost[i - 1, j - 1])
                cost[i, j] = best + abs(sample - b[j - 1]) / 3.0
        return cost

    assert WAVEFRONT in remarks(warp, *[(grid(45), grid(38)[::-1], b) for b in (12, 50, 3, 0, -2)])


def may_fail(u, f, table):
    for i in range(1, u.shape[0]):
        for j in range(1, u.shape[1]):
            u[i, j] = math.sqrt(0.5 * (u[i - 1, j] + u[i, j - 1]) + f[i, j]) + table[int(f[i, j])]


def failing_grids():
    for negative, outside in [(None, None), ((2, 28), (5, 12)), ((5, 12), (2, 28)), (None, (9, 1))]:
        u, f = grid(2, 20, 40)
        for place, value in ((negative, -4.5), (outside, 1e9)):
            if place:
                f[place] = value
        yield u, f, grid(6)


def test_a_wavefront_raises_what_the_written_order_meets_first():
    def on_a_copy(u, f, table):
        u = u.copy()
        may_fail(u, f, table)
        return u

    assert WAVEFRONT in remarks(on_a_copy, *failing_grids())


def test_a_sweep_that_can_raise_in_the_callers_array_stays_in_order():
    assert WAVEFRONT not in remarks(may_fail, *failing_grids())


def test_rows_that_depend_on_all_of_the_last_stay_in_order():
    def tangled(u, v):
        n, m = u.shape
        last = 0.0
        for i in range(1, n):
            for j in range(1, m):
                u[i, j] = (u[i, j - 1] + u[i - 1, m - j]) / 2.1
        for i in range(1, n):
            for j in range(1, m):
                last = v[i, j] = (v[i, j - 1] + v[i - 1, j] + last) / 3.1

    assert WAVEFRONT not in remarks(tangled, grid(2, 20, 30))


def test_escape_times_run_in_lanes():
    def escape(points, limit):
        times, inside = np.zeros(len(points), np.int64), np.int64(0)
        for p in range(len(points)):
            z, time = 0j, 0
            while time < limit:
                z = z * z + points[p]
                if z.real * z.real + z.imag * z.imag > 4.0:
                    break
                time += 1
            else:
                inside += 1
            times[p] = time
        return times, inside

    cases = [(grid(n) * (1.5 - 1j) - 1, limit) for n, limit in [(99, 30), (35, 9), (5, 0), (64, 5)]]
    assert VECTORS in remarks(escape, *cases)


def test_lanes_raise_for_the_first_iteration_that_fails():
    def decay(starts, steps):
        ends = np.empty_like(starts)
        for p in range(len(starts)):
            x = starts[p]
            for _ in range(steps):
                x = x - 0.001 * math.sqrt(x) - 1.0 / float(x - 50.0) - 1.0
            ends[p] = x
        return ends

    late, early = 20.0 + grid(2, 40)
    late[[3, 5]] = 4.0, 50.0
    early[[3, 5]] = 50.0, -1.0
    assert VECTORS in remarks(decay, (20.0 + grid(40), 9), (late, 9), (early, 9))


def test_each_lane_has_its_own_small_array():
    def orbits(starts, steps):
        ends = np.empty_like(starts)
        for p in range(len(starts)):
            state = np.array([starts[p], 0.0, 1.0])
            for _ in range(steps):
                state += 0.1 * np.array([state[1], -state[0], state[0] * state[2]])
            ends[p] = state[2]
        return ends

    assert VECTORS in remarks(orbits, (grid(70), 9), (grid(6), 0))


def test_tridiagonal_solves_run_several_rows_at_once():
    def solve(diagonal, right):
        n, m = right.shape
        for i in range(n):
            ratio = np.empty(m)
            ratio[0] = 1.0 / diagonal[i, 0]
            for j in range(1, m):
                ratio[j] = 1.0 / (diagonal[i, j] - ratio[j - 1])
                right[i, j] = (right[i, j] - right[i, j - 1]) * ratio[j]
            for j in range(m - 2, -1, -1):
                right[i, j] -= ratio[j] * right[i, j + 1]

    assert ROWS in remarks(solve, *[3 + grid(2, n, 17) for n in (11, 8, 5)])


def test_a_recurrence_reads_its_last_value_from_a_register():
    def smooth(x, y):
        for i in range(1, len(x)):
            x[i] = 0.5 * x[i - 1] + y[i]
            y[i] = x[i - 1] - x[i]

    whole = grid(30)
    remarks(smooth, grid(2, 20), (whole[1:], whole[:-1]), grid(2, 0))
    assert count(smooth, grid(20), grid(20), line="register") == 1


def test_a_cheap_table_is_filled_without_branches():
    def common(a, b):
        lengths, scores = np.zeros((len(a) + 1, len(b) + 1), np.int32), np.zeros(len(b) + 1)
        for i in range(len(a)):
            for j in range(len(b)):
                if a[i] == b[j]:
                    lengths[i + 1, j + 1] = lengths[i, j] + 1
                else:
                    lengths[i + 1, j + 1] = max(lengths[i, j + 1], lengths[i + 1, j])
        for j in range(len(b)):
            scores[j + 1] = scores[j] + (2.0 if a[0] == b[j] else -1.0)
        return lengths, scores

    texts = (4 * grid(2, 20)).astype(np.uint8)
    remarks(common, texts)
    assert count(common, *texts, line="else") == 0


def test_a_result_that_a_lane_sets_on_leaving_is_stored_after_the_loop():
    def first_above(noise, levels):
        steps = np.full(len(noise), 255, np.uint8)
        for p in range(len(noise)):
            price = 1.0
            for t in range(noise.shape[1]):
                price *= math.exp(noise[p, t] - 0.5)
                if price > levels[p]:
                    steps[p] = t
                    break
        return steps

    assert VECTORS in remarks(first_above, (grid(45, 12), 1 + grid(45)))


PROGRAMS = range(int(os.environ.get("LEVADA_TEST_PROGRAMS", "4")))


@pytest.mark.parametrize("write", [write_sweep, write_iteration])
@pytest.mark.parametrize("seed", PROGRAMS)
def test_a_random_recurrence_agrees_with_numpy(write, seed, tmp_path):
    source = write(Random(seed))
    print(source)
    (tmp_path / "recurrence.py").write_text(source)
    kernel = runpy.run_path(str(tmp_path / "recurrence.py"))["kernel"]
    with miniature_machine():
        compiled = levada.jit(kernel, fallback="none", cache=False)
        for *shape, steps in [(21, 50, 2), (12, 255, 1), (6, 37, 7), (30, 7, 3), (9, 9, 0)]:
            u, f = grid(2, *shape)
            agree(kernel, u, f, steps, exact=True, compiled=compiled)
            agree(kernel, u, f + 0.1, steps, exact=True, compiled=compiled)
