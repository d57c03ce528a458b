"""Tuples, lists and dicts."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any

from levada._core import Expr, Refusal
from levada._library import deques, lists
from levada._reader import boxes, calls, flow, identity, iteration, numbers, wrappers
from levada._reader.context import Reader
from levada._reader.kinds import Horizon, Widener
from levada._reader.slots import Slots, in_columns
from levada._reader.values import (
    Array,
    Boxed,
    Deque,
    Dict,
    Fixed,
    Growable,
    List,
    LongTuple,
    OwnObject,
    Range,
    Union,
    equal,
    from_index,
    is_integral,
    is_known,
    is_number,
    less,
    less_equal,
    select,
    type_name,
)

MAX_FIXED_ITEMS = 64  # a list that is repeated to more than this lives in memory
_FIRST_CAPACITY = 8


def new_list(r: Reader, items: Iterable[Any] = ()) -> List:
    made = List(r.serial())
    r.state[made] = Fixed(numbers.settle(r, item) for item in items)
    identity.note_stored(r, r.state[made])
    return made


def new_dict(r: Reader, items: Iterable[tuple[Any, Any]] = ()) -> Dict:
    made = Dict(r.serial())
    r.state[made] = ()
    for key, value in items:
        set_key(r, made, key, value)
    return made


def content(r: Reader, sequence: Any) -> Any:
    """A list's items as they are now, `Fixed` or `Growable`. Anything else stands for itself."""
    items = r.get(sequence) if isinstance(sequence, List) else sequence
    return boxes.header(items).load(r) if isinstance(items, Boxed) else items


def replace(r: Reader, target: List, items: Fixed | Growable) -> None:
    r.require_changeable(target)
    if isinstance(box := r.get(target), Boxed):
        r.boxes.admit(r, box.group, items)
        boxes.header(box).store(r, items)
        box.group.root.resizes += 1
    else:
        r.state[target] = items


def version(r: Reader, target: List | Dict | Deque) -> Expr | int:
    """Stays equal only if the list keeps its length, or the deque its items' places."""
    if isinstance(target, Deque):
        return numbers.to_index(r, calls.call(r, deques.changes, [target]))
    box = r.get(target)
    return -1 - box.group.root.resizes if isinstance(box, Boxed) else length(r, target)


def fixed_items(r: Reader, sequence: tuple[Any, ...] | List) -> tuple[Any, ...]:
    items = content(r, sequence)
    return tuple(iteration.unpack(r, sequence) if isinstance(items, Growable) else items)


def pairs(r: Reader, mapping: Dict | OwnObject) -> tuple[tuple[Any, Any], ...]:
    found = r.get(mapping)
    if isinstance(found, Union) or not all(is_known(key) for key, _ in found):
        what = "keys" if isinstance(mapping, Dict) else "attributes"
        raise Refusal(
            f"which {what} this {type_name(mapping)} has depends on the path taken; give it all "
            "of them where it is made"
        )
    return tuple(found)


def _require_key(key: Any) -> None:
    if not is_known(key):
        raise Refusal(
            "a dict's keys must be known when the function is compiled; index an array or a list "
            "with numbers that are computed"
        )


def delete(r: Reader, target: Any, index: Any) -> None:
    """`del target[index]`."""
    if isinstance(target, List) and isinstance(index, slice):
        calls.call(r, lists.delete_slice, [target, index])
    elif isinstance(target, List):
        pop(r, target, index)
    elif isinstance(target, Dict):
        _require_key(index)
        left = dict(pairs(r, target))
        r.evaluate(left.pop, index)
        r.change(target, tuple(left.items()))
    else:
        raise Refusal(f"deleting from a '{type_name(target)}' is not supported")


def snapshot(r: Reader, value: Any) -> Any:
    """A copy of all in `value` that can change."""
    if isinstance(value, Union) and not numbers.all_numbers(value):
        return flow.fork(r, value, lambda option: snapshot(r, option))
    if isinstance(value, Array):
        return Array(r.arrays.copy(value.view, value.dtype))
    if isinstance(value, tuple):
        return tuple.__new__(type(value), [snapshot(r, item) for item in value])
    if isinstance(value, List):
        return mapped(r, value, lambda item: snapshot(r, item))
    if isinstance(value, (Dict, OwnObject)):
        made = type(value)(r.serial())
        r.state[made] = snapshot(r, pairs(r, value))
        return made
    return value


def mapped(r: Reader, items: Any, function: Callable[[Any], Any]) -> List:
    made = new_list(r)
    iteration.for_each(r, items, lambda item: append(r, made, function(item)), iteration.BUILDING)
    return made


def set_key(r: Reader, mapping: Dict | OwnObject, key: Any, value: Any) -> None:
    _require_key(key)
    identity.note_stored(r, value)
    r.change(mapping, tuple((dict(pairs(r, mapping)) | {key: numbers.settle(r, value)}).items()))


def length(r: Reader, value: Any) -> Expr:
    if isinstance(value, Array):
        if value.rank == 0:
            r.fail(TypeError, "len() of unsized object")
        return value.view.shape[0]
    if isinstance(value, LongTuple):
        return length(r, wrappers.inner(r, value))
    if isinstance(value, Range):
        return r.builder.simplify(iteration.indexed(r, value).count.max(0))
    items = pairs(r, value) if isinstance(value, Dict) else content(r, value)
    if isinstance(items, Growable):
        return items.length
    if isinstance(items, (tuple, str)):
        return Expr(len(items))
    if method := calls.special_method(r, value, "__len__"):
        count = numbers.to_index(r, calls.call(r, method, []))
        r.check(less_equal(0, count), ValueError, "__len__() should return >= 0")
        return count
    if value is None or is_number(value):
        r.fail(TypeError, f"object of type '{type_name(value)}' has no len()")
    raise Refusal(f"len() of a '{type_name(value)}' is not supported")


