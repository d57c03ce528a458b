"""The sparse product's CUDA and HIP kernels, on the double's emulated warps. test_doubles.py runs
this in a process that has the double. None of it is a run on a GPU."""

import ctypes
import re

import numpy as np
import pytest
import scipy.sparse
from devices import traffic
from doubled import Interfaced, Packed, double, read
from sparse_cases import (
    check,
    check_that_padding_spreads_nothing,
    matrix,
    numbers,
    require_close,
    tensor_cores,
)

import levada

SM_90, SM_80 = "cuda:0", "cuda:1"

# From CUTLASS's include/cute/atom/mma_traits_sm80.hpp and mma_traits_sm90.hpp: the shapes and
# strides that take (thread, value) to a column-major place in M x K, in N x K and in M x N.
# Every thread index has the shape (4, 8).
_8x4 = (8, 1), (1,), (0,)
_16x8 = (32, 1), (2, 2), (16, 8)
CUTLASS = {
    "m8n8k4.row.col.f64.f64.f64.f64": (_8x4, _8x4, ((16, 1), (2,), (8,))),
    "m16n8k4.row.col.f64.f64.f64.f64": (((16, 1), (2,), (8,)), _8x4, _16x8),
    "m16n8k8.row.col.f32.tf32.tf32.f32": (((16, 1), (2, 2), (8, 64)), ((8, 1), (2,), (32,)), _16x8),
    "m16n8k16.row.col.f32.f16.f16.f32": (
        ((32, 1), (2, 2, 2), (16, 8, 128)),
        ((16, 1), (2, 2), (8, 64)),
        _16x8,
    ),
}


@pytest.mark.parametrize("name", CUTLASS)
def test_the_emulators_fragments_are_cutlasss(name):
    def offset(index, shape, strides):
        return int(np.dot(np.unravel_index(index, shape, order="F"), strides))

    m, position = int(re.match(r"m(\d+)", name)[1]), (ctypes.c_int * 2)()
    whole_name = f"mma.sync.aligned.{name}".encode()
    for which, (thread_strides, shape, strides) in enumerate(CUTLASS[name]):
        values = int(np.prod(shape))
        assert not double.fragment_position(whole_name, which, 0, values, position)
        for lane, i in np.ndindex(32, values):
            assert double.fragment_position(whole_name, which, lane, i, position)
            row, column = position
            place = column + 8 * row if which == 1 else row + m * column
            assert place == offset(lane, (4, 8), thread_strides) + offset(i, shape, strides)


def matrix_counts():
    counts = (ctypes.c_long * 4)()
    double.take_matrix_counts(counts)
    return list(counts)


def counted_share(plan, A, x):
    """Holds what the plan says against what the emulator has counted."""
    matrix_counts()
    plan @ x
    multiply_adds, useful, warps, useful_warps = matrix_counts()
    assert useful == A.data.size * x.shape[1]
    assert warps == useful_warps > 0
    text = plan.explain(x)
    assert f"multiply-adds: {100 * useful / multiply_adds:.1f}%" in text
    assert f"warps: {warps}," in text
    return useful / multiply_adds


def check_tensor_cores(A, dtype, count, target, *layouts):
    with tensor_cores("always"):
        plan, x = check(A, dtype, count, *layouts, target=target, tf32=dtype == "f")
        counted_share(plan, A, x)


@pytest.mark.parametrize("size", range(1, 34))
def test_every_block_size_in_float64(size):
    count = (16, 5, 32, 24, 17)[size % 5]
    check_tensor_cores(
        matrix((size, size), "d", (0, 1, 3, 2)), "d", count, (SM_80, SM_90)[size % 2]
    )


@pytest.mark.parametrize(
    ("block", "dtype", "count", "layouts"),
    [
        ((1, 1), "e", 1, "CC"),
        ((3, 3), "e", 64, "CC"),
        ((8, 8), "e", 32, "CF"),
        ((16, 16), "e", 16, "CC"),
        ((32, 5), "e", 24, "FC"),
        ((33, 33), "e", 19, "CC"),
        ((2, 2), "f", 3, "FF"),
        ((4, 4), "f", 64, "CC"),
        ((17, 6), "f", 48, "CC"),
        ((2, 9), "d", 150, "CC"),
        ((48, 1), "d", 80, "FF"),
    ],
)
def test_other_types_shapes_and_layouts(block, dtype, count, layouts):
    check_tensor_cores(matrix(block, dtype), dtype, count, SM_90, *layouts)


@pytest.mark.parametrize("count", [16, 32, 64])
@pytest.mark.parametrize(("size", "least"), [(4, 0.45), (8, 0.9), (16, 0.9)])
def test_the_useful_share_of_the_kernel_that_a_plan_picks(size, least, count):
    A = matrix((size, size), "d", (27, 8, 12, 18))
    x = numbers((A.shape[1], count), "d")
    for target, shape in (SM_90, "m16n8k4"), (SM_80, "m8n8k4"):
        plan = levada.sparse.plan(A, target)
        assert shape in plan.explain(x)
        assert counted_share(plan, A, x) >= least
    require_close(plan @ x, A, x)


@pytest.mark.parametrize("dtype", "de")
def test_long_rows_are_split_among_warps(dtype):
    A = matrix((3, 3), dtype, (1, 900, 0, 342, 2, 1, 1, 1, 1, 1))
    check_tensor_cores(A, dtype, {"d": 24, "e": 64}[dtype], SM_90)
    assert "split: 2" in levada.sparse.plan(A, SM_90).explain(np.ones(A.shape[1]))


