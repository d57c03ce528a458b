"""Unique values, membership and packed bits."""

import numpy as np
import pytest
from tables import check, in_layout, sample, special_values

import levada


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "complex64"])
def test_each_dtype(dtype):
    cases = """
        np.unique(a, True, True, True)
        np.unique(a, return_counts=True, equal_nan=False)
        np.isin(a, b), np.isin(a, b[:3], invert=True)
    """
    values = special_values(dtype)
    a = np.random.default_rng(0).choice(values, 60)
    check(cases, {"a": a, "b": np.tile(values[::2], 4)}, ulps=None)


def test_axes_of_a_fortran_array():
    cases = """
        np.unique(a, return_inverse=True), np.isin(a, [1, -3])
        np.unique(a[:2, :, :2] // 4, True, True, True, axis=1)
        np.packbits(a), np.packbits(a, 1, "little")
        b = a.astype(np.uint8); np.unpackbits(b, 0), np.unpackbits(b, count=-3, bitorder="little")
    """
    check(cases, {"a": in_layout("F", (5, 19, 6), "int16")})


def test_operations_on_two_sets():
    cases = """
        a = a[a > low]; np.union1d(a, b), np.setxor1d(a, b), np.setdiff1d(b, a)
        a = a[a > low]; np.intersect1d(b, a), np.intersect1d(a, b, return_indices=True)
    """
    a, b = sample(9), sample(7, "float32", 1)
    check(cases, *({"a": a, "b": b, "low": low} for low in (-9.0, 1.0, 9.0)))


def test_forms_of_arguments():
    cases = """
        np.unique_all(f), np.unique_counts(a).counts, np.unique_inverse(a)
        np.sort(np.unique_values(a)), np.unique(3), np.unique([2, 1, 2], axis=-1)
        np.unique(f.reshape(-1, 2), axis=0), np.unique(a.reshape(-1, 1)[:, :0], axis=0)
        np.intersect1d([5, 1, 3], (3, 5, 7), True, True), np.setdiff1d([5, 1, 3], [1], True)
        np.unique(a * 10**12, return_counts=True), np.unique(a[:0]), np.unique(a.astype(np.int8))
        np.isin(np.arange(600) * 10**9, np.arange(40) * 10**10)
        np.isin(f, np.arange(30.0), invert=True)
        np.union1d(1, f.astype(np.float32)), np.setxor1d([1, 2], (2, 3), True)
        np.isin(2, a), np.isin(a * 10**12, a[:5] * 10**12), np.isin(a, a[:0], invert=True)
        np.isin(a, np.array([255, 1], np.uint8), kind="table"), np.isin(a, [0.5, 1.0])
        b = a.astype(np.uint8); np.unpackbits(b, count=11), np.unpackbits(b, count=200)
    """
    f = np.array([1, np.nan, 1, np.nan, 0, 2, 0, 2, np.nan, 1])
    check(cases, {"a": sample(12, "int64"), "f": f})


def test_errors():
    cases = """
        np.unique(a, axis=1)
        np.isin(a, a, kind="hash")
        np.isin(a, a, kind="table")
        np.isin([1], np.array([-128, 127], np.int8), kind="table")
        np.packbits(a)
        np.packbits(a > 0, bitorder="middle")
        np.packbits(a > 0, 1)
        np.unpackbits(a > 0)
        np.unpackbits(a.astype(np.uint8), count=-73)
    """
    check(cases, {"a": sample(9)})


def test_membership_that_would_be_rounded_is_refused():
    with pytest.raises(levada.CompileError, match="uint64"):
        levada.jit(lambda a, b: np.isin(a, b), fallback="none")(sample(5, int), sample(5, "uint64"))
