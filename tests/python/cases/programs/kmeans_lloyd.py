"""Lloyd's k-means, iterated until the assignment stops changing."""

import numpy as np


def assign(X, centers):
    d2 = ((X[:, None, :] - centers[None, :, :]) ** 2).sum(axis=2)
    labels = d2.argmin(axis=1)
    return labels, d2[np.arange(len(X)), labels].sum()


def kernel(X, start, max_iter=15):
    centers = X[start]
    labels = np.full(X.shape[0], -1)
    for _ in range(max_iter):
        new_labels, inertia = assign(X, centers)
        if np.array_equal(new_labels, labels):
            break
        labels = new_labels
        for k in range(len(centers)):
            members = X[labels == k]
            if len(members) > 0:
                centers[k] = members.mean(axis=0)
    return centers, labels, inertia


def inputs(size):
    n, dim, k = (311, 3, 5) if size == "small" else (40_000, 10, 14)
    rng = np.random.default_rng(110)
    truth = rng.normal(0, 3.0, (k, dim))
    X = truth[rng.integers(0, k, n)] + rng.standard_normal((n, dim))
    return X, rng.choice(n, k, replace=False)
