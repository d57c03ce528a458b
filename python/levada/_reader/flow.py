"""Control that is decided at run time: branches, jumps and loops, and the joins that end them."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from levada._core import Expr, PathEnded, Refusal, Value
from levada._reader.context import Held, Key, Reader, State, plain
from levada._reader.kinds import Columns, Horizon, Kind, Number, Same, Widener, identical
from levada._reader.scopes import Frame, Names
from levada._reader.slots import Slots, share_repeated
from levada._reader.values import UNBOUND, Array, List, Mutable, Union, is_number, options_of


@dataclasses.dataclass(frozen=True)
class Live:
    """The variables of one frame that are still needed."""

    frame: Frame
    names: Names


@dataclasses.dataclass
class Edge:
    """A path on its way to a join, with a hole for the stores that the join will need."""

    hole: int
    state: State
    value: Any
    loop_depth: int
    rejoins: int
    path: tuple[Value, ...]

    @classmethod
    def here(cls, r: Reader, value: Any = None) -> Edge:
        return cls(r.builder.hole(), dict(r.state), value, r.loop_depth, r.rejoins, r.path)

    def enter(self, r: Reader) -> None:
        r.builder.resume(self.hole)
        r.state, r.path = self.state, self.path

    def entry(self, key: Key | None) -> Any:
        """A variable, or for None the value that the path yields."""
        return self.value if key is None else self.state.get(key, UNBOUND)


class Exit:
    """A place that the code within a construct can jump to."""

    def __init__(self) -> None:
        self.edges: list[Edge] = []

    def jump(self, r: Reader, value: Any = None) -> None:
        self.edges.append(Edge.here(r, value))
        raise PathEnded


class _Junction:
    """Made before a construct, to join the paths that come out of it."""

    def __init__(self, r: Reader, live: Live | None) -> None:
        self.r = r
        self.live = live
        self.before, self.path = dict(r.state), r.path
        self.horizon = Horizon(r.program.next_name, r.serial())
        self.declarations = r.builder.hole()
        self.outer = r.builder.current()

    def is_needed(self, key: Key) -> bool:
        if isinstance(key, Mutable):
            return key.serial < self.horizon.serial
        frame, name = key
        if self.live and frame is self.live.frame:
            return name in self.live.names
        if frame.waiting_for is not None:
            return name in frame.waiting_for and frame.serial < self.horizon.serial
        is_function = frame.locals is frame.scope.locals
        return frame.serial < self.horizon.serial and (is_function or key in self.before)

    def forget_scratch(self, value: Any) -> None:
        """Drops what the construct made, if neither `value` nor anything older can refer to it.

        Every later junction copies the state, so leftovers would make reading quadratic.
        """
        if not (is_number(value) or isinstance(value, Array)):
            return
        older = {
            key: entry
            for key, entry in self.r.state.items()
            if (key if isinstance(key, Mutable) else key[0]).serial < self.horizon.serial
        }
        if all(key in self.before and self.before[key] is entry for key, entry in older.items()):
            self.r.state = older

    def changed(self, base: State, edges: Sequence[Edge]) -> list[Key]:
        keys = dict.fromkeys(key for state in (base, *(e.state for e in edges)) for key in state)
        return [
            key
            for key in keys
            if any(not identical(base.get(key, UNBOUND), edge.entry(key)) for edge in edges)
            and self.is_needed(key)
        ]

    def widen(self, kind: Kind, key: Key | None, edges: Sequence[Edge]) -> Kind:
        while True:
            start = kind
            for edge in edges:
                edge.enter(self.r)
                try:
                    kind = Widener(self.r, self.horizon).widen(kind, plain(edge.entry(key)))
                except Refusal as refusal:
                    name = f"`{key[1]}`: " if isinstance(key, tuple) else ""
                    raise Refusal(f"{name}{refusal}") from None
            if kind == start:
                return kind

    def home_for(self, key: Key | None, edges: Sequence[Edge]) -> Slots | None:
        """The slots of an enclosing loop, so that an accumulator stays in one variable."""
        home = None if key is None else self.r.homes.get(key)
        if home is None or not all(isinstance(a, (Number, Same, Columns)) for a in home.kind):
            return None
        return home if self.widen(home.kind, key, edges) == home.kind else None

    def store(self, slots: dict[Any, Slots], edge: Edge) -> None:
        edge.enter(self.r)
        for key, target in slots.items():
            entry = edge.entry(key)
            if not (isinstance(entry, Held) and entry.slots is target):
                target.store(self.r, plain(entry))

    def widen_all(
        self, known: dict[Any, Kind], base: State, edges: Sequence[Edge], entry: Edge | None = None
    ) -> dict[Any, Kind]:
        """The kinds of all that differs from `base`. A loop's `entry` must fit them too."""
        every = [entry, *edges] if entry else edges
        while True:
            states = [dict(edge.state) for edge in every] if self.r.boxes.is_enabled else []
            changed = self.changed(base, edges)
            keys = [*changed, *self.changed(self.before, [entry])] if entry else [*changed, None]
            for edge in edges:
                edge.enter(self.r)
                values = tuple(plain(edge.entry(key)) for key in keys)
                share_repeated(self.r, values, self.horizon.serial)
            known = known | {key: self.widen(known.get(key, ()), key, every) for key in keys}
            # Boxing a list on the way is one more change.
            if all(edge.entry(k) is v for edge, s in zip(every, states) for k, v in s.items()):  # noqa: B905
                return known

    def join(self, edges: Sequence[Edge]) -> Any:
        r = self.r
        slots: dict[Key | None, Slots] = {}
        for key, kind in self.widen_all({}, self.before, edges).items():
            home = self.home_for(key, edges)
            r.builder.resume(self.declarations)
            slots[key] = home or Slots.declare(r, kind)
        for edge in edges:
            self.store(slots, edge)

        r.builder.resume(self.outer)
        r.rejoins += 1
        r.path = self.path
        r.state = {key: entry for key, entry in self.before.items() if self.is_needed(key)}
        for key, held in slots.items():
            if key is not None:
                r.state[key] = Held(held, held.load(r))
        return slots[None].load(r)


