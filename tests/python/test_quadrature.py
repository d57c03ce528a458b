"""Quadrature rules, which are computed while compiling."""

import numpy as np
import pytest
from numpy.polynomial import chebyshev, hermite, hermite_e, laguerre
from oracle import agree

import levada


def rules(n):
    for _ in range(2):  # each call gives new arrays
        x, w = np.polynomial.legendre.leggauss(n)
        x += 1
    others = hermite_e.hermegauss(2), laguerre.laggauss(3), chebyshev.chebgauss(deg=1)
    return x, w, hermite.hermgauss(n + 1), others


def test_rules_have_numpys_digits():
    compiled = levada.jit(rules, fallback="none")
    for degree in 5, 6, 0, 2.0:
        agree(rules, degree, exact=True, compiled=compiled)


def test_a_high_degree_is_refused():
    with pytest.raises(levada.CompileError, match="up to degree"):
        levada.jit(rules, fallback="none")(10**6)
