"""The functions that are pickled by value along with one."""

import functools
import sys
import types
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from levada._introspection import find, is_installed, names_in
from levada._jit import JitFunction

_MAX_ITEMS = 256  # the reader takes no longer container
_PLAIN = (types.NoneType, int, float, complex, str, bytes)


def is_importable(value: Any) -> bool:
    """Whether another process gets this function or class from a module of its own."""
    module = str(value.__module__)
    return not _goes_by_value(module) and find(module, value.__qualname__) is value


def functions_from(roots: Iterable[object]) -> Iterator[types.FunctionType]:
    pending, seen = list(roots), dict[int, object]()
    while pending:
        value = pending.pop()
        if type(value) in _PLAIN or id(value) in seen:
            continue
        seen[id(value)] = value
        if issubclass(type(value), (types.FunctionType, JitFunction, type)):
            if is_importable(value):
                continue
            if type(value) is types.FunctionType:
                yield value
        pending += _parts_of(value)


def _goes_by_value(module: str) -> bool:
    cloudpickle = sys.modules.get("cloudpickle")
    packages = cloudpickle.list_registry_pickle_by_value() if cloudpickle else ()
    return any(f"{module}.".startswith(f"{package}.") for package in ("__main__", *packages))


def _is_users(kind: type) -> bool:
    """A library's object, such as a cluster's client, may lead to all that the process has."""
    if not is_importable(kind):
        return True
    file = getattr(sys.modules[kind.__module__], "__file__", None)
    return file is not None and not is_installed(file)


def _parts_of(value: Any) -> Iterable[object]:
    """Runs none of the user's code, so it goes by `type`, which a proxy cannot fake."""
    kind: Any = type(value)
    if kind is types.FunctionType:
        named = map(value.__globals__.get, names_in(value.__code__))
        return [*named, value.__closure__, value.__defaults__, value.__kwdefaults__]
    if issubclass(kind, JitFunction):
        return [value.py_func]
    if issubclass(kind, type):
        return [*vars(value).values(), *value.__bases__]
    if kind is types.CellType:
        try:
            return [value.cell_contents]
        except ValueError:
            return []
    if kind is types.MethodType:
        return [value.__func__, value.__self__]
    if kind in (staticmethod, classmethod):
        return [value.__func__]
    if kind is property:
        return [value.fget, value.fset]
    if kind is functools.partial:
        return [value.func, value.args, value.keywords]
    if kind is types.ModuleType:
        return list(vars(value).values()) if _goes_by_value(value.__name__) else []
    if kind in (list, dict) or issubclass(kind, tuple):
        items = value.values() if kind is dict else value
        return [kind, *items] if len(items) <= _MAX_ITEMS else []
    if kind.__dictoffset__ and (kind in (types.SimpleNamespace, np.vectorize) or _is_users(kind)):
        return [kind, object.__getattribute__(value, "__dict__")]
    return [kind]
