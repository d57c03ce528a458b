"""A copy of all that a call can reach and change, which can be compared and put back."""

from __future__ import annotations

import collections
import dataclasses
import functools
import io
import random
import sys
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from levada._introspection import is_installed, names_in
from levada._jit import JitFunction

ATOMS = (types.NoneType, int, float, complex, str, bytes, range, np.dtype, np.generic)
_ABSENT = object()

Parts = Iterable[tuple[str, Any]]


@dataclasses.dataclass(frozen=True)
class _Summary:
    text: str

    def __repr__(self) -> str:
        return self.text


@dataclasses.dataclass(frozen=True)
class _Globals:
    """Only those that some code names, since a module leads to everything else."""

    namespace: dict[str, Any]
    names: frozenset[str]


class State:
    def __init__(self, roots: dict[str, Any]) -> None:
        self.seen: dict[str, Any] = {}  # by the expression that leads to it
        self.iterators: list[str] = []
        self._undo: list[Callable[[], object]] = []
        self._visited: dict[int, Any] = {}
        self._copies: dict[int, Any] = {}
        self._globals: set[tuple[int, str]] = set()
        shared = {"np.random": np.random.mtrand._rand, "random": random.seed.__self__}  # type: ignore[attr-defined]
        pending = collections.deque((roots | shared).items())
        while pending:
            pending += self._visit(*pending.popleft())

    def restore(self) -> None:
        for undo in self._undo:
            undo()

    def _visit(self, path: str, value: Any) -> Parts:
        if isinstance(value, _Globals):
            return self._visit_globals(path, value)
        if isinstance(value, ATOMS):
            self.seen[path] = value.copy() if isinstance(value, np.void) else value
            return ()
        if isinstance(value, JitFunction):
            value = value.py_func
        if type(value) is np.ndarray and not value.dtype.hasobject:
            self.seen[path] = self._copy_of(value)
            return ()
        self.seen[path] = _Summary(f"a {type(value).__name__}")
        if isinstance(value, tuple):
            return _numbered(path, value)
        if id(value) in self._visited:
            return ()
        self._visited[id(value)] = value
        return [*self._contents(path, value), *self._attributes(path, value)]

    def _copy_of(self, array: Any) -> Any:
        if id(array) not in self._copies:
            saved = array.copy("K")
            self._copies[id(array)] = array, saved
            self._undo.append(functools.partial(_put_back, array, saved))
        return self._copies[id(array)][1]

    def _contents(self, path: str, value: Any) -> Parts:
        match value:
            case np.ndarray() if value.dtype.hasobject:
                return _numbered(f"{path}.flat", self._copy_of(np.asarray(value)).ravel().tolist())
            case np.ndarray():
                return [(f"np.asarray({path})", np.asarray(value))]
            case list() | collections.deque() | bytearray():
                items = list(value)
                self._undo.append(functools.partial(_relist, value, items))
                return _numbered(path, items)
            case set() | frozenset():
                self.seen[path] = members = frozenset(value)
                if isinstance(value, set):
                    self._undo += [value.clear, functools.partial(value.update, members)]
            case dict():
                self._undo.append(functools.partial(_refill, value, dict(value)))
                return [(f"{path}[{key!r}]", item) for key, item in value.items()]
            case np.random.Generator():
                return [(f"{path}.bit_generator", value.bit_generator)]
            case np.random.BitGenerator():
                self._undo.append(functools.partial(setattr, value, "state", value.state))
                return [(f"{path}.state", value.state)]
            case np.random.RandomState():
                self._undo.append(functools.partial(value.set_state, value.get_state(False)))
                return [(f"{path}.get_state()", value.get_state(False))]
            case random.Random() if not isinstance(value, random.SystemRandom):
                self._undo.append(functools.partial(value.setstate, value.getstate()))
                self.seen[path] = _Summary(f"in state {hash(value.getstate()):x}")
            case types.CellType():
                return self._visit_slot(path.removesuffix(" cell"), value, "cell_contents")
            case types.FunctionType() if not is_installed(value.__code__.co_filename):
                return _parts_of_function(path, value)
            case types.MethodType() | staticmethod() | classmethod():
                return [(f"{path}.{n}", getattr(value, n, None)) for n in ("__func__", "__self__")]
            case property():
                return [(f"{path}.fget", value.fget), (f"{path}.fset", value.fset)]
            case functools.partial():
                return [(f"{path}.{n}", getattr(value, n)) for n in ("func", "args", "keywords")]
            case Iterator() if not isinstance(value, io.IOBase) and not is_users(type(value)):
                self.iterators.append(path)
        return ()

    def _attributes(self, path: str, value: Any) -> Parts:
        kind = type(value)
        if isinstance(value, type):
            if not is_users(value):
                return ()
            own = dict(vars(value))
            self._undo.append(functools.partial(_reset_class, value, own))
            named = [(f"{value.__name__}.{name}", member) for name, member in own.items()]
            return [*named, *_numbered(f"{value.__name__}.__bases__", value.__bases__)]
        holds_data = isinstance(value, (types.SimpleNamespace, np.ndarray))
        if not (holds_data or is_users(kind) or kind.__module__.startswith("scipy.sparse")):
            return ()
        parts: list[tuple[str, Any]] = [(f"type({path})", kind)]
        if hasattr(value, "__dict__"):
            self._undo.append(functools.partial(_refill, vars(value), dict(vars(value))))
            parts += [(f"{path}.{name}", item) for name, item in vars(value).items()]
        for base in filter(is_users, kind.__mro__):
            for name, member in vars(base).items():
                if isinstance(member, types.MemberDescriptorType):
                    parts += self._visit_slot(f"{path}.{name}", value, name)
        return parts

    def _visit_slot(self, path: str, holder: Any, name: str) -> Parts:
        held = _read_slot(holder, name)
        self._undo.append(functools.partial(_write_slot, holder, name, held))
        return () if held is _ABSENT else [(path, held)]

    def _visit_globals(self, path: str, found: _Globals) -> Iterator[tuple[str, Any]]:
        namespace = found.namespace
        for name in sorted(found.names):
            value = namespace.get(name, _ABSENT)
            if (id(namespace), name) not in self._globals:
                self._globals.add((id(namespace), name))
                self._undo.append(functools.partial(_write_global, namespace, name, value))
                if value is not _ABSENT:
                    yield f"{namespace.get('__name__')}.{name}", value
            if isinstance(value, types.ModuleType) and _is_users_module(value):
                if any((id(vars(value)), each) not in self._globals for each in found.names):
                    yield path, _Globals(vars(value), found.names)


