"""How a list whose length varies leaves compiled code: as columns, which Python puts together."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from levada import _core, _rebuilding
from levada._core import Expr, Refusal
from levada._reader import containers, flow, iteration, results
from levada._reader.context import Reader
from levada._reader.kinds import Kind, Number, Record, Same, Strided, fields_of, matching
from levada._reader.slots import Slots, leaf_dtypes, shared_dtype_of
from levada._reader.values import (
    NUMBER_DTYPES,
    Array,
    Deque,
    Dict,
    Fixed,
    Growable,
    List,
    Method,
    OwnObject,
    Range,
    Wrapper,
    from_index,
    type_of,
)


def form_of(r: Reader, items: List, operands: results.Operands, *, is_final: bool) -> _core.Form:
    content: Growable = containers.content(r, items)

    def call(function: Callable[..., Any], *parts: Any) -> _core.Form:
        return (
            "call",
            function,
            [results.form_of(r, part, operands, is_final=is_final) for part in parts],
        )

    def each(function: Callable[[Any], Any]) -> List:
        return containers.mapped(r, items, function)

    match content.element:
        case element if "reference" not in leaf_dtypes(element):
            rebuild = functools.partial(_rebuilding.from_columns, _layout(r, element))
            columns = map(Array, content.columns)
            return call(rebuild, from_index(content.length), *columns)
        case [Strided() as array]:
            if not is_final:
                raise Refusal(
                    "a list of arrays whose length varies cannot be handed to Python here"
                )
            return _of_arrays(r, content, array, operands)
        case [Record(kind)] if kind is List:
            flat = containers.new_list(r)
            iteration.for_each(
                r, items, lambda row: containers.extend(r, flat, row), iteration.Walk()
            )
            return call(
                _rebuilding.in_rows, flat, each(lambda row: from_index(containers.length(r, row)))
            )
        case [Record(kind, fields)]:
            parts = [each(functools.partial(_field, r, k)) for k in range(len(fields))]
            return call(functools.partial(_rebuilding.records, _maker(kind)), *parts)

    groups = [containers.new_list(r) for _ in content.element]

    def sort_out(option: Any) -> int:
        position = matching(r, content.element, option)
        assert position is not None
        containers.append(r, groups[position], option)
        return position

    return call(_rebuilding.interleaved, each(lambda item: flow.fork(r, item, sort_out)), *groups)


def _field(r: Reader, position: int, record: Any) -> Any:
    return (fields_of(r, record) or ())[position]


def _maker(kind: type) -> Callable[..., Any]:
    if kind is Method:
        raise Refusal("a method made in compiled code cannot leave it")
    if issubclass(kind, Wrapper):
        make = _rebuilding.deque if kind is Deque else tuple
        return functools.partial(_rebuilding.unwrapped, make)
    if issubclass(kind, OwnObject):
        return functools.partial(_rebuilding.instance, type_of(kind(0)))
    return {List: list, Dict: dict, Range: range, Fixed: tuple}.get(kind, kind)


def _layout(r: Reader, kind: Kind) -> _rebuilding.Layout:
    """It follows the order of `leaf_dtypes`."""
    wide, forms = shared_dtype_of(kind), list[tuple[Any, ...]]()
    for alternative in kind:
        match alternative:
            case Same(value):
                forms.append(results.form_of(r, value, [], is_final=False))
            case Number(number):
                forms.append(("number", number, NUMBER_DTYPES[number] == wide))
            case Record(record, fields):
                forms.append(("record", _maker(record), [_layout(r, field) for field in fields]))
    return wide is not None, forms


def _of_arrays(
    r: Reader, content: Growable, kind: Strided, operands: results.Operands
) -> _core.Form:
    rank, outer = len(kind.shape), r.builder.current()
    layouts = r.arrays.empty([content.length, Expr(2 * rank)], "int64")
    body, _, row = r.builder.open_for(0, content.length)
    r.builder.resume(body)
    view = Slots.row(content, row).load(r).view
    for position, expr in enumerate(view.shape + r.builder.strides(view)):
        r.builder.store(layouts.at([row, position]), _core.index(expr))
    r.builder.resume(outer)
    operands += [content.columns[0], layouts, _core.index(content.length)]
    return "arrays", kind.dtype, rank, bool(kind.writable)
