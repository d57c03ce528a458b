"""Operators that map elements to an element."""

import functools
import math
from typing import Any

import torch

from levada._torch.numbers import (
    Number,
    exp,
    is_nan,
    maximum,
    minimum,
    number,
    sqrt,
    tanh,
    tasklet,
    ufunc,
    where,
)
from levada._torch.operators.registry import Kind, aten, lowers
from levada._torch.writing import NotCovered, writer

pointwise = functools.partial(lowers, kind=Kind.POINTWISE)
comparison = functools.partial(lowers, kind=Kind.COMPARISON)

_AS_IN_NUMPY = """bitwise_and bitwise_or bitwise_xor ceil copysign cos cosh exp exp2 expm1 floor
fmax fmin gcd hypot log log10 log1p log2 logical_and logical_not logical_or logical_xor
maximum minimum nextafter reciprocal sin sinh sqrt tan tanh trunc"""
_RENAMED = {
    "abs": "absolute",
    "bitwise_left_shift": "left_shift",
    "bitwise_not": "invert",
    "bitwise_right_shift": "right_shift",
    "__lshift__": "left_shift",
    "__rshift__": "right_shift",
    "mul": "multiply",
    "neg": "negative",
} | {f"a{name}": f"arc{name}" for name in ("cos", "cosh", "sin", "sinh", "tan", "tan2", "tanh")}
_COMPARISONS = {
    "eq": "equal",
    "ge": "greater_equal",
    "gt": "greater",
    "le": "less_equal",
    "lt": "less",
    "ne": "not_equal",
    "isinf": "isinf",
    "isnan": "isnan",
}

for _name, _ufunc in ({name: name for name in _AS_IN_NUMPY.split()} | _RENAMED).items():
    pointwise(getattr(aten, _name))(functools.partial(ufunc, _ufunc))
for _name, _ufunc in _COMPARISONS.items():
    comparison(getattr(aten, _name))(functools.partial(ufunc, _ufunc))
for _name, _tasklet in {"erf": "erf", "erfc": "erfc", "lgamma": "log_gamma"}.items():
    pointwise(getattr(aten, _name))(functools.partial(tasklet, _tasklet))


@pointwise(aten.clone, aten._to_copy, aten.lift_fresh_copy, torch.ops.prims.convert_element_type)
def identity(x: Number, *_: Any) -> Number:
    return x


@pointwise(aten.copy.default, aten.fill, aten.full_like)
def replaced(_: Number, source: Number, *__: Any) -> Number:
    return source


@pointwise(aten.add)
def add(x: Number, y: Number, alpha: Number | None = None) -> Number:
    return x + _scaled(y, alpha)


@pointwise(aten.sub)
def sub(x: Number, y: Number, alpha: Number) -> Number:
    return x - _scaled(y, alpha)


def _scaled(x: Number, alpha: Number | None) -> Number:
    return x if alpha is None or alpha.literal == 1 else x * alpha


def _check_divisor(y: Number) -> None:
    if not y.is_float:
        writer().builder.check((~y.equals(0)).value, "RuntimeError", "ZeroDivisionError")


@pointwise(aten.div, aten.true_divide)
def div(x: Number, y: Number, rounding: str | None = None) -> Number:
    if rounding is None:
        return x / y
    if rounding == "trunc" and x.is_float:
        return ufunc("trunc", x / y)
    _check_divisor(y)
    return ufunc("floor_divide", x if rounding == "floor" else x - ufunc("fmod", x, y), y)


@pointwise(aten.remainder)
def remainder(x: Number, y: Number) -> Number:
    _check_divisor(y)
    rest = ufunc("fmod", x, y)  # a zero keeps the sign of `x`, unlike in NumPy
    return where(rest.equals(0) | (rest < 0).equals(y < 0), rest, rest + y)


@pointwise(aten.fmod)
def fmod(x: Number, y: Number) -> Number:
    _check_divisor(y)
    return ufunc("fmod", x, y)


