"""Jacobi-preconditioned conjugate gradient on a CSR matrix."""

import math

import numpy as np


def matvec(indptr, indices, data, x):
    y = np.zeros(len(indptr) - 1)
    for row in range(len(y)):
        for k in range(indptr[row], indptr[row + 1]):
            y[row] += data[k] * x[indices[k]]
    return y


def diagonal(indptr, indices, data):
    d = np.ones(indptr.size - 1)
    for row in range(d.size):
        for k in range(indptr[row], indptr[row + 1]):
            if indices[k] == row:
                d[row] = data[k]
                break
    return d


def kernel(indptr, indices, data, b, rtol=1e-8, maxiter=200):
    inv_diag = 1.0 / diagonal(indptr, indices, data)
    x = np.zeros_like(b)
    r = b.copy()
    p = inv_diag * r
    rz = r @ p
    stop = rtol * math.sqrt(b @ b)
    for it in range(1, maxiter + 1):
        Ap = matvec(indptr, indices, data, p)
        step = rz / np.dot(p, Ap)
        x += step * p
        r -= step * Ap
        if math.sqrt(r @ r) < stop:
            break
        z = inv_diag * r
        rz, rz_old = r @ z, rz
        p = z + (rz / rz_old) * p
    else:
        raise RuntimeError("conjugate gradient did not converge")
    return x, it


def inputs(size):
    n = 157 if size == "small" else 12000
    rng = np.random.default_rng(105)
    i = np.repeat(np.arange(n), 3)
    j = (i + rng.integers(1, n // 3, i.size)) % n
    w = rng.uniform(0.2, 1.0, i.size)
    diag = 1.0 + np.bincount(i, w, n) + np.bincount(j, w, n)
    rows = np.concatenate([i, j, np.arange(n)])
    cols = np.concatenate([j, i, np.arange(n)])
    order = np.lexsort((cols, rows))
    indptr = np.searchsorted(rows[order], np.arange(n + 1)).astype(np.int32)
    data = np.concatenate([-w, -w, diag])[order]
    return indptr, cols[order].astype(np.int32), data, rng.standard_normal(n)
