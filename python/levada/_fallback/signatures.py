"""Keys that tell apart the calls which the reader may treat differently."""

import itertools
import types
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from levada._reader.inputs import MAX_ITEMS
from levada._reader.values import INT64_MAX, INT64_MIN

_ITEMS_SEEN = 32
_LEVELS_SEEN = 2


def types_of(values: Iterable[Any]) -> Hashable:
    return tuple([_type_of(value) for value in values])


def details_of(values: Iterable[Any]) -> Hashable:
    """Also which strings and functions they are, and what they hold."""
    return tuple([_details_of(value, _LEVELS_SEEN) for value in values])


def _type_of(value: Any) -> Hashable:
    kind: Any = type(value)
    if kind is np.ndarray:
        return value.dtype, value.ndim, value.flags.num
    if kind is int:
        return kind, INT64_MIN <= value <= INT64_MAX
    return kind, kind is bool and value


def _details_of(value: Any, levels: int) -> Hashable:
    kind: Any = type(value)
    if kind is str:
        return value  # type: ignore[no-any-return]
    if kind is types.FunctionType:
        return id(value.__code__)
    if kind in (types.BuiltinFunctionType, np.ufunc, type(np.sum), type):
        return kind, value.__name__
    if levels and kind in (tuple, list):
        items = value
    elif levels and kind is dict:
        items = value.values()
    elif levels and kind.__dictoffset__ and kind.__getattribute__ is object.__getattribute__:
        items = value.__dict__.values()
    else:
        return _type_of(value)
    first = list(itertools.islice(items, _ITEMS_SEEN))
    return kind, len(items) > MAX_ITEMS, frozenset([_details_of(v, levels - 1) for v in first])
