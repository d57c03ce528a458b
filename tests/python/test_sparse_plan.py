"""`levada.sparse.plan` on the CPU, against SciPy."""

import os
import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg
from numpy.testing import assert_array_equal
from sparse_matrices import numbers, untidy

import levada
from levada.sparse import plan

COUNT = os.environ.get("LEVADA_TEST_PROGRAMS")
OPERATIONS = {"N": lambda a: a, "T": lambda a: a.T, "C": np.conj, "H": lambda a: a.conj().T}


@pytest.fixture
def random():
    return np.random.default_rng(0)


def laid_out(random, array):
    """The same values in C or F order, with gaps, or backwards."""
    way = random.integers(4)
    if way < 2:
        return array.copy("CF"[way])
    room = np.zeros([2 * n for n in array.shape], array.dtype)
    view = room[(slice(None, None, 2 if way == 2 else -2),) * array.ndim]
    view[...] = array
    return view


@pytest.mark.parametrize("side", range(1, 34))
def test_every_square_block(side, random):
    A = untidy(random, (5, 4), (side, side))
    X = numbers(random, (A.shape[1], [1, 4, 7, 16, 35][side % 5]), float)
    assert_array_equal(plan(A) @ X, A @ X, strict=True)


@pytest.mark.parametrize("number", range(int(COUNT or 60)))
def test_a_generated_product(number):
    seed = np.random.SeedSequence(None if COUNT else number).entropy
    print(f"{seed=}")
    random = np.random.default_rng(seed)
    dtype, mode = random.choice(list("fdFD")), random.choice(list(OPERATIONS))
    block = [(1, 1), random.integers(1, 6, 2), random.integers(1, 20, 2)][random.integers(3)]
    grid = random.integers(0, [9, 400][random.integers(2)], 2)
    A = untidy(random, grid, tuple(map(int, block)), dtype, random.choice(["i4", "i8"]))
    operator = OPERATIONS[mode](A.tocsr())
    columns = [(), (1,), (random.integers(9),), (random.integers(70),)][random.integers(4)]
    X = laid_out(random, numbers(random, (operator.shape[1], *columns), dtype))
    alpha, beta = numbers(random, 2, dtype) if random.integers(2) else (1, 0)
    out = laid_out(random, numbers(random, (operator.shape[0], *columns), dtype))
    expected = alpha * (operator @ X) + beta * out
    assert plan(A).apply(X, alpha=alpha, beta=beta, out=out, mode=mode) is out
    assert_array_equal(out, expected, strict=True)
    assert out.base is None or np.count_nonzero(out.base) == np.count_nonzero(out)


@pytest.mark.parametrize("columns", [1, 5])
def test_float16_factors_have_float32_sums(columns, random):
    A = untidy(random, (30, 20), (3, 2), "f") * 1000
    X = (1000 * numbers(random, (40, columns), "e")).astype("e")
    assert_array_equal(plan(A, dtype="e") @ X, A @ X.astype("f"), strict=True)


@pytest.mark.parametrize(("own", "other"), ["fd", "df", "dD", "Fd", "dq", "qd", "f?", "fe"])
def test_types_are_promoted_as_in_scipy(own, other, random):
    A, X = untidy(random, (9, 8), (2, 3), own), numbers(random, (24, 3), other)
    assert_array_equal(plan(A) @ X, A @ X, strict=True)


@pytest.mark.parametrize("dtype", "dD")
def test_zero_factors_ignore_their_operands(dtype, random):
    A, X = untidy(random, (9, 8), (3, 3), dtype), numbers(random, (24, 5), dtype)
    assert_array_equal(plan(A).apply(X, alpha=2, out=np.full((27, 5), np.nan, dtype)), 2 * (A @ X))
    A.data[:] = X[:] = np.nan
    assert_array_equal(plan(A).apply(X, alpha=0, beta=3, out=np.ones((27, 5), dtype)), 3)
    assert_array_equal(plan(A).apply(X, alpha=0, out=np.full((27, 5), np.inf, dtype)), 0)


