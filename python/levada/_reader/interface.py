"""What a program says of its own parameters and results, so that it can run without its source."""

from __future__ import annotations

import json
import math
from typing import Any

from levada import _core
from levada._callbacks import Callback
from levada._library import native
from levada._reader.context import Reader
from levada._reader.values import INT64_MAX, NUMBER_DTYPES


def describe(r: Reader) -> None:
    routines, handles, parameter = [], [], 0
    for (kind, holder, *_), pattern in r.inputs.steps:
        if pattern[0] not in ("array", "scalar"):
            continue
        found_in = r.inputs.samples[holder] if kind == "item" else None
        if found_in is native.ADDRESSES:
            routines.append(parameter)
        elif isinstance(found_in, Callback) or (kind, pattern[0]) == ("through", "array"):
            handles.append(parameter)  # the latter is a view of a library's own memory
        parameter += 1 + 2 * pattern[2] if pattern[0] == "array" else 1
    r.program.describe(list(map(_shape_of, r.outcomes.forms)), routines, handles)


def _shape_of(form: _core.Form) -> _core.Shape:
    match form:
        case ("array" | "arrays" as kind, dtype, rank, *_):
            return kind, dtype, rank
        case ("scalar", number):
            return "scalar", NUMBER_DTYPES[number], 0
        case ("tuple" | "list" | "choice" as kind, items):
            return kind, list(map(_shape_of, items))
        case ("call", _, items):
            return "object", list(map(_shape_of, items))
        case ("same", value) if _is_literal(value):
            return "literal", json.dumps(value)
    return "object", []


def _is_literal(value: Any) -> bool:
    kind = type(value)
    if kind is str:
        return bool(value.isprintable())
    is_number = (kind is int and abs(value) <= INT64_MAX) or (
        kind is float and math.isfinite(value)
    )
    return value is None or kind is bool or is_number
