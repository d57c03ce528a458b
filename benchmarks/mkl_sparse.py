"""Intel MKL's BSR product, from its `mkl` wheel, as a peer for sparse.py."""

import ctypes
import functools
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

# From mkl_spblas.h.
NOT_TRANSPOSED, GENERAL, ZERO_BASED, ROW_MAJOR = 10, 20, 0, 101
EXPECTED_CALLS = 1000


class Description(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int) for name in ("type", "mode", "diag")]


@functools.cache
def library() -> ctypes.CDLL:
    # On libgomp it shares Levada's threads. Two pools that spin would slow each other down.
    os.environ.setdefault("MKL_THREADING_LAYER", "GNU")
    ctypes.CDLL("libgomp.so.1", ctypes.RTLD_GLOBAL)
    folder = Path(os.environ.get("MKLROOT", sys.prefix), "lib")
    return ctypes.CDLL(str(max(folder.glob("libmkl_rt.so*"))))


def call(name: str, *arguments: Any) -> None:
    pointers = [
        ctypes.c_void_p(a.ctypes.data) if isinstance(a, np.ndarray) else a for a in arguments
    ]
    if status := getattr(library(), f"mkl_sparse_{name}")(*pointers):
        raise RuntimeError(f"mkl_sparse_{name} gave the status {status}")


class MklProduct:
    """Multiplies a float64 matrix with square blocks by a row-major X, into `out`."""

    def __init__(self, matrix: Any, out: Any, takes_hints: bool) -> None:
        self._out, self._count, self._handle = out, out.shape[1], ctypes.c_void_p()
        self._held = matrix.indptr.astype("i"), matrix.indices.astype("i"), matrix.data
        starts, columns, values = self._held
        side = matrix.blocksize[0]
        grid = [extent // side for extent in matrix.shape]
        made = ctypes.byref(self._handle)
        call(
            "d_create_bsr",
            made,
            ZERO_BASED,
            ROW_MAJOR,
            *grid,
            side,
            starts,
            starts[1:],
            columns,
            values,
        )
        if takes_hints:
            kind, sizes = ("mv", ()) if self._count == 1 else ("mm", (ROW_MAJOR, self._count))
            call(
                f"set_{kind}_hint",
                self._handle,
                NOT_TRANSPOSED,
                Description(GENERAL),
                *sizes,
                EXPECTED_CALLS,
            )
            call("optimize", self._handle)

    def __call__(self, x: Any) -> Any:
        head = NOT_TRANSPOSED, ctypes.c_double(1), self._handle, Description(GENERAL)
        zero, count = ctypes.c_double(0), self._count
        if count == 1:
            call("d_mv", *head, x, zero, self._out)
        else:
            call("d_mm", *head, ROW_MAJOR, x, count, count, zero, self._out, count)
        return self._out

    def __del__(self) -> None:
        call("destroy", self._handle)
