"""What the values that meet at one place have in common."""

from __future__ import annotations

import dataclasses
import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from levada._core import Expr, Refusal
from levada._reader import numbers
from levada._reader.context import Reader
from levada._reader.values import (
    Access,
    Array,
    Boxed,
    Closure,
    Derived,
    Dict,
    Fixed,
    Foreign,
    Growable,
    Instance,
    List,
    Method,
    Mutable,
    OwnObject,
    Range,
    Scalar,
    Unbound,
    Union,
    Unusable,
    equal,
    is_known,
    is_number,
    less_equal,
    options_of,
    type_name,
    type_of,
)

if TYPE_CHECKING:
    from levada._reader.boxes import Group

MAX_ALTERNATIVES = 12
MAX_NESTING = 12


@dataclasses.dataclass(frozen=True)
class Horizon:
    """What is older than a construct, and so can still be named after it."""

    name: int
    serial: int
    sees_closures: bool = False  # whatever their age


NOTHING_VISIBLE = Horizon(0, -1)


@dataclasses.dataclass(frozen=True, eq=False)
class Same:
    value: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and identical(self.value, other.value)

    def __hash__(self) -> int:
        return hash(type(self.value))


@dataclasses.dataclass(frozen=True)
class Number:
    type: type
    nonnegative: bool  # tracked for Python ints alone


@dataclasses.dataclass(frozen=True)
class Strided:
    """Arrays. An extent or stride of None is known only at run time."""

    dtype: str
    writable: Access
    order: tuple[int, ...]
    repeated: tuple[int, ...]  # the axes of stride 0, which have no say in a result's order
    shape: tuple[Expr | None, ...]
    strides: tuple[Expr | None, ...]
    dense: bool


@dataclasses.dataclass(frozen=True)
class Record:
    """Tuples and the like. A list or a dict has its content as its one field."""

    type: type
    fields: tuple[Kind, ...]
    frozen: str | None = None


@dataclasses.dataclass(frozen=True)
class Columns:
    """The content of lists whose length varies."""

    element: Kind


@dataclasses.dataclass(frozen=True)
class Box:
    """The content of boxed lists."""

    group: Group


Alternative = Same | Number | Strided | Record | Columns | Box
Kind = tuple[Alternative, ...]


def parts_of(alternative: Record | Columns) -> tuple[Kind, ...]:
    return alternative.fields if isinstance(alternative, Record) else (alternative.element,)


def identical(first: Any, second: Any) -> bool:
    if first is second:
        return True
    if type(first) is not type(second):
        return False
    if isinstance(first, Scalar):
        return first.type is second.type and first.value == second.value
    if isinstance(first, tuple):
        return len(first) == len(second) and all(map(identical, first, second))
    if isinstance(first, Derived):
        return first.source is second.source and first.changes == second.changes
    if isinstance(first, Closure):
        defaults = (tuple(each.defaults.values()) for each in (first, second))
        return first.node is second.node and first.parent is second.parent and identical(*defaults)
    if is_number(first):
        return repr(first) == repr(second)  # tells the zeros apart, and takes NaN for itself
    return isinstance(first, (str, np.dtype, Unusable)) and bool(first == second)


def fields_of(r: Reader, value: Any) -> tuple[Any, ...] | None:
    if isinstance(value, tuple):
        return value
    if isinstance(value, (slice, Range)):
        return value.start, value.stop, value.step
    if isinstance(value, Method):
        return value.function, value.receiver
    return (r.get(value),) if isinstance(value, (List, Dict, OwnObject)) else None


def dense_strides(shape: list[Expr], order: tuple[int, ...]) -> list[Expr]:
    strides, step = [Expr(1)] * len(shape), Expr(1)
    for axis in reversed(order):
        strides[axis], step = step, step * shape[axis]
    return strides


def is_visible(value: Any, horizon: Horizon) -> bool:
    match value:
        case Scalar():
            return value.widened is None and value.value.newest_name < horizon.name
        case Array():
            return value.view.newest_name < horizon.name
        case tuple():
            return all(is_visible(item, horizon) for item in value)
        case Mutable():
            return value.serial < horizon.serial
        case Closure():
            defaults = tuple(value.defaults.values())
            is_old = horizon.sees_closures or value.parent.serial < horizon.serial
            return is_old and is_visible(defaults, horizon)
    return is_known(value) or isinstance(value, (Unbound, Unusable, Instance, Derived, Foreign))


def matching(r: Reader, kind: Kind, value: Any) -> int | None:
    """The alternative that would hold `value`, if it were widened enough."""
    for position, alternative in enumerate(kind):
        if isinstance(alternative, Same) and identical(alternative.value, value):
            return position
    family = _family_of_value(r, value)
    for position, alternative in enumerate(kind):
        if family is not None and _family_of(r, alternative) == family:
            return position
    return None


