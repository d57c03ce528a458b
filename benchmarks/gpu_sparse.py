"""Times the block-sparse product on a GPU beside cusparseSpMM, on 3-D 27-point patterns.

A rehearsal has SciPy in cuSPARSE's place.
"""

import argparse
import ctypes
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse

import levada
from gpu_timing import Device, built_with_nvcc, report, require_same, sampled
from levada import _core

BLOCK_SIZES = (2, 3, 4, 8, 16)
COUNTS = (1, 4, 16, 64)
GOAL_UP_TO_8, GOAL_BEYOND = 1.5, 0.95
SECONDS_OF_RUNS = 0.05
NOT_SUPPORTED = 10  # a status of cuSPARSE's

# Given X, a function that multiplies and gives Y. None if the peer cannot take that layout.
Peer = Callable[[Any], Callable[[], Any] | None]


def stencil_matrix(size: int, dtype: np.dtype[Any], value_bytes: int) -> Any:
    side = max(3, round((value_bytes / (27 * size * size * dtype.itemsize)) ** (1 / 3)))
    line = scipy.sparse.diags_array([1, 1, 1], offsets=[-1, 0, 1], shape=(side, side), dtype="i1")
    points = scipy.sparse.kron(scipy.sparse.kron(line, line, "csr"), line, "csr")
    data = np.random.default_rng(0).random((points.nnz, size, size), dtype)
    arrays = data, points.indices.astype("i4"), points.indptr.astype("i4")
    return scipy.sparse.bsr_array(arrays, (side**3 * size,) * 2)


@functools.cache
def cusparse() -> ctypes.CDLL:
    return built_with_nvcc("cusparse_bsr.cu", "-lcusparse")


def call(name: str, *arguments: Any) -> None:
    words = [a if isinstance(a, int) else a.data.ptr for a in arguments]
    if status := getattr(cusparse(), name)(*map(ctypes.c_long, words)):
        error = NotImplementedError if status == NOT_SUPPORTED else RuntimeError
        raise error(f"cuSPARSE gave status {status} in {name}")


class Cusparse:
    def __init__(self, xp: Any, A: Any) -> None:
        self.xp, self.arrays = xp, [xp.asarray(a) for a in (A.indptr, A.indices, A.data)]
        blocks, size, _ = A.data.shape
        call("set_matrix", len(A.indptr) - 1, blocks, size, A.dtype.itemsize, *self.arrays)

    def __call__(self, x: Any) -> Callable[[], Any] | None:
        y = self.xp.zeros_like(x)

        def multiply() -> Any:
            call("multiply")
            return y

        try:
            call("set_operands", *x.shape, x.flags.c_contiguous and x.shape[1] > 1, x, y)
            multiply()
        except NotImplementedError:
            return None
        return multiply


def measure(device: Device, A: Any, plan: Any, peer: Peer, count: int) -> dict[str, Any]:
    def seconds(function: Callable[[], Any]) -> float:
        return device.seconds(function, tuple, SECONDS_OF_RUNS)

    x = device.xp.random.default_rng(1).random((A.shape[1], count), A.dtype)
    figures: dict[str, Any] = {"kernel": plan.explain(x).split("kernel: ")[1].splitlines()[0]}
    operands = {"": x} | ({"_column_major": device.xp.asfortranarray(x)} if count > 1 else {})
    for layout, operand in operands.items():
        ours = functools.partial(plan.apply, operand, out=device.xp.empty_like(operand))
        figures[f"levada{layout}_s"] = seconds(ours)
        if theirs := peer(operand):
            require_same(sampled(theirs()), sampled(ours()))
            figures[f"peer{layout}_s"] = seconds(theirs)
    if not device.is_rehearsal and count > 1:  # to tune the choice between the kernels
        _core.use_tensor_cores("never" if "mma" in figures["kernel"] else "always")
        try:
            other = functools.partial(plan.apply, x, out=device.xp.empty_like(x))
            figures["other_kernel_s"] = seconds(other)
        finally:
            _core.use_tensor_cores("where they pay")

    peers = [time for name, time in figures.items() if name.startswith("peer")]
    if not peers:
        raise NotImplementedError("cuSPARSE takes neither layout")
    return figures | {
        "bytes_per_s": (A.data.nbytes + A.indices.nbytes + 2 * x.nbytes) / figures["levada_s"],
        "ratio": min(peers) / figures["levada_s"],
        "goal": GOAL_UP_TO_8 if A.blocksize[0] <= 8 else GOAL_BEYOND,
    }


def time_block_size(device: Device, size: int, dtype: np.dtype[Any]) -> None:
    A = stencil_matrix(size, dtype, 1 << (20 if device.is_rehearsal else 30))
    plan = levada.sparse.plan(A, device.target)
    peer: Peer = (lambda x: lambda: A @ x) if device.is_rehearsal else Cusparse(device.xp, A)
    for count in COUNTS[::3] if device.is_rehearsal else COUNTS:
        name = f"blocks of {size}, {count} columns, {dtype}"
        report(name, functools.partial(measure, device, A, plan, peer, count))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", default="cuda")
    parser.add_argument("--dtype", default="float64", choices=["float32", "float64"])
    options = parser.parse_args()
    for block_size in BLOCK_SIZES:
        time_block_size(Device(options.target), block_size, np.dtype(options.dtype))
