"""Keeping a value of a given kind in variables of the IR, or in one row of a list's columns."""

from __future__ import annotations

import collections
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from levada import _core
from levada._core import Expr, Refusal, Value, View
from levada._reader import boxes, numbers
from levada._reader.context import Reader
from levada._reader.kinds import (
    Alternative,
    Box,
    Columns,
    Kind,
    Number,
    Record,
    Same,
    Strided,
    dense_strides,
    fields_of,
    matching,
)
from levada._reader.values import (
    FALSE,
    NUMBER_DTYPES,
    Array,
    Boxed,
    Fixed,
    Growable,
    Method,
    Mutable,
    Range,
    Scalar,
    Union,
    Unusable,
    is_number,
    less_equal,
    options_of,
)


class Slots:
    """One element of memory for each leaf of a kind."""

    def __init__(self, kind: Kind, leaves: Sequence[View]) -> None:
        self.kind = kind
        self.leaves = leaves

    @classmethod
    def declare(cls, r: Reader, kind: Kind) -> Slots:
        return cls(kind, [r.builder.variable(dtype) for dtype in leaf_dtypes(kind)])

    @classmethod
    def row(cls, content: Growable, position: Expr | int) -> Slots:
        return cls(content.element, [column.at([position]) for column in content.columns])

    def load(self, r: Reader) -> Any:
        return _Loader(r).load(self.kind, iter(self.leaves))

    def store(self, r: Reader, value: Any) -> None:
        _store(r, self.kind, self.leaves, value)


def leaf_dtypes(kind: Kind) -> list[str]:
    """A flag for each alternative but the last, a float that the numbers share, then the rest."""
    wide = shared_dtype_of(kind)
    own = [dtype for alternative in kind for dtype in _own_dtypes(alternative, wide)]
    return ["bool"] * (len(kind) - 1) + ([wide] if wide else []) + own


def shared_dtype_of(kind: Kind) -> str | None:
    return numbers.shared_dtype(tuple(a.type for a in kind if isinstance(a, Number)))


def _own_dtypes(alternative: Alternative, wide: str | None) -> list[str]:
    match alternative:
        case Same():
            return []
        case Number(kind):
            return [] if NUMBER_DTYPES[kind] == wide else [NUMBER_DTYPES[kind]]
        case Strided(shape=shape, strides=strides, dense=dense):
            return ["reference"] + ["int64"] * sum(e is None for e in shape + strides * (not dense))
        case Record(_, fields):
            return [dtype for field in fields for dtype in leaf_dtypes(field)]
        case Columns(element):
            return ["int64", "int64"] + ["reference"] * len(leaf_dtypes(element))
        case Box():
            return ["reference", "reference"]


class _Loader:
    def __init__(self, r: Reader) -> None:
        self._r = r

    def load(self, kind: Kind, leaves: Iterator[View]) -> Any:
        if not kind:
            return Unusable("an item of a list that is always empty")
        flags = [self._read(next(leaves)) for _ in kind[1:]]
        flags.append(~functools.reduce(Value.__or__, flags, FALSE))
        wide = self._read(next(leaves)) if shared_dtype_of(kind) else None
        values = [self._alternative(alternative, leaves, wide) for alternative in kind]
        return values[0] if len(kind) == 1 else Union(tuple(zip(flags, values, strict=True)))

    def _read(self, leaf: View) -> Value:
        return self._r.builder.let(leaf.load())

    def _index(self, leaf: View, *, nonnegative: bool) -> Expr:
        expr = self._r.builder.let_index(leaf.load())
        if nonnegative:
            self._r.builder.assume(less_equal(0, expr))
        return expr

    def _alternative(
        self, alternative: Alternative, leaves: Iterator[View], wide: Value | None
    ) -> Any:
        match alternative:
            case Same(value):
                return value
            case Number(kind) if wide is not None and wide.dtype == NUMBER_DTYPES[kind]:
                return Scalar(wide, kind)
            case Number(kind, nonnegative) if kind is int:
                return Scalar(
                    _core.index(self._index(next(leaves), nonnegative=nonnegative)), int, wide
                )
            case Number(kind):
                return Scalar(self._read(next(leaves)), kind, wide)
            case Strided():
                return self._array(alternative, leaves)
            case Record(kind, fields, frozen):
                return self._record(kind, [self.load(field, leaves) for field in fields], frozen)
            case Box(group):
                sizes = self._r.builder.open("int64", [2], [1], next(leaves))
                header = self._r.builder.open("reference", [boxes.width(group)], [1], next(leaves))
                return Boxed(group, sizes, header)
            case Columns(element):
                length, capacity = (self._index(next(leaves), nonnegative=True) for _ in range(2))
                columns = tuple(
                    self._r.builder.open(dtype, [capacity], [1], next(leaves))
                    for dtype in leaf_dtypes(element)
                )
                return Growable(element, length, capacity, columns)

    def _array(self, kind: Strided, leaves: Iterator[View]) -> Array:
        reference = next(leaves)
        shape = [
            self._index(next(leaves), nonnegative=True) if e is None else e for e in kind.shape
        ]
        builder = self._r.builder
        if kind.dense:
            view = builder.open(kind.dtype, shape, dense_strides(shape, kind.order), reference)
        else:
            strides = [
                self._index(next(leaves), nonnegative=False) if e is None else e
                for e in kind.strides
            ]
            # Nothing is known of these strides, so the container's axes keep their order.
            shape, strides = ([each[axis] for axis in kind.order] for each in (shape, strides))
            view = builder.open(kind.dtype, shape, strides, reference)
            view = self._r.arrays.transpose(view, [*map(kind.order.index, range(len(shape)))])
        return Array(view, kind.writable, has_twins=True)

    def _record(self, kind: Any, fields: list[Any], frozen: str | None) -> Any:
        if issubclass(kind, Mutable):
            made = kind(self._r.serial(), frozen, is_loaded=True)
            self._r.state[made] = fields[0]
            return made
        return kind(*fields) if kind in (slice, Range, Method) else tuple.__new__(kind, fields)


