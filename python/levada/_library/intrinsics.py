"""Operations that the reader supplies to the library. Each body says what it means."""

from typing import Any

import numpy as np


def constant(integer: Any) -> int:
    """An int that the shape of the code depends on. The call is refused if it cannot be fixed."""
    return int(integer)


def truncate(items: Any, count: int) -> None:
    del items[count:]


def iota(count: int) -> Any:
    return np.arange(max(count, 0))


def read_only(array: Any) -> Any:
    view = array.view()
    view.flags.writeable = False
    return view


def has_order(array: Any, order: str) -> bool:
    return bool(array.flags[order])


def arg_extreme(largest: bool, array: Any, axis: int | None, keepdims: bool) -> Any:
    return (np.argmax if largest else np.argmin)(array, axis, keepdims=keepdims)


def in_python(function: Any, /, *arguments: Any) -> None:
    """Takes the GIL and runs `function`, which must not keep the arrays that it gets."""
    function(*arguments)
