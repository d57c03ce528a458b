"""Generated block-sparse products, and their comparison with SciPy's."""

import contextlib

import numpy as np
import scipy.sparse
from devices import TARGET

import levada
from levada import _core

# With empty rows at both ends, and sums that end anywhere in a matrix instruction.
RAGGED = (0, 1, 2, 3, 0, 5, 4, 7, 0)
TF32_ROUNDING = 2.0**-11


@contextlib.contextmanager
def tensor_cores(where):
    _core.use_tensor_cores(where)
    try:
        yield
    finally:
        _core.use_tensor_cores("where they pay")


def sum_type(dtype):
    return np.promote_types(dtype, np.float32)


def numbers(shape, dtype, seed=0):
    """None is zero, so that the emulator can tell them from padding."""
    rng = np.random.default_rng(seed)
    real, imaginary = rng.uniform(0.5, 2, (2, *shape)) * rng.choice([-1, 1], (2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def matrix(block, dtype, lengths=RAGGED, block_columns=6, index="i4"):
    """Its entries are unsorted, and some repeat. SciPy holds float16 values as float32."""
    indptr = np.cumsum([0, *lengths])
    indices = np.random.default_rng(1).integers(block_columns, size=indptr[-1])
    data = numbers((indptr[-1], *block), dtype, 2).astype(sum_type(dtype))
    shape = len(lengths) * block[0], block_columns * block[1]
    made = scipy.sparse.bsr_array((data, indices, indptr), shape)
    made.indptr, made.indices = indptr.astype(index), indices.astype(index)
    return made


def laid_out(array, layout):
    """The same values in another layout, and all the memory that they lie in."""
    if layout in ("C", "F"):
        array = np.array(array, order=layout)
        return array, array
    rows, columns = array.shape
    whole = np.full((2 * rows + 1, 3 * columns + 1), 7, array.dtype)
    view = whole[1::2, 1 : columns + 1] if layout == "window" else whole[:0:-2, :0:-3]
    view[...] = array
    return view, whole


def require_close(got, A, x, alpha=1, beta=0, y=0, factor_rounding=0):
    """Within the bound on the rounding errors of a sum in any order."""
    wide = np.promote_types(got.dtype, float)
    exact, sizes = (  # `astype` and `abs` would merge A's duplicates
        scipy.sparse.bsr_array((data, A.indices, A.indptr), A.shape)
        for data in (A.data.astype(wide), abs(A.data))
    )
    want = alpha * (exact @ x.astype(wide)) + beta * np.asarray(y, wide)
    size = abs(alpha) * (sizes @ abs(x.astype(wide))) + abs(beta) * abs(y)
    terms = np.diff(A.indptr).max(initial=0) * A.blocksize[1] + 4
    bound = (2 * terms * np.finfo(got.dtype).eps + 2 * factor_rounding) * size
    assert got.shape == want.shape
    assert (abs(got - want) <= bound).all(), abs(got - want).max()


def check(A, dtype, count, x_layout="C", y_layout="C", target=TARGET, tf32=False):
    """Tries a plain product over NaNs, and one with alpha and beta. Gives the plan and its X."""
    plan = levada.sparse.plan(A, target, dtype=dtype, tf32=tf32)
    x, _ = laid_out(numbers((A.shape[1], count), dtype, 3), x_layout)
    old = numbers((A.shape[0], count), sum_type(dtype), 4)
    factors = (0.5 - 2j, 1j) if old.dtype.kind == "c" else (-0.5, 3)
    for (alpha, beta), before in ((1, 0), old * np.nan), (factors, old):
        y, whole = laid_out(before, y_layout)
        assert plan.apply(x, alpha=alpha, beta=beta, out=y) is y
        require_close(y, A, x, alpha, beta, old, TF32_ROUNDING * tf32)
        y[...] = 7
        assert (whole == 7).all()
    return plan, x


def check_that_padding_spreads_nothing(block, dtype, count, target=TARGET, tf32=False):
    """Row 0 of X, which a careless kernel would pad with, is infinite. So are A's neighbors."""
    A = matrix(block, dtype, (1, 1, 1, 1, 1), block_columns=3)
    A.indices[:] = 1, 0, 1, 2, 1
    A.data[1], A.data[3, 0, 0] = np.nan, np.inf
    x = numbers((A.shape[1], count), dtype)
    x[: block[1]], x[-1, 0] = np.inf, np.nan
    got = levada.sparse.plan(A, target, dtype=dtype, tf32=tf32) @ x
    with np.errstate(invalid="ignore"):
        want = A @ x.astype(sum_type(dtype))
    assert np.isfinite(want).any() and np.isinf(want).any()
    np.testing.assert_array_equal(np.isnan(got), np.isnan(want))
    np.testing.assert_array_equal(got[np.isinf(want)], want[np.isinf(want)])
    np.testing.assert_array_equal(np.isfinite(got), np.isfinite(want))
