"""The methods of lists, tuples and slices, on top of append, pop and item assignment."""

import operator
from typing import Any

import numpy as np

from levada._library import implements
from levada._library.intrinsics import give_up, matches, truncate


@implements(slice.indices)
def _indices(part: Any, length: int, /) -> tuple[int, int, int]:
    step = 1 if part.step is None else operator.index(part.step)
    if step == 0:
        raise ValueError("slice step cannot be zero")
    low, high = (0, length) if step > 0 else (-1, length - 1)

    def clamped(bound: Any, default: int) -> int:
        if bound is None:
            return default
        at = operator.index(bound)
        return max(at + length, low) if at < 0 else min(at, high)

    first, last = (low, high) if step > 0 else (high, low)
    return clamped(part.start, first), clamped(part.stop, last), step


def _positions(items: Any, part: slice) -> range:
    return range(*part.indices(len(items)))


def sliced(items: Any, part: slice) -> Any:
    if isinstance(items, range):
        at, step = _positions(items, part), items.step
        return range(items.start + at.start * step, items.start + at.stop * step, at.step * step)
    return [items[k] for k in _positions(items, part)]


def assign_slice(items: Any, part: slice, source: Any) -> None:
    new, positions = list(source), _positions(items, part)
    if positions.step == 1:
        rest = items[max(positions.start, positions.stop) :]
        truncate(items, positions.start)
        items.extend(new)
        items.extend(rest)
        return
    if len(new) != len(positions):
        raise ValueError("attempt to assign a sequence to an extended slice of another size")
    for k, item in zip(positions, new):
        items[k] = item


def delete_slice(items: Any, part: slice) -> None:
    if part.step is None:
        assign_slice(items, part, ())
    else:
        positions = _positions(items, part)
        items[:] = [item for k, item in enumerate(items) if k not in positions]


def split(items: Any, before: int, after: int) -> Any:
    """What `a, *b, c = items` assigns."""
    if len(items) < before + after:
        raise ValueError("not enough values to unpack")
    end = len(items) - after
    middle = [items[k] for k in range(before, end)]
    return (
        tuple(items[k] for k in range(before)),
        middle,
        tuple(items[end + k] for k in range(after)),
    )


def repeated(items: Any, times: Any) -> Any:
    if len(items) == 1:
        return [items[0] for _ in range(times)]
    return [item for _ in range(times) for item in items]


def shift_down(items: Any, start: int) -> None:
    for k in range(start, len(items) - 1):
        items[k] = items[k + 1]


@implements(list.insert)
def _insert(items: Any, index: Any, item: Any, /) -> None:
    at = _positions(items, slice(index, None)).start
    items.append(item)
    for k in range(len(items) - 1, at, -1):
        items[k] = items[k - 1]
    items[at] = item


@implements(list.remove)
def _remove(items: Any, item: Any, /) -> None:
    items.pop(items.index(item))


@implements(list.clear)
def _clear(items: Any, /) -> None:
    truncate(items, 0)


@implements(list.reverse)
def _reverse(items: Any, /) -> None:
    for k in range(len(items) // 2):
        other = len(items) - 1 - k
        items[k], items[other] = items[other], items[k]


@implements(list.copy)
def _copy(items: Any, /) -> Any:
    return list(items)


@implements(list.count, tuple.count)
def _count(items: Any, wanted: Any, /) -> int:
    return sum(1 for item in items if matches(item, wanted))


@implements(list.index, tuple.index)
def _index(items: Any, wanted: Any, start: Any = None, stop: Any = None, /) -> int:
    first, end, _ = slice(start, stop).indices(len(items))
    for position, item in enumerate(items):  # unrolled for a tuple, so constants give a constant
        if first <= position < end and matches(item, wanted):
            return position
    raise ValueError("the item is not in the sequence")


def compared(order: Any, left: Any, right: Any) -> Any:
    is_equality = order is operator.eq or order is operator.ne
    if is_equality and len(left) != len(right):
        return order is operator.ne
    for a, b in zip(left, right):
        if not matches(a, b):
            return order is operator.ne if is_equality else order(a, b)
    return order(len(left), len(right))


def _has_nan(key: Any) -> Any:
    if isinstance(key, (tuple, list)):
        return any(_has_nan(part) for part in key)
    return isinstance(key, (float, np.inexact, np.ndarray)) and np.any(key != key)


def _sorting_order(keys: Any, reverse: Any) -> Any:
    """A stable merge sort that, like Python's, asks `<` alone."""

    def precedes(i: int, j: int) -> Any:
        return keys[j] < keys[i] if reverse else keys[i] < keys[j]

    count = len(keys)
    if count > 1 and _has_nan(keys):
        give_up(
            "where a NaN goes in a sorted list depends on the steps of Python's own sort, which "
            "compiled code does not follow; leave out NaN, or use np.sort or np.argsort"
        )
    order, spare, width = np.arange(count), np.empty(count, np.int64), 1
    while width < count:
        for low in range(0, count, 2 * width):
            middle, high = min(low + width, count), min(low + 2 * width, count)
            i, j = low, middle
            for k in range(low, high):
                if i == middle or (j < high and precedes(order[j], order[i])):
                    spare[k] = order[j]
                    j += 1
                else:
                    spare[k] = order[i]
                    i += 1
        order, spare, width = spare, order, 2 * width
    return order


@implements(sorted)
def _sorted(iterable: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    items = list(iterable)
    keys = items if key is None else [key(item) for item in items]
    order = _sorting_order(keys, reverse)
    return [items[order[k]] for k in range(len(items))]


@implements(list.sort)
def _sort(items: Any, /, *, key: Any = None, reverse: Any = False) -> None:
    for position, item in enumerate(sorted(items, key=key, reverse=reverse)):
        items[position] = item
