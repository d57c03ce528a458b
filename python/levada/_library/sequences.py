"""Python's functions on sequences and dicts."""

import math
import sys
from typing import Any

import numpy as np

from levada._core import Refusal
from levada._library import implements
from levada._library.intrinsics import matches, may_reorder
from levada._library.written_order import compensated_sum

_SUM_IS_COMPENSATED = sys.version_info >= (3, 12)


def contains(container: Any, item: Any) -> bool:
    if isinstance(container, range) and isinstance(item, (int, np.integer)):
        offset = int(item) - container.start
        return offset % container.step == 0 and 0 <= offset // container.step < len(container)
    return any(matches(candidate, item) for candidate in container)


def look_up(pairs: Any, key: Any) -> Any:
    for candidate, value in pairs:
        if matches(candidate, key):
            return value
    raise KeyError(key)


@implements(sum)
def _sum(items: Any, /, start: Any = 0) -> Any:
    if _SUM_IS_COMPENSATED and not may_reorder():
        return compensated_sum(items, start)
    for item in items:
        start = start + item
    return start


@implements(math.prod)
def _prod(items: Any, /, *, start: Any = 1) -> Any:
    for item in items:
        start = start * item
    return start


@implements(any)
def _any(items: Any, /) -> bool:
    for item in items:
        if item:
            return True
    return False


@implements(all)
def _all(items: Any, /) -> bool:
    for item in items:
        if not item:
            return False
    return True


def extreme(largest: bool, items: Any, key: Any, defaults: Any) -> Any:
    if key is None and isinstance(items, np.ndarray) and items.ndim == 1 and not defaults:
        if len(items) == 0:
            raise ValueError("min() or max() of an empty sequence")
        best = items[0]
        for item in items:
            if item > best if largest else item < best:
                best = item
        return best
    found: Any = None
    for item in items:
        score = item if key is None else key(item)
        if found is None or (score > found[1] if largest else score < found[1]):
            found = item, score
    if found is not None:
        return found[0]
    if defaults:
        return defaults[0]
    raise ValueError("min() or max() of an empty sequence")


@implements(dict.get)
def _get(mapping: Any, key: Any, default: Any = None, /) -> Any:
    return mapping[key] if key in mapping else default


@implements(dict.setdefault)
def _setdefault(mapping: Any, key: Any, default: Any = None, /) -> Any:
    if key not in mapping:
        mapping[key] = default
    return mapping[key]


@implements(dict.pop)
def _pop(mapping: Any, key: Any, /, *default: Any) -> Any:
    if default and key not in mapping:
        return default[0]
    value = mapping[key]
    del mapping[key]
    return value


@implements(dict.update)
def _update(mapping: Any, other: Any = (), /, **named: Any) -> None:
    for key, value in dict(other, **named).items():
        mapping[key] = value


@implements(dict.copy)
def _copy(mapping: Any, /) -> Any:
    return dict(mapping)


def replaced(record: Any, /, **changes: Any) -> Any:
    """A named tuple's `_replace`."""
    if any(name not in record._fields for name in changes):
        raise Refusal("_replace() is given a name that is not a field")
    return type(record)(*[changes.get(name, old) for name, old in zip(record._fields, record)])


def as_dict(record: Any, /) -> Any:
    return dict(zip(record._fields, record))


@implements(divmod)
def _divmod(a: Any, b: Any, /) -> Any:
    return a // b, a % b
