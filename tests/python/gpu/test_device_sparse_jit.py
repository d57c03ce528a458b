"""SciPy's sparse matrices in functions that are compiled for a device."""

import numpy as np
import pytest
import scipy.sparse as sp
import sparse_solvers as cases
from devices import TARGET, offload_threshold, on_device
from sparse_solvers import generated, numbers

import levada


@pytest.mark.parametrize(
    ("kind", "block", "columns", "dtype", "index"),
    [
        (sp.csr_array, (1, 1), (), "d", np.int32),
        (sp.bsr_array, (3, 5), (6,), "F", np.int64),
        (sp.csc_matrix, (1, 1), (3,), "i", np.int32),
    ],
)
def test_products_are_kernels(kind, block, columns, dtype, index):
    a = generated(kind, block, dtype=dtype, index=index)
    x, y = (numbers((rows, *columns), dtype) for rows in a.shape[::-1])
    if dtype == "d":
        x[2], y[3] = np.nan, np.inf
    # Two kernels examine the pattern, and one clears the result of the transpose.
    assert on_device(lambda a, x, y: (a @ x, a.conj().T @ y), a, x, y)["launches"] >= 5


def test_an_empty_matrix():
    on_device(cases.times, generated(grid=(6, 0)), numbers((0, 5)))


def test_a_malformed_matrix_raises():
    compiled = levada.jit(cases.times, target=TARGET)
    for damage in cases.DAMAGES.values():
        a = generated(sp.bsr_array, (2, 2))
        damage(a)
        with offload_threshold(0), pytest.raises(ValueError, match="malformed"):
            compiled(a, numbers((18, 5)))


def test_the_matrix_stays_on_the_device_through_a_solve():
    a = cases.positive_definite(3)
    b = numbers(a.shape[0])
    counts = on_device(cases.conjugate_gradients, a, b, 12)
    once = a.data.nbytes + a.indices.nbytes + a.indptr.nbytes + b.nbytes
    assert counts["bytes_to_device"] == once
    assert counts["launches"] >= 3 * 12
