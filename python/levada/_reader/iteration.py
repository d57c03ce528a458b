"""Running a piece of code for each item of an iterable."""

from __future__ import annotations

import dataclasses
import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from levada import _core
from levada._core import Expr, Refusal
from levada._library import deques
from levada._reader import arithmetic, calls, containers, flow, numbers, subscripts, wrappers
from levada._reader.context import Key, Reader, TooLarge
from levada._reader.kinds import dense_strides
from levada._reader.values import (
    INT64_MAX,
    Array,
    Deque,
    Dict,
    Fixed,
    Flat,
    Instance,
    List,
    LongTuple,
    Mutable,
    OwnObject,
    Range,
    Union,
    equal,
    from_index,
    is_number,
    less,
    select,
    type_name,
)

MAX_UNROLLED = 1024
_MAX_UNROLLED_TO_AVOID_A_REFUSAL = 64
_MAX_UNROLLED_TO_KEEP_LISTS_FIXED = 16

Body = Callable[[Any], object]


@dataclasses.dataclass(frozen=True)
class Walk:
    """What the code that consumes the items tells the loop."""

    live: flow.Live | None = None
    assigned: Sequence[Key] = ()
    unrolled_up_to: int = 1


BUILDING = Walk(unrolled_up_to=_MAX_UNROLLED_TO_KEEP_LISTS_FIXED)


@dataclasses.dataclass(frozen=True)
class Indexed:
    """Items that are reached by position. `count` may be negative, which means none."""

    count: Expr
    at: Callable[[Expr], Any]
    must_unroll: bool = False
    first: Expr = dataclasses.field(default_factory=lambda: Expr(0))  # a good start for the index
    lists: tuple[
        tuple[List | Dict | Deque, Expr | int], ...
    ] = ()  # whose length counts, each with its version
    recount: Callable[[], Expr] | None = None  # the count once those lists have changed


@dataclasses.dataclass(eq=False)
class Iterator(Mutable):
    """Its content counts the items that `next` has taken, and is None once a loop has had it.

    `source` is indexed, or drives the loop itself.
    """

    source: Indexed | Callable[[Body, Walk], None] | None = None


def new_iterator(r: Reader, source: Indexed | Callable[[Body, Walk], None]) -> Iterator:
    made = Iterator(r.serial(), source=source)
    r.state[made] = 0
    return made


def _taken(r: Reader, iterator: Mutable) -> Expr:
    if not numbers.all_numbers(taken := r.get(iterator)):
        raise Refusal("an iterator can be used only once in compiled code; make a list of it")
    return numbers.to_index(r, taken)


def _take(r: Reader, iterator: Iterator) -> Indexed | Callable[[Body, Walk], None]:
    taken, source = _taken(r, iterator), iterator.source
    r.state[iterator] = None
    assert source is not None
    if taken == 0 or not isinstance(source, Indexed):
        return source
    count, recount = source.count.max(0) - taken, source.recount
    return Indexed(
        count,
        lambda k: source.at(k + taken),
        source.must_unroll and taken.constant is not None,
        lists=source.lists,
        recount=recount and (lambda: recount() - taken),
    )


def advance(r: Reader, iterator: Iterator, at_the_end: Callable[[], Any]) -> Any:
    """The next item of an indexed iterator."""
    taken, items = _taken(r, iterator), iterator.source
    assert isinstance(items, Indexed)
    if items.recount is None:
        _require_same_lengths(r, items, items.lists)

    def step() -> Any:
        r.state[iterator] = from_index(taken + 1)
        return items.at(taken)

    def stop() -> Any:
        r.state[iterator] = INT64_MAX  # it stays at its end, even if its list grows
        return at_the_end()

    return flow.branch(
        r, less(taken, items.recount() if items.recount else items.count), step, stop
    )


def is_indexed(iterable: Any) -> bool:
    return not isinstance(iterable, Iterator) or isinstance(iterable.source, Indexed)


