"""scipy.special. Every ufunc runs SciPy's own loop, except a few that are better fused."""

import functools
import math
from typing import Any

import numpy as np
from scipy import special

from levada._core import Refusal
from levada._library import implements, ufunc_loops
from levada._library.intrinsics import setting
from levada._library.parts import scalar_or_array

_PUBLIC, _PRIVATE = "scipy.special/", "scipy.special._ufuncs/"
_SQRT_HALF = math.sqrt(0.5)


def _reports_errors() -> bool:
    actions = special.geterr()
    actions.pop("memory", None)  # which raises by default
    return "raise" in actions.values() or "warn" in actions.values()


def _require_silence() -> None:
    if setting(_reports_errors):
        raise Refusal(
            "scipy.special.errstate or seterr asks to raise or warn on an error, which compiled "
            "code does not detect"
        )


def _elementwise(name: str, *inputs: Any) -> Any:
    _require_silence()
    return ufunc_loops.elementwise(name, *inputs)


def _each(function: Any, x: Any) -> Any:
    """A function of Python floats, on every element."""
    if x.ndim == 0:
        return x.dtype.type(function(x[()]))
    result = np.empty_like(x)
    _fill(function, x, result)
    return result


def _fill(function: Any, x: Any, result: Any) -> None:
    for k in range(len(x)):
        if x.ndim == 1:
            result[k] = function(x[k])
        else:
            _fill(function, x[k], result[k])


def _times(x: Any, y: Any, logarithm: Any) -> Any:
    return np.where((x == 0) & ~np.isnan(y), 0, x * logarithm)


def _logit(p: Any) -> Any:
    """Near one half, the quotient would lose the digits that matter."""
    twice = 2 * (p - 0.5)
    return np.where((p < 0.3) | (p > 0.65), np.log(p / (1 - p)), np.log1p(twice / (1 - p)))


def _written_out(name: str, x: Any, y: Any = None) -> Any:
    if name == "erf":
        return _each(math.erf, x)
    if name == "erfc":
        return _each(math.erfc, x)
    if name == "ndtr":
        return _each(lambda value: 0.5 * math.erfc(float(value) * -_SQRT_HALF), x)
    if name == "expit":
        return 1 / (1 + np.exp(-x))
    if name == "log_expit":
        return np.minimum(x, -0.0) - np.log1p(np.exp(-abs(x)))
    if name == "logit":
        return _logit(x)
    if name == "entr":
        return np.where(x < 0, -np.inf, np.where(x == 0, 0, -x * np.log(x)))
    return _times(x, y, np.log(y) if name == "xlogy" else np.log1p(y))


_WRITTEN_OUT = ("erf", "erfc", "ndtr", "expit", "log_expit", "logit", "entr", "xlogy", "xlog1py")


def _ufunc(name: str, *inputs: Any, out: Any = None) -> Any:
    dtypes = ufunc_loops.loop_dtypes(_PUBLIC + name, *inputs)
    if name in _WRITTEN_OUT and dtypes[0].kind == "f":
        _require_silence()
        result = _written_out(name, *[np.asarray(x, dtypes[0]) for x in inputs])
        result = scalar_or_array(result) if isinstance(result, np.ndarray) else result
    else:
        result = _elementwise(_PUBLIC + name, *inputs)
    if out is not None and isinstance(result, tuple):
        raise Refusal(f"scipy.special.{name} is not supported with `out`")
    return result if out is None else np.positive(result, out=out)


for _name, _member in vars(special).items():
    if isinstance(_member, np.ufunc) and _member.signature is None:
        _own_name = _member.__name__ if _member.__name__ in _WRITTEN_OUT else _name
        implements(_member)(functools.partial(_ufunc, _own_name))


@implements(special.zeta)
def zeta(x: Any, q: Any = None) -> Any:
    if q is None:
        return _elementwise(_PRIVATE + "_riemann_zeta", x)
    return _elementwise(_PRIVATE + "_zeta", x, q)


@implements(special.polygamma)
def polygamma(n: Any, x: Any) -> Any:
    n, x = np.asarray(n), np.asarray(x)
    higher = (-1.0) ** (n + 1) * special.gamma(n + 1.0) * zeta(n + 1, x)
    return np.where(n == 0, special.psi(x), higher)


