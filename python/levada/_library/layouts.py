"""What the reader supplies for moving elements about. Each body says what it means.

Nothing here checks its arguments, so the caller must have.
"""

from collections.abc import Callable
from typing import Any

import numpy as np


def settled(condition: Any) -> bool:
    """A condition on sizes. Where it can be, the variant is specialized on its outcome."""
    return bool(condition)


def unrolled(items: Any) -> Any:
    """The same items, as a tuple if they are few and the variant can be fitted to their number."""
    return items


def choose(condition: Any, if_true: Any, if_false: Any) -> Any:
    """One of two numbers, with no branch."""
    return if_true if condition else if_false


def element(array: Any, index: tuple[Any, ...]) -> Any:
    """The subscripts must be within their axes, and not negative."""
    return array[index]


def tabulate(out: Any, formula: Callable[..., Any]) -> Any:
    """Fills `out`, in the order of its memory, with a function of each element's subscripts."""
    for index in np.ndindex(out.shape):
        out[index] = formula(*index)
    return out


def windows(array: Any, axis: int, size: int) -> Any:
    """A view that must not be written, unless a single window is taken from it."""
    return np.lib.stride_tricks.sliding_window_view(array, size, axis)


def diagonal_of(array: Any, offset: int, first: int, second: int) -> Any:
    """A view that can be written if `array` can."""
    view = np.diagonal(array, offset, first, second)
    view.flags.writeable = array.flags.writeable
    return view


def memory_order(*arrays: Any) -> tuple[int, ...]:
    """The axes from slowest to fastest, in the result of a ufunc on `arrays`."""
    strides = np.nditer([*arrays, None], ["zerosize_ok"]).operands[-1].strides
    return tuple(sorted(range(len(strides)), key=lambda axis: -strides[axis]))


def vectorized_parts(function: Any) -> tuple[Any, ...]:
    """The settings of an `np.vectorize` object."""
    excluded = tuple(function.excluded)
    return function.pyfunc, function.otypes, None, excluded, function.cache, function.signature


def is_constant(number: Any) -> bool:
    """Whether a number is known at compile time, with no bet."""
    return True
