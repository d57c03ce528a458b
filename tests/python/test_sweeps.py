"""The passes for sweeps, tables and windows: each fires where it may, and changes no bit."""

import os
import re
import runpy
from random import Random

import numpy as np
import pytest
from oracle import agree, count, miniature_machine
from random_sweeps import WRITERS

import levada

PIVOT = "around the one iteration"
PUSHED = "given to all later cells"
PIPELINE = "several sweeps under way"
ROWS = "one row stands in"
BORDERS = "no window crosses an edge"


def numbers(*shape):
    return np.random.default_rng(2).random(shape)


def integers(*shape):
    return np.random.default_rng(2).integers(-9, 30, shape)


def remarks(function, *cases, reorder=False):
    """What the compiler says of the first case, once all agree exactly."""
    with miniature_machine():
        compiled = levada.jit(function, reorder=reorder)
        for arguments in cases:
            agree(function, *arguments, exact=True, compiled=compiled)
        return str(compiled.explain(*cases[0]))


def shortest_paths(path):
    for k in range(len(path)):
        for i in range(len(path)):
            for j in range(len(path)):
                path[i, j] = min(path[i, j], path[i, k] + path[k, j])


def test_the_rows_and_columns_beside_a_pivot_are_parallel():
    # With negative cycles, the pivot's own row and column change.
    cases = [(integers(n, n),) for n in (13, 5, 21)]
    assert PIVOT in remarks(shortest_paths, *cases)
    assert count(shortest_paths, *cases[0], line="map .* threads") >= 2


def test_a_pivot_may_lie_outside_the_range():
    def scale(a, begin, pivot):
        for i in range(begin, len(a) - 3):
            a[i] = a[i] - 0.5 * a[pivot]

    cases = [(numbers(40), 6, pivot) for pivot in (20, 0, 5, 6, 36, 37, 39)]
    assert PIVOT in remarks(scale, *cases, (numbers(40), 38, 37))


def test_a_pivot_does_not_hide_a_recurrence():
    def scale(a, pivot):
        for i in range(1, len(a)):
            a[i] = a[i - 1] - 0.5 * a[pivot]

    assert PIVOT not in remarks(scale, (numbers(40), 20))


def folding(table):
    n = len(table)
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            table[i, j] = max(table[i, j], table[i, j - 1])
            for k in range(i + 1, j):
                table[i, j] = max(table[i, j], table[i, k] + table[k + 1, j] - 20)


def chain_costs(cost, sizes, skip):
    n = len(cost)
    for i in range(n - 1, -1, -1):
        for j in range(i + skip, n):
            best = 1 << 40
            for k in range(i, j):
                best = min(best, cost[i, k] + cost[k + 1, j] + sizes[i] * sizes[k] * sizes[j])
            cost[i, j] = best % 1000


def test_an_interval_table_takes_its_terms_along_rows():
    assert PUSHED in remarks(folding, *[(integers(n, n),) for n in (29, 5, 9, 10, 18)])
    cases = [(integers(30, 30), integers(30), skip) for skip in (1, 0, 12)]
    assert PUSHED in remarks(chain_costs, *cases)


def test_a_term_that_a_later_cell_changes_is_not_taken_early():
    def table(t):
        n = len(t)
        for j in range(1, n - 1):
            best = 0
            for k in range(j):
                best = max(best, t[k, j])
            t[0, j + 1] = best + 1

    assert PUSHED not in remarks(table, (integers(30, 30),))


def seidel(a, steps):
    for _ in range(steps):
        for i in range(1, a.shape[0] - 1):
            for j in range(1, a.shape[1] - 1):
                a[i, j] = (a[i - 1, j + 1] + a[i, j - 1] + a[i, j] + a[i + 1, j - 1]) / 4.1


def test_sweeps_follow_each_other_down_the_grid():
    cases = [(numbers(rows, 24), steps) for rows, steps in [(70, 7), (210, 5), (9, 6), (70, 0)]]
    said = remarks(seidel, *cases)
    assert PIPELINE in said
    assert "runs as a wavefront" in said


def test_a_sweep_that_reads_far_down_waits_for_the_last():
    def near(a, steps):
        for _ in range(steps):
            for i in range(1, a.shape[0] - 8):
                for j in range(1, a.shape[1]):
                    a[i, j] = (a[i - 1, j] + a[i, j - 1] + a[i + 8, j]) / 3.1

    def far(a, steps):
        for _ in range(steps):
            for i in range(1, a.shape[0] - 9):
                for j in range(1, a.shape[1]):
                    a[i, j] = (a[i - 1, j] + a[i, j - 1] + a[i + 9, j]) / 3.1

    assert PIPELINE in remarks(near, (numbers(80, 12), 6))
    assert PIPELINE not in remarks(far, (numbers(80, 12), 6))


def test_a_sweep_with_parallel_rows_keeps_their_threads():
    def smear(a, steps):
        for _ in range(steps):
            for i in range(1, len(a)):
                a[i] += 0.5 * a[i - 1]

    assert PIPELINE not in remarks(smear, (numbers(80, 12), 6))


def test_a_wave_loads_each_element_of_a_row_once():
    def sweep(a):
        for i in range(1, a.shape[0] - 1):
            for j in range(1, a.shape[1] - 1):
                above = a[i - 1, j - 1] + a[i - 1, j] + a[i - 1, j + 1]
                a[i, j] = (above + a[i, j - 1] + a[i, j] + a[i, j + 1]) / 6.1

    remarks(sweep, *[(numbers(27, columns),) for columns in (60, 5, 23, 24, 25)])
    program = str(levada.jit(sweep).program(numbers(27, 60)))
    grid = re.search(r'parameter "a" (c\d+)', program)[1]
    step = program.split("vector:")[-1]
    assert len(re.findall(rf"= {grid}\[", step)) == 2


