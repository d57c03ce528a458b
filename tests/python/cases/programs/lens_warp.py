"""Rotate an RGB image and remove barrel distortion with bilinear sampling."""

import math

import numpy as np


def sample_bilinear(image, rows, cols):
    h, w = image.shape[:2]
    rows = np.clip(rows, 0, h - 1)
    cols = np.clip(cols, 0, w - 1)
    r0 = np.minimum(rows.astype(np.intp), h - 2)
    c0 = np.minimum(cols.astype(np.intp), w - 2)
    fr = (rows - r0)[..., None]
    fc = (cols - c0)[..., None]
    top = image[r0, c0] * (1 - fc) + image[r0, c0 + 1] * fc
    bottom = image[r0 + 1, c0] * (1 - fc) + image[r0 + 1, c0 + 1] * fc
    return top * (1 - fr) + bottom * fr


def kernel(image, degrees, k1=0.12):
    h, w, _ = image.shape
    cy, cx = (h - 1) / 2, (w - 1) / 2
    y, x = np.meshgrid(np.arange(h) - cy, np.arange(w) - cx, indexing="ij")
    angle = math.radians(degrees)
    c, s = math.cos(angle), math.sin(angle)
    stretch = 1 + k1 * (x**2 + y**2) / (cx**2 + cy**2)
    out = sample_bilinear(image, cy + stretch * (s * x + c * y), cx + stretch * (c * x - s * y))
    return (out / 255).astype(np.float32)


def inputs(size):
    h, w = (35, 51) if size == "small" else (1560, 2080)
    rng = np.random.default_rng(113)
    return rng.integers(0, 256, (h, w, 3), dtype=np.uint8), 17.5
