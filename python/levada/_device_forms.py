"""The forms of a variant for a device, whose results may have to stay there."""

from __future__ import annotations

import functools
from typing import Any

from levada import _core, _device_arrays, _rebuilding

# These put their arguments in a container. Any other function may read the arrays that it gets.
_GATHERING = (
    tuple.__new__,
    tuple,
    dict,
    _rebuilding.instance,
    _rebuilding.deque,
    _rebuilding.in_rows,
    _rebuilding.interleaved,
    _rebuilding.records,
)


def for_device(form: _core.Form, *, is_read: bool = False) -> _core.Form:
    finish: Any = _device_arrays.fetched if is_read else _device_arrays.exported
    match form:
        case ("array", *_):
            return "call", finish, [form]
        case ("arrays", *_):
            return "call", functools.partial(_each, finish), [form]
        case ("found", _):
            return "call", _device_arrays.original, [form]
        case ("tuple" | "list" | "choice" as tag, parts):
            return tag, [for_device(part, is_read=is_read) for part in parts]
        case ("call", function, parts):
            bare = function.func if isinstance(function, functools.partial) else function
            is_read = is_read or not any(bare is known for known in _GATHERING)
            return "call", function, [for_device(part, is_read=is_read) for part in parts]
    return form


def _each(finish: Any, arrays: list[Any]) -> list[Any]:
    return list(map(finish, arrays))