def position(r: Reader, sequence: Any, index: Any) -> Expr:
    """An index into a sequence, checked and counted from the start."""
    if not is_integral(index) and not isinstance(index, Array):
        r.fail(TypeError, f"{type_name(sequence)} indices must be integers or slices")
    at, count = r.builder.simplify(numbers.to_index(r, index)), length(r, sequence)
    inside = less_equal(-count, at) & less(at, count)
    r.check(inside, IndexError, f"{type_name(sequence)} index out of range")
    if r.builder.holds(less_equal(0, at)):
        return at
    if r.builder.holds(less(at, 0)):
        return at + count
    wrapped = select(less(at, 0), *(numbers.to_value(r, from_index(e)) for e in (at + count, at)))
    return r.builder.let_index(wrapped)


def item_at(r: Reader, items: tuple[Any, ...] | Growable, at: Expr) -> Any:
    """The item at a position that is known to be in range."""
    if isinstance(items, Growable):
        if not items.element:  # nothing is ever put in
            r.fail(IndexError, "list index out of range")
        return Slots.row(items, at).load(r)
    if at.constant is not None:
        return items[at.constant]
    options = [(equal(at, k), item) for k, item in enumerate(items)]
    if all(map(numbers.all_numbers, items)):
        return numbers.choose(r, options)
    if (pinned := r.builder.pin(at)) is not None:
        return items[pinned]
    return flow.fork(r, Union(tuple(options)), lambda item: item)


def set_item(r: Reader, target: List, index: Any, item: Any) -> None:
    if isinstance(index, slice):
        calls.call(r, lists.assign_slice, [target, index, item])
        return
    identity.note_stored(r, item)
    at, items = position(r, target, index), r.get(target)
    if isinstance(items, Fixed) and at.constant is not None:
        item = numbers.settle(r, item)
        r.change(target, Fixed((*items[: at.constant], item, *items[at.constant + 1 :])))
    else:
        Slots.row(_make_room_for(r, target, item), at).store(r, item)


def append(r: Reader, target: List, item: Any) -> None:
    identity.note_stored(r, item)
    items = r.get(target)
    if isinstance(items, Fixed):
        r.change(target, Fixed((*items, numbers.settle(r, item))))
        return
    old = _make_room_for(r, target, item)

    def grow() -> None:
        replace(r, target, in_columns(r, old, old.element, 2 * old.capacity + _FIRST_CAPACITY))

    flow.branch(r, less(old.length, old.capacity), lambda: None, grow)
    new: Growable = content(r, target)
    Slots.row(new, old.length).store(r, item)
    replace(r, target, dataclasses.replace(new, length=old.length + 1))


def pop(r: Reader, target: List, index: Any = -1, /) -> Any:
    r.require_changeable(target)
    r.check(less(0, length(r, target)), IndexError, "pop from empty list")
    at, items = position(r, target, index), content(r, target)
    item = item_at(r, items, at)
    if isinstance(items, Fixed) and at.constant is not None:
        r.change(target, Fixed(items[: at.constant] + items[at.constant + 1 :]))
        return item
    if not (type(index) is int and index == -1):
        calls.call(r, lists.shift_down, [target, from_index(at)])
    truncate(r, target, from_index(length(r, target) - 1))
    return item


def truncate(r: Reader, target: List, count: Any) -> None:
    """Keeps the first `count` items, which it must have."""
    items = r.get(target)
    if isinstance(items, Fixed) and is_known(count):
        r.change(target, Fixed(items[:count]))
    else:
        kept = numbers.to_index(r, count)
        replace(r, target, dataclasses.replace(_make_room_for(r, target), length=kept))


def extend(r: Reader, target: List, items: Any) -> None:
    may_be_same = isinstance(items, List) and isinstance(r.get(target), Boxed)
    source = to_list(r, items) if items is target or may_be_same else items
    iteration.for_each(r, source, lambda item: append(r, target, item), iteration.BUILDING)


def to_list(r: Reader, items: Any) -> List:
    made = new_list(r)
    extend(r, made, items)
    return made


def concatenated(r: Reader, left: Any, right: Any) -> Any:
    if isinstance(left, tuple):
        return (*left, *right)
    made = to_list(r, left)
    extend(r, made, right)
    return made


def repeated(r: Reader, sequence: Any, times: Any) -> Any:
    if isinstance(sequence, tuple):
        count = numbers.to_constant(r, times, "the length of a tuple")
        if count * len(sequence) > iteration.MAX_UNROLLED:
            raise Refusal(f"a tuple may have at most {iteration.MAX_UNROLLED} items")
        return tuple(sequence) * count
    total = (numbers.to_index(r, times) * length(r, sequence)).constant
    if total is not None and total <= MAX_FIXED_ITEMS and is_known(times):
        return new_list(r, fixed_items(r, sequence) * times if total > 0 else ())
    return calls.call(r, lists.repeated, [sequence, times])


def _make_room_for(r: Reader, target: List, *more: Any) -> Growable:
    """Moves a list into columns that can hold `more` too."""
    r.require_changeable(target)
    items = r.get(target)
    if isinstance(items, Boxed):
        r.boxes.admit(r, items.group, Fixed(more))
    else:
        widener = Widener(r, Horizon(r.program.next_name, -1))
        element = items.element if isinstance(items, Growable) else widener.element_of((), items)
        element = widener.element_of(element, Fixed(more))
        if r.get(target) is not items:
            raise Refusal("a list that contains itself is not supported")
        if isinstance(items, Fixed) or element != items.element:
            r.change(target, in_columns(r, items, element))
    columns: Growable = content(r, target)
    return columns
