"""Softmax of each row of a single-precision matrix, at a given temperature."""

import numpy as np


def kernel(scores, temperature):
    scaled = scores / temperature
    weights = np.exp(scaled - scaled.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def inputs(size):
    shape = (13, 37) if size == "small" else (8000, 1500)
    return np.random.default_rng(3).standard_normal(shape, dtype=np.float32), 0.7
