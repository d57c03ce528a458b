"""Random block-sparse matrices, as untidy as SciPy allows."""

import numpy as np
import scipy.sparse


def numbers(random, shape, dtype):
    """Small integers, so that every order of a sum gives the same answer."""
    values = random.integers(-3, 4, shape).astype(dtype)
    if np.dtype(dtype).kind == "c":
        values += 1j * random.integers(-3, 4, shape)
    return values


def untidy(random, grid, block, dtype=float, index="i4", most=6):
    """With empty rows, and entries that are unsorted and repeat. Blocks of 1 x 1 make CSR."""
    lengths = random.integers(0, most + 1, grid[0]) * (grid[1] > 0)
    indptr = np.concatenate([[0], np.cumsum(lengths)])
    indices = random.integers(0, max(grid[1], 1), indptr[-1])
    shape = grid[0] * block[0], grid[1] * block[1]
    if block == (1, 1):
        matrix = scipy.sparse.csr_array(
            (numbers(random, indptr[-1], dtype), indices, indptr), shape
        )
    else:
        data = numbers(random, (indptr[-1], *block), dtype)
        matrix = scipy.sparse.bsr_array((data, indices, indptr), shape, blocksize=block)
    matrix.indptr, matrix.indices = matrix.indptr.astype(index), matrix.indices.astype(index)
    return matrix
