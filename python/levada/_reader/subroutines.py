"""Functions that recurse at run time, which become functions of the IR."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Sequence
from typing import Any, NoReturn

from levada import _core
from levada._core import PathEnded, Refusal, Value, View
from levada._reader import calls, flow
from levada._reader.context import Key, Reader, TooLarge
from levada._reader.kinds import NOTHING_VISIBLE, Kind, Widener
from levada._reader.slots import Slots
from levada._reader.values import UNBOUND, Closure, is_known

MAX_SUBROUTINES = 64


def _kind_of(r: Reader, value: Any, kind: Kind = ()) -> Kind:
    widener = Widener(r, NOTHING_VISIBLE, keep_same=False, tracks_signs=False)
    while (wider := widener.widen(kind, value)) != kind:
        kind = wider
    return kind


def _operands(r: Reader, kind: Kind, value: Any) -> list[Value | View]:
    slots = Slots.declare(r, kind)
    slots.store(r, value)
    return [
        r.builder.open("uint8", [], [], leaf) if leaf.dtype == "reference" else leaf.load()
        for leaf in slots.leaves
    ]


class _Subroutine:
    """Its body is read again until its recursive calls agree with its result and its globals."""

    def __init__(self, root: Reader, function: calls.Inlinable, kind: Kind) -> None:
        self.r = r = Reader(root.program, getattr(calls.node_of(root, function), "name", "lambda"))
        r.inputs, r.outcomes, r.subroutines = root.inputs, root.outcomes, root.subroutines
        r.serial = root.serial
        r.find_input = self._find_input
        self.function = function
        self.result: Kind = ()
        self.hidden: dict[Hashable, tuple[_core.Source, str, Kind, Any]] = {}
        self.is_current = False
        self.checkpoint: flow.Checkpoint | None = None
        self._root = root
        self._arrays: list[View] = []
        self._prologue = r.builder.hole()
        self.parameters = self._receive(kind)

    def jump(self, r: Reader, value: Any) -> NoReturn:
        self.result = _kind_of(r, value, self.result)
        r.builder.emit_return(0, _operands(r, self.result, value))
        raise PathEnded

    def _receive(self, kind: Kind) -> Any:
        builder, back = self.r.builder, self.r.builder.current()
        builder.resume(self._prologue)
        slots = Slots.declare(self.r, kind)
        for leaf in slots.leaves:
            if leaf.dtype == "reference":
                array = builder.array_parameter("array", "uint8", [], [], 0)
                for other in self._arrays:
                    builder.may_overlap(other, array)
                self._arrays.append(array)
                builder.point(leaf, array)
            else:
                builder.store(leaf, builder.scalar_parameter("value", leaf.dtype))
        value = slots.load(self.r, frozen=True)
        builder.resume(back)
        return value

    def _find_input(self, source: _core.Source, name: str) -> Any:
        value = self._root.find_input(source, name)
        key = source[0], id(source[1]), *source[2:]
        if is_known(value) or value is UNBOUND:
            return value
        if key not in self.hidden:
            kind = _kind_of(self._root, value)
            self.hidden[key] = source, name, kind, self._receive(kind)
        return self.hidden[key][3]


class Subroutines:
    def __init__(self, root: Reader) -> None:
        self._root = root
        self._made: dict[Hashable, _Subroutine] = {}

    def call(self, r: Reader, function: calls.Inlinable, arguments: Sequence[Any]) -> Any:
        captured = _captured(r, function)
        passed = tuple(arguments), tuple(v for v in captured.values() if not isinstance(v, Closure))
        kind = _kind_of(r, passed)
        key = function, kind
        if key not in self._made:
            if len(self._made) >= MAX_SUBROUTINES:
                raise TooLarge(f"recursion reaches more than {MAX_SUBROUTINES} kinds of arguments")
            self._made[key] = _Subroutine(self._root, function, kind)
        callee = self._made[key]
        if not callee.is_current:
            self._read(r, callee, captured)

        operands = _operands(r, kind, passed)
        for source, name, hidden_kind, _ in list(callee.hidden.values()):
            operands += _operands(r, hidden_kind, r.find_input(source, name))
        results = Slots.declare(r, callee.result)
        r.builder.call(callee.r.builder.function_index, operands, results.leaves)
        if not callee.result:
            r.fail(RecursionError, "maximum recursion depth exceeded")
        return results.load(r)

    def finish(self) -> None:
        for callee in self._made.values():
            if not callee.is_current:  # only code that was thrown away called it
                assert callee.checkpoint is not None
                callee.checkpoint.restore()
                callee.r.builder.emit_raise("SystemError", "unreachable")
            callee.r.builder.finish()

    def _read(self, caller: Reader, callee: _Subroutine, captured: dict[Key, Any]) -> None:
        r, (arguments, received) = callee.r, callee.parameters
        if callee.checkpoint is None:
            rest = iter(received)
            for key, value in captured.items():
                r.state[key] = value if isinstance(value, Closure) else next(rest)
            callee.checkpoint = flow.Checkpoint(r)
        earlier = {other for other in self._made.values() if other.is_current}
        for attempt in itertools.count():
            callee.is_current = True
            assumed = callee.result, len(callee.hidden)
            callee.checkpoint.restore()
            try:
                callee.jump(r, calls.run(r, callee.function, arguments, callee))
            except PathEnded:
                pass
            except Refusal:
                callee.is_current = False
                caller.move_to(r.place)
                raise
            if assumed == (callee.result, len(callee.hidden)):
                return
            if attempt > MAX_SUBROUTINES:
                raise TooLarge("the type of this recursive function's result never settles")
            for other in set(self._made.values()) - earlier:
                other.is_current = False


def _captured(r: Reader, function: calls.Inlinable) -> dict[Key, Any]:
    """The variables of enclosing functions that a nested function may read."""
    found: dict[Key, Any] = {}
    frame = function.parent if isinstance(function, Closure) else None
    while frame:
        if frame.scope.shares_variables:
            raise Refusal("`nonlocal` is not supported together with recursion")
        for name in sorted(frame.scope.captured):
            if (frame, name) in r.state:
                found[frame, name] = r.get((frame, name))
        frame = frame.parent
    return found