class Widener:
    """Makes kinds general enough for values, given the state and the facts at the reader's place.

    Replacing a `Same` forgets its value, so callers go over their values until nothing changes.
    If it `shares`, the values live on beside their copies, and it prepares their lists for that.
    """

    def __init__(
        self,
        r: Reader,
        horizon: Horizon,
        *,
        keep_same: bool = True,
        tracks_signs: bool = True,
        shares: bool = False,
    ) -> None:
        self._shares = shares
        self._tracks_signs = tracks_signs
        self._r = r
        self._horizon = horizon
        self._keep_same = keep_same
        self._path: tuple[int, ...] = ()  # the fields that lead to the value at hand

    def widen(self, kind: Kind, value: Any) -> Kind:
        if len(self._path) >= MAX_NESTING:
            raise Refusal("a tuple or list here is nested more deeply on each pass of the loop")
        for _, option in options_of(value):
            if not is_visible(option, self._horizon) and _family_of_value(self._r, option) is None:
                option = Unusable(
                    f"a '{type_name(option)}' object cannot be kept in a list whose length varies, "
                    "or used after the branch, loop or recursive call that made it"
                )
            position = matching(self._r, kind, option)
            if isinstance(option, Mutable) and is_visible(option, self._horizon):
                position = kind.index(Same(option)) if Same(option) in kind else None
            if position is None:
                kind = (*kind, self._first(option))
            elif not (isinstance(old := kind[position], Same) and identical(old.value, option)):
                merged = self._merge(None if isinstance(old, Same) else old, option)
                kind = (*kind[:position], merged, *kind[position + 1 :])
        if sum(isinstance(a, Number) or self._is_plain_number(a) for a in kind) > 1:
            # Numbers of several types share one register, so most uses need not tell them apart.
            kind = tuple(
                self._merge(None, a.value)
                if isinstance(a, Same) and self._is_plain_number(a)
                else a
                for a in kind
            )
        if len(kind) > MAX_ALTERNATIVES:
            raise Refusal(f"a variable has more than {MAX_ALTERNATIVES} different types here")
        return kind

    @staticmethod
    def _is_plain_number(alternative: Alternative) -> bool:
        return (
            isinstance(alternative, Same)
            and is_number(alternative.value)
            and not numbers.is_huge(alternative.value)
        )

    def _first(self, value: Any) -> Alternative:
        has_family = _family_of_value(self._r, value) is not None
        if is_visible(value, self._horizon) and (self._keep_same or not has_family):
            return Same(value)
        return self._merge(None, value)

    def _merge(self, old: Alternative | None, value: Any) -> Alternative:
        if is_number(value):
            nonnegative = type_of(value) is int and (not isinstance(old, Number) or old.nonnegative)
            if nonnegative := nonnegative and self._tracks_signs:
                nonnegative = self._r.builder.holds(less_equal(0, numbers.to_index(self._r, value)))
            return Number(type_of(value), nonnegative)
        if isinstance(value, Array):
            return self._merge_array(old if isinstance(old, Strided) else None, value)
        if isinstance(old, Box):
            self._r.boxes.admit(self._r, old.group, value)
            return old
        if isinstance(value, Boxed):
            return Box(value.group) if old is None else self._cover_one(Box(value.group), old)
        if isinstance(value, Mutable) and self._shares:
            self._r.boxes.share(self._r, value, self._path)
        fields = fields_of(self._r, value)
        if fields is None or (isinstance(value, Fixed) and _other_length(old, value)):
            return self._merge_columns(old, value)
        before = old if isinstance(old, Record) else Record(type(value), ((),) * len(fields))
        frozen = before.frozen or (value.frozen if isinstance(value, Mutable) else None)
        path, kinds = self._path, []
        for position, (kind, field) in enumerate(zip(before.fields, fields, strict=True)):
            self._path = (*path, position)
            kinds.append(self.widen(kind, field))
        self._path = path
        return Record(type(value), tuple(kinds), frozen)

    def _merge_array(self, old: Strided | None, array: Array) -> Strided:
        shape, strides = array.view.shape, self._r.builder.strides(array.view)
        order = tuple(self._r.arrays.axis_order(array.view))
        dense = (old is None or old.dense) and all(
            extent == 1 or self._equal(stride, expected)
            for extent, stride, expected in zip(
                shape, strides, dense_strides(shape, order), strict=True
            )
        )
        return Strided(
            array.dtype,
            array.writable,
            order,
            _repeated_axes(self._r, array),
            self._shared(old.shape if old else None, shape),
            self._shared(old.strides if old else None, strides),
            dense,
        )

    def _shared(
        self, old: tuple[Expr | None, ...] | None, new: list[Expr]
    ) -> tuple[Expr | None, ...]:
        if old is None:
            return tuple(e if e.newest_name < self._horizon.name else None for e in new)
        pairs = zip(old, new, strict=True)
        return tuple(a if a is not None and self._equal(a, b) else None for a, b in pairs)

    def _equal(self, first: Expr, second: Expr) -> bool:
        return first == second or self._r.builder.holds(equal(first, second))

    def _merge_columns(self, old: Alternative | None, content: Fixed | Growable) -> Columns:
        element = old.element if isinstance(old, Columns) else ()
        if isinstance(old, Record) and not self._keep_same:
            element = functools.reduce(self.cover, old.fields, element)
        return Columns(self.element_of(element, content))

    def element_of(self, element: Kind, content: Fixed | Growable) -> Kind:
        """Widens a list's element kind by some items."""
        horizon = Horizon(self._horizon.name, -1)
        items = Widener(
            self._r, horizon, keep_same=False, tracks_signs=self._tracks_signs, shares=True
        )
        items._path = (*self._path, 0)
        if isinstance(content, Growable):
            return items.cover(element, content.element)
        return functools.reduce(items.widen, content, element)

    def cover(self, kind: Kind, other: Kind) -> Kind:
        """Widens a list's element kind by another."""
        for new in other:
            family = _family_of(self._r, new)
            found = (
                position
                for position, old in enumerate(kind)
                if old == new or (family is not None and _family_of(self._r, old) == family)
            )
            position = next(found, len(kind))
            old = kind[position] if position < len(kind) else new
            kind = (*kind[:position], self._cover_one(old, new), *kind[position + 1 :])
        return kind

    def _cover_one(self, old: Alternative, new: Alternative) -> Alternative:
        def both(
            first: tuple[Expr | None, ...], second: tuple[Expr | None, ...]
        ) -> tuple[Expr | None, ...]:
            return tuple(
                a if a is not None and a == b and a.newest_name < self._horizon.name else None
                for a, b in zip(first, second, strict=True)
            )

        match old, new:
            case Number(), Number():
                return Number(old.type, old.nonnegative and new.nonnegative and self._tracks_signs)
            case Strided(), Strided():
                shape, strides = both(old.shape, new.shape), both(old.strides, new.strides)
                dense = old.dense and new.dense
                return dataclasses.replace(old, shape=shape, strides=strides, dense=dense)
            case Record(), Record() if len(old.fields) == len(new.fields):
                fields = tuple(map(self.cover, old.fields, new.fields))
                return Record(old.type, fields, old.frozen or new.frozen)
            case ((Record() | Columns()), (Record() | Columns())):
                return Columns(functools.reduce(self.cover, parts_of(old) + parts_of(new), ()))
            case Box(), Box():
                self._r.boxes.merge(self._r, old.group, new.group)
            case Box(), (Record() | Columns()) if not self._keep_same:
                self._r.boxes.admit_kind(self._r, old.group, sum(parts_of(new), ()))
            case ((Record() | Columns()), Box()):
                return self._cover_one(new, old)
        return old