@pytest.mark.parametrize("columns", [1, 3, 9])
@pytest.mark.parametrize("side", [1, 3, 5])
def test_a_nan_or_an_infinity_reaches_only_the_rows_that_use_it(side, columns, random):
    A = untidy(random, (40, 40), (side, side), most=3)
    X = numbers(random, (40 * side, columns), float)
    X[side, 0], X[7 * side - 1, -1], A.data.flat[5] = np.nan, np.inf, -np.inf
    expected = A @ X
    assert 0 < np.isfinite(expected).mean() < 1
    assert_array_equal(plan(A) @ X, expected)


def test_it_keeps_a_copy_until_it_is_updated(random):
    A, X = untidy(random, (7, 7), (2, 3)), numbers(random, (14, 4), float)
    planned, before = plan(A), A.T @ X
    assert_array_equal(planned.apply(1j * X, mode="T"), 1j * before)
    A.data[:] = numbers(random, A.data.shape, float)
    assert_array_equal(planned.apply(X, mode="T"), before)
    planned.update(A.data)
    for factor in (X, 1j * X):
        assert_array_equal(planned.apply(factor, mode="T"), A.T @ factor)
    assert_array_equal(X.T @ pickle.loads(pickle.dumps(planned)), X.T @ A)
    with pytest.raises(ValueError, match="must have the shape"):
        planned.update(A.data[1:])
    with pytest.raises(TypeError, match="complex values"):
        planned.update(1j * A.data)


def test_out_may_be_x_itself_or_be_unaligned(random):
    A, X = untidy(random, (9, 9), (2, 2)), numbers(random, (18, 4), float)
    expected = A @ X + X
    odd = np.zeros(X.nbytes + 1, "B")[1:].view(float).reshape(X.shape)
    odd[:] = X
    for array in (X, odd):
        assert_array_equal(plan(A).apply(array, beta=1, out=array), expected)


def test_threads_and_very_uneven_rows_change_no_answer(random):
    lengths = np.where(np.arange(3000) % 997 == 0, 40_000, 2)
    indptr = np.concatenate([[0], np.cumsum(lengths)])
    arrays = random.random(indptr[-1]), random.integers(0, 500, indptr[-1]), indptr
    A, X = scipy.sparse.csr_array(arrays, (3000, 500)), random.random((500, 6))
    planned = plan(A)
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(planned.apply, [X] * 6)
    np.testing.assert_allclose(first, A @ X, rtol=1e-12)
    assert all(np.array_equal(first, other) for other in others)


def test_scipys_solvers_take_it(random):
    A = scipy.sparse.diags_array([-1.0, 4, -2], offsets=[-1, 0, 1], shape=(60, 60)).tobsr((3, 3))
    planned, b = plan(A), random.random(60)
    for solve in (scipy.sparse.linalg.gmres, scipy.sparse.linalg.bicg):
        np.testing.assert_allclose(A @ solve(planned, b, rtol=1e-12)[0], b)
    operator, X = scipy.sparse.linalg.aslinearoperator(planned), numbers(random, (60, 3), float)
    assert_array_equal((2 * operator.H) @ X, 2 * A.T @ X)
    symmetric = (A + A.T).tocsr()
    [found] = scipy.sparse.linalg.eigsh(plan(symmetric), 1, return_eigenvectors=False)
    assert found == pytest.approx(np.linalg.eigvalsh(symmetric.toarray())[-1])