def _store(r: Reader, kind: Kind, leaves: Sequence[View], value: Any) -> None:
    options = options_of(value)
    positions = [_position(r, kind, option) for _, option in options]
    plain = all(isinstance(kind[position], (Same, Number)) for position in positions)
    if len(options) > 1 and not (plain and len(set(positions)) == len(options)):
        outer = r.builder.current()
        for condition, option in options:
            r.builder.resume(r.builder.open_if(condition)[0])
            _store(r, kind, leaves, option)
            r.builder.resume(outer)
        return

    chosen = dict(zip(positions, options, strict=True))
    rest = iter(leaves)
    for position in range(len(kind) - 1):
        r.builder.store(next(rest), chosen.get(position, (FALSE,))[0])
    if wide := shared_dtype_of(kind):
        leaf = next(rest)
        if found := [option for option in options if is_number(option[1])]:
            r.builder.store(leaf, numbers.merged(r, found, wide))
    for position, alternative in enumerate(kind):
        own = list(itertools.islice(rest, len(_own_dtypes(alternative, wide))))
        if own and position in chosen:
            _store_alternative(r, alternative, own, chosen[position][1])


def _position(r: Reader, kind: Kind, value: Any) -> int:
    position = matching(r, kind, value)
    if position is not None:
        return position
    for position, alternative in enumerate(kind):
        if isinstance(alternative, Same) and isinstance(alternative.value, Unusable):
            return position
    raise Refusal("the memory order of an array here depends on the path taken; copy it first")


def _store_alternative(r: Reader, alternative: Alternative, leaves: list[View], value: Any) -> None:
    match alternative:
        case Number():
            r.builder.store(leaves[0], numbers.to_value(r, value))
        case Strided(shape=shape, strides=strides, dense=dense):
            value.has_twins = True
            r.builder.point(leaves[0], value.view)
            actual = value.view.shape + r.builder.strides(value.view)
            known = shape + strides * (not dense)
            varying = [expr for expr, fixed in zip(actual, known, strict=False) if fixed is None]
            for leaf, expr in zip(leaves[1:], varying, strict=True):
                r.builder.store(leaf, _core.index(expr))
        case Record(_, fields):
            rest = iter(leaves)
            for kind, field in zip(fields, fields_of(r, value) or (), strict=True):
                _store(r, kind, list(itertools.islice(rest, len(leaf_dtypes(kind)))), field)
        case Columns(element):
            content = value
            if isinstance(value, Fixed) or value.element != element:
                content = in_columns(r, value, element)
            r.builder.store(leaves[0], _core.index(content.length))
            r.builder.store(leaves[1], _core.index(content.capacity))
            for leaf, column in zip(leaves[2:], content.columns, strict=True):
                r.builder.point(leaf, column)
        case Box(group):
            box = value if isinstance(value, Boxed) else boxes.new_box(r, group, value)
            r.builder.point(leaves[0], box.sizes)
            r.builder.point(leaves[1], box.columns)


def in_columns(
    r: Reader, content: Fixed | Growable, element: Kind, capacity: Expr | None = None
) -> Growable:
    """A copy of a list's content in new columns. Its items must fit `element`."""
    length = Expr(len(content)) if isinstance(content, Fixed) else content.length
    capacity = length if capacity is None else capacity
    columns = tuple(r.builder.allocate(dtype, capacity) for dtype in leaf_dtypes(element))
    copy = Growable(element, length, capacity, columns)
    if isinstance(content, Fixed):
        for position, item in enumerate(content):
            Slots.row(copy, position).store(r, item)
    elif content.element:
        outer = r.builder.current()
        body, _, index = r.builder.open_for(0, length)
        r.builder.resume(body)
        Slots.row(copy, index).store(r, Slots.row(content, index).load(r))
        r.builder.resume(outer)
    return copy


def share_repeated(r: Reader, values: Any, since: int) -> None:
    """Prepares each list or dict made `since`, if storing `values` would split it in two."""
    counts = collections.Counter(m for m in mutables_in(r, values) if m.serial >= since)
    for role, (made, count) in enumerate(counts.items()):
        if count > 1:
            r.boxes.share(r, made, role)


def mutables_in(r: Reader, value: Any, depth: int = 0) -> Iterator[Mutable]:
    if depth > 50:
        raise Refusal("a list or dict that contains itself is not supported")
    for _, option in options_of(value):
        if isinstance(option, Mutable):
            yield option
        for field in fields_of(r, option) or ():
            yield from mutables_in(r, field, depth + 1)
