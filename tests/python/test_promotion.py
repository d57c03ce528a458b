"""Python's and NumPy's scalars beside arrays and each other (NEP 50), and stored in arrays."""

import numpy as np
import pytest
from tables import check, special_values

SCALARS = {
    "small": 3,
    "negative": -2,
    "large": 300,
    "half": 0.5,
    "z": 1 + 2j,
    "unsigned": np.uint64(5),
    "narrow": np.int8(-3),
    "single": np.float32(2.5),
}
USES = [
    "a // {}",
    "a < {}",
    "a += {}; a",
    *(f"{{}} {operator} a[1]" for operator in ("-", "*", "/", "%", "**", "&", "<<", "==")),
    "a[0] = {}; a",
    "a[:2] = {}; a",
    "a.dtype.type({})",
    "np.full(3, {}, a.dtype)",
]


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_scalars(dtype):
    cases = [use.format(name) for use in USES for name in SCALARS]
    powers = [f"a ** {exponent}" for exponent in (2, -1, 0.5, 2.0, 0)]
    check(cases + powers, {"a": special_values(dtype), **SCALARS}, ulps=4)
