"""`a[i]` and `a[i] = v`."""

from __future__ import annotations

from typing import Any

from levada import _core
from levada._core import Refusal, View
from levada._library import conversion, flat, lists, sequences
from levada._reader import calls, containers, flow, iteration, numbers, ufuncs, wrappers
from levada._reader.context import Reader
from levada._reader.values import (
    SEQUENCES,
    Array,
    Dict,
    Flat,
    Growable,
    List,
    LongTuple,
    Range,
    Union,
    is_integral,
    is_known,
    is_number,
    numpy_result,
    type_name,
    type_of,
)

_BAD_INDEX = (
    "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) and integer or boolean "
    "arrays are valid indices"
)


def part(r: Reader, array: Array, view: View) -> Any:
    """A view of `array`, or the element itself if that is all that is left."""
    return array.viewed(view) if view.shape else numpy_result(r.builder.let(view.load()))


def get(r: Reader, target: Any, index: Any) -> Any:
    return flow.fork(r, target, lambda t: flow.fork_all(r, [index], lambda i: _get(r, t, i)))


def _get(r: Reader, target: Any, index: Any) -> Any:
    if isinstance(target, Array):
        subscripts = of_array(r, index)
        view = r.arrays.subscript(target.view, subscripts)
        if any(isinstance(subscript, View) for subscript in subscripts):
            return Array(view) if view.shape else part(r, target, view)
        return target.viewed(view) if "..." in map(_text, subscripts) else part(r, target, view)
    if isinstance(target, Flat):
        return calls.call(r, flat.get, [_unstarted(r, target), index])
    if isinstance(target, (tuple, List)) and isinstance(index, slice):
        return _sliced(r, target, index)
    if isinstance(target, (tuple, List)):
        at = containers.position(r, target, index)
        return containers.item_at(r, containers.content(r, target), at)
    if isinstance(target, LongTuple):
        items = wrappers.inner(r, target)
        if isinstance(index, slice):
            return wrappers.long_tuple(r, _sliced(r, items, index))
        return containers.item_at(
            r, containers.content(r, items), containers.position(r, target, index)
        )
    if isinstance(target, Range) and isinstance(index, slice):
        return calls.call(r, lists.sliced, [target, index])
    if isinstance(target, Range):
        return iteration.indexed(r, target).at(containers.position(r, target, index))
    if isinstance(target, Dict):
        if not is_known(index):
            return calls.call(r, sequences.look_up, [containers.pairs(r, target), index])
        return r.evaluate(dict(containers.pairs(r, target)).__getitem__, index)
    if isinstance(target, str) and is_known(index):
        return r.evaluate(target.__getitem__, index)
    if target is None or type_of(target) in (bool, int, float, complex):
        r.fail(TypeError, f"'{type_name(target)}' object is not subscriptable")
    if is_number(target):
        return _get(r, calls.call(r, conversion.as_array, [target]), index)
    if method := calls.special_method(r, target, "__getitem__"):
        return calls.call(r, method, [index])
    raise Refusal(f"indexing a '{type_name(target)}' is not supported")


def _unstarted(r: Reader, iterator: Flat) -> Array:
    if r.get(iterator) != 0:  # indexing would rewind it
        raise Refusal("indexing `.flat` after iterating over it is not supported")
    return iterator.array


def _text(subscript: _core.Subscript) -> str | None:
    return subscript if isinstance(subscript, str) else None


def _sliced(r: Reader, sequence: Any, index: slice) -> Any:
    items = containers.content(r, sequence)
    if isinstance(sequence, List) and (isinstance(items, Growable) or not is_known(index)):
        return calls.call(r, lists.sliced, [sequence, index])
    bounds = [
        None if bound is None else numbers.to_constant(r, bound, "a slice of a tuple")
        for bound in (index.start, index.stop, index.step)
    ]
    picked = r.evaluate(tuple(items).__getitem__, slice(*bounds))
    return containers.new_list(r, picked) if isinstance(sequence, List) else picked


