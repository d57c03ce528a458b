"""Putting together what compiled code raises. A variant from the cache needs no more than this."""

import builtins
import ctypes
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from levada import _core
from levada._errors import Abandoned, CompileError, at_line
from levada._escaping import as_path

KNOWN_ERRORS: dict[str, type[BaseException]] = {
    name: kind
    for name, kind in vars(builtins).items()
    if isinstance(kind, type) and issubclass(kind, BaseException)
} | {"AxisError": np.exceptions.AxisError, "CompileError": CompileError}

RAISED_IN_CALLBACK = "an exception from Python"  # `explain` says "checked for" it
raised_in_callback: dict[int, BaseException] = {}  # by thread


def make_error(
    raised: "dict[str, _core.Form]",
    has_effects: bool,
    kind: str,
    message: str,
    values: tuple[Any, ...],
    file: str,
    line: int,
    found: Sequence[Any],
) -> BaseException:
    """`raised` has the forms of the exceptions that the code raises by name."""
    file = as_path(file)
    if kind in raised:
        return at_line(build(raised[kind], iter(values), found), file, line)
    if kind == RAISED_IN_CALLBACK:
        return at_line(raised_in_callback.pop(threading.get_ident()), file, line)
    if kind == "CompileError":
        reason = CompileError(message, file, line)
        return reason if has_effects else Abandoned(reason)
    for value in values:
        message = message.replace("{}", str(value), 1)
    return at_line(KNOWN_ERRORS[kind](message), file, line)


def build(form: "_core.Form", values: Iterator[Any], found: Sequence[Any]) -> Any:
    """What the dispatcher does for results, for what comes with a failure or a callback."""
    match form:
        case ("array", dtype, rank, *_):
            address, *layout = (next(values) for _ in range(1 + 2 * rank))
            return array_at(address, dtype, tuple(layout[:rank]), tuple(layout[rank:]))
        case ("scalar", kind):
            return kind(next(values))
        case ("tuple" | "list" as kind, items):
            return getattr(builtins, kind)([build(item, values, found) for item in items])
        case ("call", function, items):
            return function(*[build(item, values, found) for item in items])
        case ("choice", items):
            chosen = next(values)
            return [build(item, values, found) for item in items][chosen]
        case ("found", step):
            return found[step]
    return form[1]


def array_at(
    address: int | None, dtype: str, shape: tuple[int, ...], strides: tuple[int, ...]
) -> Any:
    """A view of memory that someone else keeps alive. Strides count elements."""
    size = np.dtype(dtype).itemsize
    if not address:  # the unused array among a union's options
        return np.empty((0,) * len(shape), dtype)
    first = np.frombuffer(memoryview((ctypes.c_char * size).from_address(address)), dtype)
    return np.lib.stride_tricks.as_strided(first, shape, [stride * size for stride in strides])


# Forms call these in place of closures, which the disk cache could not name.


def call_with_names(function: Callable[..., Any], names: tuple[str, ...], *values: Any) -> Any:
    """The last of the values are passed by keyword."""
    count = len(values) - len(names)
    return function(*values[:count], **dict(zip(names, values[count:], strict=True)))


def joined(*parts: str) -> str:
    return "".join(parts)


def formatted(convert: Callable[[Any], str] | None, item: Any, form: str) -> str:
    return format(convert(item) if convert else item, form)
