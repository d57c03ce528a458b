"""Built-in functions and methods on objects: attributes, dicts, named tuples and iterators."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import operator
from typing import Any

import numpy as np

from levada._core import Expr, Refusal
from levada._library import deques, intrinsics, iterators
from levada._reader import (
    attributes,
    calls,
    containers,
    iteration,
    numbers,
    operators,
    own_objects,
    wrappers,
)
from levada._reader.context import Reader
from levada._reader.iteration import Body, Indexed, Walk
from levada._reader.registry import primitive
from levada._reader.values import (
    FALSE,
    INT64_MAX,
    UNBOUND,
    Array,
    Deque,
    Dict,
    Instance,
    LongTuple,
    OwnObject,
    Range,
    SilentErrors,
    Wrapper,
    equal,
    from_index,
    is_known,
    number,
    type_name,
    type_of,
)


def _has(r: Reader, target: Any, name: Any) -> bool:
    if type(name) is not str:
        raise Refusal("an attribute's name must be known when the function is compiled")
    kind = type_of(target)
    if isinstance(target, OwnObject) and not isinstance(target, Wrapper):
        if isinstance(getattr(kind, name, None), property):
            raise Refusal(f"asking whether the property `{name}` exists is not supported")
        return own_objects.get(r, target, name) is not UNBOUND
    if (
        not kind.__dictoffset__
        and not hasattr(kind, "__getattr__")
        and not hasattr(kind, "__slots__")
    ):
        return any(name in vars(k) for k in kind.__mro__)
    if isinstance(target, tuple):
        return hasattr(kind, name)
    if (is_known(target) or isinstance(target, Instance)) and not hasattr(kind, "__getattr__"):
        if isinstance(getattr(kind, name, None), property):
            raise Refusal(f"asking whether the property `{name}` exists is not supported")
        if hasattr(kind, name) and callable(getattr(kind, name)):
            return True
        return r.find_input(("attribute", target, name), name) is not UNBOUND
    raise Refusal(f"asking for the attributes of a '{type_name(target)}' is not supported")


primitive(hasattr, takes_mixed_items=True)(_has)


@primitive(getattr, takes_mixed_items=True)
def _getattr(r: Reader, target: Any, name: Any, default: Any = UNBOUND, /) -> Any:
    if (default is not UNBOUND or type(name) is not str) and not _has(r, target, name):
        return default
    return attributes.get(r, target, name)


@primitive(np.errstate)
def _errstate(r: Reader, **actions: Any) -> SilentErrors:
    known = {"all", "divide", "over", "under", "invalid"}
    if actions.keys() - known or any(a not in ("ignore", "warn", None) for a in actions.values()):
        raise Refusal(
            'np.errstate is supported with "ignore" and "warn" alone, since compiled code does '
            "not watch for floating-point errors; test the result with np.isfinite"
        )
    return SilentErrors()


@primitive(dataclasses.replace, takes_mixed_items=True)
def _replace(r: Reader, target: Any, /, **changes: Any) -> Any:
    kind = type_of(target)
    if not dataclasses.is_dataclass(kind) or not all(f.init for f in dataclasses.fields(kind)):
        raise Refusal("replace() is supported on dataclasses whose fields are all arguments")
    names = [field.name for field in dataclasses.fields(kind) if field.name not in changes]
    return calls.call(r, kind, [], {n: attributes.get(r, target, n) for n in names} | changes)


@primitive(dict, takes_mixed_items=True)
def _dict(r: Reader, items: Any = (), /, **named: Any) -> Dict:
    pairs = containers.pairs(r, items) if isinstance(items, Dict) else iteration.unpack(r, items)
    return containers.new_dict(r, [*(iteration.unpack(r, p, 2) for p in pairs), *named.items()])


def _dict_view(pick: Any, r: Reader, mapping: Dict, /) -> Any:
    return iteration.new_iterator(r, iteration.of_dict(r, mapping, pick))


primitive(dict.items)(functools.partial(_dict_view, tuple))
primitive(dict.keys)(functools.partial(_dict_view, operator.itemgetter(0)))
primitive(dict.values)(functools.partial(_dict_view, operator.itemgetter(1)))
primitive(list.append, takes_unions=True)(containers.append)
primitive(list.extend, takes_mixed_items=True)(containers.extend)
primitive(list.pop)(containers.pop)
primitive(intrinsics.truncate)(containers.truncate)


@primitive(deques.around)
def _around(r: Reader, ring: Any) -> Wrapper:
    return wrappers.wrap(r, Deque(r.serial()), ring)


@primitive(deques.ring_of)
def _ring_of(r: Reader, queue: Any) -> Any:
    if not isinstance(queue, Deque):
        raise Refusal("a deque is supported only if compiled code has made it; pass a list")
    return wrappers.inner(r, queue)


@primitive(intrinsics.matches, takes_unions=True)
def _matches(r: Reader, a: Any, b: Any) -> Any:
    return number(operators.matches(r, a, b), bool)


@primitive(intrinsics.give_up)
def _give_up(r: Reader, cause: str) -> None:
    r.give_up_unless(FALSE, cause)


@primitive(intrinsics.setting)
def _setting(r: Reader, find: Any) -> Any:
    return r.find_input(("through", find, operator.call), find.__name__)


@primitive(intrinsics.has_c_order)
def _has_c_order(r: Reader, array: Array) -> bool:
    order = [axis for axis in r.arrays.axis_order(array.view) if array.view.shape[axis] != 1]
    return order == sorted(order)


@primitive(iter, takes_mixed_items=True)
def _iter(r: Reader, iterable: Any, /) -> iteration.Iterator:
    if isinstance(iterable, iteration.Iterator):
        return iterable
    return iteration.new_iterator(r, iteration.indexed(r, iterable))


@primitive(next, takes_mixed_items=True)
def _next(r: Reader, iterator: Any, default: Any = UNBOUND, /) -> Any:
    if not isinstance(iterator, iteration.Iterator):
        raise Refusal(f"next() of a '{type_name(iterator)}' is not supported")
    defaults = () if default is UNBOUND else (default,)
    if not iteration.is_indexed(iterator):
        return calls.call(r, iterators.first, [iterator, defaults])
    return iteration.advance(r, iterator, lambda: calls.call(r, iterators.first, [(), defaults]))


def _endless(r: Reader, at: Any) -> iteration.Iterator:
    return iteration.new_iterator(r, Indexed(Expr(INT64_MAX), at))


@primitive(itertools.count)
def _count(r: Reader, start: Any = 0, step: Any = 1) -> iteration.Iterator:
    if type_of(start) is not int or type_of(step) is not int:
        raise Refusal("itertools.count() is supported on Python ints alone")

    def at(k: Expr) -> Any:
        return operators.apply(r, "add", start, operators.apply(r, "multiply", from_index(k), step))

    return _endless(r, at)


@primitive(itertools.repeat, takes_unions=True)
def _repeat(r: Reader, object: Any, times: Any = INT64_MAX) -> iteration.Iterator:
    return iteration.new_iterator(r, Indexed(numbers.to_index(r, times), lambda _: object))


@primitive(zip, takes_mixed_items=True)
def _zip(r: Reader, *iterables: Any, strict: Any = False) -> Any:
    pushed = next((k for k, each in enumerate(iterables) if not iteration.is_indexed(each)), None)
    if pushed is not None and strict is False:
        sides = iterables[:pushed], iterables[pushed + 1 :]
        before, after = (_zip(r, *side) if side else _endless(r, lambda _: ()) for side in sides)
        return calls.call(r, iterators.zipped, [before, iterables[pushed], after])
    parts = [iteration.indexed(r, iterable) for iterable in iterables]
    common = iteration.new_iterator(r, iteration.zipped(r, parts, lambda *items: items))
    are_even = [equal(part.count.max(0), parts[0].count.max(0)) for part in parts]
    if strict is False or all(map(r.builder.holds, are_even)):
        return common

    def produce(consume: Body, walk: Walk) -> None:
        iteration.for_each(r, common, consume, walk)
        for is_even in are_even:
            r.check(
                ~operators.truth(r, strict) | is_even,
                ValueError,
                "zip() arguments differ in length",
            )

    return iteration.new_iterator(r, produce)


@primitive(map, takes_mixed_items=True)
def _map(r: Reader, function: Any, first: Any, /, *rest: Any) -> Any:
    if not all(map(iteration.is_indexed, (first, *rest))):
        items = _zip(r, first, *rest) if rest else first
        return calls.call(r, itertools.starmap if rest else iterators.mapped, [function, items])
    parts = [iteration.indexed(r, iterable) for iterable in (first, *rest)]
    mapped = iteration.zipped(r, parts, lambda *items: calls.call(r, function, items))
    return iteration.new_iterator(r, mapped)


@primitive(enumerate, takes_mixed_items=True)
def _enumerate(r: Reader, iterable: Any, start: Any = 0) -> Any:
    first = from_index(numbers.to_index(r, start))
    if not iteration.is_indexed(iterable):
        return calls.call(r, iterators.enumerated, [iterable, first])
    items = iteration.indexed(r, iterable)

    def at(k: Expr) -> Any:
        return operators.apply(r, "add", first, from_index(k)), items.at(k)

    return iteration.new_iterator(r, dataclasses.replace(items, at=at, first=Expr(0)))


@primitive(reversed, takes_mixed_items=True)
def _reversed(r: Reader, sequence: Any, /) -> Any:
    if isinstance(sequence, iteration.Iterator):
        raise Refusal("reversed() of an iterator or of a dict's view is not supported")
    items = iteration.indexed(r, sequence)
    backwards = Indexed(
        items.count, lambda k: items.at(items.count - 1 - k), items.must_unroll, lists=items.lists
    )
    return iteration.new_iterator(r, backwards)


@primitive(itertools.product, takes_mixed_items=True)
def _product(r: Reader, *iterables: Any, repeat: Any = 1) -> Any:
    # Python takes all the items first, which only a range or a tuple cannot tell.
    pools = [i if isinstance(i, (Range, tuple)) else containers.to_list(r, i) for i in iterables]
    count = numbers.to_constant(r, repeat, "`repeat`")
    if count < 0:
        r.fail(ValueError, "repeat argument cannot be negative")
    pools *= count

    def produce(consume: Body, walk: Walk, chosen: tuple[Any, ...] = ()) -> None:
        if len(chosen) == len(pools):
            consume(chosen)
        else:
            pool = pools[len(chosen)]
            iteration.for_each(r, pool, lambda item: produce(consume, walk, (*chosen, item)), walk)

    return iteration.new_iterator(r, produce)


@primitive(tuple, takes_mixed_items=True)
def _tuple(r: Reader, items: Any = (), /) -> Any:
    return items if isinstance(items, LongTuple) else tuple(iteration.unpack(r, items))


@primitive(list, takes_mixed_items=True)
def _list(r: Reader, items: Any = (), /) -> Any:
    return containers.to_list(r, items)
