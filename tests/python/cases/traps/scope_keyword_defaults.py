"""Keyword arguments bind by name and omitted ones take their defaults."""

import numpy as np


def affine(x, scale=2.0, shift=0.25):
    return x * scale + shift


def kernel(x, bias=-1.5):
    return affine(x, shift=bias) + affine(shift=4.0, x=x, scale=0.5)


def inputs(size):
    n = 6 if size == "small" else 400_000
    return (np.random.default_rng(55).random(n),)
