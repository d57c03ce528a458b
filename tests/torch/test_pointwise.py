"""Pointwise operators, on ordinary and special values and in each dtype."""

import functools
import math

import pytest
import torch
import torch.nn.functional as F
from eager_mode import agree, compiled

SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.5, 2.0, math.inf, -math.inf, math.nan]
UNARY = """abs acos acosh asin asinh atan atanh ceil cos cosh erf erfc exp exp2 expm1 floor frac
isfinite isinf isnan lgamma log log10 log1p log2 logical_not nan_to_num neg reciprocal relu round
rsqrt sigmoid sign signbit sin sinh sqrt square tan tanh trunc""".split()
BINARY = """add atan2 copysign div eq fmax fmin fmod ge gt hypot le logical_and logical_or
logical_xor lt maximum minimum mul ne nextafter pow remainder sub""".split()
ACTIVATIONS = "celu elu hardsigmoid hardswish hardtanh leaky_relu mish relu6 selu silu softplus"
DTYPES = [torch.bool, torch.uint8, torch.int8, torch.int32, torch.int64, torch.float32]


def each_of(names, module=torch):
    functions = [getattr(module, name) for name in names]
    return lambda *operands: [function(*operands) for function in functions]


def assert_each_element_close(function, *operands):
    pairs = zip(compiled(function)(*operands), function(*operands), strict=True)
    for position, (ours, theirs) in enumerate(pairs):
        message = functools.partial("result {}: {}".format, position)
        torch.testing.assert_close(ours, theirs, equal_nan=True, msg=message)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_unary_functions(dtype):
    x = torch.cat([torch.tensor(SPECIAL), torch.randn(40) * 2]).to(dtype)
    assert_each_element_close(each_of(UNARY), x)


def test_unary_functions_of_integers():
    names = "abs bitwise_not ceil exp isnan isinf logical_not neg relu round sign signbit sqrt"
    agree(each_of(names.split()), torch.arange(-5, 6, dtype=torch.int32))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_binary_functions(dtype):
    x = torch.tensor(SPECIAL, dtype=dtype)
    assert_each_element_close(each_of(BINARY), x[:, None], x)


def test_activations():
    x = torch.cat([torch.tensor([0.0, -200, 200, math.nan]), torch.randn(60) * 4])
    assert_each_element_close(each_of(ACTIVATIONS.split(), F), x)
    assert_each_element_close(lambda x: [F.gelu(x), F.gelu(x, approximate="tanh")], x)


def test_integer_arithmetic():
    def function(a, b):
        quotients = [torch.div(a, b, rounding_mode=mode) for mode in ("floor", "trunc", None)]
        bits = [a & b, a | b, a ^ b, a << b.abs(), a >> b.abs(), torch.gcd(a, b)]
        return (
            *quotients,
            *bits,
            a % b,
            torch.fmod(a, b),
            a**b,
            a**3,
            2 ** a.abs(),
            a.add(b, alpha=3),
        )

    agree(function, torch.arange(-7, 8)[:, None], torch.tensor([-3, -2, -1, 1, 2, 5]))


def test_an_integer_division_by_zero_raises():
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        compiled(lambda a, b: a // b)(torch.ones(3, dtype=int), torch.tensor([1, 0, 2]))


def test_numbers_as_operands():
    def function(x):
        powers = [x**n for n in (0, 1, 2, 3, 0.5, -0.5, -1, -2, -3, 1.7)]
        clamps = [x.clamp(-1, 1), x.clamp(min=0), x.clamp(max=math.nan), x.clamp(x.flip(0), x * 2)]
        roundings = [x.round(decimals=1), x.div(0.3, rounding_mode="trunc"), x // 0.75]
        return *powers, *clamps, *roundings, 1 - x, 3 / x, x.sub(2, alpha=0.5), x.where(x > 0, 7)

    assert_each_element_close(function, torch.tensor(SPECIAL))


@pytest.mark.parametrize("dtype", DTYPES)
def test_promotion_follows_pytorch(dtype):
    def function(x, others, scalars):
        operands = [*others, *scalars, True, 3, 2.5]
        return [(x + y, x < y) for y in operands], [x.to(y.dtype) for y in others]

    others = [torch.tensor([2, 1, 100, 0]).to(each) for each in DTYPES]
    scalars = [torch.tensor(2), torch.tensor(2.5, dtype=torch.float64)]
    agree(function, torch.tensor([0, 1, 100, 3]).to(dtype), others, scalars)


def test_results_have_the_strides_of_eager_mode():
    def function(a, b):
        return (
            a + 1,
            a * b,
            b * a,
            a.clone(),
            a.contiguous(),
            a[:, ::2].exp(),
            torch.full_like(a, 2),
        )

    agree(function, torch.randn(2, 4, 5, 3).permute(0, 3, 1, 2), torch.randn(2, 3, 4, 5))
