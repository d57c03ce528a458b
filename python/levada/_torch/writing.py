"""The function of the IR that is being written, and its control flow."""

from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from levada import _core
from levada._core import Expr

Index = Expr | int


class NotCovered(Exception):
    """A lowering declines its arguments. The message completes "... is not compiled"."""


class Writer:
    def __init__(self, name: str, is_for_cpu: bool) -> None:
        self.program = _core.Program()
        self.builder = _core.Builder(self.program, name)
        self.arrays = _core.Arrays(self.builder)
        self.is_for_cpu = is_for_cpu
        self.checked: dict[object, Any] = {}  # arrays of positions, by what they were checked for


_current: contextvars.ContextVar[Writer] = contextvars.ContextVar("writer")
writer = _current.get


@contextlib.contextmanager
def writing(new: Writer) -> Iterator[None]:
    token = _current.set(new)
    try:
        yield
    finally:
        _current.reset(token)


def expr(index: Index) -> Expr:
    return index if isinstance(index, Expr) else Expr(index)


def constant(index: Index) -> int:
    found = expr(index).constant
    if found is None:
        raise NotCovered("with a dynamic size in that place")
    return found


def named(index: Index) -> Expr:
    """The same number, computed here once."""
    simple = writer().builder.simplify(expr(index))
    return simple if simple.size <= 2 else writer().builder.name_index(simple)


def pieces(extent: Index, most: Index) -> Expr:
    return (expr(extent) + most - 1) // most


def unraveled(position: Index, shape: Sequence[Index]) -> list[Expr]:
    """The indices of the element that has this place in C order."""
    indices, rest = [], expr(position)
    for extent in reversed(shape[1:]):
        indices.append(named(rest % extent))
        rest = named(rest // extent)
    return [rest, *reversed(indices)][: len(shape)]


def raveled(indices: Sequence[Index], shape: Sequence[Index]) -> Expr:
    position = Expr(0)
    for index, extent in zip(indices, shape, strict=True):
        position = position * extent + index
    return position


def less(left: Index, right: Index) -> _core.Value:
    return _core.apply("less", _core.index(left), _core.index(right))


def is_within(index: Index, extent: Index) -> _core.Value:
    return less(-1, index) & less(index, extent)


@contextlib.contextmanager
def inside(draft: int) -> Iterator[None]:
    builder = writer().builder
    outer = builder.current()
    builder.resume(draft)
    yield
    builder.resume(outer)


@contextlib.contextmanager
def in_order(end: Index, begin: Index = 0) -> Iterator[Expr]:
    if expr(end) - begin == 1:
        yield expr(begin)
        return
    body, _, index = writer().builder.open_for(begin, end)
    with inside(body):
        yield index


@contextlib.contextmanager
def in_parallel(end: Index, work: _core.Value | None = None) -> Iterator[Expr]:
    """With `work`, in additions, threads take the iterations as they get free."""
    if end == 1:
        yield Expr(0)
        return
    body, index = writer().builder.open_map(0, end, work)
    with inside(body):
        yield index


@contextlib.contextmanager
def nest(
    shape: Sequence[Index], order: Iterable[int] | None = None, ordered: Collection[int] = ()
) -> Iterator[list[Expr]]:
    """A loop for each axis, outermost first. Only those in `ordered` are not parallel."""
    indices = [Expr(0)] * len(shape)
    with contextlib.ExitStack() as loops:
        for axis in range(len(shape)) if order is None else order:
            loop = in_order if axis in ordered else in_parallel
            indices[axis] = loops.enter_context(loop(shape[axis]))
        yield indices


def work_of(*factors: Index | float) -> _core.Value:
    work = _core.literal(1.0, "float64")
    for factor in factors:
        term = _core.index(factor) if isinstance(factor, Expr) else _core.literal(factor, "float64")
        work = _core.apply("multiply", work, term.cast("float64"))
    return work
