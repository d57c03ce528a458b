"""How a run ends: the forms of what is returned, and the exceptions that are raised."""

from __future__ import annotations

import functools
from typing import Any, NoReturn

from levada import _core, _outcomes, _rebuilding
from levada._core import PathEnded, Refusal, Value, View
from levada._reader import (
    calls,
    containers,
    flow,
    identity,
    list_results,
    numbers,
    variables,
    wrappers,
)
from levada._reader.context import Reader
from levada._reader.slots import leaf_dtypes, mutables_in
from levada._reader.values import (
    Array,
    Boxed,
    Deferred,
    Deque,
    Dict,
    Fixed,
    Growable,
    List,
    LongTuple,
    OwnObject,
    Range,
    Scalar,
    Union,
    Unusable,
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
        self.may_repeat_items = False  # see `identity`

    def jump(self, r: Reader, value: Any) -> NoReturn:
        """Returns from the entry function."""
        identity.require_distinct(r, value)
        self._leave(r, value)

    def _leave(self, r: Reader, value: Any) -> NoReturn:
        operands: Operands = []
        may_repeat_items = self.may_repeat_items
        try:
            self.forms.append(form_of(r, value, operands))
        except _MustBranch as choice:
            flow.branch(
                r, choice.condition, lambda: self._leave(r, value), lambda: self._leave(r, value)
            )
        self.may_repeat_items = may_repeat_items  # taking lists apart repeats nothing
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


class _MustBranch(Refusal):
    """An option cannot be prepared on the paths where it is not the one chosen."""

    def __init__(self, condition: Value) -> None:
        super().__init__("whether this is a list of lists or arrays must not depend on the path")
        self.condition = condition


def _is_read_from_memory(content: Any) -> bool:
    has_references = isinstance(content, Growable) and "reference" in leaf_dtypes(content.element)
    return has_references or isinstance(content, Boxed)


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
            strides = r.inputs.strides_of(value)
            operands += [value.view, *map(_core.index, value.view.shape + strides)]
            return "array", value.dtype, value.rank, bool(value.writable), not value.is_view
        case Union(options) if variables.narrowed(r, value) is not value:
            return forms(variables.narrowed(r, value))[0]
        case Union(options):
            for condition, option in options:
                if any(_is_read_from_memory(r.get(inner)) for inner in mutables_in(r, option)):
                    raise _MustBranch(condition)
            chosen = [(condition, k) for k, (condition, _) in enumerate(options)]
            operands.append(numbers.merged(r, chosen, "int64"))
            return "choice", forms(*(option for _, option in options))
        case tuple() if type_of(value) is not type(value):
            raise Refusal(f"a '{type_name(value)}' cannot leave compiled code")
        case tuple() if type(value) is tuple:
            return "tuple", forms(*value)
        case tuple():
            return "call", functools.partial(tuple.__new__, type(value)), forms(tuple(value))
        case List() if not isinstance(r.get(value), Fixed):
            return list_results.form_of(r, value, operands, is_final=is_final)
        case LongTuple():
            return "call", tuple, forms(wrappers.inner(r, value))
        case Deque():
            return "call", _rebuilding.deque, forms(wrappers.inner(r, value))
        case OwnObject():
            rebuild = functools.partial(_rebuilding.instance, type_of(value))
            return "call", rebuild, forms(containers.pairs(r, value))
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
