"""Recursive multigrid V-cycles for the 2-D Poisson equation, run to a tolerance."""

import numpy as np


def residual(u, f, h):
    r = np.zeros_like(u)
    nb = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
    r[1:-1, 1:-1] = f[1:-1, 1:-1] + (nb - 4.0 * u[1:-1, 1:-1]) / h**2
    return r


def smooth(u, f, h, sweeps=2, omega=0.8):
    for _ in range(sweeps):
        u += 0.25 * omega * h**2 * residual(u, f, h)


def restrict(r):
    coarse = np.zeros((r.shape[0] // 2 + 1, r.shape[1] // 2 + 1))
    rows = 0.5 * r[2:-1:2] + 0.25 * (r[1:-2:2] + r[3::2])
    coarse[1:-1, 1:-1] = 0.5 * rows[:, 2:-1:2] + 0.25 * (rows[:, 1:-2:2] + rows[:, 3::2])
    return coarse


def prolong(e):
    m, n = e.shape
    fine = np.zeros((2 * m - 1, 2 * n - 1))
    fine[::2, ::2] = e
    fine[1::2, ::2] = 0.5 * (e[:-1] + e[1:])
    fine[:, 1::2] = 0.5 * (fine[:, :-1:2] + fine[:, 2::2])
    return fine


def v_cycle(u, f, h):
    if min(u.shape) <= 5:
        smooth(u, f, h, sweeps=40)
        return u
    smooth(u, f, h)
    rc = restrict(residual(u, f, h))
    u += prolong(v_cycle(np.zeros_like(rc), rc, 2 * h))
    smooth(u, f, h)
    return u


def kernel(f, h, tol=1e-6):
    u = np.zeros_like(f)
    target = tol * np.linalg.norm(f)
    cycles = 0
    while np.linalg.norm(residual(u, f, h)) > target and cycles < 30:
        u = v_cycle(u, f, h)
        cycles += 1
    return u, cycles


def inputs(size):
    m, n = (33, 49) if size == "small" else (1025, 1537)
    rng = np.random.default_rng(104)
    y, x = np.meshgrid(np.linspace(0, 1, m), np.linspace(0, 1.5, n), indexing="ij")
    f = np.exp(-20 * ((x - 0.5) ** 2 + (y - 0.4) ** 2)) + 0.2 * rng.standard_normal((m, n))
    return f, 1.0 / (m - 1)
