"""`heapq`. Items are compared and placed as CPython does it, so ties come out in the same order."""

import heapq
from typing import Any

from levada._library import implements


def _require_list(heap: Any) -> None:
    if not isinstance(heap, list):
        raise TypeError("heap argument must be a list")


def _rise(heap: Any, top: int, hole: int, item: Any) -> None:
    """Puts `item` in the hole, or as far above it as it belongs."""
    while hole > top:
        parent = (hole - 1) // 2
        above = heap[parent]
        if not item < above:
            break
        heap[hole] = above
        hole = parent
    heap[hole] = item


def _sink(heap: Any, top: int, item: Any) -> None:
    """Overwrites `top`: the hole follows the lesser children to a leaf, and `item` rises again."""
    hole, count = top, len(heap)
    while hole < count // 2:
        child = 2 * hole + 1
        if child + 1 < count and not heap[child] < heap[child + 1]:
            child += 1
        heap[hole] = heap[child]
        hole = child
    _rise(heap, top, hole, item)


@implements(heapq.heappush)
def _push(heap: Any, item: Any, /) -> None:
    _require_list(heap)
    heap.append(item)
    _rise(heap, 0, len(heap) - 1, item)


@implements(heapq.heappop)
def _pop(heap: Any, /) -> Any:
    _require_list(heap)
    last = heap.pop()
    return _replace(heap, last) if heap else last


@implements(heapq.heapreplace)
def _replace(heap: Any, item: Any, /) -> Any:
    _require_list(heap)
    least = heap[0]
    _sink(heap, 0, item)
    return least


@implements(heapq.heappushpop)
def _push_pop(heap: Any, item: Any, /) -> Any:
    _require_list(heap)
    return _replace(heap, item) if heap and heap[0] < item else item


@implements(heapq.heapify)
def _heapify(heap: Any, /) -> None:
    _require_list(heap)
    for top in reversed(range(len(heap) // 2)):
        _sink(heap, top, heap[top])
