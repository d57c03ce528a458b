"""The forward pass of a two-layer network in single precision."""

import numpy as np


def dense(x, weights, bias):
    return x @ weights + bias


def kernel(batch, w1, b1, w2, b2):
    hidden = np.maximum(dense(batch, w1, b1), 0)
    return np.tanh(dense(hidden, w2, b2))


def inputs(size):
    rows, features, units, outputs = (9, 11, 17, 6) if size == "small" else (8000, 300, 800, 60)
    rng = np.random.default_rng(4)
    shapes = [(rows, features), (features, units), (units,), (units, outputs), (outputs,)]
    return tuple(0.1 * rng.standard_normal(shape, dtype=np.float32) for shape in shapes)