def _spherical(name: str, parity: Any, n: Any, z: Any, derivative: bool = False) -> Any:
    """The loops take a real argument to be positive. Each function is even or odd."""
    n, z = np.asarray(n, np.long), np.asarray(z)
    loop = _PRIVATE + "_" + name + ("_d" if derivative else "")
    if z.dtype.kind == "c":
        return _elementwise(loop, n, z)
    values = _elementwise(loop, n, abs(z))
    is_odd = (n + parity + derivative) % 2 == 1
    result = np.empty_like(np.broadcast_to(z >= 0, values.shape), values.dtype)  # SciPy's order
    result[...] = np.where(is_odd & (z < 0), -values, values)
    return scalar_or_array(result)


for _name, _parity in (("spherical_jn", 0), ("spherical_yn", 1), ("spherical_in", 0)):
    implements(getattr(special, _name))(functools.partial(_spherical, _name, _parity))


@implements(special.comb)
def comb(N: Any, k: Any, *, exact: bool = False, repetition: bool = False) -> Any:
    if exact:
        raise Refusal("scipy.special.comb is not supported with `exact`, which needs large ints")
    N, k = np.asarray(N), np.asarray(k)
    if repetition:
        return scalar_or_array(np.where((k == 0) & (N >= 0), 1, special.binom(N + k - 1, k)))
    return scalar_or_array(np.where((k <= N) & (N >= 0) & (k >= 0), special.binom(N, k), 0))


@implements(special.factorial)
def factorial(n: Any, exact: bool = False) -> Any:
    given = np.asarray(n)
    if exact or given.dtype.kind not in "iuf":
        raise Refusal("scipy.special.factorial is supported for real numbers, without `exact`")
    if not (given.ndim or isinstance(n, np.ndarray)):
        if n < 0 or n in (0, 1) or np.isnan(n):
            return np.float64(n if np.isnan(n) else n >= 0)
        return special.gamma(n + 1)
    if given.size == 0:
        return given
    return np.where(given < 0, 0, special.gamma(given + 1)).astype(np.float64, "C")


@implements(special.softmax)
def softmax(x: Any, axis: Any = None) -> Any:
    x = np.asarray(x)
    weights = np.exp(x - np.max(x, axis, keepdims=True))
    return weights / np.sum(weights, axis, keepdims=True)


@implements(special.log_softmax)
def log_softmax(x: Any, axis: Any = None) -> Any:
    x = np.asarray(x)
    top = np.max(x, axis, keepdims=True)
    shifted = x - np.where(np.isfinite(top), top, 0)
    return shifted - np.log(np.sum(np.exp(shifted), axis, keepdims=True))


@implements(special.logsumexp)
def logsumexp(
    a: Any, axis: Any = None, b: Any = None, keepdims: bool = False, return_sign: bool = False
) -> Any:
    given = [x if isinstance(x, (int, float)) else np.asarray(x) for x in (a, b) if x is not None]
    dtype = np.result_type(*given, 1.0)
    if dtype.kind == "c":
        raise Refusal("scipy.special.logsumexp is not supported for complex numbers")
    a, weights = np.atleast_1d(np.asarray(a, dtype)), np.asarray(1 if b is None else b, dtype)
    if b is not None:
        a = np.where(weights == 0, -np.inf, a)
    top = np.max(a, axis, keepdims=True, initial=-np.inf)
    shift = np.where(np.isfinite(top), top, 0)
    # The largest terms are summed apart, so that the logarithm keeps what the others add.
    terms, is_top = weights * np.exp(a - shift), a == top
    most = np.sum(np.where(is_top, terms, 0), axis, keepdims=True)
    rest = np.sum(np.where(is_top, 0, terms), axis, keepdims=True)
    is_small = abs(rest) < abs(most)
    base, ratio = np.where(is_small, most, most + rest), np.where(is_small, rest / most, 0)
    result, sign = (
        np.log1p(ratio) + np.log(abs(base) if return_sign else base) + shift,
        np.sign(base),
    )
    if a.size == 0:
        sign[...] = -1
    if not keepdims:
        axes = tuple(range(a.ndim)) if axis is None else axis
        result, sign = [scalar_or_array(np.squeeze(each, axes)) for each in (result, sign)]
    return (result, sign) if return_sign else result
