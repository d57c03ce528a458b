"""Dividing a Python float by a Python int that reaches zero raises ZeroDivisionError."""


def kernel(n, pole):
    total = 0.0
    for i in range(n):
        total += 1.0 / (i - pole)
    return total


def inputs(size):
    n = 9 if size == "small" else 400_000
    return n, n - 3
