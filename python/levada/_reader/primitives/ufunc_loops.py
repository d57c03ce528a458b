"""Describing arrays to the inner loops of ufuncs. See src/python/ufunc_loops.cpp."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from levada import _core
from levada._core import Expr, Refusal, View
from levada._library import ufunc_loops
from levada._reader import calls, ufuncs
from levada._reader.context import Reader
from levada._reader.primitives import native
from levada._reader.primitives.numpy_core import dtype_name, shape_of
from levada._reader.registry import primitive
from levada._reader.values import NUMBER_DTYPES, Array, equal, is_python_number, type_of

_RUN_LOOP = "symbol:levada._core/levada_run_loop"
_OPERAND_SLOTS = 7


def _core_axes(ufunc: np.ufunc) -> list[list[str]]:
    """The names of each operand's core axes."""
    groups = re.findall(r"\((.*?)\)", ufunc.signature or "()" * ufunc.nargs)
    return [re.findall(r"\w+", group) for group in groups]


def _core_extents(r: Reader, ufunc: np.ufunc, views: list[View]) -> list[Expr]:
    extents: dict[str, Expr] = {}
    message = f"{ufunc.__name__}: mismatch in a core dimension (size {{}} is different from {{}})"
    for view, names in zip(views, _core_axes(ufunc), strict=True):
        for name, extent in zip(names, view.shape[len(view.shape) - len(names) :], strict=True):
            first = extents.setdefault(name, extent)
            r.check(equal(extent, first), ValueError, message, *map(_core.index, (extent, first)))
    return list(extents.values())


def _geometry(r: Reader, ufunc: np.ufunc, views: list[View]) -> tuple[list[Expr], int]:
    core_ranks = [len(names) for names in _core_axes(ufunc)]
    rank = len(views[-1].shape) - core_ranks[-1]
    outer = views[-1].shape[:rank]
    numbers, steps = _core_extents(r, ufunc, views), []
    for view, core_rank in zip(views, core_ranks, strict=True):
        whole = r.arrays.broadcast_to(view, outer + view.shape[len(view.shape) - core_rank :])
        steps.append(
            [stride * np.dtype(view.dtype).itemsize for stride in r.builder.strides(whole)]
        )
        numbers += steps[-1][rank:]
    for axis in r.arrays.axis_order(views[-1]):
        if axis < rank:
            numbers += [outer[axis], *(each[axis] for each in steps)]
    return numbers, rank


@primitive(ufunc_loops.run_loop)
def _run_loop(
    r: Reader, name: str, operands: tuple[Array, ...], work: Any, overwrites: bool = False
) -> Any:
    ufunc = ufunc_loops.ufunc_named(name)
    codes = "".join(np.dtype(operand.dtype).char for operand in operands)
    loop = native.address_of(r, f"loop:{name}/{codes[: ufunc.nin]}->{codes[ufunc.nin :]}")
    numbers, rank = _geometry(r, ufunc, [operand.view for operand in operands])
    geometry = r.arrays.empty([max(len(numbers), 1)], "int64")
    for k, number in enumerate(numbers):
        r.arrays.assign(geometry.at([k]), _core.index(number))
    head = [loop, Array(geometry), rank, calls.call(r, float, [work])]
    written = [0] * overwrites + list(range(ufunc.nin, ufunc.nargs))
    unused = [Array(geometry)] * (_OPERAND_SLOTS - len(operands))
    writes = tuple(len(head) + k for k in written)
    return native.call(
        r, _RUN_LOOP, *head, *operands, *unused, writes=writes, returns=np.intc, label=name
    )


@primitive(ufunc_loops.empty_result)
def _empty_result(
    r: Reader, inputs: tuple[Array, ...], core_ranks: tuple[int, ...], core_shape: Any, dtype: Any
) -> Array:
    # A ufunc on stand-ins settles broadcasting and order. Nothing reads it, so it is dropped.
    model: View | None = None
    for array, core_rank in zip(inputs, core_ranks, strict=True):
        if rank := array.rank - core_rank:
            core_first = r.arrays.transpose(array.view, [*range(rank, array.rank), *range(rank)])
            outer = r.arrays.empty_like(core_first.at([0] * core_rank), "bool")
            joined: Any = outer if model is None else r.arrays.ufunc("logical_or", [model, outer])
            model = joined
    order = r.arrays.axis_order(model) if model else []
    shape = (model.shape if model else []) + shape_of(r, core_shape)
    order += range(len(order), len(shape))
    stored = r.arrays.empty([shape[axis] for axis in order], dtype_name(r, dtype))
    return Array(r.arrays.transpose(stored, [order.index(axis) for axis in range(len(order))]))


@primitive(ufunc_loops.loop_dtypes)
def _loop_dtypes(r: Reader, name: str, *inputs: Any) -> tuple[np.dtype[Any], ...]:
    ufunc = ufunc_loops.ufunc_named(name)
    if len(inputs) != ufunc.nin:
        raise Refusal(f"{ufunc.__name__} is supported with {ufunc.nin} positional inputs alone")
    values = [ufuncs.array_or_number(r, value) for value in inputs]
    has_strong = not all(map(is_python_number, values))

    def type_for_promotion(value: Any) -> Any:
        if has_strong and type_of(value) in (int, float, complex):
            return type_of(value)
        return np.dtype(value.dtype if isinstance(value, Array) else NUMBER_DTYPES[type_of(value)])

    given = (*map(type_for_promotion, values), *[None] * ufunc.nout)
    return tuple(r.evaluate(ufunc.resolve_dtypes, given))
