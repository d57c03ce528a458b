"""Work arrays, scatter-adds and searches: on threads, and with their meaning kept."""

import math
import os
import runpy
from random import Random

import numpy as np
import pytest
from oracle import agree, miniature_machine
from random_linked_loops import write_program
from threadpoolctl import threadpool_limits

import levada

PRIVATE = "a work array of its own"
PARTIAL = "add to partial arrays"
BLOCKS = "searched in growing blocks"


@pytest.fixture(autouse=True)
def _miniature():
    with miniature_machine():
        yield


def values(*shape):
    return np.random.default_rng(1).random(shape)


def places(count, bins):
    return np.random.default_rng(2).integers(-bins, bins, count)


def check(function, remark, times, *calls, exact=False, **options):
    """Each call agrees with NumPy, and the first has the remark on that many lines."""
    compiled = levada.jit(function, fallback="none", cache=False, **options)
    for arguments in calls:
        agree(function, *arguments, exact=exact, compiled=compiled)
    explanation = str(compiled.explain(*calls[0]))
    assert explanation.count(remark) == times, explanation


def work_arrays(a, given):
    n, m = a.shape
    row, padded, sweep, out = np.zeros(m), np.ones(m + 2), np.zeros(m), np.zeros((4, n))
    for i in range(n):
        row[:] = a[i] * 2
        row += 1
        out[0, i] = row.max()
    for i in range(n):
        padded[1:-1] = a[i]
        out[1, i] = (padded[2:] - padded[:-2]).max()
    for i in range(n):
        sweep[0] = a[i, 0]
        for j in range(1, m):
            sweep[j] = 0.5 * sweep[j - 1] + a[i, j]
        out[2, i] = sweep[m - 1]
    for i in range(n):
        given[:] = a[i] + 1
        out[3, i] = given[0] * given[-1]
    return out, row, padded


def test_work_arrays_are_private_and_keep_their_last_values():
    calls = [(values(n, 9), values(9)) for n in (40, 5)]
    check(work_arrays, PRIVATE, 4, *calls, exact=True)


def not_work_arrays(a, lengths):
    n, m = a.shape
    out = np.zeros((4, n))
    stale, seldom, ragged, skipped = np.zeros(m), np.zeros(m), np.zeros(m), np.zeros(m)
    for i in range(n):
        stale[i % 2 :] = a[i, i % 2 :]
        out[0, i] = stale[0]
    for i in range(n):
        if a[i, 0] > 0.5:
            seldom[:] = a[i]
        out[1, i] = seldom[1]
    for i in range(n):
        for j in range(min(lengths[i], m)):
            ragged[j] = a[i, j]
        for j in range(min(lengths[i], m)):
            out[2, i] = max(out[2, i], ragged[j])
    for i in range(n):
        for j in range(m):
            if a[i, j] > 0.8:
                break
            skipped[j] = a[i, j]
        out[3, i] = skipped[m - 1]
    return out, ragged


def test_an_array_that_carries_values_stays_shared():
    check(not_work_arrays, PRIVATE, 0, (values(40, 9), places(40, 9)), exact=True)


def scatters(index, weights, points):
    total, top, lifted = np.zeros(7), np.zeros(7), np.empty_like(weights)
    for i in range(len(index)):
        total[index[i]] += weights[i]
        total[0] -= 1
        lifted[i] = weights[i] + 1
    np.maximum.at(top, index, weights)
    force, d, energy = np.zeros_like(points), np.zeros(3), 0.0
    for i in range(len(points)):
        for j in range(i):
            d[:] = points[i] - points[j]
            energy += d[0] * d[1]
            force[i] += d
            force[j] -= d
    return total, top, lifted, force, energy, np.bincount(index + 7), np.histogram(weights, 6)


