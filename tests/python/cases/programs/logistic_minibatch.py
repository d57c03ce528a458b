"""L2-regularised logistic regression trained by mini-batch gradient descent with momentum."""

import numpy as np


def sigmoid(z):
    return 1.0 / (1.0 + np.exp(-z))


def log_loss(X, y, w, b):
    z = X @ w + b
    return np.mean(np.logaddexp(0.0, z) - y * z)


def kernel(X, y, epochs, batch=64, lr=0.05, momentum=0.8, l2=1e-3):
    n, d = X.shape
    assert y.shape[0] == n, "one label per row is required"
    w, b = np.zeros(d), 0
    velocity = np.zeros(d)
    losses = []
    for epoch in range(epochs):
        rate = lr / (1 + 0.1 * epoch)
        for lo in range(0, n, batch):
            xb, yb = X[lo : lo + batch], y[lo : lo + batch]
            err = sigmoid(xb @ w + b) - yb
            velocity = momentum * velocity - rate * (xb.T @ err / len(yb) + l2 * w)
            w += velocity
            b -= rate * err.mean()
        losses.append(log_loss(X, y, w, b))
    return w, b, np.array(losses)


def inputs(size):
    n, d, epochs = (403, 7, 5) if size == "small" else (60_000, 40, 40)
    rng = np.random.default_rng(111)
    X = rng.standard_normal((n, d))
    p = sigmoid(X @ rng.normal(0, 0.5, d) + 0.7)
    return X, (rng.random(n) < p).astype(np.int64), epochs
