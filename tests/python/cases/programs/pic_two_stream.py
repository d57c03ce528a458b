"""One-dimensional electrostatic particle-in-cell steps with cloud-in-cell weighting."""

import numpy as np


def cloud_in_cell(x, dx, ncell):
    s = x / dx
    left = np.floor(s).astype(int)
    frac = s - left
    return left % ncell, (left + 1) % ncell, frac


def electric_field(rho, dx):
    e = (np.cumsum(rho) - 0.5 * rho) * dx
    return e - e.mean()


def kernel(x, v, length, ncell, steps, dt=0.1):
    dx = length / ncell
    weight = ncell / x.size
    field_energy = np.empty(steps)
    for n in range(steps):
        left, right, frac = cloud_in_cell(x, dx, ncell)
        ne = np.bincount(left, weights=1.0 - frac, minlength=ncell)
        ne += np.bincount(right, weights=frac, minlength=ncell)
        e = electric_field(1.0 - weight * ne, dx)
        v -= dt * (e[left] * (1.0 - frac) + e[right] * frac)
        x[:] = np.mod(x + dt * v, length)
        field_energy[n] = 0.5 * dx * (e**2).sum()
    return e, field_energy


def inputs(size):
    n, ncell, steps = (1501, 31, 9) if size == "small" else (600_000, 512, 30)
    rng = np.random.default_rng(107)
    length = 12.0
    x = rng.uniform(0, length, n)
    x = (x + 0.2 * np.sin(2 * np.pi * x / length)) % length
    v = rng.choice([-1.0, 1.0], n) + rng.normal(0, 0.1, n)
    return x, v, length, ncell, steps
