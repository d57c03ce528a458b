"""Putting together the lists and objects that compiled code returns in pieces."""

import collections
import itertools
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

# How a list's items lie in columns: whether its numbers share one, and each form that an item has.
#   ("same", object), ("number", type, is in the shared column), ("record", maker, layouts)
Layout = tuple[bool, list[tuple[Any, ...]]]


def instance(kind: type, attributes: Sequence[tuple[str, Any]]) -> Any:
    if kind is types.SimpleNamespace:
        return kind(**dict(attributes))
    made: object = object.__new__(kind)
    for name, value in attributes:
        object.__setattr__(made, name, value)
    return made


def in_rows(flat: list[Any], lengths: list[int]) -> list[Any]:
    return [flat[a:b] for a, b in itertools.pairwise(itertools.accumulate(lengths, initial=0))]


def interleaved(choices: Sequence[int], *groups: list[Any]) -> list[Any]:
    sources = [iter(group) for group in groups]
    return [next(sources[choice]) for choice in choices]


def records(maker: Callable[..., Any], *fields: list[Any]) -> list[Any]:
    if not (isinstance(maker, type) and issubclass(maker, tuple)):
        return list(map(maker, *fields))
    rows = zip(*fields, strict=True)
    return list(rows) if maker is tuple else [tuple.__new__(maker, row) for row in rows]


def from_columns(layout: Layout, length: int, *columns: Any) -> list[Any]:
    return _items_in(layout, iter(columns), np.arange(length))


def _items_in(layout: Layout, columns: Iterator[Any], rows: Any) -> list[Any]:
    """The items in some rows. A flag comes first for each form but the last."""
    has_shared, forms = layout
    choices = np.full(len(rows), len(forms) - 1)
    for position in range(len(forms) - 1):
        choices[next(columns)[rows]] = position
    shared: Any = next(columns) if has_shared else None
    groups = []
    for position, form in enumerate(forms):
        own = rows if len(forms) == 1 else rows[choices == position]
        match form:
            case ("same", value):
                groups.append([value] * len(own))
            case ("number", kind, is_shared):
                found = (shared if is_shared else next(columns))[own]
                is_numpy = issubclass(kind, np.generic)
                groups.append(list(found.view(kind)) if is_numpy else found.tolist())
            case ("record", maker, []):
                groups.append([maker()] * len(own))
            case ("record", maker, fields):
                groups.append(records(maker, *(_items_in(f, columns, own) for f in fields)))
    return groups[0] if len(forms) == 1 else interleaved(choices.tolist(), *groups)


def deque(ring: Any) -> collections.deque[Any]:
    in_order = ring.slots[ring.head :] + ring.slots[: ring.head]
    return collections.deque(in_order[: ring.count], ring.maxlen)


def unwrapped(make: Callable[[Any], Any], attributes: tuple[tuple[str, Any]]) -> Any:
    return make(attributes[0][1])