def branch(
    r: Reader,
    condition: Value,
    then: Callable[[], Any],
    otherwise: Callable[[], Any],
    live: Live | None = None,
) -> Any:
    """The value of `then() if condition else otherwise()`."""
    known = r.decide(condition)
    if known is not None:
        return then() if known else otherwise()
    junction, place, edges = _Junction(r, live), r.place, []
    r.branches += 1
    drafts, facts = r.builder.open_if(condition), (condition, ~condition)
    for draft, fact, arm in zip(drafts, facts, (then, otherwise), strict=True):
        r.builder.resume(draft)
        r.state, r.path = dict(junction.before), (*junction.path, fact)
        r.move_to(place)
        try:
            edges.append(Edge.here(r, arm()))
        except PathEnded:
            pass
    r.move_to(place)
    if not edges:
        raise PathEnded
    if len(edges) == 2:
        return junction.join(edges)
    edges[0].enter(r)  # the rest of the code goes in the one arm that leads to it
    return edges[0].value


def fork(r: Reader, value: Any, action: Callable[[Any], Any], live: Live | None = None) -> Any:
    """The value of `action` on whichever option `value` has."""
    (condition, option), *others = options_of(value)
    if not others:
        return action(option)
    rest = functools.partial(fork, r, Union(tuple(others)), action, live)
    return branch(r, condition, lambda: action(option), rest, live)


def fork_all(
    r: Reader, values: Sequence[Any], action: Callable[..., Any], *, deep: bool = True
) -> Any:
    """`action(*values)`, with the unions among them, and if `deep` in their tuples, resolved."""
    for position, value in enumerate(values):
        before, after = values[:position], values[position + 1 :]

        def proceed(item: Any, before: Any = before, after: Any = after) -> Any:
            return fork_all(r, (*before, item, *after), action, deep=deep)

        if isinstance(value, Union):
            return fork(r, value, proceed)
        if deep and _has_union(value):
            if isinstance(value, slice):
                parts = value.start, value.stop, value.step
                return fork_all(r, parts, lambda *items: proceed(slice(*items)))
            kind = type(value)
            return fork_all(r, value, lambda *items, k=kind: proceed(tuple.__new__(k, items)))
    return action(*values)


def _has_union(value: Any) -> bool:
    if isinstance(value, slice):
        value = value.start, value.stop, value.step
    return isinstance(value, Union) or (isinstance(value, tuple) and any(map(_has_union, value)))