def test_scatter_adds_go_to_partial_arrays():
    wrong = places(900, 7)
    wrong[[400, 700]] = 7, 8
    calls = [(places(n, 7), values(n), values(n // 9, 3)) for n in (900, 45)]
    check(scatters, PARTIAL, 4, *calls, (wrong, values(900), values(100, 3)))


def deposit(grid, index, weights):
    mass = 0.0
    for i in range(len(index)):
        mass += weights[i]
        grid[index[i]] += weights[i]
    return mass


def test_an_optional_array_is_not_touched_where_it_is_missing():
    def histograms(index, bins, level):
        counts = np.zeros(bins)
        extra = np.zeros(bins) if level > 0 else None
        for i in range(len(index)):
            counts[index[i]] += 1
            if extra is not None:
                extra[index[i]] += 2
        return counts if extra is None else counts + extra

    def row_sums(a, level):
        doubled = np.zeros(a.shape)
        if level > 0:
            sums = np.ones(len(a))
        for i in range(a.shape[0]):
            for j in range(a.shape[1]):
                doubled[i, j] = a[i, j] * 2
                if level > 0:
                    sums[i] += a[i, j]
        if level > 0:
            doubled[:, 0] = sums
        return doubled

    for level in (1.0, -1.0):
        agree(histograms, places(5000, 8), 8, level)
        agree(row_sums, values(40, 30), level)


def test_a_bad_index_leaves_the_earlier_updates():
    wrong = places(900, 7)
    wrong[[400, 700]] = 7
    check(
        deposit, PARTIAL, 1, *[(values(7), index, values(900)) for index in (places(900, 7), wrong)]
    )


def test_a_target_that_overlaps_its_terms_is_not_split():
    weights = values(900)
    check(deposit, PARTIAL, 0, (weights[:7], places(900, 7), weights))


def test_reorder_false_keeps_the_order_of_a_scatter():
    call = values(7), places(900, 7), values(900)
    check(deposit, PARTIAL, 0, call, exact=True, reorder=False)


def not_scatters(index, weights):
    seen, moved, mixed, rank = np.zeros(7), np.ones(7), np.ones(7), np.zeros(len(index))
    for i in range(len(index)):
        seen[index[i]] += 1
        rank[i] = seen[index[i]]
    for i in range(len(index)):
        moved[index[i]] = moved[index[i] // 2] + weights[i]
    for i in range(len(index)):
        mixed[index[i]] += weights[i]
        mixed[0] = np.minimum(mixed[0], 3.0)
    return rank, moved, mixed


def test_an_array_that_is_read_on_the_way_is_not_split():
    check(not_scatters, PARTIAL, 0, (places(900, 7), values(900)), exact=True)


def truths(a, b):
    return (a > 1).any(), (a[0] < 1).all(), np.array_equal(a, b), np.any(b > 1, axis=1)


def first_above(a, index):
    found = -1
    for k, x in enumerate(a[0]):
        if x < 0.5:
            continue
        if x > 1:
            found = k
            break
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            if a[i, j] > 1:
                return found, i, j
    for k in range(len(index)):
        if a[0, index[k]] < 0:
            return found, k, k
    return found, -1, -1


def with_hits(*hits):
    a = values(30, 200)
    for hit in hits:
        a[hit] = 2
    return a


HITS = [(), ((0, 0),), ((0, 4), (0, 5)), ((0, 150), (9, 3)), ((17, 77), (18, 0)), ((29, 199),)]


def test_any_and_all_stop_early():
    check(truths, BLOCKS, 1, *[(with_hits(*hits), with_hits(*hits[1:])) for hits in HITS])


def test_a_search_finds_the_first_match_and_ignores_what_follows():
    index, a = np.arange(200), with_hits()
    calls = [(with_hits(*hits), index) for hits in HITS]
    a[0, 90] = -1
    wild = [np.where(index == place, 10**12, index) for place in (89, 91)]
    check(first_above, BLOCKS, 4, *calls, *[(a, one) for one in wild])


def not_searches(a, counts):
    total = 0.0
    for i in range(len(a)):
        if a[i] > 1:
            break
        total += a[i]
    for i in range(len(a)):
        if a[i] > 1:
            break
        for j in range(counts[i]):
            if j * a[i] < 0:
                return -1.0
    return total


def test_a_search_does_not_pass_over_a_match_that_hangs_on_a_math_function():
    def find(a, wanted):
        for i in range(len(a)):
            if math.exp(a[i]) == wanted:
                return i
        return -1

    compiled, a = levada.jit(find, fallback="none"), values(400)
    for place in range(300, 400):
        assert compiled(a, math.exp(a[place])) == place


def test_a_loop_with_effects_or_unbounded_work_is_not_probed():
    a, counts = values(300), np.zeros(300, int)
    a[100], counts[100:] = 2, 2**62
    check(not_searches, BLOCKS, 1, (a, counts))  # the innermost loop is a search


def few_rows(a, index):
    return np.exp(a), a.sum(), a[:, ::-1] * 2, deposit(np.zeros(7), index, a[0])


def test_results_do_not_depend_on_the_number_of_threads():
    arguments = values(5, 1001), places(1001, 7)
    compiled = agree(few_rows, *arguments)
    results = []
    for threads in (1, 2, 7):
        with threadpool_limits(threads, "openmp"):
            results.append([np.asarray(part).tobytes() for part in compiled(*arguments)])
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("seed", range(int(os.environ.get("LEVADA_TEST_PROGRAMS", "6"))))
def test_random_linked_loops_agree_with_numpy(seed, tmp_path):
    random = Random(seed)
    source = write_program(random)
    print(source)
    (tmp_path / "loops.py").write_text(source)
    kernel = runpy.run_path(str(tmp_path / "loops.py"))["kernel"]
    compiled = levada.jit(kernel, cache=False, fallback="none")
    generator = np.random.default_rng(seed)
    for rows in (300, 300, 300, 41, 5):
        # Whole numbers, so that sums are exact in any order.
        a = generator.integers(0, 1000, (rows, 8)).astype(float)
        index = generator.integers(-8, 8, rows)
        if random.random() < 0.3:
            index[random.randrange(rows)] = 8
        agree(kernel, a, index, a[0].copy(), a[1].copy(), exact=True, compiled=compiled)


def test_iterations_with_lists_and_arrays_of_their_own_go_to_threads():
    def longest_runs(rows):
        result = np.zeros(len(rows))
        for i in range(len(rows)):
            peaks, x = [0.0], rows[i] + 1
            for value in rows[i]:
                if value > peaks[-1]:
                    peaks.append(value)
            while x.sum() > 1:
                x = x[1:] / 2
            result[i] = len(peaks) + x.sum()
        return result

    def last_is_kept(rows):
        result, x = np.zeros(len(rows)), np.ones(3)
        for i in range(len(rows)):
            x[0] += 1
            result[i] = x[0]
            x = rows[i] + 1
        return result

    for function, is_shared_out in (longest_runs, True), (last_is_kept, False):
        text = str(agree(function, values(40, 30)).program(values(40, 30)))
        assert ("\n  for " not in text) == is_shared_out
