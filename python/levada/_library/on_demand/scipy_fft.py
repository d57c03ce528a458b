"""scipy.fft. Its results are in C order. `workers` and `overwrite_x` are hints, and go unused."""

import functools
from typing import Any

import numpy as np
import scipy.fft

from levada._library import fourier, implements
from levada._library.on_demand import numpy_fft
from levada._library.parts import along, axis_of


def _floating(x: Any) -> Any:
    x = np.asarray(x)
    return np.asarray(x, np.promote_types(x.dtype, np.float32) if x.dtype.kind in "fc" else float)


def _transform(kind: str, x: Any, n: Any, axis: Any, norm: Any) -> Any:
    if x.dtype.kind == "c" or kind not in ("fft", "ifft"):
        return fourier.transform(kind, x, n, axis, norm, "C")
    # The spectrum of real data is symmetric, which halves the work.
    half = fourier.transform("rfft" if kind == "fft" else "ihfft", x, n, axis, norm, "C")
    axis, known = axis_of(axis, x.ndim), n // 2 + 1
    whole = np.empty((*x.shape[:axis], n, *x.shape[axis + 1 :]), half.dtype)
    whole[along(axis, slice(known))] = half
    whole[along(axis, slice(known, None))] = half[along(axis, slice(n - known, 0, -1))].conj()
    return whole


def _one_axis(
    kind: str,
    x: Any,
    n: Any = None,
    axis: int = -1,
    norm: Any = None,
    overwrite_x: bool = False,
    workers: Any = None,
) -> Any:
    x = _floating(x)
    length = fourier.default_length(kind, x.shape[axis]) if n is None else n
    return _transform(kind, x, length, axis, norm)


def _many_axes(
    kind: str,
    x: Any,
    s: Any = None,
    axes: Any = None,
    norm: Any = None,
    overwrite_x: bool = False,
    workers: Any = None,
) -> Any:
    a = _floating(x)
    s, axes = [(each,) if isinstance(each, (int, np.integer)) else each for each in (s, axes)]
    named = tuple(range(-(a.ndim if s is None else len(s)), 0) if axes is None else axes)
    if any(not -a.ndim <= axis < a.ndim for axis in named):
        raise ValueError("axes exceeds dimensionality of input")
    if any((axis - other) % a.ndim == 0 for k, axis in enumerate(named) for other in named[:k]):
        raise ValueError("all axes must be unique")
    if not named:
        if kind in ("fft", "ifft"):
            return x
        raise ValueError("at least 1 axis must be transformed")
    lengths, named = fourier.lengths_and_axes(kind, a, s, named)
    return fourier.over_axes(_transform, kind, a, lengths, named, norm)


def _two_axes(
    kind: str, x: Any, s: Any = None, axes: Any = (-2, -1), *more: Any, **named: Any
) -> Any:
    return _many_axes(kind, x, s, axes, *more, **named)


for _kind in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft"):
    for _suffix, _function in (("", _one_axis), ("2", _two_axes), ("n", _many_axes)):
        implements(getattr(scipy.fft, _kind + _suffix))(functools.partial(_function, _kind))
for _name in ("fftfreq", "rfftfreq", "fftshift", "ifftshift"):
    implements(getattr(scipy.fft, _name))(getattr(numpy_fft, _name))
