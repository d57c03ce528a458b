"""The rule by which two results agree."""

from typing import Any

import numpy as np

# Of an array's largest finite value, by the bytes in a real component.
_TOLERANCES = {2: 2e-3, 4: 1e-4}
_DOUBLE_TOLERANCE = 1e-9
_CONTRAST = "is {} after the compiled run and {} after the plain one"


def first_difference(got: dict[str, Any], expected: dict[str, Any]) -> str | None:
    for path in expected | got:
        if path not in got or path not in expected:
            problem: str | None = (
                f"exists only after the {'compiled' if path in got else 'plain'} run"
            )
        else:
            problem = difference(got[path], expected[path])
        if problem:
            return f"`{path.replace('<result>', 'result')}` {problem}"
    return None


def difference(got: Any, expected: Any, contrast: str = _CONTRAST) -> str | None:
    """Where the two disagree and by how much, if they do. `contrast` words a pair of values."""
    if type(got) is not type(expected):
        return contrast.format(_describe(got), _describe(expected))
    if not isinstance(expected, (np.ndarray, np.generic, float, complex)):
        return None if got == expected else contrast.format(got, expected)
    got, expected = np.asarray(got), np.asarray(expected)
    if (got.dtype, got.shape) != (expected.dtype, expected.shape):
        return contrast.format(_describe(got), _describe(expected))
    with np.errstate(all="ignore"):
        excess = _excess(got, expected)
    if not excess.any():
        return None
    worst = np.unravel_index(excess.argmax(), excess.shape)
    problem = contrast.format(got[worst], expected[worst])
    if expected.dtype.kind in "fc" and np.isfinite(excess[worst]):
        problem += (
            f", which is off by {excess[worst]:.3g} where {_allowed(expected):.3g} is allowed"
        )
    if not got.ndim:
        return problem
    where = ", ".join(map(str, worst))
    return f"differs in {np.count_nonzero(excess)} of {got.size} elements; [{where}] {problem}"


def _excess(got: Any, expected: Any) -> Any:
    """The error of each element that disagrees, and zero for the others."""
    if expected.dtype.kind not in "fc":
        return np.asarray((got != expected) & ((got == got) | (expected == expected)))  # NaT
    is_same = np.ones(got.shape, bool)
    for mine, theirs in ((got.real, expected.real), (got.imag, expected.imag)):
        is_same &= (mine == theirs) | (np.isnan(mine) & np.isnan(theirs))
    error = np.where(np.isfinite(got) & np.isfinite(expected), abs(got - expected), np.inf)
    return np.where(is_same | (error <= _allowed(expected)), 0, error)


def _allowed(expected: Any) -> float:
    tolerance = _TOLERANCES.get(expected.real.itemsize, _DOUBLE_TOLERANCE)
    return tolerance * float(abs(expected[np.isfinite(expected)]).max(initial=0))


def _describe(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of {value.dtype} with shape {value.shape}"
    return repr(value)
