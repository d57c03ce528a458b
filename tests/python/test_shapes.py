"""Rearranging, joining, repeating and padding."""

import numpy as np
import pytest
from expression_table import LAYOUTS, agree_on, sample
from oracle import agree, count

import levada

KINDS = pytest.mark.parametrize("layout, dtype", [("C", float), ("F", np.int16)])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_views(layout):
    table = """
        np.atleast_3d(a, v, 2.0), np.atleast_2d(v, a), np.atleast_1d(), np.atleast_3d(t)
        np.fliplr(a), np.flipud(v), t.mT, np.matrix_transpose(a)
        [np.rot90(t, k, (2, 0)) for k in (0, 1, 2, 3, -1)], np.rot90(a, n)
        [np.rollaxis(t, 1, start) for start in (0, 1, 2, 3, -1, -3)]
        np.split(a, 3, 1), np.split(t, [1, n], -1), np.array_split(v, 4), np.array_split(a, (4, 2))
        np.hsplit(v, n), np.vsplit(a, [2]), np.dsplit(t, 1), np.unstack(t, axis=1)
        windows(v, n), windows(a, (2, n)), windows(t, (2, 2), (1, 1)), windows(a, 0, -1)
        windows(a, n, 0).max(-1), windows(v, n) @ v[:n], windows(a, (2, 2)).reshape(-1, 4)
        np.broadcast_shapes(a.shape, (n, 1, 1), 1), np.broadcast_arrays(a, v)[0]
        np.broadcast_arrays(a, v)[1] + 0
        !np.fliplr(v)
        !np.rot90(a, 1, (0, -2))
        !np.rollaxis(a, 0, 3)
        !np.rollaxis(a, 0, -3)
        !np.split(v, 4)
        !np.split(v, 0)
        !np.split(v, 2, 1)
        !np.vsplit(v, 2)
        !windows(v, 7)
        !windows(a, 2)
        !np.broadcast_shapes(a.shape, n)
    """
    a, t, v = (sample(*shape, layout=layout) for shape in [(5, 6), (5, 3, 7), (6,)])
    agree_on(table, a=a, t=t, v=v, n=3)


@KINDS
def test_joining(layout, dtype):
    table = """
        np.dstack((a, a)), np.append(a, v), np.append(a, v[None], 0), np.append(v, 1.5)
        np.block([[a, a[:, :1]], [v, 7]]), np.block([v, 1]), np.block(a)
        np.stack((v, v), 1, dtype=np.float32), np.vstack((a, v), dtype=np.int8, casting="unsafe")
        np.stack((v, v), out=a[:2]), np.concatenate((a, v), None, dtype=complex)
        np.delete(a, n, 1), np.delete(a, -1), np.delete(a, slice(None, None, -2), 0)
        np.delete(a, i, 1), np.delete(a, [1], 1), np.delete(v, v > 4), np.delete(v, [])
        np.insert(a, n, v, 0), np.insert(a, [-1], 2.5, 1), np.insert(v, 0, (1, 2))
        np.insert(a, i, a[:, :5], 1), np.insert(v, slice(1, 4), 9)
        np.trim_zeros(z[1]), np.trim_zeros(z[1], "f"), np.trim_zeros(z[0], "F"), np.trim_zeros(z)
        !np.block([[v], v])
        !np.block((v, v))
        !np.hstack((v, v), dtype=bool)
        !np.stack((v, v), out=a)
        !np.delete(v, 6)
        !np.delete(v, i + 9)
        !np.insert(v, -7, 0)
    """
    a, v = (sample(*shape, dtype=dtype, layout=layout) for shape in [(5, 6), (6,)])
    z = np.pad(a, 1)
    agree_on(table, a=a, v=v, z=z, n=2, i=np.array([3, 0, -1, 3, 1]))


@KINDS
def test_repeating(layout, dtype):
    table = """
        np.tile(a, n), np.tile(v, (n, 2)), np.tile(a, (1, 1)), np.tile(3, 2)
        np.repeat(a, n), a.repeat(n, 0), np.repeat(a, [2], -1), np.repeat(1.5, n)
        np.repeat(a, i, 0), v[:5].repeat(i)
        np.resize(a, (n, 17)), np.resize(v, 4), np.resize(v[:0], 2)
        np.roll(a, n), np.roll(a, -1, 1), np.roll(a, (i[0], -n), (0, 1)), np.roll(a, 1, (0, 0))
        np.roll(v, 1), np.roll(v, 40), np.roll(v[:0], 1), np.roll(v[:1], -1)
        !np.tile(v, -1)
        !np.repeat(v, -1)
        !np.repeat(v, i)
        !np.repeat(a, -i, 0)
        !np.repeat(v, v * 0.5)
        !np.roll(a, 1, 2)
        !np.roll(a, (1, 2, 3), (0, 1))
    """
    a, v = (sample(*shape, dtype=dtype, layout=layout) for shape in [(5, 6), (6,)])
    agree_on(table, {"n": 0}, a=a, v=v, n=3, i=np.array([3, 0, 1, 2, 1]))


@KINDS
def test_pad(layout, dtype):
    table = """
        np.pad(a, n), np.pad(a, ((1, 0), (2, n)), constant_values=((1, 2), (3, 4.5)))
        np.pad(a, (n, 1), "edge"), np.pad(v, n, "wrap"), np.pad(v, [1, n], "empty")[1:7]
        np.pad(a, n, "reflect"), np.pad(v, (2, n), "symmetric"), np.pad(v[:1], n, "reflect")
        np.pad(v, n, "reflect", reflect_type="odd"), np.pad(v, n, "symmetric", reflect_type="odd")
        np.pad(a, (n, 2), "linear_ramp", end_values=(5, -4))
        np.pad(a, 1, "mean"), np.pad(v, n, "maximum", stat_length=(2, 9)), np.pad(v, 1, "minimum")
        np.pad(v[:0], n), np.pad(a[:0], ((0, 0), (1, 1)), "edge")
        !np.pad(v, -1)
        !np.pad(v, 1.0)
        !np.pad(v, (1, 2, 3))
        !np.pad(v, 1, "around")
        !np.pad(v, 1, "edge", constant_values=1)
        !np.pad(v[:0], 1, "wrap")
    """
    a, v = (sample(*shape, dtype=dtype, layout=layout) for shape in [(5, 6), (6,)])
    agree_on(table, {"n": 23}, a=a, v=v, n=3)


def test_a_stencil_of_rolls_needs_no_temporary():
    def laplacian(u):
        return np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 1, 1) + np.roll(u, -1, 1) - 4 * u

    agree(laplacian, sample(9, 8))
    assert count(laplacian, sample(9, 8), line="allocate") == 1


def test_sizes_that_keep_changing():
    def kernel(a, n):
        return np.pad(a, (n, 0), "symmetric"), np.roll(a, n, 1), np.delete(a, n, 0), np.tile(a, n)

    compiled = levada.jit(kernel)
    for rows, columns, n in [(5, 6, 1), (2, 7, 0), (3, 5, -1), (6, 2, 9), (7, 8, 2), (9, 5, 0)]:
        agree(kernel, sample(rows, columns, layout="F"), n, compiled=compiled)
