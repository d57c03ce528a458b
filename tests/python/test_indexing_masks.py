"""Selections by mask: that they share work, and that they stop sharing when memory changes."""

import numpy as np
import pytest
from oracle import count
from tables import check, function_of, sample

CASES = """
    a[m] + b[m], a[a > 0] * b[a > 0], a[~m].sum(), a[m].mean(), (a[m] * b[m]).var()
    a[m].max()
    x = np.exp(a[m] / 3); (x == x.max()).any()
    a[m] = 2 * b[m] + a[m]; a
    a[m] += b[m]; b[m] *= a[m]; a, b
    a[b > 0] = np.log(b[b > 0]); a
    a[m] = b[m] % 3 + np.arange(m.sum()); a
    a[m] = b[m][::-1]; a
    a[m] = a[::-1][m]; a
    a[m] = b[~m]; a
    x = a[m]; a[...] = 9; b[m] = x; x.sum(), b
    x = a[m]; x[:1] = 50; b[m] = x; x.sum(), b
    x = a[m]; x[::2] *= 2; x.sum()
    x = a[m]; x.view(np.int64)[...] = 0; x.sum()
    x = a[m]; m[...] = m[::-1]; b[m] = x; x.sum(), a[m], b
    x = a[m]; m[:1] = True; x.sum(), a[m]
    x = b[a > 0]; a -= 1; x, b[a > 0]
    k = a > 0; a -= 1; b[k], b[a > 0]
    x = a[m]; b += 1; a[m].sum(), x.sum()
    m[m] = a[m] > 0; m
    x = a[m]; [(x.sum(), a.fill(k)) for k in range(int(b.size))]
    x = a[m]; (a.fill(1), x.sum())[1] if m.any() else x.sum()
    x = a[m]; i = np.nonzero(m); i[0][...] = 0; x, a[m]
    """


@pytest.mark.parametrize("shape", [(9,), (5, 6)])
def test_agreement(shape):
    a, b = sample(shape), sample(shape, seed=1)
    masks = [sample(shape, seed=2) > 0, np.zeros(shape, bool), np.ones(shape, bool)]
    check(CASES, *({"a": a, "b": b, "m": m} for m in masks), ulps=None)


def test_arguments_that_overlap():
    a = sample(12)
    check(
        """
        a[m] = b[m] + 1; a
        x = a[m]; b += 1; x.sum(), a[m].sum()
        """,
        {"a": a[1:], "b": a[:-1], "m": sample(11, seed=2) > 0},
    )


@pytest.mark.parametrize("width", [3, 20])
def test_rows(width):
    check(
        """
        a[m] += 2 * b[m]; a
        a[m] = a[0]; a
        a[m] = 0; a
        a.T[:, m] = b.T[:, m] * b[m, 0]; a
        a[m] = b[m][:, ::-1] - b[m].sum(0); a
        """,
        {"a": sample((9, width)), "b": sample((9, width), seed=1), "m": sample(9, seed=2) > 0},
    )


def test_a_complex_product_is_not_spoiled_by_the_places_left_out():
    a = np.array([complex(np.inf, 1), 2, 3, 4, 5])
    check(["a[m].prod()", "a.prod(where=m)"], {"a": a, "m": a.imag > 0})


def lines_of(case, line):
    arguments = np.int32(0), sample(9), sample(9, seed=1), sample(9, seed=2) > 0
    return count(function_of([case], "abm"), *arguments, line=line)


@pytest.mark.parametrize(
    "case",
    [
        "a[m] = 2 * b[m] + a[m]; 0",
        "a[m] += b[m]; 0",
        "a[b < 0] = np.sqrt(-b[b < 0]); 0",
        "a[a < 0] = 0; 0",
        "(a[m] * b[m]).sum()",
    ],
)
def test_one_loop_and_no_temporary(case):
    assert lines_of(case, "map|reduce|for") == 1
    assert lines_of(case, "allocate|check") == 0


def test_a_mean_searches_for_nothing():
    assert lines_of("a[m].mean()", "for|allocate") == 0


def test_selections_share_one_search():
    case = "a[~m] + b[~m]"
    for line in ("reduce", "for", "map", "allocate", "if"):
        assert lines_of(case, line) == lines_of("a[~m]", line)
    assert lines_of(case, "check") == 0
