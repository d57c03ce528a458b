"""The functions and methods that the reader knows."""

from __future__ import annotations

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclasses.dataclass(frozen=True)
class Primitive:
    """A function that writes IR. It takes the reader, and then the call's arguments."""

    handler: Callable[..., Any]
    takes_unions: bool
    takes_mixed_items: bool

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.handler)


# By `id`, since not every callable can be hashed. Each entry keeps its subject alive.
_PRIMITIVES: dict[int, tuple[object, Primitive]] = {}


def primitive(
    *subjects: object, takes_unions: bool = False, takes_mixed_items: bool = False
) -> Callable[[Function], Function]:
    """Makes a handler stand for `subjects`.

    Unless it `takes_unions`, it is run for each option of a union among its arguments, and also,
    unless it `takes_mixed_items`, of one within a tuple.
    """

    def register(handler: Function) -> Function:
        for subject in subjects:
            _PRIMITIVES[id(subject)] = subject, Primitive(handler, takes_unions, takes_mixed_items)
        return handler

    return register


def primitive_for(subject: object) -> Primitive | None:
    entry = _PRIMITIVES.get(id(subject))
    return entry[1] if entry else None
