"""With reorder=False, dense linear algebra in loops is tiled and keeps every bit."""

import os
import re
from random import Random

import dense_kernels as kernels
import numpy as np
import pytest
from oracle import agree, miniature_machine
from random_calls import load
from random_updates import write_column_updates, write_updates

import levada

TILED = "computed in tiles"
PIVOTS = "pivots taken in blocks"
ROWS = "rows taken in blocks"
PANELS = "a few columns at a time"
CASES = [(kernel, {TILED}) for kernel in kernels.PRODUCTS]
CASES += [(kernel, {TILED, PIVOTS}) for kernel in kernels.BY_PIVOTS]
CASES += [(kernel, {ROWS}) for kernel in kernels.BY_ROWS]
CASES += [(kernel, {PANELS}) for kernel in kernels.BY_PANELS]


def matrices(size, dtype=np.float64):
    """The first has a heavy diagonal, so that it can be factorized."""
    a, b, c = np.random.default_rng(size).uniform(-9, 9, (3, size, size))
    return [each.astype(dtype) for each in (a + 9 * size * np.eye(size), b, c)]


def in_order(kernel):
    return levada.jit(kernel, reorder=False, fallback="none")


def remarks(compiled, arguments):
    text = str(compiled.explain(*arguments))
    return {remark for remark in (TILED, PIVOTS, ROWS, PANELS) if remark in text}


@pytest.mark.parametrize(("kernel", "expected"), CASES, ids=[case[0].__name__ for case in CASES])
def test_small_tiles_keep_every_bit(kernel, expected):
    compiled = in_order(kernel)
    with miniature_machine():
        for size in (37, 24, 13, 7):
            agree(kernel, *matrices(size), exact=True, compiled=compiled)
        assert remarks(compiled, matrices(37)) >= expected


def test_updates_that_all_wait_for_each_other_stay_loops():
    kernel = kernels.closure
    with miniature_machine():
        compiled = agree(kernel, *matrices(21), exact=True, compiled=in_order(kernel))
        assert not remarks(compiled, matrices(21))


@pytest.mark.parametrize("kernel", [kernels.outer_products, kernels.elimination_by_slices])
def test_real_tiles_keep_every_bit(kernel):
    agree(kernel, *matrices(277), exact=True, compiled=in_order(kernel))


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.int64])
def test_other_types(dtype):
    with miniature_machine():
        arguments = matrices(35, dtype)
        compiled = agree(
            kernels.product, *arguments, exact=True, compiled=in_order(kernels.product)
        )
        assert TILED in remarks(compiled, arguments)


def test_strided_and_unequal_sides():
    a, b, c = matrices(60)
    with miniature_machine():
        arguments = a[:19, ::2], b[::-2, :41], c.T[:19, :41]
        compiled = agree(
            kernels.product, *arguments, exact=True, compiled=in_order(kernels.product)
        )
        assert TILED in remarks(compiled, arguments)


def test_a_target_that_overlaps_a_factor():
    a, b, _ = matrices(20)
    with miniature_machine():
        agree(kernels.product, a / 999, b, b[::-1], exact=True, compiled=in_order(kernels.product))


def test_what_a_triangle_leaves_out_has_no_effect():
    a, b, c = matrices(29)
    a[np.tril_indices(29, -1)] = b[np.tril_indices(29, -1)] = np.nan
    kernel = kernels.two_triangles
    with miniature_machine():
        agree(kernel, a, b, c, exact=True, compiled=in_order(kernel))


def test_the_two_triangles_of_a_factorization_share_a_kernel():
    text = str(in_order(kernels.lu_by_rows).program(*matrices(9)))
    assert len(re.findall(r"allocate \w+: float64\[\d+, \d+\] .* stack", text)) == 1


@pytest.mark.parametrize("seed", range(int(os.environ.get("LEVADA_TEST_PROGRAMS", "8"))))
@pytest.mark.parametrize("write", [write_updates, write_column_updates])
def test_random_updates_keep_their_order(write, seed, tmp_path):
    source = write(Random(seed))
    print(source)
    kernel = load(source, tmp_path)
    compiled = in_order(kernel)
    with miniature_machine():
        for size in (27, 16):
            agree(kernel, *matrices(size, np.int64), compiled=compiled)
        print(remarks(compiled, matrices(27, np.int64)))
