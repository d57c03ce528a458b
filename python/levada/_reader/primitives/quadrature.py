"""Functions from a degree to arrays. NumPy computes them while compiling, so the digits are its."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev, hermite, hermite_e, laguerre, legendre

from levada import _core
from levada._core import Expr, Refusal
from levada._reader import numbers
from levada._reader.context import Reader
from levada._reader.registry import primitive
from levada._reader.values import Array

_MAX_DEGREE = 256  # each element becomes a statement


def _filled(r: Reader, values: Any) -> Array:
    view = r.arrays.empty([Expr(len(values))], "float64")
    for position, value in enumerate(values.tolist()):
        r.builder.store(view.at([position]), _core.literal(value, "float64"))
    return Array(view)


def _rule(function: Callable[[int], Any], r: Reader, deg: Any) -> tuple[Array, ...]:
    degree = numbers.to_constant(r, deg, "the degree of a quadrature rule")
    if degree > _MAX_DEGREE:
        raise Refusal(
            f"a quadrature rule is supported up to degree {_MAX_DEGREE}; pass its points and "
            "weights as arguments"
        )
    with np.errstate(all="ignore"):
        return tuple(_filled(r, values) for values in r.evaluate(function, degree))


for _function in (
    chebyshev.chebgauss,
    hermite.hermgauss,
    hermite_e.hermegauss,
    laguerre.laggauss,
    legendre.leggauss,
):
    primitive(_function)(functools.partial(_rule, _function))
