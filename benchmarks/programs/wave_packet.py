"""The intensity of a chirped wave packet that beats against a reference, at scattered events."""

import numpy as np


def kernel(x, t, width, wavenumber, frequency):
    offset = x - frequency / wavenumber * t
    envelope = np.exp(-0.5 * (offset / width) ** 2) / np.sqrt(1.0 + t * t)
    phase = wavenumber * x - frequency * t + 0.1 * offset * offset
    field = envelope * np.cos(phase) + 0.05 * np.sin(frequency * t)
    return np.log(1.0 + field * field)


def inputs(size):
    count = 101 if size == "small" else 4_000_000
    rng = np.random.default_rng(2)
    return rng.uniform(-10.0, 10.0, count), rng.uniform(0.0, 4.0, count), 3.0, 2.5, 1.5
