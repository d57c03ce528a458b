"""Numbers as values of the IR, and numbers whose type depends on the path taken."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from levada import _core
from levada._core import Expr, PathEnded, Refusal, Value
from levada._reader.context import Reader
from levada._reader.values import (
    INT64_MAX,
    INT64_MIN,
    NUMBER_DTYPES,
    PYTHON_NUMBERS,
    TRUE,
    Array,
    Scalar,
    Union,
    is_integral,
    is_number,
    number,
    options_of,
    select,
    type_name,
    type_of,
)

TOO_LARGE = "Python int does not fit in 64 bits, which is the limit in compiled code"

Options = Sequence[tuple[Value, Any]]


def dtype_of(value: Any) -> str:
    return NUMBER_DTYPES[type_of(value)]


def is_inexact(dtype: str) -> bool:
    return dtype.startswith(("float", "complex"))


def is_huge(value: Any) -> bool:
    return type(value) is int and not INT64_MIN <= value <= INT64_MAX


def all_numbers(value: Any) -> bool:
    return all(is_number(option) for _, option in options_of(value))


def to_value(r: Reader, value: Any, dtype: str | None = None) -> Value:
    """A number in its own dtype, or cast to another with no check."""
    dtype = dtype or dtype_of(value)
    if isinstance(value, Scalar):
        if value.widened is not None and value.widened.dtype == dtype:
            return value.widened
        return value.value.cast(dtype)
    if is_huge(value):
        if is_inexact(dtype):
            return _core.literal(r.evaluate(float, value), dtype)
        if dtype == "uint64" and 0 <= value < 2**64:
            return _core.literal(value, dtype)
        r.fail(OverflowError, TOO_LARGE)
    own = value.item() if isinstance(value, np.generic) else value
    return _core.literal(own, dtype_of(value)).cast(dtype)


def to_index(r: Reader, value: Any) -> Expr:
    """What `operator.index` gives. Beyond 64 bits it saturates, which no extent can tell."""
    if isinstance(value, Array) and value.rank == 0 and "int" in value.dtype:
        value = Scalar(r.builder.let(value.view.load()), np.dtype(value.dtype).type)
    if isinstance(value, Union) and all(is_integral(option) for _, option in value.options):
        return r.builder.let_index(merged(r, value.options, "int64"))
    if isinstance(value, Union):
        raise Refusal("an integer is needed here, but the value's type depends on the path taken")
    if not is_integral(value):
        r.fail(TypeError, f"'{type_name(value)}' object cannot be interpreted as an integer")
    if not isinstance(value, Scalar):
        return Expr(max(INT64_MIN, min(int(value), INT64_MAX)))
    bits = value.value
    if bits.dtype == "uint64":
        bits = _core.apply("minimum", bits, _core.literal(INT64_MAX, "uint64"))
    return r.builder.let_index(bits)


def to_constant(r: Reader, value: Any, what: str) -> int:
    """An int that the code's structure depends on. The variant is specialized on it."""
    constant = r.builder.pin(to_index(r, value))
    if constant is None:
        raise Refusal(f"{what} must be known when the function is compiled")
    return constant


def settled_truth(r: Reader, condition: Value) -> Any:
    """A bool, which is a constant if the facts or a bet can make it one."""
    if r.builder.holds(condition):
        return True
    return False if r.builder.holds(~condition) else number(condition, bool)


def merged(r: Reader, options: Options, dtype: str) -> Value:
    """Whichever number is chosen, as `dtype`."""

    def convert(value: Any) -> Value:
        return (
            merged(r, value.options, dtype)
            if isinstance(value, Union)
            else to_value(r, value, dtype)
        )

    *others, (_, last) = options
    result = convert(last)
    for condition, option in reversed(others):
        result = select(condition, convert(option), result)
    return result


@functools.cache
def shared_dtype(types: tuple[type, ...]) -> str | None:
    """The dtype that numbers of these types would meet in, if one of them has it."""
    if len(types) < 2:
        return None
    dtype = np.result_type(*(kind() if kind in PYTHON_NUMBERS else kind for kind in types)).name
    own = [NUMBER_DTYPES[kind] for kind in types]
    return dtype if own.count(dtype) > (0 if is_inexact(dtype) else 1) else None


def choose(r: Reader, options: Options) -> Any:
    """One of several numbers, with no branch. Exactly one condition must be true."""
    options = [option for option in options if option[0].literal is not False]
    by_type: dict[type, list[tuple[Value, Any]]] = {}
    for outer, value in options:
        for inner, option in options_of(value):
            if (condition := outer & inner).literal is not False:
                by_type.setdefault(type_of(option), []).append((condition, option))
    if not by_type:
        raise PathEnded
    if len(by_type) == 1:
        [(kind, group)] = by_type.items()
        return (
            group[0][1] if len(group) == 1 else number(merged(r, group, NUMBER_DTYPES[kind]), kind)
        )

    dtype = shared_dtype(tuple(by_type))
    wide = merged(r, options, dtype) if dtype else None
    result = []
    for kind, group in by_type.items():
        condition = functools.reduce(Value.__or__, (condition for condition, _ in group))
        if wide is not None and wide.dtype == NUMBER_DTYPES[kind]:
            result.append((condition, Scalar(wide, kind)))
        else:
            result.append((condition, Scalar(merged(r, group, NUMBER_DTYPES[kind]), kind, wide)))
    return Union(tuple(result))


def each(r: Reader, operation: Callable[..., Any], *operands: Any) -> Any:
    """The number that `operation` gives on whichever options the operands have, with no branch.

    Every combination is computed, and its checks count only when it is the real one. Where the
    types make no difference the results are the same graph, and no trace of the choice is left.
    """
    if not any(isinstance(operand, Union) for operand in operands):
        return operation(*operands)
    operands = tuple(settle(r, operand) for operand in operands)
    results = []
    for combination in itertools.product(*map(options_of, operands)):
        condition = functools.reduce(Value.__and__, (c for c, _ in combination), TRUE)
        with r.only_where(condition), contextlib.suppress(PathEnded):
            result = operation(*(option for _, option in combination))
            results.append((condition, settle(r, result)))
    return choose(r, results)


def settle(r: Reader, value: Any) -> Any:
    """`value` with its computations written out, so that each use does not repeat them."""
    if isinstance(value, Scalar):
        own, wide = r.builder.let(value.value), value.widened and r.builder.let(value.widened)
        if own != value.value or wide != value.widened:
            return dataclasses.replace(value, value=own, widened=wide)
    if isinstance(value, Union):
        return Union(tuple((r.builder.let(c), settle(r, option)) for c, option in value.options))
    return value
