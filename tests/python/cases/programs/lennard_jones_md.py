"""Velocity Verlet molecular dynamics of a Lennard-Jones crystal in a periodic box."""

import numpy as np

CUTOFF = 2.5
SHIFT = 4.0 * (CUTOFF**-12 - CUTOFF**-6)


def forces(pos, box):
    n = len(pos)
    f = np.zeros((n, 3))
    energy = 0.0
    for i in range(n - 1):
        for j in range(i + 1, n):
            d = pos[i] - pos[j]
            d -= box * np.rint(d / box)
            r2 = np.dot(d, d)
            if r2 > CUTOFF**2:
                continue
            s6 = 1.0 / r2**3
            energy += 4.0 * s6 * (s6 - 1.0) - SHIFT
            fij = 24.0 * s6 * (2.0 * s6 - 1.0) / r2 * d
            f[i] += fij
            f[j] -= fij
    return f, energy


def kernel(pos, vel, box, steps, dt=0.004):
    history = []
    f, potential = forces(pos, box)
    for _ in range(steps):
        vel += 0.5 * dt * f
        pos += dt * vel
        pos %= box
        f, potential = forces(pos, box)
        vel += 0.5 * dt * f
        history.append((potential, 0.5 * np.sum(vel**2)))
    return np.array(history)


def inputs(size):
    cells, steps = ((3, 5, 3), 3) if size == "small" else ((6, 6, 7), 8)
    rng = np.random.default_rng(106)
    sites = np.indices(cells).reshape(3, -1).T + 0.5
    pos = np.ascontiguousarray(1.15 * sites + rng.normal(0, 0.03, sites.shape))
    vel = rng.normal(0, 0.5, pos.shape)
    return pos, vel - vel.mean(axis=0), 1.15 * np.array(cells), steps
