"""Functions of single elements that are not plain ufuncs, and products of whole arrays."""

import math
from typing import Any

import numpy as np

from levada._library import implements
from levada._library.intrinsics import constant
from levada._library.reductions import into


@implements(np.real)
def real(val: Any) -> Any:
    return (np.asarray(val) if isinstance(val, (list, tuple)) else val).real


@implements(np.imag)
def imag(val: Any) -> Any:
    return (np.asarray(val) if isinstance(val, (list, tuple)) else val).imag


@implements(np.ndarray.conj, np.ndarray.conjugate)
def _conjugate_method(a: Any, /) -> Any:
    return np.conjugate(a) if a.dtype.kind == "c" else a


@implements(complex.conjugate)
def _conjugate(z: Any, /) -> Any:
    return complex(z.real, -z.imag)


@implements(np.angle)
def angle(z: Any, deg: bool = False) -> Any:
    z = np.asarray(z)
    radians = np.arctan2(z.imag, z.real) if z.dtype.kind == "c" else np.arctan2(0, z)
    return radians * (180 / math.pi) if deg else radians


@implements(np.round, np.around, np.ndarray.round)
def round_(a: Any, decimals: int = 0, out: Any = None) -> Any:
    a, digits = np.asarray(a), constant(decimals)
    if a.dtype.kind == "c":
        result = np.empty_like(a)
        result.real[...], result.imag[...] = round_(a.real, digits), round_(a.imag, digits)
        return into(out, result if a.ndim else result[()])
    if a.dtype.kind in "iu" and digits >= 0:
        return into(out, +a)
    scale = 10.0 ** abs(digits)
    if digits < 0:
        return into(out, (np.rint(a / scale) * scale).astype(a.dtype))
    return into(out, np.rint(a * scale) / scale if digits else np.rint(a))


@implements(np.ndarray.clip)
def _clip_method(a: Any, /, min: Any = None, max: Any = None, out: Any = None) -> Any:
    return np.clip(a, min, max, out)


@implements(np.outer)
def outer(a: Any, b: Any, out: Any = None) -> Any:
    return np.multiply(np.ravel(a)[:, None], np.ravel(b), out)


def outer_with(ufunc: Any, a: Any, b: Any, /, *, out: Any = None, dtype: Any = None) -> Any:
    b = np.asarray(b)
    return ufunc(np.asarray(a)[(...,) + (None,) * b.ndim], b, out=out, dtype=dtype)


@implements(np.vdot)
def vdot(a: Any, b: Any, /) -> Any:
    return np.dot(np.ravel(a).conj(), np.ravel(b))


@implements(np.trace, np.ndarray.trace)
def trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Any:
    return np.diagonal(a, offset, axis1, axis2).sum(-1, dtype)
