"""Comprehensions and generator functions. The loop that consumes them is read at each `yield`."""

from __future__ import annotations

import ast
import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

from levada._reader import (
    calls,
    conditions,
    containers,
    expressions,
    flow,
    iteration,
    scopes,
    statements,
)
from levada._reader.context import Reader
from levada._reader.iteration import Body, Walk
from levada._reader.scopes import Frame, Names


def comprehension(r: Reader, node: ast.ListComp | ast.DictComp | ast.GeneratorExp) -> Any:
    outer, first = r.frame, expressions.evaluate(r, node.generators[0].iter)
    names = scopes.bound_names(generator.target for generator in node.generators)
    frame = Frame(
        outer.function, outer.scope, names, outer, r.serial(), outer.is_library, r.branches
    )

    def produce(consume: Body, walk: Walk) -> None:
        consumer = r.frame

        def clause(depth: int) -> None:
            if depth == len(node.generators):
                is_dict = isinstance(node, ast.DictComp)
                parts = (node.key, node.value) if isinstance(node, ast.DictComp) else (node.elt,)
                items = tuple(expressions.evaluate(r, part) for part in parts)
                with r.inside(consumer):
                    consume(items if is_dict else items[0])
                return
            generator = node.generators[depth]

            def step(item: Any) -> None:
                statements.assign(r, generator.target, item)
                conditions.if_all(r, generator.ifs, lambda: clause(depth + 1), lambda: None)

            source = expressions.evaluate(r, generator.iter) if depth else first
            iteration.for_each(r, source, step, walk)

        with r.inside(frame):
            clause(0)

    generator = iteration.new_iterator(r, produce)
    if isinstance(node, ast.GeneratorExp):
        return generator
    items = containers.to_list(r, generator)
    if isinstance(node, ast.DictComp):
        return containers.new_dict(r, containers.fixed_items(r, items))
    return items


@contextlib.contextmanager
def _waiting(frame: Frame, names: Names | None) -> Iterator[None]:
    before, frame.waiting_for = frame.waiting_for, names
    try:
        yield
    finally:
        frame.waiting_for = before


def started(r: Reader, function: calls.Inlinable, arguments: Sequence[Any]) -> iteration.Iterator:
    """What a call of a generator function gives."""

    def produce(consume: Body, walk: Walk) -> None:
        consumer, stack, place = r.frame, list(r.stack), r.place
        loop_frame, needed = (walk.live.frame, walk.live.names) if walk.live else (consumer, None)

        def on_yield(item: Any) -> None:
            own_stack, own_place, r.stack = r.stack, r.place, list(stack)
            r.move_to(place)
            try:
                with r.inside(consumer), _waiting(loop_frame, None):
                    consume(item)
            finally:
                r.stack = own_stack
            r.move_to(own_place)

        with _waiting(loop_frame, needed):
            flow.labelled(r, functools.partial(calls.run, r, function, arguments, yields=on_yield))

    return iteration.new_iterator(r, produce)
