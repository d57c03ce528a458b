"""A SciPy matrix's arrays, checked as far as their shapes and types go."""

import ctypes
import math
from typing import Any, NamedTuple

import numpy as np

from levada import _core

# In the order of `sparse::Type`.
DTYPES = tuple(map(np.dtype, "efdFD"))


class Arrays(NamedTuple):
    shape: tuple[int, int]
    blocksize: tuple[int, int]
    indptr: Any
    indices: Any
    data: Any

    def planned(self, dtype: np.dtype[Any], target: str, allows_tf32: bool) -> _core.SparsePlan:
        (rows, columns), (height, width) = self.shape, self.blocksize
        index = np.dtype("i4" if self.indptr.dtype == self.indices.dtype == "i4" else "i8")
        held = [np.require(a, index, ["C", "A"]) for a in (self.indptr, self.indices)]
        held.append(converted(self.data, dtype))
        starts, places, values = (array.ctypes.data for array in held)
        grid = rows // height, columns // width, height, width
        capacity = min(len(self.indices), len(self.data))
        return _core.SparsePlan(
            DTYPES.index(dtype),
            grid,
            index.itemsize,
            starts,
            places,
            values,
            capacity,
            target,
            allows_tf32,
        )


def arrays_of(matrix: Any) -> Arrays:
    form = getattr(matrix, "format", None)
    if form not in ("csr", "bsr"):
        remedy = "; convert it with .tocsr() or .tobsr()" if hasattr(matrix, "tocsr") else ""
        raise TypeError(
            f"a plan takes a SciPy matrix in CSR or BSR form, not a {type(matrix).__name__}{remedy}"
        )
    if len(matrix.shape) != 2:
        raise ValueError(f"a plan takes a matrix, not an array of shape {matrix.shape}")
    indptr, indices, data = map(np.asarray, (matrix.indptr, matrix.indices, matrix.data))
    for name, array in (("indptr", indptr), ("indices", indices)):
        if array.ndim != 1 or array.dtype.kind not in "iu":
            raise ValueError(
                f"{name} must be a vector of integers, not {array.dtype}{list(array.shape)}"
            )
    if data.ndim != (3 if form == "bsr" else 1):
        raise ValueError(f"the data of a {form.upper()} matrix cannot have the shape {data.shape}")
    (rows, columns), (height, width) = map(int, matrix.shape), data.shape[1:] or (1, 1)
    if not height or not width or rows % height or columns % width:
        raise ValueError(f"blocks of {height} x {width} do not tile a matrix of {rows} x {columns}")
    if len(indptr) != rows // height + 1:
        raise ValueError(f"indptr has {len(indptr)} items, and not {rows // height + 1}")
    return Arrays((rows, columns), (height, width), indptr, indices, data)


def own_arrays(
    plan: _core.SparsePlan, shape: tuple[int, int], blocksize: tuple[int, int], dtype: np.dtype[Any]
) -> Arrays:
    """Views of a plan's own copy, which must outlive them."""

    def view(address: int, kind: np.dtype[Any], *extents: int) -> Any:
        memory = (ctypes.c_char * (math.prod(extents) * kind.itemsize)).from_address(address)
        return np.frombuffer(memoryview(memory), kind).reshape(extents)

    index_bytes, starts, columns, values = plan.addresses()
    index = np.dtype(f"i{index_bytes}")
    indptr = view(starts, index, shape[0] // blocksize[0] + 1)
    entries = int(indptr[-1])
    return Arrays(
        shape,
        blocksize,
        indptr,
        view(columns, index, entries),
        view(values, dtype, entries, *blocksize),
    )


def inexact(dtype: np.dtype[Any], what: str) -> np.dtype[Any]:
    """The type that a plan keeps such numbers in."""
    found = np.dtype(float) if dtype.kind in "biu" else dtype.newbyteorder("=")
    if found not in DTYPES:
        raise TypeError(
            f"{what} must be float16, float32, float64, complex64 or complex128, not {dtype}"
        )
    return found


def converted(data: Any, dtype: np.dtype[Any]) -> Any:
    if data.dtype.kind == "c" and dtype.kind != "c":
        raise TypeError(f"complex values cannot go into a plan of {dtype}")
    return np.require(data, dtype, ["C", "A"])
