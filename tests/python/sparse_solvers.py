"""Generated sparse matrices, and solvers as people write them."""

import numpy as np
import scipy.sparse as sp


def numbers(shape, dtype="d", seed=1):
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind in "biu":
        return rng.integers(0, 2 if dtype.kind == "b" else 120, shape).astype(dtype)
    values = rng.standard_normal(shape)
    return (values + 1j * rng.standard_normal(shape) if dtype.kind == "c" else values).astype(dtype)


def generated(kind=sp.csr_array, block=(1, 1), grid=(13, 9), dtype="d", index=np.int32, seed=0):
    """Its entries are unsorted, some are in one place, and some rows are empty."""
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, 8, grid[0]) * (np.arange(grid[0]) % 5 != 2) * (grid[1] > 0)
    starts = np.append(0, np.cumsum(lengths))
    columns = rng.integers(0, max(grid[1], 1), starts[-1])
    name = kind.__name__[:3]
    values = numbers((starts[-1], *(block if name == "bsr" else ())), dtype, seed)
    shape = grid[0] * block[0], grid[1] * block[1]
    matrix = kind((values, columns, starts), shape[::-1] if name == "csc" else shape)
    matrix.indptr, matrix.indices = starts.astype(index), columns.astype(index)
    return matrix


def positive_definite(block=1, rows=40):
    band = sp.diags_array([-1.0, 4.0, -1.0], offsets=[-1, 0, 1], shape=(rows, rows))
    band = band + sp.diags_array(np.arange(rows, dtype=float))
    whole = sp.kron(band, np.eye(block) + 0.1)
    return sp.bsr_array(whole, blocksize=(block, block)) if block > 1 else sp.csr_array(whole)


def _set(name, position, value):
    def damage(matrix):
        getattr(matrix, name)[position] = value

    return damage


def _cut(name):
    return lambda matrix: setattr(matrix, name, getattr(matrix, name)[:-1].copy())


# Each spoils a matrix of the default grid.
DAMAGES = {
    "index too high": _set("indices", -1, 9),
    "index far too high": _set("indices", 5, 2**31 - 1),
    "negative index": _set("indices", 0, -1),
    "falling indptr": _set("indptr", 5, 1),
    "negative indptr": _set("indptr", 4, -(2**31)),
    "indptr starts late": _set("indptr", 0, 1),
    "indptr ends late": _set("indptr", -1, 2**31 - 1),
    "indptr peaks": _set("indptr", 6, 2**31 - 1),
    "short indptr": _cut("indptr"),
    "long indptr": lambda a: setattr(a, "indptr", np.append(a.indptr, a.indptr[-1:])),
    "short indices": _cut("indices"),
    "short data": _cut("data"),
}


def times(a, x):
    return a @ x


def from_left(a, x):
    return x @ a


def adjoint_times(a, x):
    return a.conj().T @ x


def conjugate_gradients(a, b, most_steps):
    x = np.zeros_like(b)
    r = b - a @ x
    p = r.copy()
    rho = r @ r
    for _ in range(most_steps):
        q = a @ p
        alpha = rho / (p @ q)
        x += alpha * p
        r -= alpha * q
        rho, previous = r @ r, rho
        if rho < 1e-26:
            break
        p = r + rho / previous * p
    return x


def block_conjugate_gradients(a, b, steps):
    x, r = np.zeros_like(b), b.copy()
    p, rho = r.copy(), r.T @ r
    for _ in range(steps):
        q = a @ p
        alpha = np.linalg.solve(p.T @ q, rho)
        x += p @ alpha
        r -= q @ alpha
        rho, previous = r.T @ r, rho
        p = r + p @ np.linalg.solve(previous, rho)
    return x


def lobpcg(a, x, steps):
    """The lowest eigenvalues, with Jacobi's preconditioner."""
    count, scale = x.shape[1], 1 / a.diagonal()[:, None]
    basis = np.linalg.qr(x)[0]
    for _ in range(steps):
        image = a @ basis
        values, vectors = np.linalg.eigh(basis.T @ image)
        previous, x = x, basis @ vectors[:, :count]
        residual = image @ vectors[:, :count] - x * values[:count]
        basis = np.linalg.qr(np.hstack((x, scale * residual, previous)))[0]
    return np.linalg.eigvalsh(x.T @ (a @ x))
