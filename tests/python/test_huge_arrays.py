"""Arrays of more than 2**31 elements, where a 32-bit index or count would wrap.

Pages that are never written take no memory, so the quick tests read arrays that are nearly all
zeros. Those that write one need 5 GB and minutes, and run with LEVADA_TEST_HUGE=1 (`make huge`).
"""

import mmap
import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import levada

WIDTH = 2**16
N = 2**31 + 3 * WIDTH
PLACES = np.array([5, 2**31 - 1, 2**31, 2**31 + WIDTH + 7, N - 1])
VALUES = np.array([1, 2, -3, 9, 4], np.int8)

writes = pytest.mark.skipif(not os.environ.get("LEVADA_TEST_HUGE"), reason="`make huge` runs it")


def nearly_zeros():
    memory = mmap.mmap(-1, N, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    memory.madvise(mmap.MADV_HUGEPAGE)
    array = np.frombuffer(memory, np.int8)
    array[PLACES] = VALUES
    return array


@pytest.fixture(scope="module")
def x():
    return nearly_zeros()


def run(function, *arguments):
    return levada.jit(function)(*arguments)


def assert_sparse(array, places, values):
    assert array.size == N
    assert np.count_nonzero(array) == len(places)
    assert_array_equal(array.reshape(-1)[places], values)


def test_reductions_and_counts(x):
    def f(x):
        return x.sum(), x.max(), np.count_nonzero(x == 0), x.size, (x == 9).any()

    assert run(f, x) == (13, 9, N - 5, N, True)


def test_positions(x):
    assert run(lambda x: (x.argmax(), np.argmax(x < 0)), x) == (PLACES[3], PLACES[2])


def test_indexing_reads_and_writes():
    def f(x, places):
        x[places[1:] - 2] += 5
        x[2**31 + 100 : 2**31 + 103] = 6
        grid = x.reshape(-1, WIDTH)
        return x[places], x[-1], grid[-2, 7], grid[:, 0].sum(), x[:: 2**31], x[::-1][N - 6]

    x = nearly_zeros()
    picked, last, cell, column, strided, mirrored = run(f, x, PLACES)
    assert_array_equal(picked, VALUES)
    assert (last, cell, column, strided.tolist(), mirrored) == (4, 9, -3, [0, -3], 1)
    assert x[PLACES[1:] - 2].tolist() == [5] * 4
    assert x[2**31 + 99 : 2**31 + 104].tolist() == [0, 6, 6, 6, 0]


@writes
def test_masks_and_nonzero(x):
    assert_array_equal(run(lambda x: x[x != 0], x), VALUES)
    assert_array_equal(run(lambda x: np.nonzero(x)[0], x), PLACES)
    rows, columns = run(lambda grid: np.nonzero(grid), x.reshape(-1, WIDTH))
    assert_array_equal(rows * WIDTH + columns, PLACES)


@writes
def test_a_mask_that_keeps_nearly_all(x):
    kept = run(lambda x: x[x != 1], x)
    assert (kept.size, np.count_nonzero(kept)) == (N - 1, 4)
    assert_array_equal(kept[PLACES[1:] - 1], VALUES[1:])


@writes
def test_elementwise(x):
    assert_sparse(run(lambda x: np.where(x > 0, x * 2, -x), x), PLACES, [2, 4, 3, 18, 8])
    assert_sparse(run(lambda x: x[::-1] > 1, x), N - 1 - PLACES[[1, 3, 4]], True)
    assert_sparse(run(lambda x: np.roll(x, 2), x), (PLACES + 2) % N, VALUES)


@writes
def test_two_axes_that_are_each_short(x):
    grid = x.reshape(-1, WIDTH)
    by_row, by_column, position = run(lambda a: (a.sum(axis=1), a.sum(axis=0), a.argmin()), grid)
    assert_array_equal(by_row, np.bincount(PLACES // WIDTH, VALUES))
    assert_array_equal(by_column, np.bincount(PLACES % WIDTH, VALUES))
    assert position == PLACES[2]
    turned = PLACES % WIDTH * len(grid) + PLACES // WIDTH
    assert_sparse(run(lambda a: a.T.copy(), grid), turned, VALUES)


@writes
def test_loops_in_place():
    def f(x):
        zeros = 0
        for i in range(len(x)):
            if x[i] == 0:
                zeros += 1
            x[i] = -x[i]
        return zeros

    x = nearly_zeros()
    assert run(f, x) == N - 5
    assert_sparse(x, PLACES, -VALUES)


@writes
def test_cumsum(x):
    sums = run(lambda x: np.cumsum(x, dtype=np.int8), x)
    stretches = [(part.min(), part.max()) for part in np.split(sums, PLACES)]
    assert stretches == [(total, total) for total in (0, 1, 3, 0, 9, 13)]


@writes
def test_sort_and_search(x):
    ordered = run(lambda x: np.sort(x), x)
    assert_sparse(ordered, [0, N - 4, N - 3, N - 2, N - 1], np.sort(VALUES))
    assert run(lambda a: np.searchsorted(a, np.int8(2)), ordered) == N - 3


@writes
def test_histogram(x):
    counts = run(lambda x: np.bincount(x), x.view(np.uint8))
    assert (counts[0], counts.sum(), counts[253]) == (N - 5, N, 1)


@writes
def test_products(x):
    grid, weights = x.reshape(-1, WIDTH), (np.arange(WIDTH) % 5).astype(np.int8)
    assert run(lambda x: x @ x, x) == 111
    by_row = np.bincount(PLACES // WIDTH, VALUES * weights[PLACES % WIDTH])
    assert_array_equal(run(lambda a, v: a @ v, grid, weights), by_row)
    column = np.zeros(len(grid), np.int8)
    column[-1] = 2
    outer = run(lambda u, v: np.outer(u, v), column, weights)
    assert np.count_nonzero(outer) == np.count_nonzero(weights)
    assert_array_equal(outer[-1], 2 * weights)


@writes
def test_products_of_floats():
    memory = mmap.mmap(-1, 4 * N, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    memory.madvise(mmap.MADV_HUGEPAGE)
    x = np.frombuffer(memory, np.float32)
    x[PLACES] = VALUES
    assert run(lambda x: x @ x, x) == 111
    grid = x.reshape(-1, WIDTH)
    product = run(lambda a, b: a @ b, grid, np.ones((WIDTH, 8), np.float32))
    assert_array_equal(product.T, [np.bincount(PLACES // WIDTH, VALUES)] * 8)
    inner = run(lambda a, b: a @ b, x.reshape(2, -1), x.reshape(2, -1).T)
    assert_array_equal(inner, [[1, 0], [0, 110]])
