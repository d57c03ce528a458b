"""`levada.sparse.plan`."""

import math
import numbers
import os
import sys
import threading
from typing import Any

import numpy as np

from levada import _core
from levada._explain import Explanation
from levada._options import resolve_one
from levada._sparse import matrices
from levada._sparse.device import LentOperands, has_device_array

# Whether each transposes, and whether it conjugates.
_MODES = {"N": (False, False), "T": (True, False), "C": (False, True), "H": (True, True)}
# From this size on, touching fresh pages would take a good part of the product's time.
_LEAST_POOLED_BYTES = 1 << 17
_OWN_PACKAGES = ("levada.", "scipy.")

_lock = threading.Lock()  # keeps a plan's copies in several types alike


class Plan:
    """A copy of a sparse matrix, ready for many products, and an operator for SciPy's solvers."""

    __array_ufunc__ = None  # so that `X @ plan` comes here
    ndim = 2

    def __init__(
        self, arrays: matrices.Arrays, dtype: np.dtype[Any], target: str, tf32: bool
    ) -> None:
        self._shape, self._blocksize, self._stored = arrays.shape, arrays.blocksize, dtype
        self._target, self._allows_tf32 = target, tf32
        self._data_shape = arrays.data.shape
        # A product with an X of a wider type needs a copy in that type.
        self._plans = {dtype: arrays.planned(dtype, target, tf32)}
        self._entries = int(arrays.indptr[-1])

    @property
    def shape(self) -> tuple[int, int]:
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """That of its products, which for float16 values is float32."""
        return _sum_type(self._stored)

    def apply(
        self, X: Any, *, alpha: complex = 1, beta: complex = 0, out: Any = None, mode: str = "N"
    ) -> Any:
        """Gives `beta * out + alpha * op(A) @ X`, in `out` if there is one.

        mode: op(A) is A for "N", its transpose for "T", its conjugate for "C", and both for "H".
        With `beta` zero, what `out` holds is ignored, NaNs too. With `alpha` zero, A and X are.
        """
        transposes, conjugates = _meaning_of(mode)
        if out is None and _number(beta, "beta") != 0:
            raise ValueError("beta scales what `out` holds, so it needs an `out`")
        if has_device_array(self._target, X, out):
            return self._apply_on_device(LentOperands(self._target, X, out), alpha, beta, mode)
        x, dtype, shape = self._operand(X, transposes, alpha, beta, out)
        y = _new_array(shape, _sum_type(dtype)) if out is None else _result(out, shape, dtype, beta)
        if out is not None and np.may_share_memory(x, y):
            x = x.copy()
        operands = _core.SparseOperands(
            math.prod(shape[1:]),
            _place(x),
            _place(y),
            complex(alpha),
            complex(beta),
            conjugates,
            False,
        )
        self._plan_for(dtype).apply(operands, transposes, self._site())
        if out is not None and y is not out:
            out[...] = y
        return y if out is None else out

    def update(self, data: Any) -> None:
        """Takes new values for the same pattern, in the order and shape of the matrix's `data`.

        Given the matrix itself, it first makes sure that the pattern is the same.
        """
        if hasattr(data, "tocsr"):
            given, own = matrices.arrays_of(data), self._own_arrays()
            if not (
                given[:2] == own[:2]
                and np.array_equal(given.indptr, own.indptr)
                and np.array_equal(given.indices[: self._entries], own.indices)
            ):
                raise ValueError("the matrix's pattern or its order has changed; make a new plan")
            data = given.data[: self._entries].reshape(-1, *self._data_shape[1:])
        data = np.asarray(data)
        if data.shape not in (self._data_shape, (self._entries, *self._data_shape[1:])):
            raise ValueError(
                f"the new values must have the shape {self._data_shape}, not {data.shape}"
            )
        matrices.inexact(data.dtype, "the values")
        values = matrices.converted(data, self._stored)
        with _lock:
            for dtype, plan in self._plans.items():
                held = matrices.converted(values, dtype)
                plan.update(held.ctypes.data)

    def explain(self, X: Any, *, mode: str = "N") -> str:
        """Which kernel a product with such an X runs, and how well that fills the machine."""
        transposes, conjugates = _meaning_of(mode)
        lent = LentOperands(self._target, X, None) if has_device_array(self._target, X) else None
        x, dtype, shape = self._operand(lent.x if lent else X, transposes, 1, 0, None)
        if lent:
            lent.require_usable(x)
        count = math.prod(shape[1:])
        place = _place(x, lent.x_address if lent else None)
        operands = _core.SparseOperands(count, place, (0, count, 1), 1, 0, conjugates, bool(lent))
        kernel = self._plan_for(dtype).explain(operands, transposes)
        return Explanation(f"{self!r}, times {count} columns of {dtype}.\n{kernel}")

    def __matmul__(self, X: Any) -> Any:
        return self.apply(X)

    def __rmatmul__(self, X: Any) -> Any:
        x = X if has_device_array(self._target, X) else _dense(X)
        if len(x.shape) not in (1, 2) or x.shape[-1] != self._shape[0]:
            rows, columns = self._shape
            raise ValueError(
                f"an array of shape {x.shape} cannot multiply a matrix of {rows} x {columns}"
            )
        return self.apply(x.T, mode="T").T

    @property
    def T(self) -> Any:
        return self._as_operator().T

    @property
    def H(self) -> Any:
        return self._as_operator().H

    def _as_operator(self) -> Any:
        from scipy.sparse.linalg import LinearOperator

        return LinearOperator(
            self.shape, self.matvec, self.rmatvec, self.matmat, self.dtype, self.rmatmat
        )

    def __call__(self, X: Any) -> Any:
        return self.apply(X)

    def matvec(self, x: Any) -> Any:
        return self.apply(x)

    def rmatvec(self, x: Any) -> Any:
        return self.apply(x, mode="H")

    dot, matmat, rmatmat = matvec, matvec, rmatvec

    def __repr__(self) -> str:
        (rows, columns), (height, width) = self._shape, self._blocksize
        blocks = f"{self._entries:,} blocks of {height} x {width}"
        return f"<plan for {self._target}: {rows} x {columns} {self._stored}, {blocks}>"

    def __reduce__(self) -> tuple[Any, ...]:
        arrays = self._own_arrays()
        data = arrays.data.reshape(self._entries, *self._data_shape[1:]).copy()
        arrays = arrays._replace(
            indptr=arrays.indptr.copy(), indices=arrays.indices.copy(), data=data
        )
        made = arrays, self._stored, self._target, self._allows_tf32
        return Plan, made, {"_data_shape": self._data_shape}

    def _apply_on_device(self, lent: LentOperands, alpha: complex, beta: complex, mode: str) -> Any:
        transposes, conjugates = _meaning_of(mode)
        x, dtype, shape = self._operand(lent.x, transposes, alpha, beta, lent.out)
        lent.require_usable(x, None if lent.out is None else _result(lent.out, shape, dtype, 0))
        y = lent.new_out(shape, _sum_type(dtype)) if lent.out is None else lent.out
        places = _place(x, lent.x_address), _place(y, lent.y_address)
        operands = _core.SparseOperands(
            math.prod(shape[1:]), *places, complex(alpha), complex(beta), conjugates, True
        )
        self._plan_for(dtype).apply(operands, transposes, self._site())
        return lent.result

    def _operand(
        self, X: Any, transposes: bool, alpha: Any, beta: Any, out: Any
    ) -> tuple[Any, np.dtype[Any], tuple[int, ...]]:
        """X as the kernel takes it, the type of the factors, and the shape of the result."""
        x = _dense(X)
        rows, columns = self._shape[::-1] if transposes else self._shape
        if x.ndim not in (1, 2) or len(x) != columns:
            raise ValueError(
                f"a matrix of {rows} x {columns} cannot multiply an array of shape {x.shape}"
            )
        matrices.inexact(x.dtype, "X")
        dtype = np.promote_types(self._stored, x.dtype)
        if _number(alpha, "alpha").imag or _number(beta, "beta").imag:
            dtype = np.promote_types(dtype, np.complex64)
        if isinstance(out, np.ndarray) and out.dtype.kind == "c":
            dtype = np.promote_types(dtype, np.complex64)
        if x.dtype != dtype or not _has_whole_strides(x):
            x = np.array(x, dtype, order="C")
        return x, dtype, (rows, *x.shape[1:])

    def _plan_for(self, dtype: np.dtype[Any]) -> _core.SparsePlan:
        if dtype not in self._plans:
            with _lock:
                made = self._own_arrays().planned(dtype, self._target, self._allows_tf32)
                self._plans.setdefault(dtype, made)
        return self._plans[dtype]

    def _own_arrays(self) -> matrices.Arrays:
        plan = self._plans[self._stored]
        return matrices.own_arrays(plan, self._shape, self._blocksize, self._stored)

    def _site(self) -> _core.SparseSite | None:
        """The user's line that has led to this product, if a profile wants to know."""
        if not _core.is_profiling():
            return None
        from levada._measure.descriptions import of_sparse_product

        frame = sys._getframe()
        while frame.f_back and frame.f_globals.get("__name__", "").startswith(_OWN_PACKAGES):
            frame = frame.f_back
        return of_sparse_product(frame, self._target)