def _repeated_axes(r: Reader, array: Array) -> tuple[int, ...]:
    shape, strides = array.view.shape, r.builder.strides(array.view)
    if any(extent == 0 for extent in shape):
        return ()
    return tuple(axis for axis in range(array.rank) if strides[axis] == 0 and shape[axis] != 1)


def _other_length(old: Alternative | None, content: Fixed) -> bool:
    return isinstance(old, Columns) or (isinstance(old, Record) and len(old.fields) != len(content))


def _family_of_value(r: Reader, value: Any) -> object:
    """Values of one family share an alternative. None is no family."""
    assert not isinstance(value, Union)
    if is_number(value):
        return None if numbers.is_huge(value) else type_of(value)
    if isinstance(value, Array):
        order = tuple(r.arrays.axis_order(value.view))
        return value.dtype, value.writable, order, _repeated_axes(r, value)
    if isinstance(value, (Fixed, Growable, Boxed)):
        return Columns
    fields = fields_of(r, value)
    return None if fields is None else (type(value), len(fields))


def _family_of(r: Reader, alternative: Alternative) -> object:
    match alternative:
        case Same(value):  # a list that stays visible keeps its identity
            return None if isinstance(value, Mutable) else _family_of_value(r, value)
        case Number(kind):
            return kind
        case Strided(dtype, writable, order, repeated):
            return dtype, writable, order, repeated
        case Record(kind, fields) if kind is not Fixed:
            return kind, len(fields)
    return Columns
