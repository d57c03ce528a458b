"""Ufuncs on special values, their keywords, and the functions built from them."""

import numpy as np
import pytest
from tables import DTYPES, check, in_layout, sample, special_values

from levada import _core

NAMES = sorted({name.partition("[")[0] for name in _core.ufunc_names()} - {"where", "clip"})
# NumPy's answers here depend on the instructions that its loops happen to use.
BETWEEN_ZEROS = {"fmin", "fmax", "minimum", "maximum"}
# Their sums cancel, which magnifies an error of one ulp in a term.
CANCELLING = {"logaddexp", "logaddexp2"}


def call_of(name):
    if name in CANCELLING:
        return f"np.{name}(abs(a), b)"
    call = f"np.{name}({'a, b' if getattr(np, name).nin == 2 else 'a'})"
    return f"{call} + False" if name in BETWEEN_ZEROS else call


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float32", "float64", "complex128"])
def test_every_ufunc_on_every_pair_of_special_values(dtype):
    values = special_values(dtype)
    is_half = np.result_type(dtype, np.float16) == np.float16
    names = [name for name in NAMES if not (is_half and name in ("nextafter", "spacing"))]
    pairs = {"a": np.repeat(values, len(values)), "b": np.tile(values, len(values))}
    check(map(call_of, names), pairs, ulps=4)


@pytest.mark.parametrize("dtype", ["int64", "uint64", "float16", "float64", "complex64"])
def test_casts(dtype):
    # What NumPy makes of a float beyond uint32 varies with the position in the array.
    cases = [f"a.astype('{to}')" for to in DTYPES if to != "uint32"] + ["a[a == 1].astype('I')"]
    check(cases, {"a": special_values(dtype)})


def test_powers_of_two():
    exponents = np.array(
        [0, 1, -1, 30, -149, 127, 1023, -1074, -1075, 2097, -2098, 2**40, -(2**40)]
    )
    check(
        """
        np.ldexp(a[:, None], n), np.ldexp(a.astype(np.float32)[:, None], n)
        np.ldexp(a, 3), np.ldexp(2, n), np.ldexp(1.5, n), np.ldexp(a[2], n[3])
        np.ldexp(a, 2.0)
        np.frexp(a[3]), np.modf(a[5]), np.divmod(n[3], 7), np.frexp(0.1), divmod(a, 2)
        """,
        {"a": special_values("float64"), "n": exponents},
    )


def test_keywords():
    check(
        """
        np.add(a, 1, out=b, where=a > 0)
        np.add(a, 1, b, where=False)
        np.add(a[0], 1, out=b)
        np.add(a, b, out=b[0])
        np.add(a, b, out=n)
        np.multiply(a, 0.6, out=n, casting='unsafe')
        np.add(a, 0.5, dtype=np.int8, casting='unsafe'), np.sqrt(n, dtype=np.float32)
        np.add(a, n, casting='no')
        np.add(a, n, casting='safe'), np.add(a, b, order='F'), np.add(a[0, 0], 1, out=...)
        np.divmod(a, 3, a, b)
        np.modf(a / 3, out=(None, b))
        np.frexp(a, b, n, where=a > 0)
        a.astype(np.int8, casting='safe')
        np.clip(a, -1, b), a.clip(max=2), np.clip(n, None, 2, out=n)
        np.subtract.outer(a[0], n, dtype=np.float32), np.divmod.outer(n[0], n[1])
        """,
        {"a": sample((5, 6)), "b": sample((5, 6), seed=1), "n": sample((5, 6), "int32")},
    )


def test_predicates():
    values = special_values("float64")
    check(
        """
        np.isclose(a[:, None], a + 1e-9), np.isclose(a, a, equal_nan=True), np.isclose(1, 1.0)
        np.isclose(a.astype('f'), 0.3, 0, 0), np.isclose([1, 2], (1, 3), atol=[0, 1])
        np.allclose(a, a), np.allclose(a, a, equal_nan=True), np.allclose(a[1], 0)
        np.array_equal(a, a), np.array_equal(a, a, True), np.array_equal(a, a[1:])
        np.array_equal(a, [a]), np.array_equiv(a[1:], [a[1:]]), np.array_equiv(a, a[1:])
        np.isposinf(a), np.isneginf(a), np.isposinf(3), np.isneginf(np.arange(3))
        np.isposinf(z)
        np.isreal(z), np.iscomplex(z), np.isreal(a), np.iscomplex(a), np.isreal(2), np.iscomplex(1)
        np.iscomplexobj(z), np.isrealobj(z), np.iscomplexobj(1j), np.isrealobj([1, 2])
        np.isscalar(a), np.isscalar(a[0]), np.isscalar(1), np.isscalar([1]), np.isscalar(None)
        """,
        {"a": values, "z": special_values("complex128")},
    )


def test_functions_of_elements():
    check(
        """
        np.nan_to_num(a), np.nan_to_num(z), np.nan_to_num(n), np.nan_to_num(a[0])
        np.nan_to_num(a, False, np.inf, 5, -5)
        np.fix(a), np.fix(n), np.sinc(a[:10]), np.sinc(0), np.sinc(n), np.angle(z, True)
        np.real_if_close(z), np.real_if_close(a[1:5] + 1e-15j), np.real_if_close(a)
        np.unwrap(n * 2.5), np.unwrap(n, axis=0, period=4), np.unwrap(n * np.pi, 4)
        np.round(a, 1), np.round(n * 5, -1), np.round(n / 3, 2), np.round(z), a[3].round()
        np.round(n > 0, 1)
        """,
        {
            "a": special_values("float64"),
            "z": special_values("complex128"),
            "n": in_layout("permuted", (5, 6, 7), "int64"),
        },
        ulps=4,
    )