@pointwise(aten.pow.Tensor_Tensor, aten.pow.Scalar)
def power(x: Number, y: Number) -> Number:
    if x.dtype == "bool":
        return x | ~y
    if x.is_float or x.dtype == "uint8":
        return tasklet("power", x, y)
    return tasklet("power", x, where((y < 0) & abs(x).equals(1), y & 1, y))


@pointwise(aten.pow.Tensor_Scalar)
def power_by_number(x: Number, y: Number) -> Number:
    """PyTorch takes the same shortcuts."""
    if not x.is_float and (y.literal is None or y.literal < 0):
        raise NotCovered("for integers, with an exponent that may be negative")
    shortcuts = {1: lambda: x, 2: lambda: x * x, 3: lambda: x * x * x, 0.5: lambda: sqrt(x)}
    if abs(y.literal or 0) not in shortcuts or y.literal == -3:
        return power(x, y)
    positive = shortcuts[abs(y.literal)]()
    return positive if y.literal > 0 else 1 / positive


@pointwise(aten.rsqrt)
def rsqrt(x: Number) -> Number:
    return 1 / sqrt(x)


@pointwise(aten.round.default)
def rounded(x: Number) -> Number:
    return ufunc("rint", x) if x.is_float else x


@pointwise(aten.round.decimals)
def rounded_to_decimals(x: Number, decimals: int) -> Number:
    scale = 10.0 ** abs(decimals)
    return rounded(x * scale) / scale if decimals >= 0 else rounded(x / scale) * scale


@pointwise(aten.sign)
def sign(x: Number) -> Number:
    return x if x.dtype == "bool" else (x > 0).to(x.dtype) - (x < 0).to(x.dtype)


@comparison(aten.signbit)
def signbit(x: Number) -> Number:
    return ufunc("signbit", x) if x.is_float else x < 0


@pointwise(aten.where.self)
def choose(condition: Number, x: Number, y: Number) -> Number:
    return where(condition, x, y)


@pointwise(aten.clamp, aten.hardtanh)
def clamp(x: Number, low: Number | None, high: Number | None) -> Number:
    """Against a literal, one comparison keeps a NaN."""
    if low is not None:
        x = where(x < low, low, x) if _is_ordinary(low) else maximum(x, low)
    if high is not None:
        x = where(x > high, high, x) if _is_ordinary(high) else minimum(x, high)
    return x


def _is_ordinary(bound: Number) -> bool:
    return bound.literal is not None and not math.isnan(bound.literal)


@pointwise(aten.relu)
def relu(x: Number) -> Number:
    return clamp(x, number(0, x.dtype), None)


@pointwise(aten.leaky_relu)
def leaky_relu(x: Number, slope: Number) -> Number:
    return where(x > 0, x, x * slope)


@pointwise(aten.elu)
def elu(x: Number, alpha: Number, scale: Number, input_scale: Number) -> Number:
    below = ufunc("expm1", where(x > 0, 0, x) * input_scale) * (alpha * scale)
    return where(x > 0, x * scale, below)


@pointwise(aten.sigmoid)
def sigmoid(x: Number) -> Number:
    return 1 / (1 + exp(-x))


@pointwise(aten.silu)
def silu(x: Number) -> Number:
    return x / (1 + exp(-x))


@pointwise(aten.gelu)
def gelu(x: Number, approximate: str) -> Number:
    if approximate == "tanh":
        return 0.5 * x * (1 + tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * (x * x * x))))
    return 0.5 * x * (1 + tasklet("erf", x * math.sqrt(0.5)))


@pointwise(aten.nan_to_num)
def nan_to_num(x: Number, nan: float | None, high: float | None, low: float | None) -> Number:
    if not x.is_float:
        return x
    most = ufunc("nextafter", number(math.inf, x.dtype), 0)
    finite = where(x.equals(math.inf), most if high is None else high, x)
    finite = where(x.equals(-math.inf), -most if low is None else low, finite)
    return where(is_nan(x), 0 if nan is None else nan, finite)
