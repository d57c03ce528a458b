"""D2Q9 lattice Boltzmann flow past a disc in a periodic channel."""

import numpy as np

C = np.array([[0, 0], [1, 0], [0, 1], [-1, 0], [0, -1], [1, 1], [-1, 1], [-1, -1], [1, -1]])
W = np.array([4 / 9] + [1 / 9] * 4 + [1 / 36] * 4)
OPPOSITE = [0, 3, 4, 1, 2, 7, 8, 5, 6]


def moments(f):
    rho = f.sum(axis=0)
    u = np.einsum("qd,qxy->dxy", C, f) / rho
    return rho, u


def equilibrium(rho, u):
    usq = u[0] ** 2 + u[1] ** 2
    feq = np.empty((9,) + rho.shape)
    for q, (cx, cy) in enumerate(C):
        cu = cx * u[0] + cy * u[1]
        feq[q] = W[q] * rho * (1 + 3 * cu + 4.5 * cu**2 - 1.5 * usq)
    return feq


def kernel(f, solid, steps, tau=0.8):
    for _ in range(steps):
        rho, u = moments(f)
        post = f - (f - equilibrium(rho, u)) / tau
        for q in range(9):
            post[q, solid] = f[OPPOSITE[q], solid]
        for q in range(9):
            f[q] = np.roll(post[q], (C[q, 0], C[q, 1]), axis=(0, 1))
    rho, u = moments(f)
    u[:, solid] = 0.0
    return rho, u


def inputs(size):
    nx, ny, steps = (37, 19, 12) if size == "small" else (420, 180, 70)
    rng = np.random.default_rng(101)
    x, y = np.ogrid[:nx, :ny]
    solid = (x - nx // 4) ** 2 + (y - ny // 2) ** 2 < (ny // 6) ** 2
    solid[:, [0, -1]] = True
    u = 0.002 * rng.standard_normal((2, nx, ny))
    u[0] += 0.05
    return equilibrium(np.ones((nx, ny)), u), solid, steps
