"""Calls back into Python from compiled code, for effects that only Python can have."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from levada import _core, _outcomes
from levada._callbacks import print_
from levada._core import Value
from levada._library import intrinsics
from levada._reader import results
from levada._reader.context import Reader
from levada._reader.registry import primitive
from levada._reader.values import Deferred, Instance


@primitive(intrinsics.in_python, takes_unions=True)
def in_python(r: Reader, function: Callable[..., Any], /, *args: Any) -> None:
    operands: results.Operands = []
    form = results.form_of(r, Deferred(function, args, type(None)), operands, is_final=False)
    pointers, dtypes = [], []
    for operand in operands:
        is_number = isinstance(operand, Value)
        pointers.append(_in_memory(r, operand) if isinstance(operand, Value) else operand)
        dtypes.append(operand.dtype if is_number else None)
    holder = r.new_holder()
    holder.make(form, dtypes)
    label = f"Python's {function.__name__.strip('_')}"
    address = r.find_input(("item", holder, "address"), label).value
    written = [k for k, dtype in enumerate(dtypes) if dtype is None and function is not print_]
    succeeded = r.builder.variable("bool")
    r.inputs.has_effects = True
    r.builder.routine(label, address, pointers, written, succeeded, True)
    r.builder.check(r.builder.let(succeeded.load()), _outcomes.RAISED_IN_CALLBACK, "")


def _in_memory(r: Reader, value: Value) -> _core.View:
    cell = r.arrays.empty([], value.dtype)
    r.builder.store(cell, value)
    return cell


@primitive(print, takes_unions=True)
def _compile_print(r: Reader, /, *objects: Any, **keywords: Any) -> None:
    if isinstance(file := keywords.get("file"), Instance):
        kind, holder, *key = r.inputs.steps[file.step][0]
        if kind == "attribute" and r.inputs.samples[holder] is sys:  # looked up when it prints
            keywords["file"] = Deferred(getattr, (sys, *key), file.type)
    in_python(r, print_, objects, tuple(keywords.items()))
