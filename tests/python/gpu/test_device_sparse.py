"""Block-sparse products on a device, against SciPy's. With CUDA, both kernels get each case."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
from devices import TARGET, traffic
from sparse_cases import (
    check,
    check_that_padding_spreads_nothing,
    matrix,
    numbers,
    require_close,
    tensor_cores,
)

import levada

IS_CUDA = TARGET.startswith("cuda")
on_cuda = pytest.mark.skipif(not IS_CUDA, reason="LEVADA_TEST_TARGET is not cuda")


@pytest.fixture(params=["never", "always"] if IS_CUDA else ["never"])
def _each_kernel(request):
    with tensor_cores(request.param):
        yield


@pytest.mark.usefixtures("_each_kernel")
@pytest.mark.parametrize(
    ("block", "dtype", "count", "x_layout", "y_layout"),
    [
        ((1, 1), "d", 1, "reversed", "reversed"),
        ((2, 2), "f", 4, "F", "C"),
        ((3, 3), "d", 16, "C", "C"),
        ((4, 4), "e", 64, "C", "F"),
        ((8, 8), "f", 37, "F", "F"),
        ((16, 16), "d", 70, "window", "window"),
        ((33, 2), "F", 5, "reversed", "C"),
        ((2, 7), "D", 3, "C", "reversed"),
        ((5, 1), "e", 9, "F", "window"),
        ((70, 3), "f", 1, "C", "C"),
    ],
)
def test_a_product_agrees_with_scipy(block, dtype, count, x_layout, y_layout):
    check(matrix(block, dtype, index="i8" if count % 2 else "i4"), dtype, count, x_layout, y_layout)


@on_cuda
@pytest.mark.parametrize("size", range(1, 34))
def test_tensor_cores_take_every_block_size(size):
    dtype = "def"[size % 3]
    with tensor_cores("always"):
        plan, x = check(matrix((size, size), dtype), dtype, 24, tf32=dtype == "f")
        assert "mma.sync" in plan.explain(x)


@pytest.mark.usefixtures("_each_kernel")
def test_long_rows_are_split_and_give_the_same_bits_each_time():
    plan, x = check(matrix((3, 3), "d", (2, 5000, 0, 342, 341)), "d", 16)
    assert "split: 2" in plan.explain(x)
    with ThreadPoolExecutor(3) as pool:
        assert len({y.tobytes() for y in pool.map(plan.apply, [x] * 6)}) == 1


@pytest.mark.usefixtures("_each_kernel")
def test_padding_spreads_no_nan():
    check_that_padding_spreads_nothing((3, 3), "d", 16)


def test_every_mode_and_new_values():
    A = matrix((2, 2), "D", (3, 2, 4, 1, 2, 3))
    plan, x = levada.sparse.plan(A, TARGET), numbers((12, 3), "D")
    for _ in range(2):
        for mode, same in {"N": A, "T": A.T, "C": A.conj(), "H": A.T.conj()}.items():
            require_close(plan.apply(x, mode=mode), same, x)
        A.data = numbers(A.data.shape, "D", 9)
        plan.update(A.data)


def test_alpha_zero_ignores_a_and_x():
    A = matrix((3, 3), "d")
    A.data[:] = np.nan
    plan, x, y = levada.sparse.plan(A, TARGET), np.full((18, 16), np.inf), numbers((27, 16), "d")
    with traffic() as counts:
        np.testing.assert_array_equal(plan.apply(x, alpha=0, beta=2, out=y.copy()), 2 * y)
    assert counts["bytes_to_device"] == y.nbytes
    assert not plan.apply(x, alpha=0, out=y * np.nan).any()


@pytest.mark.usefixtures("_each_kernel")
def test_float16_is_summed_and_scaled_in_float32():
    A = matrix((4, 4), "e")
    A.data[:] = 60000
    x = np.full((24, 64), 60000, "e")
    require_close(levada.sparse.plan(A, TARGET, dtype="e").apply(x, alpha=1e6), A, x, 1e6)


@pytest.mark.parametrize(("shape", "count"), [((0, 4), 2), ((4, 0), 2), ((4, 4), 2), ((4, 4), 0)])
def test_empty_matrices(shape, count):
    plan, x = levada.sparse.plan(scipy.sparse.csr_array(shape), TARGET), np.ones((shape[1], count))
    got = plan.apply(x, out=np.full((shape[0], count), np.nan))
    np.testing.assert_array_equal(got, np.zeros((shape[0], count)))
    assert "kernel: none" in plan.explain(x)


def test_the_matrix_stays_on_the_device_and_a_profile_sees_the_kernel():
    A, x = matrix((3, 3), "d", (3, 4, 2)), numbers((18, 16), "d")
    plan = levada.sparse.plan(A, TARGET)
    plan @ x
    with levada.profile() as p, traffic() as counts:
        y = plan @ x
    assert (counts["bytes_to_device"], counts["bytes_to_host"]) == (x.nbytes, y.nbytes)
    assert (counts["launches"], counts["kernels_built"]) == (1, 0)
    kinds = {site[0]: site[1] for _, _, site, _ in p._recording.tallies()}
    assert kinds["sparse product"] == "device"


@on_cuda
@pytest.mark.parametrize("name", ["cupy", "torch"])
def test_another_librarys_arrays_go_in_and_out_without_a_copy(name):
    library = pytest.importorskip(name)
    A, x = matrix((8, 8), "d"), numbers((48, 16), "d")
    plan = levada.sparse.plan(A, TARGET)
    on_gpu = library.asarray(x) if name == "cupy" else library.as_tensor(x, device="cuda")
    with traffic() as counts:
        y = plan @ on_gpu
        plan.apply(on_gpu, beta=1, out=y)
    assert type(y) is type(on_gpu)
    assert (counts["bytes_to_device"], counts["bytes_to_host"]) == (0, 0)
    require_close(np.array(y.tolist()), A, x, alpha=2)
