"""Slices, views, broadcasting, index arrays, and the functions that take and put elements."""

import numpy as np
import pytest
from tables import check, in_layout, sample

BOUNDS = [(1, 5, 2), (-3, 9, 1), (5, -9, -2), (2, 3, 0), (6, 6, 1), (0, 7, 7), (-8, -1, 3)]
SLICES = """
    a[i:j:k], a[::k, j:i:-1], a[..., None, i]
    a[i, j]
    a[i:j] + a[j:]
    a[i:j] += a[:k]; a
    a[1:] += a[:-1]; a
    a[::-1] = a; a
    a[i:j:k] = a[0]; a
    a -= a[:, :1]; a
    a.T + 1, a[::2, ::3].T * 2, np.copy(a), a.flatten('K')
    a.ravel(), a.ravel('F'), a.reshape(-1), a.reshape(1, -1, order='F')
    a.reshape(-1, k)
    a.diagonal(i), a.mT
    """


@pytest.mark.parametrize("layout", ["F", "strided", "broadcast"])
def test_bounds_known_only_at_run_time(layout):
    a = in_layout(layout, (7, 6))
    check(SLICES, *({"a": a, **dict(zip("ijk", map(np.int32, each)))} for each in BOUNDS))


def test_awkward_sizes_reach_the_general_variant():
    sizes = [(9, 0, 5), (9, 7, 5), (5, -3, 2), (6, 2, 30), (7, 1, 2), (5, -20, 0), (8, 3, 3)]
    check(
        """
        a[i:j] * a[:i, :1]
        a[i:j] = a[j:]; a
        a[i:j].max(0), a[i:, :j].sum(1)
        a[i:j].T @ a[i:j], a[i:j].T.reshape(-1)
        """,
        *({"a": in_layout("strided", (n, n + 1)), "i": i, "j": j} for n, i, j in sizes),
        {"a": sample((0, 5)), "i": 0, "j": 1},
        {"a": sample((1, 1)), "i": 0, "j": 1},
    )


@pytest.mark.parametrize("layout", ["C", "permuted"])
def test_index_arrays(layout):
    check(
        """
        a[i], a[:, i], a[i, :, i], a[0, :, i], a[..., i[:, None], i], a[None, i, 1:]
        a[m], a[:, :, m[0, 0] | (a[0, 0] > 0)], a[m[:, 0], 1], a[True], a[m[0, 0], 0]
        a[i + 3]
        a[i] = a[i[::-1]] + 1; a
        a[i, :, i] += 1; a
        a[:, i + 3] = 0; a
        a[m, 0] = a[m, 1]; a
        a[np.ix_(i, m[0], [0, 1])]
        np.nonzero(a), np.argwhere(a), np.flatnonzero(m), np.where(m), np.argwhere(a[0, 0, 0])
        """,
        {
            "a": in_layout(layout, (5, 6, 7)),
            "i": np.array([0, 4, -1, 2, 2]),
            "m": sample((5, 6)) > 0,
        },
    )


def test_taking_and_putting():
    check(
        """
        a.take(i), np.take(a, i, 1), a.take(2), a.take(1, 0), np.take(a, [[0, 1]], -1)
        a.take(i * 9, 0, mode='wrap'), a.take(i * 9, 1, mode='clip'), a.take([]), a.take(i > 0)
        a.take(i * 9)
        a.put(i, [7, 8]); a
        np.put(a, i * 9, 7.5, 'clip'); a
        np.take_along_axis(a, i[:, None], 1), np.take_along_axis(a, i, None)
        np.put_along_axis(a, i[:, None], -a[:, :1], 1); a
        np.compress(i > 0, a, 0), a.compress([0, 1]), np.extract(a > 0, a)
        np.place(a, a > 0, [7, 8, 9]); a
        np.place(a, a > 0, []); a
        np.putmask(a, a > 0, -a); np.putmask(a, a < -2, i); a
        np.putmask(i, i > 0, a); i
        np.copyto(a, a[::-1], where=a > 0); np.copyto(a[0], 2); a
        np.copyto(i, 1.5); i
        np.copyto(i, a[:, 0] / 3, 'unsafe'); i
        np.choose(i % 3, [a.T, 5, -a.T]), np.choose(i, a.T, mode='wrap'), (i > 0).choose(1, 2.5)
        np.choose(i, [1, 2])
        np.select([a > 2, a > 0], [a, i[:, None]], -1), np.select([i > 0], [np.float32(2)])
        np.select([i], [i])
        np.piecewise(a, [a < 0, a > 2], [lambda x: -x, 7, np.square]), np.piecewise(i, i > 0, [1])
        np.unravel_index(i + 1, (2, 3)), np.unravel_index(a.argmax(), a.shape, 'F')
        np.unravel_index(i, (2, 3))
        np.ravel_multi_index((i, 2), (3, 4), 'wrap', 'F'), np.ravel_multi_index((1, 2), a.shape)
        np.ravel_multi_index((i, i), a.shape)
        a.flat[7], a.flat[-1], a.flat[2:20:3], a.flat[i], a.item(7), a.item(1, -1), i.tolist()
        a.flat[30]
        a.flat[::7] += 1; a.flat[3] = 9; a.flat[i] = [5, 6]; a
        [x for x in a.flat], np.sum(a.flat)
        """,
        {"a": in_layout("F", (5, 6)), "i": np.array([0, 4, -1, 2, 2])},
    )


def test_put_keeps_what_it_wrote_before_a_bad_index():
    check(["a.put(i, 9); a", "a.flat[i] = 9; a"], {"a": sample(6), "i": np.array([0, 1, 6, 2, 3])})


@pytest.mark.parametrize("layout", ["C", "reversed", "broadcast"])
def test_layout_and_reinterpretation(layout):
    check(
        """
        a.strides, a.T[::2].strides, a.flags.c_contiguous, a.flags['F'], a.flags.writeable
        a.view(), a.view(np.int64), a[0, 0].view(np.uint64), a.view(np.complex64)
        a.view(np.uint8)
        a.view(complex)
        a[:, :5].view(complex)
        a.view(np.int64)[1:] ^= a[:-1].view(np.int64); a * 2
        np.reshape(a, -1, copy=True)
        np.reshape(a, -1, copy=False)
        """,
        {"a": in_layout(layout, (5, 6))},
    )


def test_unbuffered_updates():
    check(
        """
        np.add.at(a, i, a); a
        np.add.at(n, (i, i), 1); np.maximum.at(n, i, n[0]); np.negative.at(n, i); n
        np.subtract.at(n, (slice(None), i), 0.75); n
        np.multiply.at(a, a > 0, 0.1); np.add.at(a, 1, 2); np.add.at(n, slice(2), 300); a, n
        np.add.at(a, i + 1, 1); a
        np.add.at(a, i, n); a
        np.add.at(a, i, a[None]); a
        np.add.at(i, i, 1); i
        """,
        {"a": sample(5, "float32"), "n": sample((5, 6), "int8"), "i": np.array([0, 4, -1, 2, 2])},
    )
