"""Tuples whose length varies, and deques. What is not provided for them is refused."""

from __future__ import annotations

import functools
from typing import Any

from levada._core import Expr
from levada._reader import calls, containers, iteration, subscripts
from levada._reader.context import Reader
from levada._reader.kinds import Record
from levada._reader.values import Growable, List, LongTuple, Wrapper, less


def wrap(r: Reader, made: Wrapper, inner: Any) -> Wrapper:
    r.state[made] = (("inner", inner),)
    return made


def inner(r: Reader, wrapper: Wrapper) -> Any:
    return containers.pairs(r, wrapper)[0][1]


def long_tuple(r: Reader, items: List) -> Wrapper:
    # Being frozen, it has no identity that `is` would rely on.
    return wrap(r, LongTuple(r.serial(), "a tuple cannot be changed"), items)


def zip_star(r: Reader, rows: Any) -> Any:
    """`zip(*rows)`."""
    if isinstance(rows, iteration.Iterator):
        source = rows.source
        if not isinstance(source, iteration.Indexed) or r.builder.pin(source.count) is None:
            rows = containers.to_list(r, rows)
    content = containers.content(r, inner(r, rows) if isinstance(rows, LongTuple) else rows)
    width = _width(content)
    if width is None or r.builder.pin(content.length) is not None:
        return calls.call(r, zip, iteration.unpack(r, rows))
    picks = (functools.partial(subscripts.get, r, index=k) for k in range(width))
    columns = tuple(long_tuple(r, containers.mapped(r, rows, pick)) for pick in picks)
    # Without rows there are no columns either.
    count = (content.length * width).min(width)
    count = Expr(width) if r.builder.holds(less(0, content.length)) else count
    return iteration.new_iterator(
        r, iteration.Indexed(count, lambda k: containers.item_at(r, columns, k), True)
    )


def _width(content: Any) -> int | None:
    """The length of each item, if these are a varying number of tuples of one length."""
    if not isinstance(content, Growable):
        return None
    widths = {
        len(row.fields) if isinstance(row, Record) and issubclass(row.type, tuple) else None
        for row in content.element
    }
    return widths.pop() if len(widths) == 1 else None
