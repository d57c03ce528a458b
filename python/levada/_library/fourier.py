"""Fourier transforms, on NumPy's pocketfft gufuncs. np.fft and scipy.fft share these."""

from typing import Any

import numpy as np

from levada._library import ufunc_loops
from levada._library.parts import axis_of

_POCKETFFT = "numpy.fft._pocketfft_umath/"
_WORK_PER_POINT = 5.0


def is_inverse(kind: str) -> bool:
    return kind[0] == "i"


def default_length(kind: str, extent: Any) -> Any:
    return 2 * (extent - 1) if kind in ("irfft", "hfft") else extent


def _scale(kind: str, n: Any, norm: Any, dtype: Any) -> Any:
    if norm == "ortho":
        return 1 / np.sqrt(dtype.type(n))
    if norm not in (None, "backward", "forward"):
        raise ValueError(f'Invalid norm value {norm}; should be "backward", "ortho" or "forward".')
    return 1 / dtype.type(n) if is_inverse(kind) != (norm == "forward") else dtype.type(1)


def transform(kind: str, a: Any, n: Any, axis: Any, norm: Any, order: str = "K") -> Any:
    """One of the six transforms along one axis, named as in np.fft, in a new array."""
    if n < 1:
        raise ValueError(f"Invalid number of FFT data points ({n}) specified.")
    given = np.result_type(a.real.dtype, 1.0)
    scale, axis = _scale(kind, n, norm, given), axis_of(axis, a.ndim)
    real, complex_ = np.promote_types(given, np.float32), np.promote_types(given, np.complex64)
    from_real, to_real = kind in ("rfft", "ihfft"), kind in ("irfft", "hfft")
    if from_real and a.dtype.kind == "c":
        raise TypeError(f"{kind} is not supported for complex input")
    shape = (*a.shape[:axis], n // 2 + 1 if from_real else n, *a.shape[axis + 1 :])
    result = np.empty_like(a, real if to_real else complex_, order, shape=shape)
    if a.shape[axis] == 0:  # the loops read at least one element
        result[...] = 0
    else:
        source = np.asarray(a.conj() if kind == "hfft" else a, real if from_real else complex_)
        rows = np.moveaxis(source, axis, -1), np.asarray(scale, real), np.moveaxis(result, axis, -1)
        _run(kind, rows, n)
    if kind == "ihfft":
        np.conjugate(result, result)
    return result.astype(given, copy=False) if to_real else result


def _run(kind: str, operands: Any, n: Any) -> None:
    work = _WORK_PER_POINT * n
    if kind not in ("rfft", "ihfft"):
        ufunc_loops.run(_POCKETFFT + ("irfft" if kind == "hfft" else kind), operands, work)
    elif n % 2 == 0:
        ufunc_loops.run(_POCKETFFT + "rfft_n_even", operands, work)
    else:
        ufunc_loops.run(_POCKETFFT + "rfft_n_odd", operands, work)


def lengths_and_axes(kind: str, a: Any, s: Any, axes: Any) -> Any:
    """What the `s` and `axes` of a transform over several axes come to."""
    axes = tuple(range(-(a.ndim if s is None else len(s)), 0) if axes is None else axes)
    if s is None:
        extents = tuple(a.shape[axis] for axis in axes)
        return extents[:-1] + tuple(default_length(kind, n) for n in extents[-1:]), axes
    if len(s) != len(axes):
        raise ValueError("Shape and axes have different lengths.")
    return tuple(a.shape[axis] if s[k] == -1 else s[k] for k, axis in enumerate(axes)), axes


def over_axes(one_axis: Any, kind: str, a: Any, lengths: Any, axes: Any, norm: Any) -> Any:
    """`kind` along the last of `axes`, and a complex transform along the others."""
    others = "ifft" if is_inverse(kind) else "fft"
    if not axes and kind == others:
        return a
    if kind in ("irfft", "hfft"):
        for n, axis in zip(lengths[:-1], axes[:-1]):
            a = one_axis(others, a, n, axis, norm)
        return one_axis(kind, a, lengths[-1], axes[-1], norm)
    a = one_axis(kind, a, lengths[-1], axes[-1], norm)
    for n, axis in zip(lengths[-2::-1], axes[-2::-1]):
        a = one_axis(others, a, n, axis, norm)
    return a