def of_array(r: Reader, index: Any) -> list[_core.Subscript]:
    """An array's index, as the array layer takes it."""
    return [_subscript(r, item) for item in (index if isinstance(index, tuple) else (index,))]


def _subscript(r: Reader, item: Any) -> _core.Subscript:
    if item is None:
        return None
    if item is ...:
        return "..."
    if isinstance(item, slice):
        bounds = item.start, item.stop, item.step
        return _core.Slice(*(None if b is None else numbers.to_index(r, b) for b in bounds))
    if isinstance(item, (tuple, List, Range)):
        item = calls.call(r, conversion.as_index_array, [item])
    if isinstance(item, Array):
        if numbers.is_inexact(item.dtype):
            r.fail(IndexError, "arrays used as indices must be of integer (or boolean) type")
        return item.view
    if is_number(item) and numbers.dtype_of(item) == "bool":
        return _subscript(r, calls.call(r, conversion.as_array, [item]))
    if is_integral(item):
        return numbers.to_index(r, item)
    if is_number(item) or isinstance(item, str):
        r.fail(IndexError, _BAD_INDEX)
    raise Refusal(f"a '{type_name(item)}' is not supported as an array index")


def assign(r: Reader, target: Any, index: Any, source: Any) -> None:
    def resolved(container: Any, key: Any) -> None:
        if isinstance(container, Array):
            _assign_array(r, container, key, source)
        elif isinstance(container, Flat):
            calls.call(r, flat.assign, [_unstarted(r, container), key, source])
        elif isinstance(container, List):
            containers.set_item(r, container, key, source)
        elif isinstance(container, Dict):
            containers.set_key(r, container, key, source)
        elif method := calls.special_method(r, container, "__setitem__"):
            calls.call(r, method, [key, source])
        elif container is None or isinstance(container, (tuple, str)) or is_number(container):
            r.fail(TypeError, f"'{type_name(container)}' object does not support item assignment")
        else:
            raise Refusal(f"this assignment into a '{type_name(container)}' is not supported")

    flow.fork(r, target, lambda t: flow.fork_all(r, [index], lambda key: resolved(t, key)))


def _assign_array(r: Reader, array: Array, index: Any, source: Any) -> None:
    ufuncs.require_writable(r, array, "assignment destination")
    operand: _core.Operand
    if isinstance(source, Union):
        dtypes = [numbers.dtype_of(o) if is_number(o) else "object" for _, o in source.options]
        if not (
            numbers.is_inexact(array.dtype)
            and {"object", "complex64", "complex128"}.isdisjoint(dtypes)
        ):
            flow.fork(r, source, lambda option: _assign_array(r, array, index, option))
            return
        operand = numbers.merged(r, source.options, array.dtype)
    elif numbers.is_huge(source):
        operand = numbers.to_value(r, source, array.dtype)
    elif isinstance(source, SEQUENCES):
        _assign_sequence(r, array, index, source)
        return
    else:
        operand = ufuncs.to_operand(r, ufuncs.array_or_number(r, source))
    subscripts = of_array(r, index)
    is_element = len(subscripts) == array.rank and all(
        isinstance(s, _core.Expr) for s in subscripts
    )
    if is_element and not isinstance(operand, View):
        element = r.arrays.subscript(array.view, subscripts)
        r.builder.store(element, r.arrays.convert(operand, array.dtype))
    else:
        r.arrays.assign_subscript(array.view, subscripts, operand)


def _assign_sequence(r: Reader, array: Array, index: Any, source: Any) -> None:
    subscripts = of_array(r, index)
    if not any(isinstance(subscript, View) for subscript in subscripts):
        if (view := r.arrays.subscript(array.view, subscripts)).shape:
            calls.call(r, conversion.assign_items, [array.viewed(view), source])
            return
    _assign_array(r, array, index, calls.call(r, conversion.as_array, [source, array.dtype]))
