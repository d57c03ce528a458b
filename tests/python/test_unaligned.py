"""Arrays at odd addresses, as those that Dask receives often are."""

import numpy as np
import pytest
from oracle import assert_same

import levada
from levada import _core


def unaligned(values):
    array = np.zeros(values.nbytes + 3, np.uint8)[3:].view(values.dtype).reshape(values.shape)
    array[...] = values
    assert not array.flags.aligned
    return array


GRID = np.arange(600.0).reshape(20, 30)
WEIGHTS = unaligned(np.arange(30, dtype=np.int32))


def test_one_variant_reads_both_kinds():
    def f(x, out):
        out[:] = (x * WEIGHTS).sum(axis=1)
        return x @ x.T

    compiled, before = levada.jit(f), _core.live_buffers()
    for x in (unaligned(GRID), GRID, unaligned(GRID + 1)):
        outs = np.zeros((2, 20))
        assert_same(compiled(x, outs[0]), f(x, outs[1]))
        assert_same(*outs)
    assert compiled._specializer.count == 1
    assert _core.live_buffers() == before


def test_results_are_views_of_the_array_itself():
    def f(x):
        return x, x[2:, ::-2], [x[k] for k in range(len(x))]

    x = unaligned(GRID)[::-1, 1::3]
    same, part, rows = levada.jit(f)(x)
    assert same is x
    assert part.__array_interface__ == f(x)[1].__array_interface__
    assert [row.__array_interface__ for row in rows] == [row.__array_interface__ for row in x]


def test_one_that_may_be_written_is_refused():
    @levada.jit
    def add(x, out):
        out += x

    add(GRID, GRID.copy())
    out = unaligned(GRID)
    with pytest.raises(levada.CompileError, match="`out` is unaligned, and may be written"):
        add(GRID, out)
    assert_same(out.copy(), GRID)
    memory = np.zeros(100, np.uint8)
    with pytest.raises(levada.CompileError, match="`x` is unaligned, and may be written"):
        add(memory[3:83].view(np.float64), memory[:80].view(np.float64))
