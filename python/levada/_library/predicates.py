"""Questions about values and their types."""

import math
from typing import Any

import numpy as np

from levada._library import implements


def _numeric(value: Any) -> Any:
    """An array, or else a Python number, which stays weak in promotion."""
    return value if type(value) in (bool, int, float, complex) else np.asarray(value)


@implements(np.isclose)
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    x, y = _numeric(a), _numeric(b)
    y = y.astype(np.result_type(y, 1.0), copy=False) if isinstance(y, np.ndarray) else y * 1.0
    is_near = np.less_equal(abs(x - y), _numeric(atol) + _numeric(rtol) * abs(y))
    result = (is_near & np.isfinite(y)) | (x == y)
    return result | (np.isnan(x) & np.isnan(y)) if equal_nan else result


@implements(np.allclose)
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> bool:
    return bool(np.all(isclose(a, b, rtol, atol, equal_nan)))


@implements(np.array_equal)
def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    x, y = np.asarray(a1), np.asarray(a2)
    if x.shape != y.shape:
        return False
    return bool(np.all((x == y) | (np.isnan(x) & np.isnan(y)) if equal_nan else x == y))


@implements(np.array_equiv)
def array_equiv(a1: Any, a2: Any) -> bool:
    x, y = np.asarray(a1), np.asarray(a2)
    for n, m in zip(x.shape[::-1], y.shape[::-1]):
        if n != m and n != 1 and m != 1:
            return False
    return bool(np.all(x == y))


def _is_infinity(x: Any, infinity: float, out: Any) -> Any:
    if iscomplexobj(x):
        raise TypeError("This operation is not supported for complex values")
    return np.equal(x, infinity, out)


@implements(np.isposinf)
def isposinf(x: Any, out: Any = None) -> Any:
    return _is_infinity(x, math.inf, out)


@implements(np.isneginf)
def isneginf(x: Any, out: Any = None) -> Any:
    return _is_infinity(x, -math.inf, out)


@implements(np.isreal)
def isreal(x: Any) -> Any:
    return np.imag(x) == 0


@implements(np.iscomplex)
def iscomplex(x: Any) -> Any:
    x = np.asarray(x)
    return x.imag != 0 if x.dtype.kind == "c" else np.zeros(x.shape, bool)[()]


@implements(np.iscomplexobj)
def iscomplexobj(x: Any) -> bool:
    return np.asarray(x).dtype.kind == "c"


@implements(np.isrealobj)
def isrealobj(x: Any) -> bool:
    return not iscomplexobj(x)


@implements(np.isscalar)
def isscalar(element: Any) -> bool:
    return isinstance(element, (int, float, complex, str, bytes, np.generic))


@implements(np.isfortran)
def isfortran(a: Any) -> Any:
    return a.flags.fnc