def indexed(r: Reader, iterable: Any) -> Indexed:
    match iterable:
        case Range():
            return _of_range(r, iterable)
        case Array():
            if iterable.rank == 0:
                r.fail(TypeError, "iteration over a 0-d array")
            view = iterable.view
            return Indexed(view.shape[0], lambda k: subscripts.part(r, iterable, view.at([k])))
        case List():
            return Indexed(
                containers.length(r, iterable),
                lambda k: containers.item_at(r, containers.content(r, iterable), k),
                isinstance(r.get(iterable), Fixed),
                lists=((iterable, containers.version(r, iterable)),),
                recount=lambda: containers.length(r, iterable),
            )
        case LongTuple():
            return indexed(r, wrappers.inner(r, iterable))
        case Deque():
            return Indexed(
                containers.length(r, iterable),
                lambda k: calls.call(r, deques.item_at, [iterable, from_index(k)]),
                lists=((iterable, containers.version(r, iterable)),),
            )
        case Dict():
            return of_dict(r, iterable, operator.itemgetter(0))
        case tuple() | str():
            items = tuple(iterable)
            return Indexed(Expr(len(items)), lambda k: containers.item_at(r, items, k), True)
        case Flat():
            _taken(r, iterable)
            r.state[iterable] = None
            return _of_elements(r, iterable.array)
        case Iterator():
            source = _take(r, iterable)
            if not isinstance(source, Indexed):
                raise Refusal("a generator is not supported here; make a list of it")
            return source
    if iterable is None or is_number(iterable):
        r.fail(TypeError, f"'{type_name(iterable)}' object is not iterable")
    raise Refusal(f"iterating over a '{type_name(iterable)}' is not supported")


def of_dict(r: Reader, mapping: Dict, pick: Callable[[tuple[Any, Any]], Any]) -> Indexed:
    keys = [key for key, _ in containers.pairs(r, mapping)]

    def at(k: Expr) -> Any:
        return containers.item_at(r, tuple(map(pick, containers.pairs(r, mapping))), k)

    return Indexed(Expr(len(keys)), at, True, lists=((mapping, len(keys)),))


