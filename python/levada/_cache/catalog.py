"""Descriptions of Python objects that mean the same in another process."""

import enum
import functools
import importlib
import io
import pickle
import struct
import sys
import types
from typing import Any

import numpy as np

from levada._introspection import find

_PACKAGES = frozenset(["levada", "numpy", "scipy", *sys.stdlib_module_names])
# Where to look for what does not say which module it is from.
_USUAL_HOMES = ("builtins", "numpy", "numpy.random", "scipy.special")
_INDEX_TRICKS = ("r_", "c_", "s_", "index_exp", "mgrid", "ogrid")
_ATOMS = (bool, str, bytes, types.NoneType, types.EllipsisType)
_DATA = (*_ATOMS, int, float, complex, tuple, list, dict, frozenset, range, slice)
_CODE_FIELDS = (
    *("co_name", "co_argcount", "co_posonlyargcount", "co_kwonlyargcount", "co_flags", "co_code"),
    *("co_names", "co_varnames", "co_freevars", "co_cellvars", "co_linetable", "co_exceptiontable"),
)
_ADDED_ON_USE = ("__annotations__", "__slotnames__")
_IMMUTABLE_TYPE = 1 << 8
_MAX_DEPTH = 100


class Indescribable(Exception):
    """Nothing but the object itself would do."""


class Catalog:
    """Numbers the objects that it describes.

    Two processes that get equal fingerprints for a series of values have counterparts under the
    same numbers, and the same objects among them are identical.
    """

    def __init__(self, *known: object) -> None:
        self._objects = list(known)
        self._numbers = {id(item): number for number, item in enumerate(known)}

    def fingerprint(self, value: Any, depth: int = 0) -> Any:
        """Plain data that has all that the reader can learn from a constant without a step."""
        kind = type(value)
        if depth > _MAX_DEPTH:
            raise Indescribable
        if kind in _ATOMS:
            return ascii(value)
        if kind is int:
            return hex(value)
        if kind in (float, complex):
            return kind.__name__, struct.pack("dd", value.real, value.imag)
        if kind is tuple:
            return [self.fingerprint(item, depth + 1) for item in value]
        if kind in (range, slice):
            return kind.__name__, self.fingerprint((value.start, value.stop, value.step), depth)
        if kind is frozenset:
            return "set", sorted(ascii(Catalog().fingerprint(item, depth + 1)) for item in value)
        if issubclass(kind, np.generic) and kind.__module__ == "numpy":
            return kind.__name__, value.tobytes()
        if issubclass(kind, np.dtype):
            return "dtype", value.char, repr(value)
        if kind in (np.finfo, np.iinfo):
            return kind.__name__, value.dtype.char
        if id(value) in self._numbers:
            return self._numbers[id(value)]
        self._numbers[id(value)] = len(self._objects)
        self._objects.append(value)
        return self._introduce(value, depth + 1)

    def dumps(self, value: Any) -> bytes:
        """Pickles data, in which other objects are known to the catalog or a library's own."""
        file = io.BytesIO()
        pickler = _Pickler(file, pickle.HIGHEST_PROTOCOL)
        pickler.numbers = self._numbers
        pickler.dump(value)
        return file.getvalue()

    def loads(self, data: bytes) -> Any:
        unpickler = _Unpickler(io.BytesIO(data))
        unpickler.objects = self._objects
        return unpickler.load()

    def _introduce(self, value: Any, depth: int) -> Any:
        kind = type(value)
        if kind is types.CodeType:
            # Lines count from the first, so that the function may move.
            nested = [c for c in value.co_consts if type(c) is types.CodeType]
            offsets = [code.co_firstlineno - value.co_firstlineno for code in nested]
            fields = [getattr(value, field) for field in _CODE_FIELDS]
            return "code", fields, offsets, self.fingerprint(value.co_consts, depth)
        if issubclass(kind, type):
            return "class", value.__module__, value.__qualname__, self._contents(value, depth)
        if issubclass(kind, enum.Enum):
            return "member", self.fingerprint(kind, depth), value._name_, ascii(value._value_)
        name = (value.__name__, "") if issubclass(kind, types.ModuleType) else _public_name(value)
        package = name[0].partition(".")[0]
        return name, sys.modules[package].__version__ if package == "scipy" else None

    def _contents(self, kind: Any, depth: int) -> Any:
        """The values of a class's attributes are inputs, but for those listed here."""
        if kind.__flags__ & _IMMUTABLE_TYPE:
            return None
        own = vars(kind)
        names = [(n, type(v).__name__) for n, v in own.items() if n not in _ADDED_ON_USE]
        folded: tuple[Any, ...] = ()
        if issubclass(kind, enum.Enum):
            folded = tuple(kind.__members__.items())
        elif issubclass(kind, tuple) and "_fields" in own:
            folded = kind._fields, getattr(kind.__new__, "__defaults__", None)
        return names, self.fingerprint((kind.__bases__, folded), depth)


def _public_name(value: Any) -> tuple[str, str]:
    """The module and the path at which a library has this very object."""
    for trick in _INDEX_TRICKS:
        if getattr(np, trick) is value:
            return "numpy", trick
    paths = [str(getattr(value, attribute, "")) for attribute in ("__qualname__", "__name__")]
    for module in (getattr(value, "__module__", None), *_USUAL_HOMES):
        if isinstance(module, str) and module.partition(".")[0] in _PACKAGES:
            # Asking NumPy for a name that it lacks, such as `str`, may give a warning.
            present = getattr(sys.modules.get(module), "__dict__", ())
            for path in paths:
                if path.partition(".")[0] in present and find(module, path) is value:
                    return module, path
    raise Indescribable


class _Pickler(pickle.Pickler):
    numbers: dict[int, int]

    def persistent_id(self, value: Any) -> Any:
        kind = type(value)
        if id(value) in self.numbers:
            return "known", self.numbers[id(value)]
        if kind in _DATA or kind is functools.partial or issubclass(kind, np.generic):
            return None
        if kind.__module__ == "levada._reader.kinds":  # the layout of a list that is returned
            return None
        if issubclass(kind, np.dtype) and value.isbuiltin:
            return "dtype", value.char
        if issubclass(kind, types.ModuleType) and value in sys.modules.values():
            return "module", value.__name__
        return "name", *_public_name(value)


class _Unpickler(pickle.Unpickler):
    objects: list[Any]

    def persistent_load(self, reference: Any) -> Any:
        tag, where, *path = reference
        if tag == "known":
            return self.objects[where]
        if tag == "dtype":
            return np.dtype(where)
        if where.startswith("levada._reader"):  # its modules import one another
            importlib.import_module("levada._reader.entry")
        module = importlib.import_module(where)
        return find(where, *path) if path else module
