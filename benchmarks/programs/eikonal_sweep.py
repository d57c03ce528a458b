"""First-arrival travel times through a slowness model by fast sweeping."""

import math

import numpy as np

FAR = 1.0e6


def local_update(a, b, cell_time):
    if abs(a - b) >= cell_time:
        return min(a, b) + cell_time
    return 0.5 * (a + b + math.sqrt(2.0 * cell_time**2 - (a - b) ** 2))


def sweep(T, slowness, h, rows, cols):
    nz, nx = T.shape
    change = 0.0
    for i in rows:
        for j in cols:
            a = min(T[i - 1, j] if i > 0 else FAR, T[i + 1, j] if i < nz - 1 else FAR)
            b = min(T[i, j - 1] if j > 0 else FAR, T[i, j + 1] if j < nx - 1 else FAR)
            t = local_update(a, b, slowness[i, j] * h)
            if t < T[i, j]:
                change = max(change, T[i, j] - t)
                T[i, j] = t
    return change


def kernel(slowness, source, h, tol=1e-6):
    nz, nx = slowness.shape
    T = np.full((nz, nx), FAR)
    T[source] = 0.0
    passes = 0
    while True:
        change = 0.0
        for rows in (range(nz), range(nz - 1, -1, -1)):
            for cols in (range(nx), range(nx - 1, -1, -1)):
                change = max(change, sweep(T, slowness, h, rows, cols))
        passes += 1
        if change < tol:
            return T, passes


def inputs(size):
    nz, nx = (17, 27) if size == "small" else (130, 210)
    rng = np.random.default_rng(120)
    speed = np.linspace(1.5, 4.0, nz)[:, None] * rng.uniform(0.9, 1.1, (nz, nx))
    return 1.0 / speed, (2, nx // 3), 0.05
