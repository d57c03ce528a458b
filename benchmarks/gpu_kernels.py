"""Times single kernels on a GPU: against its copy bandwidth, its vendor's GEMM, and Thrust."""

import argparse
import ctypes
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from gpu_timing import Device, built_with_nvcc, report
from levada import _core

BANDWIDTH_GOAL = 0.85
GEMM_GOALS = {"float32": 0.70, "float64": 0.45}


def chain(a: Any, b: Any) -> Any:
    return np.sqrt(a * a + 1) * b - a


def squares(a: Any) -> Any:
    return (a * a + a).sum()


def row_sums(a: Any) -> Any:
    return a.sum(axis=1)


def column_maxima(a: Any) -> Any:
    return a.max(axis=0)


def softmax(a: Any) -> Any:
    e = np.exp(a - a.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def product(a: Any, b: Any) -> Any:
    return a @ b


def equal(a: Any, b: Any) -> Any:
    return np.array_equal(a, b)


def bandwidth(device: Device) -> None:
    size = 1 << (22 if device.is_rehearsal else 32)  # bytes in each array, far more than any cache
    for dtype in ("float32", "float64"):
        values = device.xp.random.default_rng(0)
        a, b = (values.random(size // np.dtype(dtype).itemsize, dtype) for _ in range(2))
        scrap = device.xp.empty_like(a)
        copying = 2 * size / device.seconds(device.xp.copyto, functools.partial(tuple, (scrap, a)))

        def measure(
            function: Any, arrays: tuple[Any, ...], passes: int, copying: float = copying
        ) -> dict[str, Any]:
            ours, peer = device.checked_seconds(function, *arrays)
            share = passes * size / ours / copying
            return {
                "levada_s": ours,
                "peer_s": peer,
                "copy_bytes_per_s": copying,
                "ratio": share,
                "goal": BANDWIDTH_GOAL,
            }

        # The least that must be read and written, in arrays of that size.
        cases: list[tuple[str, Any, tuple[Any, ...], int]] = [
            ("chain", chain, (a, b), 3),
            ("sum", squares, (a,), 1),
        ]
        cases += [(f.__name__, f, (a.reshape(-1, 4096),), 1) for f in (row_sums, column_maxima)]
        cases += [
            (f"softmax over {n}", softmax, (a.reshape(-1, n),), 2) for n in (128, 4096, 32768)
        ]
        for name, function, arrays, passes in cases:
            report(f"{name}, {dtype}", functools.partial(measure, function, arrays, passes))

    def fixed_cost() -> dict[str, Any]:
        ours, peer = device.checked_seconds(chain, a[: 1 << 18], b[: 1 << 18])
        return {"levada_s": ours, "peer_s": peer}

    report("a call with one short kernel", fixed_cost)


def gemm(device: Device) -> None:
    n = 512 if device.is_rehearsal else 4096
    _core.use_vendor_blas(False)

    def measure(dtype: str) -> dict[str, Any]:
        a, b = device.xp.random.default_rng(0).random((2, n, n), dtype)
        ours, vendors = device.checked_seconds(product, a, b)
        return {
            "levada_s": ours,
            "peer_s": vendors,
            "ratio": vendors / ours,
            "goal": GEMM_GOALS[dtype],
        }

    for dtype in GEMM_GOALS:
        report(f"our own GEMM, n = {n}, {dtype}", functools.partial(measure, dtype))


def thrust_equal() -> Callable[[Any, Any], bool]:
    function = built_with_nvcc("thrust_equal.cu").are_equal
    function.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_long]
    return lambda a, b: bool(function(a.data.ptr, b.data.ptr, a.size))


def search(device: Device) -> None:
    count = 1 << (22 if device.is_rehearsal else 28)
    peer = np.array_equal if device.is_rehearsal else thrust_equal()
    compiled = device.compile(equal)

    def measure(prefix: float) -> dict[str, Any]:
        a, b = device.xp.ones(count, "int32"), device.xp.ones(count, "int32")
        b[int(prefix * count) :] = 2
        if not compiled(a, b) == peer(a, b) == (prefix == 1):
            raise AssertionError("the answer is wrong")
        ours, theirs = (device.seconds(function, lambda: (a, b)) for function in (compiled, peer))
        return {"levada_s": ours, "peer_s": theirs, "ratio": theirs / ours, "goal": 1.0}

    for prefix in (0, 0.5, 1):
        report(f"array_equal, common prefix {prefix}", functools.partial(measure, prefix))


if __name__ == "__main__":
    suites = {suite.__name__: suite for suite in (bandwidth, gemm, search)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=suites)
    parser.add_argument("--target", default="cuda")
    options = parser.parse_args()
    suites[options.suite](Device(options.target))
