"""Reductions, scans and moments."""

import numpy as np
import pytest
from tables import check, in_layout, sample, special_values

KINDS = [
    ("uint8", "permuted"),
    ("float16", "F"),
    ("complex64", "reversed"),
    ("float64", "broadcast"),
]


@pytest.mark.parametrize(("dtype", "layout"), KINDS)
def test_axes(dtype, layout):
    check(
        """
        a.sum(), a.sum(1), a.sum((0, 2), keepdims=True), a.sum(()), a.prod(0)
        a.min(), a.max(-1, initial=2), a.argmax(), a.argmin(1, keepdims=True)
        a.any(0), a.all(), np.count_nonzero(a, 1), a.cumsum(1)
        a.mean(), a.mean(0), a.var(2, ddof=1), a.std()
        a.sum(3)
        np.subtract.reduce(a, 1)
        """,
        {"a": in_layout(layout, (5, 6, 7), dtype)},
        ulps=None,
    )


def test_nothing_and_nan():
    values = special_values("float64")
    check(
        """
        a[:n].sum(), a[:n].prod(), a[:n].mean(), a[:n].var(), a[:n].all(), a[:n].cumsum()
        a[:n].max(), a[:n].argmin(), np.fmax.reduce(a[:n])
        a[::-1][:n].min(), a[::-1][:n].argmax()
        """,
        *({"a": values, "n": np.int32(n)} for n in (0, 1, 5, len(values))),
        ulps=None,
    )


def test_keywords():
    check(
        """
        a.sum(where=m), a.sum(0, where=m), a.prod(1, where=m[0]), a.max(1, where=m, initial=-9)
        a.any(1, where=m), np.all(a, where=m), np.hypot.reduce(a, 1, where=m), a.sum(where=False)
        a.max(where=m)
        a.sum(where=n)
        a.mean(0, where=m), a.var(where=m), np.std(a, 1, where=m, correction=1, keepdims=True)
        np.var(a, 0, mean=a.mean(0, keepdims=True)), a.mean(dtype=int), n.sum(0, np.int8)
        a.sum(0, out=a[0])
        a.mean(0, out=n[0]), a.argmax(0, n[1]), a.any(0, out=n[2])
        n.std(0, out=a[0]), np.cumsum(n, 1, out=n)
        a.sum(1, out=a[0])
        np.gcd.reduce(n * 6), np.lcm.reduce(n[0]), np.bitwise_xor.reduce(n, None)
        np.maximum.accumulate(a, 1), np.subtract.accumulate(n), np.logical_or.accumulate(m)
        np.add.reduceat(a, [0, 3, 1, 4]), np.maximum.reduceat(n, [0, 2], 1)
        np.add.reduceat(m[0], [0, 2]), np.add.reduceat(a.T, [0, 2], 1), np.add.reduceat(a, [])
        np.add.reduceat((a[:, :, None] * a[0]).T, [0, 2], 1)
        np.add.reduceat(a, [5])
        """,
        {"a": sample((5, 6)), "n": sample((5, 6), "int64", 1), "m": sample((5, 6), seed=2) > -2},
        ulps=None,
    )