def _of_elements(r: Reader, array: Array) -> Indexed:
    shape = array.view.shape
    blocks = dense_strides(shape, tuple(range(array.rank)))

    def at(k: Expr) -> Any:
        indices = [r.builder.simplify(k // b % n) for b, n in zip(blocks, shape, strict=True)]
        return subscripts.part(r, array, array.view.at(indices))

    return Indexed(math.prod(shape, start=Expr(1)), at)


def _of_range(r: Reader, items: Range) -> Indexed:
    start, stop, step = (numbers.to_index(r, v) for v in (items.start, items.stop, items.step))
    if step == 1:
        count = arithmetic.exact(r, "subtract", stop, start)
        return Indexed(count, lambda k: from_index(start + k), first=start)
    span = arithmetic.exact(r, "subtract", stop, start)
    rising, falling = (span - 1) // step + 1, (-span - 1) // -step + 1
    is_rising = r.builder.holds(less(0, step))
    if is_rising or r.builder.holds(less(step, 0)):
        count = rising if is_rising else falling
    else:
        count = r.builder.let_index(select(less(0, step), *map(_core.index, (rising, falling))))

    def at(k: Expr) -> Any:
        if is_rising and k.constant is None:
            r.builder.assume(less(start + k * step, stop))
        return from_index(start + k * step)

    return Indexed(count, at)


def zipped(r: Reader, parts: Sequence[Indexed], combine: Callable[..., Any]) -> Indexed:
    def shorter(a: Expr, b: Expr) -> Expr:
        return a if r.builder.holds(equal(a, b)) else r.builder.simplify(a.min(b))

    def recount() -> Expr:
        return functools.reduce(shorter, (p.recount() if p.recount else p.count for p in parts))

    return Indexed(
        functools.reduce(shorter, (part.count for part in parts)) if parts else Expr(0),
        lambda k: combine(*(part.at(k) for part in parts)),
        any(part.must_unroll for part in parts),
        lists=tuple(items for part in parts for items in part.lists),
        recount=recount if all(part.recount or not part.lists for part in parts) else None,
    )


def for_each(r: Reader, iterable: Any, body: Body, walk: Walk) -> None:
    if isinstance(iterable, Union):
        flow.fork(r, iterable, lambda option: for_each(r, option, body, walk))
    elif isinstance(iterable, (OwnObject, Instance)) and (
        method := calls.special_method(r, iterable, "__iter__")
    ):
        for_each(r, calls.call(r, method, []), body, walk)
    elif not is_indexed(iterable):
        source = _take(r, iterable)
        assert not isinstance(source, Indexed)
        source(body, walk)
    elif not (items := indexed(r, iterable)).lists:
        _for_each_index(r, items, body, walk)
    else:
        checkpoint = flow.Checkpoint(r)
        try:
            _require_same_lengths(r, items, items.lists)
            _for_each_index(r, items, body, walk)
        except _Resized as resized:
            if resized.items is not items or items.recount is None:
                raise
            checkpoint.restore()
            _for_each_as_it_grows(r, items.recount, items.at, body, walk)


class _Resized(Refusal):
    def __init__(self, items: Indexed) -> None:
        super().__init__("a list, deque or dict changes its length while iterated; iterate a copy")
        self.items = items


def _require_same_lengths(
    r: Reader, items: Indexed, versions: Sequence[tuple[List | Dict | Deque, Expr | int]]
) -> None:
    if not all(r.builder.decide(equal(v, containers.version(r, each))) for each, v in versions):
        raise _Resized(items)


def _for_each_index(r: Reader, items: Indexed, body: Body, walk: Walk) -> None:
    def step(k: Expr) -> None:
        before = [(each, containers.version(r, each)) for each, _ in items.lists]
        place = r.place
        body(items.at(k))
        r.move_to(place)
        _require_same_lengths(r, items, before)

    count = r.builder.simplify(items.count).constant
    if count is None and items.must_unroll:
        count = r.builder.pin(items.count)
    if count is not None and (items.must_unroll or count <= walk.unrolled_up_to):
        return _unrolled(count, step)

    bounds = items.first, items.first + items.count
    is_short = count is not None and count <= _MAX_UNROLLED_TO_KEEP_LISTS_FIXED
    checkpoint = flow.Checkpoint(r)
    try:
        flow.loop(r, bounds, lambda i: step(i - items.first), walk.live, walk.assigned, is_short)
    except (TooLarge, _Resized):
        raise
    except Refusal:  # the body may need its index as a constant
        if count is None or count > _MAX_UNROLLED_TO_AVOID_A_REFUSAL:
            raise
        checkpoint.restore()
        _unrolled(count, step)
    return None


def _unrolled(count: int, step: Callable[[Expr], None]) -> None:
    if count > MAX_UNROLLED:
        raise TooLarge(
            f"a loop over a tuple or a fixed list is unrolled, up to a limit of {MAX_UNROLLED} "
            "items; use an array"
        )
    for k in range(count):
        step(Expr(k))


def _for_each_as_it_grows(
    r: Reader, count: Callable[[], Expr], at: Callable[[Expr], Any], body: Body, walk: Walk
) -> None:
    counter = Mutable(r.serial())
    r.state[counter] = 0

    def until_the_end(done: flow.Exit) -> None:
        def step(_: Expr) -> None:
            k = numbers.to_index(r, r.get(counter))
            flow.branch(r, less(k, count()), lambda: None, lambda: done.jump(r))
            r.state[counter] = from_index(k + 1)
            body(at(k))

        flow.loop(r, None, step, walk.live, [*walk.assigned, counter])

    flow.labelled(r, until_the_end, walk.live)


def unpack(r: Reader, iterable: Any, count: int | None = None) -> tuple[Any, ...]:
    """All the items. Unless there should be `count`, their number must be a constant."""
    if isinstance(iterable, tuple) and count in (None, len(iterable)):
        return iterable
    if isinstance(iterable, Union):
        found = flow.fork(r, iterable, lambda option: tuple(unpack(r, option, count)))
        if isinstance(found, Union):
            raise Refusal("the number of items here depends on the path taken")
        return tuple(found)
    is_direct = is_indexed(iterable) and not isinstance(iterable, (OwnObject, Instance))
    items = indexed(r, iterable if is_direct else containers.to_list(r, iterable))
    _require_same_lengths(r, items, items.lists)
    if count is not None:
        message = f"wrong number of values to unpack (expected {count}, got {{}})"
        r.check(equal(items.count.max(0), count), ValueError, message, _core.index(items.count))
    elif (count := r.builder.pin(items.count)) is None:
        raise Refusal("the number of items here must be known when the function is compiled")
    taken: list[Any] = []
    _unrolled(count, lambda k: taken.append(items.at(k)))
    return tuple(taken)
