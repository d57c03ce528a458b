"""Functions that recurse at run time, which become functions of the IR."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Sequence
from typing import Any, NoReturn

from levada import _core
from levada._callbacks import Callback
from levada._core import PathEnded, Refusal, Value, View
from levada._reader import calls, flow, scopes, variables
from levada._reader.context import Key, Reader, TooLarge
from levada._reader.kinds import NOTHING_VISIBLE, Horizon, Kind, Record, Strided, Widener, fields_of
from levada._reader.slots import Slots, share_repeated
from levada._reader.values import UNBOUND, Closure, is_known, options_of

MAX_SUBROUTINES = 64


_ARGUMENTS = Horizon(0, -1, sees_closures=True)  # what a closure captures is passed with it


def _kind_of(r: Reader, value: Any, kind: Kind = (), *, is_result: bool = False) -> Kind:
    horizon = NOTHING_VISIBLE if is_result else _ARGUMENTS
    widener = Widener(r, horizon, keep_same=False, tracks_signs=False, shares=not is_result)
    while (wider := widener.widen(kind, value)) != kind:
        kind = wider
    return kind


def _outline(kind: Kind) -> Hashable:
    """A kind without the extents and strides of its arrays, which recursion often changes."""
    return tuple(
        (a.dtype, a.writable, a.order, a.repeated)
        if isinstance(a, Strided)
        else (a.type, *map(_outline, a.fields))
        if isinstance(a, Record)
        else a
        for a in kind
    )


def _operands(r: Reader, kind: Kind, value: Any) -> list[Value | View]:
    slots = Slots.declare(r, kind)
    slots.store(r, value)
    return [
        r.builder.open("uint8", [], [], leaf) if leaf.dtype == "reference" else leaf.load()
        for leaf in slots.leaves
    ]


class _Subroutine:
    """Its body is read again until its recursive calls agree with its result and its globals."""

    def __init__(
        self, root: Reader, function: calls.Inlinable, kind: Kind, rebound: list[Key]
    ) -> None:
        self.r = r = Reader(root.program, getattr(calls.node_of(root, function), "name", "lambda"))
        r.inputs, r.outcomes, r.subroutines = root.inputs, root.outcomes, root.subroutines
        r.boxes, r.reorder = root.boxes, root.reorder
        r.find_input, r.new_holder = self._find_input, self._new_holder
        self.function = function
        self.kind = kind
        self.rebound = rebound  # the nonlocal variables, which go back with the result
        self.result: Kind = ()
        self.hidden: dict[Hashable, tuple[_core.Source, str, Kind, Any]] = {}
        self.is_current = False
        self.checkpoint: flow.Checkpoint | None = None
        self.holders_used = 0  # by this reading of the body
        self._holders: list[Callback] = []
        self._root = root
        self._arrays: list[View] = []
        self._prologue = r.builder.hole()
        self.parameters = self._receive(kind)

    def jump(self, r: Reader, value: Any) -> NoReturn:
        value = value, *map(r.get, self.rebound)
        share_repeated(r, value, 0)
        self.result = _kind_of(r, value, self.result, is_result=True)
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
        value = slots.load(self.r)
        builder.resume(back)
        return value

    def _new_holder(self) -> Callback:
        """Takes over those of discarded readings, or each reading would find one more input."""
        if self.holders_used == len(self._holders):
            self._holders.append(Callback())
        self.holders_used += 1
        return self._holders[self.holders_used - 1]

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
        self._made: list[_Subroutine] = []
        self._latest: dict[Hashable, _Subroutine] = {}

    def call(self, r: Reader, function: calls.Inlinable, arguments: Sequence[Any]) -> Any:
        captured: dict[Key, bool] = {}
        _find_captured(r, (function, *arguments), captured)
        passed = tuple(arguments), tuple(map(r.get, captured))
        kind = _kind_of(r, passed)
        purpose = function, tuple(captured), _outline(kind)
        if similar := self._latest.get(purpose):
            kind = _kind_of(r, passed, similar.kind)
        if similar is None or similar.kind != kind:
            if len(self._made) >= MAX_SUBROUTINES:
                raise TooLarge(f"recursion reaches more than {MAX_SUBROUTINES} kinds of arguments")
            rebound = [key for key, is_rebound in captured.items() if is_rebound]
            self._made.append(_Subroutine(self._root, function, kind, rebound))
            self._latest[purpose] = self._made[-1]
        callee = self._latest[purpose]
        if not callee.is_current:
            self._read(r, callee, captured)

        operands = _operands(r, kind, passed)
        for source, name, hidden_kind, _ in list(callee.hidden.values()):
            operands += _operands(r, hidden_kind, r.find_input(source, name))
        results = Slots.declare(r, callee.result)
        r.builder.call(callee.r.builder.function_index, operands, results.leaves)
        if not callee.result:
            r.fail(RecursionError, "maximum recursion depth exceeded")
        for group in r.boxes.groups.values():
            group.resizes += 1
        result, *assigned = results.load(r)
        r.state.update(zip(callee.rebound, assigned, strict=True))
        return result

    def finish(self) -> None:
        for callee in self._made:
            if not callee.is_current:  # only code that was thrown away called it
                assert callee.checkpoint is not None
                callee.checkpoint.restore()
                callee.r.builder.emit_raise("SystemError", "unreachable")
            callee.r.builder.finish()

    def _read(self, caller: Reader, callee: _Subroutine, captured: dict[Key, bool]) -> None:
        r, (arguments, received) = callee.r, callee.parameters
        if callee.checkpoint is None:
            r.state.update(zip(captured, received, strict=True))
            callee.checkpoint = flow.Checkpoint(r)
        earlier = {other for other in self._made if other.is_current}
        for attempt in itertools.count():
            callee.is_current = True
            assumed = callee.result, len(callee.hidden)
            callee.checkpoint.restore()
            callee.holders_used = 0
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
            for other in set(self._made) - earlier:
                other.is_current = False


def _find_captured(r: Reader, value: Any, found: dict[Key, bool]) -> None:
    """The variables that the closures within `value` may use, and whether they may assign each."""
    for _, option in options_of(value):
        for field in fields_of(r, option) or ():
            _find_captured(r, field, found)
        if isinstance(option, Closure):
            scope = scopes.scope_of(option.node)
            for name in sorted(scope.free):
                if frame := variables.owner(option.parent, name):
                    key, is_new = (frame, name), (frame, name) not in found
                    found[key] = found.get(key, False) or name in scope.rebound
                    if is_new:
                        _find_captured(r, r.get(key), found)
