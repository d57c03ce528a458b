"""Nearest-neighbour search under banded dynamic time warping."""

import math

import numpy as np


def znorm(series):
    return (series - series.mean()) / series.std()


def dtw(a, b, band=None):
    n, m = len(a), len(b)
    if band is None:
        band = max(n, m)
    band = max(band, abs(n - m))
    cost = np.full((n + 1, m + 1), np.inf)
    cost[0, 0] = 0.0
    for i in range(1, n + 1):
        for j in range(max(1, i - band), min(m, i + band) + 1):
            best = min(cost[i - 1, j], cost[i, j - 1], cost[i - 1, j - 1])
            cost[i, j] = (a[i - 1] - b[j - 1]) ** 2 + best
    return math.sqrt(cost[n, m])


def kernel(query, library, band):
    q = znorm(query)
    distances = np.array([dtw(q, znorm(row), band=band) for row in library])
    return int(np.argmin(distances)), distances


def inputs(size):
    n, m, count, band = (41, 37, 7, 6) if size == "small" else (300, 280, 50, 30)
    rng = np.random.default_rng(141)
    return rng.standard_normal(n).cumsum(), rng.standard_normal((count, m)).cumsum(axis=1), band
