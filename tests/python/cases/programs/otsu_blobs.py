"""Smooth an 8-bit image, pick Otsu's threshold and label the connected bright regions."""

import numpy as np


def binomial_blur(image):
    p = np.pad(image, 1, mode="edge").astype(np.uint16)
    rows = p[:-2] + 2 * p[1:-1] + p[2:]
    return ((rows[:, :-2] + 2 * rows[:, 1:-1] + rows[:, 2:] + 8) >> 4).astype(np.uint8)


def otsu(image):
    counts = np.bincount(image.ravel(), minlength=256)
    levels = np.flatnonzero(counts)
    below = np.cumsum(counts[levels])
    mass = np.cumsum(counts[levels] * levels)
    above = below[-1] - below[:-1]
    gap = mass[:-1] / below[:-1] - (mass[-1] - mass[:-1]) / above
    return levels[np.argmax(gap**2 * below[:-1] * above)]


def label(mask):
    h, w = mask.shape
    labels = np.zeros((h, w), dtype=np.int32)
    count = 0
    for y in range(h):
        for x in range(w):
            if not mask[y, x] or labels[y, x]:
                continue
            count += 1
            labels[y, x] = count
            stack = [(y, x)]
            while stack:
                i, j = stack.pop()
                for di, dj in ((1, 0), (-1, 0), (0, 1), (0, -1)):
                    a, b = i + di, j + dj
                    if 0 <= a < h and 0 <= b < w and mask[a, b] and labels[a, b] == 0:
                        labels[a, b] = count
                        stack.append((a, b))
    return labels, count


def kernel(image):
    smooth = binomial_blur(image)
    labels, count = label(smooth > otsu(smooth))
    return smooth, labels, np.bincount(labels.ravel())[1:], count


def inputs(size):
    h, w = (45, 67) if size == "small" else (900, 1200)
    rng = np.random.default_rng(118)
    y, x = np.ogrid[:h, :w]
    scene = 110 + 80 * np.sin(x / 4.1) * np.sin(y / 3.3) + rng.normal(0, 20, (h, w))
    return (np.clip(scene, 0, 255).astype(np.uint8),)
