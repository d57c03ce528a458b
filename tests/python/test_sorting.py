"""Sorting, partitioning and searching."""

import numpy as np
import pytest
from oracle import agree, count
from tables import DTYPES, check, in_layout, sample, special_values

import levada


def shuffled(dtype, size):
    """With ties, NaN and infinities."""
    generator = np.random.default_rng(size)
    wide = (generator.random(size) * 120).astype(dtype)
    return np.where(
        generator.random(size) < 0.2, generator.choice(special_values(dtype), size), wide
    )


def each_dtype(a, ranks):
    order = a.argsort(kind="stable")
    return (
        a[order],
        order,
        np.searchsorted(a[order], a),
        np.searchsorted(a[order], a, "right"),
        np.sort(a),
        a[np.argsort(a)],
        np.partition(a, ranks),
        np.argpartition(a, ranks),
    )


def assert_partitioned(got, ordered, ranks):
    for piece, want in zip(np.split(got, sorted(ranks)), np.split(ordered, sorted(ranks))):
        np.testing.assert_array_equal(np.sort(piece), want)
    np.testing.assert_array_equal(got[ranks], ordered[ranks])


@pytest.mark.parametrize("dtype", DTYPES)
def test_order_of_each_dtype(dtype):
    compiled = levada.jit(each_dtype)
    for size in (3000, 300, 20, 6):
        a, ranks = (
            shuffled(dtype, size),
            np.array([size // 2, 0, size - 1, size // 3, 1, size // 2]),
        )
        *got, parted, indices = compiled(a, ranks)
        for pair in zip(got, each_dtype(a, ranks)):
            np.testing.assert_array_equal(*pair, strict=True)
        assert_partitioned(parted, got[0], ranks)
        assert_partitioned(a[indices], got[0], ranks)
        assert sorted(indices) == list(range(size))


def test_selection_on_patterned_input():
    compiled = levada.jit(lambda a, k: (np.partition(a, k), np.argpartition(a, k)))
    ramp = np.arange(40_000.0)
    for a in (ramp, -ramp, ramp % 2, ramp * 0, ramp % 314, abs(ramp - 20_000), np.sin(ramp)):
        for k in (0, 7, 20_000, 39_999):
            parted, indices = compiled(a, k)
            assert_partitioned(parted, np.sort(a), [k])
            assert_partitioned(a[indices], np.sort(a), [k])


@pytest.mark.parametrize("layout", ["permuted", "reversed"])
def test_axes_and_layouts(layout):
    cases = """
        np.sort(a), np.sort(a, 0), np.sort(a, None, stable=True)
        np.argsort(a, 1, "mergesort"), a.argsort(None, stable=True)
        a.sort(); a[1].sort(0); a
        np.lexsort((a, abs(a)), 0)
        p = np.partition(a, 2, 1); p[:, 2].copy(), p * 0 == 0
        a[0].partition((0, 1, 2, 3, 4, -1), 0); a
        np.argpartition(a, 1, 0) >= 0
        np.searchsorted([-2, 0, 0, 3], a), np.digitize(a, [3, 0, -2])
    """
    check(cases, {"a": in_layout(layout, (5, 6, 7), "int32")})


def test_short_and_empty_input():
    cases = """
        np.sort(a), np.argsort(a, stable=True), np.sort_complex(a), np.lexsort((a, -a))
        np.partition(a, 0)[:1], a[np.argpartition(a, -1)][-1:]
        np.searchsorted(np.sort(a), 1), np.searchsorted([1.0], a), np.digitize(2, np.sort(a))
        np.sort(m), np.argsort(m, 0, stable=True)
    """
    check(cases, *({"a": sample(n), "m": sample((n, 5))} for n in (1, 0)))


def test_forms_of_arguments():
    cases = """
        np.sort([3, 1, 2]), np.argsort(a[0]), np.sort(a[0], None), np.sort_complex(small)
        np.lexsort(m), np.lexsort([a, small, a > 0])
        np.searchsorted(a, a[::-1], sorter=np.argsort(a)), np.sort(a).searchsorted(0.1, "right")
        np.searchsorted(np.sort(small), (1000, -1000, 2)), np.searchsorted(np.sort(a), np.nan)
        np.digitize(a, [-1, 0, 0, 2], right=True), np.digitize(small, (2.0, 2.0, -1.0), True)
        np.digitize(a, [1, 1]), np.digitize(np.nan, [0, 1, np.nan])
    """
    a = np.append(sample(8, "float32"), np.float32(0.1))
    check(cases, {"a": a, "small": sample(9, "int8", 1), "m": sample((6, 9)) // 3})


def test_errors():
    cases = """
        np.sort(a, 1)
        np.sort(a[0])
        a.sort(None)
        np.sort(a, kind="bubble")
        np.argsort(a, kind="stable", stable=True)
        np.sort(a, order="x")
        np.broadcast_to(a, (2, 9)).sort()
        np.partition(a, 9)
        np.argpartition(a, -10)
        np.partition(a, 1.0)
        np.partition(a, [[1]])
        np.partition(a, 1, kind="quick")
        np.lexsort(())
        np.lexsort((a, a[1:]))
        np.searchsorted(a[None], 1)
        np.searchsorted(a, 1, "middle")
        np.searchsorted(a, 1, sorter=[0, 1])
        np.searchsorted(a, 1, sorter=np.arange(9) + 9)
        np.searchsorted(a, 1, sorter=a)
        np.digitize(a, [0, 2, 1])
        np.digitize(a * 1j, [0, 1])
    """
    check(cases, {"a": sample(9)})


def test_a_sort_sees_and_keeps_the_writes_around_it():
    def kernel(a, steps):
        total = 0.0
        for step in range(steps):
            b = a * step % 5
            first = b[0]
            b.sort()
            a[step] = b[-1] - first
            total += b[1]
        return total

    agree(kernel, sample(30), 4)


def test_an_unused_sort_is_dropped():
    assert count(lambda a: np.sort(a).shape, sample(30), line="routine") == 0
    assert count(lambda a: np.sort(a), sample(30), line="routine") == 1
