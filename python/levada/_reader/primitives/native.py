"""Calls of C functions."""

from __future__ import annotations

from typing import Any

import numpy as np

from levada._library import native
from levada._reader import numbers
from levada._reader.context import Reader
from levada._reader.registry import primitive
from levada._reader.values import Array, numpy_result


@primitive(native.address)
def address_of(r: Reader, name: str) -> Any:
    native.ADDRESSES[name]  # found now, so that each call need only look it up
    return r.find_input(("item", native.ADDRESSES, name), name)


@primitive(native.call)
def call(
    r: Reader,
    name: str,
    *arguments: Any,
    writes: tuple[int, ...] = (),
    returns: Any = None,
    observable: bool = False,
    label: str | None = None,
) -> Any:
    address = address_of(r, name).value
    operands = [a.view if isinstance(a, Array) else numbers.to_value(r, a) for a in arguments]
    result = None if returns is None else r.builder.variable(np.dtype(returns).name)
    r.inputs.has_effects |= observable
    r.builder.routine(label or name, address, operands, writes, result, observable)
    return None if result is None else numpy_result(r.builder.let(result.load()))