def _numbered(path: str, items: Iterable[Any]) -> Parts:
    return [(f"{path}[{position}]", item) for position, item in enumerate(items)]


def _parts_of_function(path: str, function: types.FunctionType) -> Parts:
    code = function.__code__
    cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
    return [
        (path, _Globals(function.__globals__, frozenset(names_in(code)))),
        (f"{path}.__defaults__", function.__defaults__),
        (f"{path}.__kwdefaults__", function.__kwdefaults__),
        *((f"{path}.<locals>.{name} cell", cell) for name, cell in cells),
    ]


def is_users(kind: type) -> bool:
    module = sys.modules.get(kind.__module__)
    return module is None or _is_users_module(module)


def _is_users_module(module: types.ModuleType) -> bool:
    file = vars(module).get("__file__")
    if module.__name__.partition(".")[0] == "levada":
        return False
    return not is_installed(file) if file else module.__name__ == "__main__"


def _put_back(array: Any, saved: Any) -> None:
    # Only a change is undone, since other threads may be reading an array that this call reads.
    if array.flags.writeable and array.tobytes() != saved.tobytes():
        array[...] = saved


def _relist(items: Any, saved: list[Any]) -> None:
    if list(map(id, items)) != list(map(id, saved)):
        items.clear()
        items.extend(saved)


def _refill(mapping: dict[Any, Any], saved: dict[Any, Any]) -> None:
    if list(map(id, [*mapping, *mapping.values()])) != list(map(id, [*saved, *saved.values()])):
        mapping.clear()
        for key, value in saved.items():
            mapping[key] = value


def _reset_class(kind: type, saved: dict[str, Any]) -> None:
    for name in {*vars(kind), *saved}:
        if name not in saved:
            delattr(kind, name)
        elif vars(kind).get(name, _ABSENT) is not saved[name]:
            setattr(kind, name, saved[name])


def _read_slot(holder: Any, name: str) -> Any:
    try:
        return object.__getattribute__(holder, name)
    except (AttributeError, ValueError):
        return _ABSENT


def _write_slot(holder: Any, name: str, value: Any) -> None:
    if _read_slot(holder, name) is value:
        return
    if value is _ABSENT:
        object.__delattr__(holder, name)
    else:
        object.__setattr__(holder, name, value)


def _write_global(namespace: dict[str, Any], name: str, value: Any) -> None:
    if value is _ABSENT:
        namespace.pop(name, None)
    else:
        namespace[name] = value
