"""Parts for functions that work a row at a time. The reader supplies the first three."""

from typing import Any

import numpy as np


def load(array: Any, index: Any) -> Any:
    """`array[index]` with no check, for an index that is surely from zero up to the length."""
    return array[index]


def store(array: Any, index: Any, value: Any) -> None:
    """`array[index] = value` for an array of rank 1, on the same terms."""
    array[index] = value


def is_writable(array: Any) -> bool:
    return bool(array.flags.writeable)


def each_lane(action: Any, *arrays: Any) -> None:
    """Calls `action` on matching runs along the last axis of arrays whose other extents agree."""
    if arrays[0].ndim == 1:
        action(*arrays)
    else:
        for k in range(len(arrays[0])):
            each_lane(action, *[load(array, k) for array in arrays])


def lanes_along(array: Any, axis: Any) -> Any:
    return np.moveaxis(array, axis, -1)
