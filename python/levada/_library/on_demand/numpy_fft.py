"""np.fft."""

import functools
from typing import Any

import numpy as np

from levada._core import Refusal
from levada._library import fourier, implements
from levada._library.intrinsics import iota


def _one_axis(
    kind: str, a: Any, n: Any = None, axis: int = -1, norm: Any = None, out: Any = None
) -> Any:
    a = np.asarray(a)
    length = fourier.default_length(kind, a.shape[axis]) if n is None else n
    result = fourier.transform(kind, a, length, axis, norm)
    if out is None:
        return result
    if kind == "hfft" or out.dtype != result.dtype:
        raise Refusal(f"np.fft.{kind} does not support this `out`; assign its result instead")
    if out.ndim != result.ndim or out.shape[axis] != result.shape[axis]:
        raise ValueError("output array has wrong shape.")
    out[...] = result
    return out


def _many_axes(kind: str, a: Any, s: Any = None, axes: Any = None, norm: Any = None) -> Any:
    a = np.asarray(a)
    lengths, axes = fourier.lengths_and_axes(kind, a, s, axes)
    return fourier.over_axes(fourier.transform, kind, a, lengths, axes, norm)


def _two_axes(kind: str, a: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None) -> Any:
    return _many_axes(kind, a, s, axes, norm)


for _kind in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft"):
    implements(getattr(np.fft, _kind))(functools.partial(_one_axis, _kind))
for _kind in ("fft", "ifft", "rfft", "irfft"):
    implements(getattr(np.fft, _kind + "2"))(functools.partial(_two_axes, _kind))
    implements(getattr(np.fft, _kind + "n"))(functools.partial(_many_axes, _kind))


def _frequency_step(n: Any, d: Any) -> Any:
    if not isinstance(n, (int, np.integer)):
        raise ValueError("n should be an integer")
    return 1.0 / (n * d)


@implements(np.fft.fftfreq)
def fftfreq(n: Any, d: Any = 1.0) -> Any:
    step, n = _frequency_step(n, d), int(n)
    if n < 0:
        raise ValueError("negative dimensions are not allowed")
    k = iota(n)
    return np.where(k <= (n - 1) // 2, k, k - n) * step


@implements(np.fft.rfftfreq)
def rfftfreq(n: Any, d: Any = 1.0) -> Any:
    step = _frequency_step(n, d)
    return iota(int(n) // 2 + 1) * step


def _shifted(x: Any, axes: Any, is_inverse: bool) -> Any:
    x = np.asarray(x)
    if axes is None:
        axes = tuple(range(x.ndim))
    axes = tuple(axes) if isinstance(axes, (tuple, list)) else (axes,)
    shifts = tuple(-(x.shape[axis] // 2) if is_inverse else x.shape[axis] // 2 for axis in axes)
    return np.roll(x, shifts, axes)


@implements(np.fft.fftshift)
def fftshift(x: Any, axes: Any = None) -> Any:
    return _shifted(x, axes, False)


@implements(np.fft.ifftshift)
def ifftshift(x: Any, axes: Any = None) -> Any:
    return _shifted(x, axes, True)
