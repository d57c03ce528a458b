"""Records as JSON's objects and lists, and back."""

import dataclasses
import functools
import math
import types
import typing
from typing import Any

_LARGEST_NUMBER = 1e30
_fields_of = functools.cache(typing.get_type_hints)


def to_plain(value: Any) -> Any:
    """JSON has no NaN or infinity, so those are unknown."""
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if dataclasses.is_dataclass(value):
        value = vars(value)
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: to_plain(item) for key, item in value.items()}
    return [to_plain(item) for item in value] if isinstance(value, (tuple, list)) else value


def from_plain(kind: Any, value: Any, place: str) -> Any:
    """The inverse of `to_plain`, for a value of the type `kind`. Raises ValueError."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin is types.UnionType:
        if value is None and type(None) in parts:
            return None
        return from_plain(
            next((part for part in parts if part is type(value)), parts[0]), value, place
        )
    if origin is tuple and isinstance(value, list):
        kinds = parts[:1] * len(value) if parts[-1] is ... else parts
        if len(kinds) == len(value):
            return tuple(from_plain(k, item, place) for k, item in zip(kinds, value, strict=True))
    elif origin is dict and isinstance(value, dict):
        return {key: from_plain(parts[1], item, place) for key, item in value.items()}
    elif kind in (int, float):
        if type(value) in (int, kind) and abs(value) < _LARGEST_NUMBER:
            return kind(value)
    elif type(value) is kind:
        return value
    elif isinstance(value, dict) and hasattr(kind, "__annotations__"):
        fields = _fields_of(kind)
        return kind(
            **{key: from_plain(k, value[key], key) for key, k in fields.items() if key in value}
        )
    raise ValueError(f"{place!r} cannot be {value!r:.60}")
