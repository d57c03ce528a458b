"""`collections.deque`, as a ring in a list that doubles when it is full.

A ring's `count` items start at `slots[head]`. `changes` counts what invalidates an iterator.
"""

import operator
from collections import deque
from types import SimpleNamespace
from typing import Any

from levada._library import implements


def around(ring: Any) -> Any:
    """The deque that a ring stands for. The reader supplies this."""


def ring_of(queue: Any) -> Any:
    """The inverse of `around`. The reader supplies this."""


def changes(queue: Any) -> Any:
    return ring_of(queue).changes


def _slot(ring: Any, position: int) -> Any:
    at = ring.head + position
    return at if at < len(ring.slots) else at - len(ring.slots)


def item_at(queue: Any, position: int) -> Any:
    ring = ring_of(queue)
    return ring.slots[_slot(ring, position)]


@implements(deque)
def _deque(iterable: Any = (), maxlen: Any = None) -> Any:
    if maxlen is not None:
        if not isinstance(maxlen, int):
            raise TypeError("an integer is required")
        if maxlen < 0:
            raise ValueError("maxlen must be non-negative")
        maxlen = int(maxlen)
    slots = list(iterable) if maxlen is None else []
    queue = around(SimpleNamespace(slots=slots, head=0, count=len(slots), changes=0, maxlen=maxlen))
    if maxlen is not None:
        for item in iterable:
            _append(queue, item)
    return queue


def _make_room(ring: Any, filler: Any) -> None:
    count = ring.count
    if count == len(ring.slots):
        # The items that had wrapped round move to the new half, so the head stays where it is.
        for k in range(count + 1):
            ring.slots.append(ring.slots[k] if k < ring.head else filler)
    ring.count = count + 1
    ring.changes += 1


@implements(deque.append)
def _append(queue: Any, item: Any, /) -> None:
    ring = ring_of(queue)
    _make_room(ring, item)
    ring.slots[_slot(ring, ring.count - 1)] = item
    if ring.maxlen is not None and ring.count > ring.maxlen:
        _popleft(queue)


@implements(deque.appendleft)
def _appendleft(queue: Any, item: Any, /) -> None:
    ring = ring_of(queue)
    _make_room(ring, item)
    ring.head = (ring.head if ring.head > 0 else len(ring.slots)) - 1
    ring.slots[ring.head] = item
    if ring.maxlen is not None and ring.count > ring.maxlen:
        ring.count -= 1


def _shrink(ring: Any) -> None:
    if ring.count == 0:
        raise IndexError("pop from an empty deque")
    ring.count -= 1
    ring.changes += 1


@implements(deque.pop)
def _pop(queue: Any, /) -> Any:
    ring = ring_of(queue)
    _shrink(ring)
    return item_at(queue, ring.count)


@implements(deque.popleft)
def _popleft(queue: Any, /) -> Any:
    ring = ring_of(queue)
    _shrink(ring)
    item = ring.slots[ring.head]
    ring.head = _slot(ring, 1)
    return item


@implements(deque.extend)
def _extend(queue: Any, items: Any, /) -> None:
    for item in list(items) if isinstance(items, deque) else items:
        _append(queue, item)


@implements(deque.clear)
def _clear(queue: Any, /) -> None:
    ring = ring_of(queue)
    ring.count = 0
    ring.changes += 1


@implements(deque.maxlen)
def _maxlen(queue: Any, /) -> Any:
    return ring_of(queue).maxlen


@implements(deque.__len__)
def _length(queue: Any, /) -> Any:
    return ring_of(queue).count


def _checked_slot(ring: Any, index: Any) -> Any:
    if isinstance(index, slice):
        raise TypeError("sequence index must be integer, not 'slice'")
    at = operator.index(index)
    if not -ring.count <= at < ring.count:
        raise IndexError("deque index out of range")
    return _slot(ring, at + ring.count if at < 0 else at)


@implements(deque.__getitem__)
def _get(queue: Any, index: Any, /) -> Any:
    ring = ring_of(queue)
    return ring.slots[_checked_slot(ring, index)]


@implements(deque.__setitem__)
def _set(queue: Any, index: Any, item: Any, /) -> None:
    ring = ring_of(queue)
    ring.slots[_checked_slot(ring, index)] = item
