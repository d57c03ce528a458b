"""Whether an answer is NumPy's."""

from collections.abc import Iterator
from typing import Any

import numpy as np

# As a fraction of the array's largest value, by the bytes in a real component.
TOLERANCE = {2: 2e-3, 4: 1e-4, 8: 1e-9}


def differences(expected: Any, actual: Any, where: str, same_types: bool) -> Iterator[str]:
    """Describes each array or scalar that differs, within tuples, lists and dicts."""
    is_nested = isinstance(expected, tuple | list | dict)
    if (same_types or is_nested) and type(actual) is not type(expected):
        yield f"{where} is {type(actual).__name__}, not {type(expected).__name__}"
    elif is_nested and len(actual) != len(expected):
        yield f"{where} has {len(actual)} items, not {len(expected)}"
    elif is_nested:
        for key in expected if isinstance(expected, dict) else range(len(expected)):
            yield from differences(expected[key], actual[key], f"{where}[{key}]", same_types)
    elif problem := array_difference(np.asarray(expected), np.asarray(actual), same_types):
        yield f"{where} {problem}"


def array_difference(expected: Any, actual: Any, same_types: bool) -> str | None:
    if actual.shape != expected.shape or (same_types and actual.dtype != expected.dtype):
        return f"is {actual.dtype}{actual.shape}, not {expected.dtype}{expected.shape}"
    if expected.dtype.kind not in "fc":
        return None if np.array_equal(actual, expected) else "has other values"
    finite = np.isfinite(expected)
    if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return "lacks a NaN or an infinity"
    error = np.abs(actual[finite] - expected[finite]).max(initial=0)
    largest = np.abs(expected[finite]).max(initial=0)
    if error <= TOLERANCE[expected.real.itemsize] * largest:
        return None
    return f"is off by {error:.3g}, where the largest value is {largest:.3g}"