def plan(A: Any, target: str | None = None, *, dtype: Any = None, tf32: bool = False) -> Plan:
    """Copies a SciPy matrix or array in CSR or BSR form, for repeated products.

    target: as for `levada.jit`. LEVADA_TARGET, then "cpu".
    dtype: what to keep the values in, such as float16, which SciPy lacks. A's own, or for integers
        float64.
    tf32: whether NVIDIA's tensor cores may round float32 factors to 11 bits.
    """
    arrays = matrices.arrays_of(A)
    own = matrices.inexact(arrays.data.dtype, "a matrix")
    stored = own if dtype is None else np.dtype(dtype)
    if stored not in matrices.DTYPES:
        raise TypeError(
            f"dtype must be float16, float32, float64, complex64 or complex128, not {stored}"
        )
    return Plan(arrays, stored, str(resolve_one("target", target)), bool(tf32))


def _dense(X: Any) -> Any:
    if hasattr(X, "tocsr") or hasattr(X, "matvec") or isinstance(X, np.ma.MaskedArray):
        raise TypeError(f"X must be a plain dense array, not a {type(X).__name__}")
    return np.asarray(X)


def _meaning_of(mode: str) -> tuple[bool, bool]:
    if not isinstance(mode, str) or mode not in _MODES:
        raise ValueError(f"mode must be 'N', 'T', 'C' or 'H', not {mode!r}")
    return _MODES[mode]