def test_a_wave_sees_what_a_cell_stores_beside_it():
    def diffuse_errors(a):
        for i in range(a.shape[0] - 1):
            for j in range(1, a.shape[1] - 1):
                error = (a[i, j - 1] + a[i, j] + a[i, j + 1] + a[i + 1, j] + a[i + 1, j + 1]) / 9.1
                a[i, j] = error / 1.1
                a[i, j + 1] += error
                if error > 0.3:
                    a[i + 1, j + 1] = error

    assert "runs as a wavefront" in remarks(diffuse_errors, (numbers(27, 70),))


def lines(u, p, steps):
    n, m = u.shape
    for _ in range(steps):
        for j in range(m):
            p[j, 0] = 0.5
            for i in range(1, n):
                p[j, i] = u[i, j] / (2.0 + p[j, i - 1])
            for i in range(n - 2, -1, -1):
                u[i, j] = p[j, i] * u[i + 1, j] + 0.1
        for i in range(n):
            p[i, 0] = 0.25
            for j in range(1, m):
                p[i, j] = u[i, j] / (3.0 + p[i, j - 1])
            for j in range(m - 2, -1, -1):
                u[i, j] = p[i, j] * u[i, j + 1] + 0.2


def test_a_work_grid_holds_the_values_of_the_last_step():
    cases = [(numbers(21, 13), numbers(30, 30), steps) for steps in (5, 1, 0, -1)]
    assert ROWS in remarks(lines, *cases)


def test_a_work_grid_stays_if_a_step_could_tell():
    def reads_the_old_row(u, p, steps):
        for _ in range(steps):
            for i in range(len(u)):
                for j in range(1, u.shape[1]):
                    p[i, j] = u[i, j] + 0.5 * p[i, j - 1]
                p[i, 0] = p[i, 5]

    def shrinks(u, p, steps):
        for step in range(steps):
            for i in range(len(u)):
                p[i, 0] = u[i, 0]
                for j in range(1, u.shape[1] - step):
                    p[i, j] = u[i, j] + 0.5 * p[i, j - 1]
                    u[i, j] = p[i, j]

    def skips(u, p, steps):
        for _ in range(steps):
            for i in range(len(u)):
                for j in range(u.shape[1]):
                    if j > 0 and u[i, j] > 0.5:
                        p[i, j] = u[i, j] * u[i, j - 1]
                        u[i, j] = 0.7 * p[i, j]

    for function in (reads_the_old_row, shrinks, skips):
        assert ROWS not in remarks(function, (numbers(9, 12), numbers(9, 12) + 1, 5))


def clamped(image, weights, radius):
    h, w = image.shape
    out = np.empty_like(image)
    for y in range(h):
        for x in range(w):
            total = 0.0
            for dy in range(-radius, radius + 1):
                for dx in range(-radius, radius + 1):
                    near = image[min(max(y + dy, 0), h - 1), min(max(x + dx, 0), w - 1)]
                    total += weights[dy + radius, dx + radius] * near
            out[y, x] = total
    return out


@pytest.mark.parametrize("reorder", [False, True])
def test_a_window_of_any_size_loses_its_clamps_in_the_middle(reorder):
    weights = integers(19, 19) * 1.0
    cases = [(integers(6, w) * 1.0, weights, r) for w, r in [(50, 2), (50, 9), (7, 9), (18, 9)]]
    assert BORDERS in remarks(clamped, *cases, reorder=reorder)


def test_a_clamp_that_is_written_with_branches_needs_no_second_version():
    def smooth(a, radius):
        out = np.zeros_like(a)
        for i in range(len(a)):
            for d in range(-radius, radius + 1):
                k = i + d
                out[i] += a[0 if k < 0 else min(k, len(a) - 1)]
        return out

    said = remarks(smooth, *[(integers(n), r) for n, r in [(60, 2), (60, 0), (7, 9)]])
    assert BORDERS in said
    assert "checks made once" not in said


def test_full_blocks_of_light_lanes_have_a_constant_count():
    def polynomial(x, coefficients):
        out = np.empty_like(x)
        for i in range(len(x)):
            value = 0.0
            for k in range(len(coefficients)):
                value = value * x[i] + coefficients[k]
            out[i] = value
        return out

    remarks(polynomial, *[(numbers(n), numbers(9)) for n in (203, 192, 7, 130)])
    assert count(polynomial, numbers(203), numbers(9), line=r"map s\d+ in \[0, \d+\) vector") == 3


def test_sums_by_label_are_not_taken_for_a_time_loop():
    def gather(points, labels, totals, counts):
        for i in range(len(points)):
            label = labels[i] & 7
            for j in range(points.shape[1]):
                totals[label, j] += points[i, j]
            counts[0] = label

    arguments = numbers(50, 30), integers(50), numbers(8, 30), integers(6)
    assert "time loop tiled" not in remarks(gather, arguments)


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize("seed", range(int(os.environ.get("LEVADA_TEST_PROGRAMS", "2"))))
def test_a_random_nest_agrees_with_numpy(write, seed, tmp_path):
    source = write(Random(seed))
    print(source)
    (tmp_path / "nest.py").write_text(source)
    kernel = runpy.run_path(str(tmp_path / "nest.py"))["kernel"]
    sizes = [(27 if write.__name__ == "write_pivot" else 53, 3), (11, 7), (20, 0), (6, 1)]
    print(remarks(kernel, *[(integers(n, n), integers(n, n).T.copy(), r) for n, r in sizes]))
