"""Heat diffusing through a plate whose edges are held fixed, with two buffers that swap roles."""

import numpy as np


def kernel(initial, rate, steps):
    u = initial.copy()
    v = initial.copy()
    for _ in range(steps):
        neighbours = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        v[1:-1, 1:-1] = u[1:-1, 1:-1] + rate * (neighbours - 4.0 * u[1:-1, 1:-1])
        u, v = v, u
    return u


def inputs(size):
    rows, columns, steps = (23, 31, 9) if size == "small" else (1000, 1200, 51)
    plate = np.random.default_rng(1).uniform(15.0, 25.0, (rows, columns))
    plate[0] = 100.0
    return plate, 0.2, steps