def labelled(r: Reader, body: Callable[[Exit], Any], live: Live | None = None) -> Any:
    """The value that `body` returns, or that it jumps to its exit with."""
    junction, exit_, place = _Junction(r, live), Exit(), r.place
    draft, label = r.builder.open_label()
    r.builder.resume(draft)
    r.exits.append(exit_)
    try:
        exit_.jump(r, body(exit_))
    except PathEnded:
        pass
    finally:
        r.exits.pop()
    r.move_to(place)
    if not exit_.edges:
        raise PathEnded
    first = exit_.edges[0]
    if len(exit_.edges) == 1 and (first.loop_depth, first.rejoins) == (r.loop_depth, r.rejoins):
        first.enter(r)  # nothing follows this path, so the rest of the code can
        junction.forget_scratch(first.value)
        return first.value
    value = junction.join(exit_.edges)
    for edge in exit_.edges:
        r.builder.resume(edge.hole)
        r.builder.emit_break(label)
    r.builder.resume(junction.outer)
    return value


class Checkpoint:
    """A way back, for reading the same code again under other assumptions."""

    def __init__(self, r: Reader) -> None:
        self._r = r
        self._draft = r.builder.hole()
        self._state, self._homes, self._place = dict(r.state), dict(r.homes), r.place
        self._edge_counts = [(exit_, len(exit_.edges)) for exit_ in r.exits]
        self._depth, self._path = r.loop_depth, r.path
        r.builder.resume(self._draft)

    def restore(self) -> None:
        r = self._r
        r.builder.clear(self._draft)
        r.builder.resume(self._draft)
        r.state, r.homes, r.loop_depth = dict(self._state), dict(self._homes), self._depth
        r.path = self._path
        r.move_to(self._place)
        for exit_, count in self._edge_counts:
            del exit_.edges[count:]


def loop(
    r: Reader,
    count: tuple[Expr, Expr] | None,
    body: Callable[[Expr], object],
    live: Live | None = None,
    assigned: Iterable[Key] = (),
    refuse_lists: bool = False,
) -> None:
    """Runs `body` for each index in `count`, or until it jumps out.

    The body is read under a guess of the kinds of what it carries from one iteration to the next,
    and again until the guess covers what comes out. `assigned` improves the first guess.
    """
    junction, place, outer_homes = _Junction(r, live), r.place, r.homes
    entry = Edge.here(r)
    kinds = _first_guess(junction, entry, assigned)
    r.builder.resume(junction.outer)
    r.state = dict(junction.before)
    checkpoint = Checkpoint(r)
    r.branches += 1
    while True:
        entry = Edge.here(r)
        after = r.builder.current()
        slots = _slots_for_loop(junction, kinds, entry)
        r.homes = outer_homes | slots

        def load(slots: dict[Key, Slots] = slots) -> None:
            r.path = junction.path
            r.state = {k: v for k, v in junction.before.items() if junction.is_needed(k)}
            for key, home in slots.items():
                r.state[key] = Held(home, home.load(r))

        r.builder.resume(after)
        draft, _, index = (
            r.builder.open_for(*count) if count else (*r.builder.open_while(), Expr(0))
        )
        r.builder.resume(draft)
        load()
        head = dict(r.state)
        r.loop_depth += 1
        outer_start, r.loop_start = r.loop_start, r.serial()
        try:
            body(index)
            back = [Edge.here(r)]
        except PathEnded:
            back = []
        finally:
            r.loop_depth -= 1
            r.loop_start = outer_start
            r.homes = outer_homes
        r.move_to(place)

        if refuse_lists and any(isinstance(key, List) for key in junction.changed(head, back)):
            raise Refusal("the loop changes a list, so it is better unrolled")
        wider = junction.widen_all(kinds, head, back, entry)
        if wider == kinds:
            break
        kinds = wider
        checkpoint.restore()

    for edge in back:
        junction.store(slots, edge)
    if count is None:
        raise PathEnded
    r.builder.resume(after)
    r.rejoins += 1
    load()


def _first_guess(junction: _Junction, entry: Edge, assigned: Iterable[Key]) -> dict[Key, Kind]:
    r, kinds = junction.r, {}
    for key in assigned:
        value = r.get(key)
        options = [option for _, option in options_of(value)]
        if junction.is_needed(key) and all(is_number(o) or isinstance(o, Array) for o in options):
            home = junction.home_for(key, [entry])
            general = Widener(r, junction.horizon, keep_same=False)
            kinds[key] = home.kind if home else general.widen((), value)
    return kinds


def _slots_for_loop(junction: _Junction, kinds: dict[Key, Kind], entry: Edge) -> dict[Key, Slots]:
    r, slots = junction.r, {}
    entry.enter(r)
    for key, kind in kinds.items():
        if r.boxes.is_enabled:  # boxes the lists that the kind has boxed
            junction.widen(kind, key, [entry])
        home = r.homes.get(key)
        slots[key] = home if home and home.kind == kind else Slots.declare(r, kind)
    junction.store(slots, entry)
    return slots