@pytest.mark.parametrize(("dtype", "count"), [("d", 24), ("e", 64), ("f", 16)])
def test_padding_spreads_no_nan(dtype, count):
    with tensor_cores("always"):
        check_that_padding_spreads_nothing((3, 3), dtype, count, SM_90, tf32=True)


def test_which_kernel_a_plan_picks():
    def uses_tensor_cores(size, dtype, count, target=SM_90, **options):
        A = matrix((size, size), dtype, (27,))
        plan = levada.sparse.plan(A, target, dtype=dtype, **options)
        return "mma.sync" in plan.explain(np.ones((A.shape[1], count), dtype))

    assert uses_tensor_cores(8, "f", 16, tf32=True) and not uses_tensor_cores(8, "f", 16)
    assert uses_tensor_cores(3, "d", 16) and not uses_tensor_cores(2, "d", 16)
    assert uses_tensor_cores(8, "e", 8) and not uses_tensor_cores(8, "e", 4)
    assert not uses_tensor_cores(8, "D", 16) and not uses_tensor_cores(8, "d", 16, "hip")


@pytest.mark.parametrize(
    ("target", "block", "dtype", "count"),
    [
        ("cuda", (3, 3), "d", 1),
        ("cuda", (16, 4), "e", 4),
        ("cuda", (6, 6), "F", 12),
        ("hip", (8, 8), "f", 20),
    ],
)
def test_the_plain_kernel_with_shuffles(target, block, dtype, count):
    plan, x = check(matrix(block, dtype), dtype, count, target=target)
    assert "kernel: plain" in plan.explain(x)


@pytest.fixture(params=[Interfaced, Packed])
def kind(request):
    return request.param


def test_device_arrays_go_in_and_out_without_a_copy(kind):
    A, x = matrix((4, 4), "d"), numbers((24, 16), "d")
    plan, on_gpu = levada.sparse.plan(A, "cuda"), kind.of(x)
    with traffic() as counts:
        y = plan @ on_gpu
        assert plan.apply(on_gpu, beta=1, out=y) is y
    assert (counts["bytes_to_device"], counts["bytes_to_host"]) == (0, 0)
    assert type(y) is Packed and "mma.sync" in plan.explain(on_gpu)
    require_close(y.seen, A, x, alpha=2)


@pytest.mark.parametrize(
    ("x_part", "y_part"),
    [
        (np.s_[:, 1:17], np.s_[:, 19:35]),  # not aligned for wide loads, which would trap
        (np.s_[::-1, 30::-2], np.s_[::-1, 1:33:2]),
        (np.s_[:, 3], np.s_[:, 4]),
    ],
)
def test_x_and_out_may_be_any_views_of_one_device_array(x_part, y_part):
    A, whole = matrix((4, 4), "d", (1, 2, 3, 0, 2, 1)), numbers((24, 36), "d")
    seen = Interfaced.of(whole).seen
    levada.sparse.plan(A, "cuda").apply(Interfaced(seen[x_part]), out=Interfaced(seen[y_part]))
    require_close(seen[y_part], A, whole[x_part])
    whole[y_part] = seen[y_part]
    np.testing.assert_array_equal(seen, whole)


def test_complex_device_arrays_need_only_the_alignment_of_their_parts():
    A, x = matrix((2, 2), "D", (1, 2, 3, 0, 2, 1)), numbers((12, 2), "D")
    seen = Interfaced.of(np.zeros(97)).seen[1:].view("D").reshape(2, 12, 2)
    seen[0] = x
    levada.sparse.plan(A, "cuda").apply(Interfaced(seen[0]), out=Interfaced(seen[1]))
    require_close(seen[1], A, x)


def test_more_rows_of_x_than_32_bits_can_count():
    """They are all the same row, so that X takes no memory."""
    far = 2**31 + 8
    A = scipy.sparse.csr_array(([2.0, 3.0], [far + 1, far], [0, 2]), (1, far + 2))
    seen = Interfaced.of(np.array([5.0])).seen
    y = Interfaced.of(np.zeros(1))
    plan = levada.sparse.plan(A, "cuda")
    plan.apply(Interfaced(read(seen.ctypes.data, (far + 2,), "d", [0])), out=y)
    assert y.seen == 25


def test_device_arrays_that_cannot_be_used_are_refused():
    plan = levada.sparse.plan(matrix((1, 1), "d", (1, 2, 3, 0, 2, 1)), "cuda")
    x = numbers((6, 2), "d")
    on_gpu = Interfaced.of(x)
    for error, cause, given, out in [
        (TypeError, "must be float64 for this product", Interfaced.of(x.astype("f")), None),
        (TypeError, "both", on_gpu, x),
        (TypeError, "both", x, on_gpu),
        (TypeError, "out must be float64", on_gpu, Interfaced.of(x.astype("f"))),
        (ValueError, "cannot multiply", Interfaced.of(x[:5]), None),
        (ValueError, "out must have the shape", on_gpu, Interfaced.of(x[:5])),
        (ValueError, "overlap", on_gpu, on_gpu),
        (levada.DeviceError, "on device 1", Interfaced.of(x, device=1), None),
    ]:
        with pytest.raises(error, match=cause):
            plan.apply(given, out=out)
    np.testing.assert_array_equal(on_gpu.seen, x)