def _number(value: Any, name: str) -> complex:
    if isinstance(value, (np.ndarray, np.generic)) and value.ndim == 0:
        value = value.item()
    if not isinstance(value, (int, float, numbers.Number)):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}")
    return complex(value)  # type: ignore[arg-type]


def _sum_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.promote_types(dtype, np.float32)


def _new_array(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
    size = math.prod(shape) * dtype.itemsize
    if size < _LEAST_POOLED_BYTES:
        return np.empty(shape, dtype)
    return np.ndarray(shape, dtype, _core.untouched_bytes(size))


def _result(out: Any, shape: tuple[int, ...], dtype: np.dtype[Any], beta: complex) -> Any:
    """`out`, or a stand-in for it if a kernel cannot write there."""
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array, not a {type(out).__name__}")
    if out.shape != shape:
        raise ValueError(f"out must have the shape {shape}, not {out.shape}")
    if out.dtype != _sum_type(dtype):
        raise TypeError(f"out must be {_sum_type(dtype)}, as the product is, and not {out.dtype}")
    if not out.flags.writeable:
        raise ValueError("out is read-only")
    if _may_overlap_itself(out):
        raise ValueError("the elements of out overlap each other")
    return out if _has_whole_strides(out) else np.array(out) if beta else np.empty(shape, out.dtype)


def _may_overlap_itself(array: Any) -> bool:
    reach = array.itemsize
    for stride, extent in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if extent > 1 and stride < reach and array.size:
            return True
        reach += stride * (extent - 1)
    return False


def _has_whole_strides(array: Any) -> bool:
    return bool(array.flags.aligned and not any(n % array.itemsize for n in array.strides))


def _place(array: Any, device_address: int | None = None) -> tuple[int, int, int]:
    rows, columns = (*array.strides, array.itemsize)[:2]
    address = array.ctypes.data if device_address is None else device_address
    return address, rows // array.itemsize, columns // array.itemsize


def _renew_lock() -> None:
    global _lock
    _lock = threading.Lock()


os.register_at_fork(after_in_child=_renew_lock)
