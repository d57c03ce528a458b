"""Sizes, which are ints or SymPy's expressions in the symbols of a dynamic graph."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import sympy

Size = Any
LARGEST_SYMBOL = 2**31 - 1  # products of two need no overflow check


def dense_strides(shape: Sequence[Any], order: Iterable[int]) -> tuple[Any, ...]:
    """`order` lists the axes from slowest to fastest."""
    strides: list[Any] = [1] * len(shape)
    step: Any = 1
    for axis in reversed(list(order)):
        strides[axis] = step
        step = step * shape[axis] if shape[axis] != 0 else step
    return tuple(strides)


def dense_order(shape: Sequence[Size], strides: Sequence[Size]) -> list[int] | None:
    """The axes from slowest to fastest, if the elements lie with no gap and no overlap."""
    if 0 in shape:
        return list(range(len(shape)))
    order: list[int] = []
    left = [axis for axis, extent in enumerate(shape) if extent != 1]
    step: Size = 1
    while left:
        axis = next((axis for axis in left if are_equal(strides[axis], step)), None)
        if axis is None:
            return None
        left.remove(axis)
        order.insert(0, axis)
        step *= shape[axis]
    return [axis for axis, extent in enumerate(shape) if extent == 1] + order


def as_if_not_empty(stride: Size) -> Size:
    """PyTorch's strides take an extent that it cannot prove positive as `Max(1, extent)`."""
    if type(stride) is int:
        return stride
    return stride.replace(
        lambda part: type(part).__name__ == "Max" and len(part.args) == 2 and part.args[0] == 1,
        lambda part: part.args[1],
    )


def are_equal(first: Size, second: Size) -> bool:
    difference = first - second
    return bool(difference == 0 or (type(difference) is not int and difference.expand() == 0))


def symbols_in(sizes: Iterable[Size]) -> set[Any]:
    return {symbol for size in sizes for symbol in getattr(size, "free_symbols", ())}


class Sizes:
    """The values that expressions have in one call."""

    def __init__(self, known: tuple[tuple[Any, Any], ...]) -> None:
        self._known = known
        self._values = dict(known)

    def __getitem__(self, size: Size) -> Any:
        if type(size) is int:
            return size
        if size not in self._values:
            found = size.xreplace({expr: sympy.sympify(value) for expr, value in self._known})
            convert = bool if found.is_Boolean else int if found.is_Integer else float
            self._values[size] = convert(found)
        return self._values[size]

    def knowing(self, more: tuple[tuple[Any, Any], ...]) -> Sizes:
        # 0.0 equals -0.0, so floats cannot key the cache.
        is_whole = all(type(value) is not float for _, value in self._known + more)
        return (_remembered if is_whole else Sizes)(self._known + more)


_remembered = functools.lru_cache(maxsize=256)(Sizes)
