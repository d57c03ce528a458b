"""Unchecked element access, for the library alone."""

from __future__ import annotations

from typing import Any

from levada._library import lanes
from levada._reader import numbers, subscripts, ufuncs
from levada._reader.context import Reader
from levada._reader.registry import primitive
from levada._reader.values import Array


@primitive(lanes.load)
def _load(r: Reader, array: Array, index: Any) -> Any:
    return subscripts.part(r, array, array.view.at([numbers.to_index(r, index)]))


@primitive(lanes.store)
def _store(r: Reader, array: Array, index: Any, value: Any) -> None:
    ufuncs.require_writable(r, array, "assignment destination")
    element = array.view.at([numbers.to_index(r, index)])
    r.builder.store(element, numbers.to_value(r, value, array.dtype))


@primitive(lanes.is_writable)
def _is_writable(r: Reader, array: Array) -> bool:
    return bool(array.writable)