@pytest.mark.parametrize(
    ("name", "place", "value", "cause"),
    [
        ("indices", 3, 8, r"indices\[3\] is 8, but there are 8 block columns"),
        ("indices", 0, -1, r"indices\[0\] is -1"),
        ("indices", 0, 2**32, r"indices\[0\] is 4294967296"),
        ("indptr", 0, 1, "indptr starts at 1"),
        ("indptr", 4, 10**6, "indptr falls from 1000000"),
        ("indptr", -1, 10**6, "indptr ends at 1000000"),
        ("indptr", slice(1, None), None, "indptr has 9 items, and not 10"),
        ("data", slice(1, None), None, "indptr ends at"),
    ],
)
def test_a_malformed_matrix_is_refused(name, place, value, cause, random):
    A = untidy(random, (9, 8), (2, 2), index="i8")
    if value is None:
        setattr(A, name, getattr(A, name)[place])
    else:
        getattr(A, name)[place] = value
    with pytest.raises(ValueError, match=cause):
        plan(A)


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({"X": np.ones(5)}, ValueError, r"4 x 6 cannot multiply an array of shape \(5,\)"),
        ({"X": np.ones(6, "U1")}, TypeError, "X must be float16"),
        ({"X": scipy.sparse.eye(6)}, TypeError, "plain dense array"),
        ({"mode": "t"}, ValueError, "mode must be"),
        ({"alpha": "2"}, TypeError, "alpha must be a number"),
        ({"beta": 1}, ValueError, "needs an `out`"),
        ({"out": np.ones(5)}, ValueError, r"shape \(4,\)"),
        ({"out": np.ones(4, "f")}, TypeError, "out must be float64"),
        ({"out": np.ones(4), "alpha": 1j}, TypeError, "out must be complex128"),
        ({"out": np.broadcast_to(1.0, 4)}, ValueError, "read-only"),
    ],
)
def test_bad_arguments_are_refused(arguments, error, cause, random):
    with pytest.raises(error, match=cause):
        plan(untidy(random, (2, 2), (2, 3))).apply(**{"X": np.ones(6)} | arguments)


def test_other_forms_are_told_the_remedy():
    with pytest.raises(TypeError, match=r"\.tocsr\(\)"):
        plan(scipy.sparse.eye_array(3, format="coo"))


def test_explain_names_the_tiles(random):
    planned = plan(untidy(random, (9, 8), (3, 3)))
    assert "Y's tiles are 3 x 2 in 3 vector registers" in planned.explain(np.ones((24, 2)))
    assert "first copied into rows" in planned.explain(np.ones((24, 16), order="F"))
    assert "along the rows of each block" in planned.explain(np.ones(24))


def test_a_profile_has_its_true_flops_and_bytes(random):
    A = untidy(random, (30, 500), (3, 2))
    planned, X, entries = plan(A), np.ones((1000, 5)), A.indptr[-1]
    with levada.profile() as p:
        for _ in range(2):
            planned @ X
    [region] = p.regions
    assert (region.name, region.file, region.calls) == ("sparse product", __file__, 2)
    assert region.flops == 2 * 2 * 6 * entries * 5
    used = len(np.unique(A.indices))
    assert region.bytes == 2 * (entries * 52 + 31 * 4 + (2 * used + 90) * 5 * 8)


def test_an_update_from_a_matrix_notices_that_scipy_has_sorted_it():
    A = scipy.sparse.csr_array(([1.0, 2, 3], [1, 0, 1], [0, 2, 3]), (2, 2))
    planned = plan(A)
    planned.update(scipy.sparse.csr_array((2 * A.data, A.indices, A.indptr), (2, 2)))
    assert_array_equal(planned.dot([1.0, 10]), [24, 60])
    assert_array_equal(planned.T @ np.array([1.0, 10]), [4, 62])
    A.sort_indices()
    with pytest.raises(ValueError, match="its order has changed"):
        planned.update(A)


def test_a_mask_is_not_dropped_on_either_side(random):
    planned, masked = plan(untidy(random, (2, 2), (2, 2))), np.ma.ones(4)
    for multiply in (planned.__matmul__, planned.__rmatmul__):
        with pytest.raises(TypeError, match="plain dense array"):
            multiply(masked)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_an_update_gets_through_while_threads_multiply_and_in_a_child_forked_meanwhile(random):
    A = untidy(random, (3000, 3000), (4, 4), most=40)
    planned, X, is_done = plan(A), np.ones((12000, 64)), threading.Event()
    planned @ X

    def multiply():
        while not is_done.is_set():
            planned @ X

    with ThreadPoolExecutor(3) as pool:
        try:
            for _ in range(3):
                pool.submit(multiply)
            planned.update(2 * A.data)
            if (child := os.fork()) == 0:
                signal.alarm(60)
                planned.update(A.data)
                os._exit(0)
        finally:
            is_done.set()
    assert os.waitpid(child, 0)[1] == 0
    assert_array_equal(planned @ X, 2 * (A @ X))
