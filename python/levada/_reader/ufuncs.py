"""Calls of NumPy's ufuncs, which its operators come down to as well."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from levada import _core
from levada._core import Refusal
from levada._library import releases
from levada._reader import calls, flow, numbers
from levada._reader.context import Reader
from levada._reader.values import (
    INT64_MAX,
    NUMPY_TYPES,
    SEQUENCES,
    Array,
    Flat,
    Scalar,
    Union,
    is_known,
    is_number,
    is_python_number,
    numpy_result,
    options_of,
    select,
    type_name,
    type_of,
)

NAMES = frozenset(name.partition("[")[0] for name in _core.ufunc_names())
POWER_OPERATOR = "**"  # its shortcuts differ from those of np.power
_LARGEST_PINNED_EXPONENT = 4
_ROUNDINGS = ("floor", "ceil", "trunc")


@dataclasses.dataclass(frozen=True)
class Options:
    """A ufunc's keywords, but for `out`."""

    dtype: str | None = None
    where: Any = None
    unsafe: bool = False


_PLAIN = Options()


def array_or_number(r: Reader, value: Any) -> Any:
    """`value`, or the array that NumPy would make of it."""
    if isinstance(value, (Array, Union)) or is_number(value):
        return value
    if isinstance(value, SEQUENCES):
        return calls.call(r, np.array, [value])
    if isinstance(value, Flat):
        return calls.call(r, np.ravel, [value.array])
    raise Refusal(f"a '{type_name(value)}' cannot be used as an array in compiled code")


def to_operand(r: Reader, value: Any) -> _core.Operand:
    return value.view if isinstance(value, Array) else to_scalar(r, value)


def to_scalar(r: Reader, value: Any) -> _core.Value | _core.Weak:
    is_weak = is_python_number(value) and type_of(value) is not bool
    return _core.Weak(numbers.to_value(r, value)) if is_weak else numbers.to_value(r, value)


def stand_in(r: Reader, value: Any) -> _core.Operand:
    """An operand of the same type, for questions about promotion."""
    return to_operand(r, 0 if numbers.is_huge(value) else value)


def _loop(name: str, operands: Sequence[_core.Operand]) -> tuple[list[str], str] | None:
    return _core.ufunc_loop("power" if name == POWER_OPERATOR else name, operands)


def require_writable(r: Reader, array: Array, what: str) -> None:
    if not array.writable:
        r.fail(ValueError, f"{what} is read-only")
    if array.writable == "stretched":
        raise Refusal(
            "a result of np.broadcast_arrays or np.meshgrid(copy=False) is written, but its "
            "elements may overlap one another; copy it first"
        )


def apply(
    r: Reader,
    name: str,
    operands: Sequence[Any],
    out: Array | None = None,
    options: Options = _PLAIN,
) -> Any:
    operands = [array_or_number(r, operand) for operand in operands]

    def resolved(*values: Any) -> Any:
        return _apply_resolved(r, name, values, out, options)

    if out is None and options == _PLAIN and name != "where":
        if all(map(numbers.all_numbers, operands)):
            return numbers.each(r, resolved, *operands)
    if options.dtype is None:
        operands = [_without_union(r, name, operands, k) for k in range(len(operands))]
    return flow.fork_all(r, operands, lambda *v: resolved(*(array_or_number(r, x) for x in v)))


def _without_union(r: Reader, name: str, operands: Sequence[Any], position: int) -> Any:
    """One NumPy scalar for a union whose options would all be converted to the same float."""
    union, others = operands[position], [*operands[:position], *operands[position + 1 :]]
    if not (isinstance(union, Union) and numbers.all_numbers(union)):
        return union
    if any(isinstance(other, Union) for other in others):
        return union
    probes = [stand_in(r, other) for other in others]
    loops = [
        _loop(name, [*probes[:position], stand_in(r, option), *probes[position:]])
        for _, option in options_of(union)
    ]
    if loops[0] is None or any(loop != loops[0] for loop in loops):
        return union
    dtype = loops[0][0][position]
    if not numbers.is_inexact(dtype):
        return union
    return Scalar(numbers.merged(r, union.options, dtype), np.dtype(dtype).type)


def _apply_resolved(
    r: Reader,
    name: str,
    operands: Sequence[Any],
    out: Array | None,
    options: Options,
) -> Any:
    dtype, where = options.dtype, options.where
    if (
        out is None
        and where is None
        and not options.unsafe
        and isinstance(getattr(np, name, None), np.ufunc)
        and is_known(tuple(operands))
    ):
        with np.errstate(all="ignore"):
            result = r.evaluate(functools.partial(getattr(np, name), dtype=dtype), *operands)
        if not is_number(result):
            raise Refusal(f"np.{name} gives a '{type_name(result)}' here, which is not supported")
        return result
    loop = _loop(name, [stand_in(r, operand) for operand in operands])
    if loop is None and dtype is None:
        r.fail(TypeError, f"ufunc '{name}' not supported for the input types")
    if name in _ROUNDINGS and loop and dtype is None and not releases.ROUNDING_KEEPS_INTEGERS:
        dtype = np.promote_types(loop[1], np.float16).name
    targets = loop[0] if loop and dtype is None else [None] * len(operands)
    if name in ("power", POWER_OPERATOR):
        operands = [operands[0], _pinned_exponent(r, operands[1])]
    converted = [_prepared(r, name, *pair) for pair in zip(operands, targets, strict=True)]
    if out is not None:
        require_writable(r, out, "output array")
    mask = (
        where.view
        if isinstance(where, Array)
        else None
        if where is None
        else numbers.to_value(r, where)
    )
    result = r.arrays.ufunc(name, converted, out.view if out else None, dtype, mask, options.unsafe)
    return out or numpy_result(result)


def _prepared(r: Reader, name: str, operand: Any, target: str | None) -> _core.Operand:
    if isinstance(operand, Array) or target is None:
        return to_operand(r, operand)
    if name == "where" and releases.WHERE_CHECKS_PYTHON_INTS:
        if type_of(operand) is int and "int" in target:
            return to_operand(r, calls.call(r, NUMPY_TYPES[target], [operand]))
    has_widened = isinstance(operand, Scalar) and operand.widened is not None
    if numbers.is_huge(operand) or (numbers.is_inexact(target) and has_widened):
        return numbers.to_value(r, operand, target)
    if r.predicate.literal is None and not numbers.is_inexact(target):
        if name in ("power", POWER_OPERATOR) or (type_of(operand) is int and target != "int64"):
            # The array layer's checks are unconditional, so they must pass on the other paths.
            value = numbers.to_value(r, operand)
            harmless = select(r.predicate, value, _core.literal(0, value.dtype))
            return to_operand(r, Scalar(harmless, type_of(operand)))
    return to_operand(r, operand)


def _pinned_exponent(r: Reader, exponent: Any) -> Any:
    """A small exponent that is a parameter becomes a constant, to be multiplied out."""
    expr = exponent.value.expr if isinstance(exponent, Scalar) and exponent.type is int else None
    if expr is not None and r.builder.interval(exponent.value)[1] < INT64_MAX:
        for candidate in range(2, _LARGEST_PINNED_EXPONENT + 1):
            if r.builder.holds(_core.apply("equal", exponent.value, _core.index(candidate))):
                return candidate
    return exponent
