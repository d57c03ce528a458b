"""Operations that the reader supplies to the library. Each body says what it means."""

from typing import Any

import numpy as np


def constant(integer: Any) -> int:
    """An int that the shape of the code depends on. The call is refused if it cannot be fixed."""
    return int(integer)


def truncate(items: Any, count: int) -> None:
    del items[count:]


def float_bits(x: float) -> int:
    return int(np.float64(x).view(np.int64))


def float_from_bits(bits: int) -> float:
    return float(np.int64(bits).view(np.float64))


def has_c_order(array: Any) -> bool:
    """Whether strides shrink from each axis to the next. It is decided when compiling."""
    steps = [abs(step) for step, extent in zip(array.strides, array.shape) if extent != 1]
    return steps == sorted(steps, reverse=True)


def iota(count: int) -> Any:
    return np.arange(max(count, 0))


def read_only(array: Any) -> Any:
    view = array.view()
    view.flags.writeable = False
    return view


def stretched(array: Any, shape: tuple[int, ...]) -> Any:
    """Broadcast, and writable if `array` is. A write in compiled code is refused."""
    return np.broadcast_arrays(array, np.empty(shape))[0]


def has_order(array: Any, order: str) -> bool:
    return bool(array.flags[order])


def arg_extreme(largest: bool, array: Any, axis: int | None, keepdims: bool) -> Any:
    return (np.argmax if largest else np.argmin)(array, axis, keepdims=keepdims)


def in_python(function: Any, /, *arguments: Any) -> None:
    """Takes the GIL and runs `function`, which must not keep the arrays that it gets."""
    function(*arguments)


def setting(find: Any) -> Any:
    """What `find()` gives, which is asked again before each run. A bool picks the variant."""
    return find()


def matches(a: Any, b: Any) -> bool:
    """How containers compare their items."""
    return a is b or bool(a == b)


def give_up(cause: str) -> None:
    """Compiled code cannot go on as Python would. See `Reader.give_up_unless`."""
    raise NotImplementedError(cause)


def may_reorder() -> bool:
    """The option `reorder`."""
    return False
