"""A result is laid out as NumPy's is, or else the statement is refused."""

import numpy as np
import pytest
from expression_table import sample
from oracle import agree

import levada

C, F = sample(6, 7), sample(6, 7, layout="F")


def assert_refused(function, *arguments, match):
    with pytest.raises(levada.CompileError, match=match):
        levada.jit(function, fallback="none").program(*arguments)


def test_strides_that_change_in_a_loop_keep_their_order():
    def walk(a, n):
        halved, turned, flipped = a, a, a
        for _ in range(n):
            halved, turned, flipped = halved[::2], turned[:, ::2].T, flipped[::-1]
        return halved + 1, turned + 1, flipped.copy("K"), flipped.T + 1, halved.ravel("K")

    compiled = None
    for n in range(4):
        compiled = agree(walk, sample(20, 30, layout="F"), n, compiled=compiled)


def test_other_views_of_such_an_array_keep_its_order():
    def views(z, n):
        for _ in range(n):
            z = z[::2]
        return z.real + 1, z.T.imag + 1, z.real.view(np.int64) + 1, z.reshape(len(z), 2, 4) + 1

    agree(views, sample(12, 8, dtype=complex, layout="F"), 1)


def test_an_axis_that_starts_to_repeat_loses_its_say():
    def repeat(a, other, counts):
        x = np.broadcast_to(a, a.shape)
        for _ in range(counts[0]):
            x = np.broadcast_to(x[:, :1], a.shape)
        return x + other

    compiled = agree(repeat, C, F, np.array([0]))
    agree(repeat, C, F, np.array([1]), compiled=compiled)


def adds_rows(a, b, counts):
    return a[: counts[0]] + b


def joins_rows(a, b, counts):
    return np.concatenate((a[: counts[0]], b))


def joins_new_rows(a, b, counts):
    return np.concatenate((a[: counts[0]] + 1, b))


@pytest.mark.parametrize(
    "function, first, sizes",
    [(adds_rows, C, (1, 6)), (joins_rows, C, (1, 2)), (joins_new_rows, F, (0, 2))],
)
def test_an_order_that_a_computed_size_decides_is_refused(function, first, sizes):
    results = [function(first, F, np.array([size])) for size in sizes]
    assert results[0].flags.c_contiguous != results[1].flags.c_contiguous
    assert_refused(function, first, F, np.array([1]), match="memory order")


def test_an_order_that_no_computed_size_changes_is_compiled():
    def mix(c, f, counts):
        n = counts[0]
        return c[:n] + f[:n], f[:n] * f[0], c[:n] + c[: counts[1]], np.concatenate((f[:n], f))

    compiled = None
    for n in range(3):
        compiled = agree(mix, C, F, np.array([n, 1]), compiled=compiled)


def test_a_reshape_that_turns_out_to_keep_another_order_runs_in_python():
    def regroup(a, counts):
        return a.reshape(counts[0], -1) + 1

    agree(regroup, F, np.array([7]))
    with pytest.warns(levada.FallbackWarning, match="not in C order"):
        assert levada.jit(regroup, fallback="python")(F, np.array([6])).flags.f_contiguous


def test_an_empty_argument_has_a_say():
    def join(piece, rest):
        return np.concatenate((piece, rest)), np.concatenate((piece.T, rest.T), axis=1)

    compiled = levada.jit(join, fallback="none")
    for piece in (F[:0], C[:0], np.empty((0, 7))):
        for got, want in zip(compiled(piece, F), join(piece, F), strict=True):
            assert got.strides == want.strides


def test_einsum_with_optimize():
    def settled(a, b):
        return (
            np.einsum("ij,kj->ik", a, b, optimize=True, order="F"),
            np.einsum("ij,kj,k->i", a, b, b[:, 0], optimize="greedy"),
            np.einsum("ij->ji", a, optimize=True),
            np.einsum("ij,kj->ik", a, b, optimize=True),
            np.einsum("ij,kj->ki", b, a, optimize="optimal"),
            np.einsum("ij,klj->ilk", a, b[:, None], optimize=True),
            np.einsum("bij,bkj->bik", np.stack((a, a)), np.stack((b, b)), optimize=True),
        )

    def matrix(a, b):
        return np.einsum("ij,kj,kl->il", a, b, b, optimize=True)

    def number(a, b):
        return np.einsum("ij,ij", a, b, optimize=True)

    agree(settled, C, F)
    assert_refused(matrix, C, F, match="memory order")
    assert_refused(number, C, F, match="a scalar or an array")
    assert_refused(settled, C > 4, F, match="one dtype")


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
def test_stretched_arrays_are_writable_by_python_alone():
    def stretch(a, v):
        rows = np.broadcast_arrays(a, v)[1]
        copy = rows.reshape(-1)
        copy[0] = 0
        locked = np.broadcast_arrays(a, np.broadcast_to(v, v.shape))[1]
        return rows, rows[1:], copy, locked, np.meshgrid(v, a[0], copy=False)

    def write(a, v):
        rows = np.broadcast_arrays(a, v)[1]
        rows[2, 1:3] = -1

    agree(stretch, C, sample(7))
    assert_refused(write, C, sample(7), match="copy it first")
    with pytest.warns(levada.FallbackWarning):
        levada.jit(write, fallback="python")(C, v := np.zeros(7))
    assert v.tolist() == [0, -1, -1, 0, 0, 0, 0]
