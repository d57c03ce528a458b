"""Functions of single elements that are not plain ufuncs."""

import math
from typing import Any

import numpy as np

from levada._library import implements, releases
from levada._library.intrinsics import constant
from levada._library.parts import along, axis_of, into, scalar_or_array


@implements(np.real)
def real(val: Any) -> Any:
    return (np.asarray(val) if isinstance(val, (list, tuple)) else val).real


@implements(np.imag)
def imag(val: Any) -> Any:
    return (np.asarray(val) if isinstance(val, (list, tuple)) else val).imag


@implements(np.ndarray.conj, np.ndarray.conjugate)
def _conjugate_method(a: Any, /) -> Any:
    return np.conjugate(a) if a.dtype.kind == "c" else a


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
        return into(out, a if a.ndim and not releases.ROUND_COPIES_INTEGERS else +a)
    if digits == 0:
        return np.rint(a, out)
    if a.dtype.kind == "b":
        raise TypeError("Cannot round an array of bools to decimals")
    scale = 10.0 ** abs(digits)
    rounded = np.rint(a / scale) * scale if digits < 0 else np.rint(a * scale) / scale
    return into(out, rounded.astype(a.dtype, "F" if a.flags.fnc else "C"))


@implements(np.fix)
def fix(x: Any, out: Any = None) -> Any:
    return np.trunc(x, out=out)


@implements(np.sinc)
def sinc(x: Any) -> Any:
    angles = math.pi * np.asarray(x)
    tiny = np.finfo(angles.dtype).eps if angles.dtype.kind == "f" else 1e-20
    safe = np.where(angles == 0, tiny, angles)
    return np.sin(safe) / safe


@implements(np.nan_to_num)
def nan_to_num(
    x: Any, copy: Any = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    result = np.array(x, copy=copy)
    if result.dtype.kind in "fc":
        limits = np.finfo(result.dtype)
        for part in (result.real, result.imag) if result.dtype.kind == "c" else (result,):
            mended = part.copy("K")
            np.copyto(mended, nan, where=np.isnan(part))
            np.copyto(mended, limits.max if posinf is None else posinf, where=part == math.inf)
            np.copyto(mended, limits.min if neginf is None else neginf, where=part == -math.inf)
            part[...] = mended
    return scalar_or_array(result)


@implements(np.real_if_close)
def real_if_close(a: Any, tol: Any = 100) -> Any:
    a = np.asarray(a)
    if a.dtype.kind != "c":
        return a
    limit = np.finfo(a.dtype).eps * tol if tol > 1 else tol
    return a.real if np.all(abs(a.imag) < limit) else a


@implements(np.unwrap)
def unwrap(p: Any, discont: Any = None, axis: int = -1, *, period: Any = math.tau) -> Any:
    p = np.asarray(p)
    if releases.UNWRAP_CONVERTS_FIRST:
        p = np.asarray(p, np.result_type(p, period))
    k = axis_of(axis, p.ndim)
    later = along(k, slice(1, None))
    jumps = p[later] - p[along(k, slice(-1))]
    kind = np.result_type(jumps, period)
    is_whole = kind.kind in "iu"
    half = period // 2 if is_whole else period / 2
    wrapped = (jumps + half) % period - half
    # A jump of just half a period keeps its direction.
    is_tie = (wrapped == -half) & (jumps > 0) & (not is_whole or period % 2 == 0)
    is_small = abs(jumps) < (period / 2 if discont is None else discont)
    corrections = np.where(is_small, 0, np.where(is_tie, half, wrapped) - jumps)
    result = p.astype(kind)
    result[later] = p[later] + corrections.cumsum(k)
    return result


@implements(np.ndarray.clip)
def _clip_method(a: Any, /, min: Any = None, max: Any = None, out: Any = None) -> Any:
    return np.clip(a, min, max, out)
