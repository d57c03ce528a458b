"""How a run ends: the forms of what is returned, and the exceptions that are raised."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from levada import _core, _outcomes
from levada._core import PathEnded, Refusal, Value, View
from levada._reader import calls, containers, flow, numbers
from levada._reader.context import Reader
from levada._reader.kinds import Kind, Number, Record, Same
from levada._reader.slots import leaf_dtypes, shared_dtype_of
from levada._reader.values import (
    NUMBER_DTYPES,
    Array,
    Deferred,
    Dict,
    Growable,
    List,
    Range,
    Scalar,
    Union,
    Unusable,
    from_index,
    is_known,
    type_name,
    type_of,
)

_MAX_FAILURE_VALUES = 16

Operands = list[Value | View]


class Outcomes:
    KNOWN_ERRORS = _outcomes.KNOWN_ERRORS

    def __init__(self) -> None:
        self.forms: list[_core.Form] = []
        self.raised: dict[str, _core.Form] = {}

    def jump(self, r: Reader, value: Any) -> NoReturn:
        """Returns from the entry function."""
        operands: Operands = []
        self.forms.append(form_of(r, value, operands))
        r.builder.emit_return(len(self.forms) - 1, operands)
        raise PathEnded

    def raise_(self, r: Reader, error: Any) -> None:
        if isinstance(error, Union):
            flow.fork(r, error, functools.partial(self.raise_, r))
        if isinstance(error, type) and issubclass(error, BaseException):
            error = calls.call(r, error, [])
        if not issubclass(type_of(error), BaseException):
            r.fail(TypeError, "exceptions must derive from BaseException")
        if type_of(error) is Refusal:  # Levada's own library declines
            raise Refusal(
                _outcomes.build(form_of(r, error.arguments[0], []), iter(()), r.inputs.samples)
            )
        operands: Operands = []
        form = form_of(r, error, operands)
        values = [operand for operand in operands if isinstance(operand, Value)]
        if len(values) != len(operands) or len(values) > _MAX_FAILURE_VALUES:
            raise Refusal(
                f"an exception can carry at most {_MAX_FAILURE_VALUES} numbers out of compiled "
                "code, and no array"
            )
        kind = f"{type_of(error).__name__}#{len(self.raised)}"
        self.raised[kind] = form
        r.builder.emit_raise(kind, "", values)
        raise PathEnded


def form_of(r: Reader, value: Any, operands: Operands, *, is_final: bool = True) -> _core.Form:
    """Only a form that `is_final`, being built when the run has ended, can name the inputs."""

    def forms(*items: Any) -> list[_core.Form]:
        return [form_of(r, item, operands, is_final=is_final) for item in items]

    if (step := r.inputs.origin(value)) is not None:
        if is_final:
            return "found", step
        if not isinstance(value, (List, Dict)):
            raise Refusal(f"a '{type_name(value)}' cannot be handed to Python here")
    match value:
        case Scalar():
            operands.append(value.value)
            return "scalar", value.type
        case Array():
            passed = (given.strides for given in r.inputs.arrays if given.array is value)
            strides = next(passed, None) or r.builder.strides(value.view)
            operands += [value.view, *map(_core.index, value.view.shape + strides)]
            return "array", value.dtype, value.rank, value.writable, not value.is_view
        case Union(options):
            chosen = [(condition, k) for k, (condition, _) in enumerate(options)]
            operands.append(numbers.merged(r, chosen, "int64"))
            return "choice", forms(*(option for _, option in options))
        case tuple() if type_of(value) is not type(value):
            raise Refusal(f"a '{type_name(value)}' cannot leave compiled code")
        case tuple() if type(value) is tuple:
            return "tuple", forms(*value)
        case tuple():
            return "call", functools.partial(tuple.__new__, type(value)), forms(tuple(value))
        case List() if isinstance(items := containers.content(r, value), Growable):
            if "reference" in leaf_dtypes(items.element):
                raise Refusal(
                    "a list of arrays whose length varies cannot be returned; return "
                    "np.array() of it"
                )
            if _holds_input(r, items.element):
                raise Refusal("a list whose length varies cannot return objects from outside")
            columns = [Array(column) for column in items.columns]
            rebuild = functools.partial(_list_from_columns, items.element)
            return "call", rebuild, forms(from_index(items.length), *columns)
        case List():
            return "list", forms(*r.get(value))
        case Dict():
            return "call", dict, forms(containers.pairs(r, value))
        case Range() | slice():
            return "call", type_of(value), forms(value.start, value.stop, value.step)
        case Deferred(function, arguments):
            return "call", function, forms(*arguments)
        case Unusable(cause):
            raise Refusal(cause)
    if not is_known(value):
        raise Refusal(f"a '{type_name(value)}' made in compiled code cannot leave it")
    return "same", value


def _holds_input(r: Reader, kind: Kind) -> bool:
    return any(
        isinstance(alternative, Same)
        and r.inputs.origin(alternative.value) is not None
        or isinstance(alternative, Record)
        and any(_holds_input(r, f) for f in alternative.fields)
        for alternative in kind
    )


def _list_from_columns(element: Kind, length: int, *columns: Any) -> list[Any]:
    read = _item_reader(element, iter([column[:length] for column in columns]))
    return [read(row) for row in range(length)]


def _item_reader(kind: Kind, columns: Iterator[Any]) -> Callable[[int], Any]:
    """Follows the order of `leaf_dtypes`."""
    flags = [next(columns) for _ in kind[1:]]
    shared = next(columns) if (wide := shared_dtype_of(kind)) else None
    readers: list[Callable[[int], Any]] = []
    for alternative in kind:
        match alternative:
            case Same(value):
                readers.append(lambda _, value=value: value)  # type: ignore[misc]
            case Number(number_type):
                column = shared if NUMBER_DTYPES[number_type] == wide else next(columns)
                readers.append(functools.partial(_number_in, number_type, column))
            case Record(record_type, fields):
                parts = [_item_reader(field, columns) for field in fields]
                readers.append(functools.partial(_record_in, record_type, parts))
    return lambda row: readers[next((k for k, f in enumerate(flags) if f[row]), -1)](row)


def _number_in(kind: type, column: Any, row: int) -> Any:
    return kind(column[row])


def _record_in(kind: type, parts: list[Callable[[int], Any]], row: int) -> Any:
    fields = [part(row) for part in parts]
    if issubclass(kind, tuple):
        return tuple.__new__(kind, fields)
    makers: dict[type, Callable[..., Any]] = {List: list, Dict: dict, Range: range}
    return makers.get(kind, kind)(*fields)
