"""`itertools` and its relatives, as generator functions."""

import functools
import itertools
import operator
from typing import Any

from levada._library import implements
from levada._library.intrinsics import constant


def first(items: Any, defaults: Any) -> Any:
    for item in items:
        return item
    if defaults:
        return defaults[0]
    raise StopIteration


def zipped(before: Any, generator: Any, after: Any) -> Any:
    """The iterators on each side give tuples, and are asked in the order that `zip` would."""
    head = next(before, None)
    if head is None:
        return
    for item in generator:
        tail = next(after, None)
        if tail is None:
            return
        yield (*head, item, *tail)
        following = next(before, None)
        if following is None:
            return
        head = following


def enumerated(items: Any, position: int) -> Any:
    for item in items:
        yield position, item
        position += 1


def mapped(function: Any, items: Any) -> Any:
    return (function(item) for item in items)


@implements(operator.itemgetter)
def _itemgetter(key: Any, /, *more: Any) -> Any:
    return lambda items: tuple(items[k] for k in (key, *more)) if more else items[key]


@implements(functools.partial)
def _partial(function: Any, /, *first: Any, **fixed: Any) -> Any:
    return lambda *rest, **named: function(*first, *rest, **{**fixed, **named})


@implements(filter)
def _filter(function: Any, items: Any, /) -> Any:
    return (item for item in items if (item if function is None else function(item)))


@implements(itertools.chain)
def _chain(*iterables: Any) -> Any:
    for items in iterables:
        yield from items


@implements(itertools.starmap)
def _starmap(function: Any, items: Any, /) -> Any:
    return (function(*item) for item in items)


@implements(itertools.takewhile)
def _takewhile(test: Any, items: Any, /) -> Any:
    for item in items:
        if not test(item):
            return
        yield item


@implements(itertools.islice)
def _islice(items: Any, /, *bounds: Any) -> Any:
    part = slice(*bounds)
    start = 0 if part.start is None else operator.index(part.start)
    step = 1 if part.step is None else operator.index(part.step)
    if start < 0 or step < 1 or (part.stop is not None and part.stop < 0):
        raise ValueError("the bounds for islice() must not be negative, nor its step zero")
    if part.stop is None:
        return (item for k, item in enumerate(items) if k >= start and (k - start) % step == 0)
    numbered = zip(range(max(start, part.stop)), items)
    return (item for k, item in numbered if k >= start and (k - start) % step == 0)


@implements(itertools.pairwise)
def _pairwise(items: Any, /) -> Any:
    last: Any = None
    for item in items:
        if last is not None:
            yield last[0], item
        last = (item,)


@implements(itertools.accumulate)
def _accumulate(iterable: Any, func: Any = None, *, initial: Any = None) -> Any:
    total = None if initial is None else (initial,)
    if initial is not None:
        yield initial
    for item in iterable:
        total = (item if total is None else (func or operator.add)(total[0], item),)
        yield total[0]


@implements(functools.reduce)
def _reduce(function: Any, items: Any, /, *initial: Any) -> Any:
    total = initial or None
    for item in items:
        total = (item if total is None else function(total[0], item),)
    if total is None:
        raise TypeError("reduce() of empty iterable with no initial value")
    return total[0]


def _choices(pool: Any, count: int, start: int, gap: int, chosen: Any) -> Any:
    if count == 0:
        yield chosen
    else:
        for k in range(start, len(pool)):
            yield from _choices(pool, count - 1, k + gap, gap, (*chosen, pool[k]))


def _pool(items: Any, count: Any) -> Any:
    if count < 0:
        raise ValueError("r must be non-negative")
    return items if isinstance(items, (range, tuple)) else list(items)


@implements(itertools.combinations)
def _combinations(iterable: Any, r: Any) -> Any:
    return _choices(_pool(iterable, r), constant(r), 0, 1, ())


@implements(itertools.combinations_with_replacement)
def _combinations_with_replacement(iterable: Any, r: Any) -> Any:
    return _choices(_pool(iterable, r), constant(r), 0, 0, ())
