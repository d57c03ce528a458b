"""The arguments that `setup` gave, which can be checked for changes and put back in place."""

import array as typed_arrays
import collections
import enum
import math
import os
import random
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from levada._device_arrays import is_device_array
from levada._jit import JitFunction
from levada._measure.bench.devices import Device, target_of
from levada._verify.state import ATOMS, Parts, State, is_users

_CONTAINERS = (tuple, list, dict, set, frozenset, collections.deque, bytearray, np.ndarray)
_RANDOM = (np.random.Generator, np.random.BitGenerator, np.random.RandomState, random.Random)
_CONSTANTS = (*ATOMS, slice, types.EllipsisType, types.ModuleType, enum.Enum, os.PathLike)
_TRANSPARENT = (*_CONTAINERS, *_RANDOM, *_CONSTANTS, types.SimpleNamespace)


class _Structure(State):
    """The containers and objects around the arrays. Those are only listed, as they may be huge."""

    def __init__(self, roots: dict[str, Any]) -> None:
        self.arrays: dict[str, Any] = {}
        self.opaque: str | None = None
        self._roots = roots
        super().__init__(roots)

    def _visit(self, path: str, value: Any) -> Parts:
        if path in ("np.random", "random") and value is not self._roots.get(path):
            return ()  # the global generators are no arguments
        if isinstance(value, (type, types.FunctionType, JitFunction)):
            return ()  # nor is what a class or a function can reach
        if (array := _as_array(value)) is not None:
            self.arrays[path] = array
            self.seen[path] = getattr(array, "shape", None)
            return ()
        kind = type(value)
        is_open = is_users(kind) or kind.__module__.startswith("scipy.sparse")
        if not (is_open or isinstance(value, _TRANSPARENT) or callable(value)):
            self.opaque = self.opaque or f"{path} is a {kind.__name__}"
        return super()._visit(path, value)


class _SavedOnHost:
    def __init__(self, array: Any) -> None:
        self._array, self._shape, self._words = array, array.shape, _words_of(array)
        self._copy = self._words.copy("K")

    def matches(self, array: Any) -> bool:
        return np.array_equal(_words_of(array), self._copy)

    def restore(self) -> None:
        np.copyto(self._words, self._copy)
        if self._array.shape != self._shape:
            self._array.shape = self._shape


class _SavedOnDevice:
    def __init__(self, array: Any, device: Device) -> None:
        self._array, self._device, self._copy = array, device, device.copy(array)

    def matches(self, array: Any) -> bool:
        return array is self._array and bool(self._device.is_same(array, self._copy))

    def restore(self) -> None:
        self._device.assign(self._array, self._copy)


class Inputs:
    """`opaque` names an argument that cannot be looked into. Then restoring calls `setup` too."""

    def __init__(self, given: Any, setup: Callable[[], Any], usual_device: str) -> None:
        self._setup = setup
        self._take(given)
        self._structure = _Structure(self._roots())
        self.opaque = self._structure.opaque
        self._devices: dict[str, tuple[Device, Any]] = {}  # each with one of its arrays
        distinct = {id(array): array for array in self._structure.arrays.values()}
        saved = {key: self._save(array, usual_device) for key, array in distinct.items()}
        self.has_devices = bool(self._devices)
        self._copies = [copy for copy in saved.values() if copy]
        self._saved = {path: saved[id(array)] for path, array in self._structure.arrays.items()}

    @property
    def elements(self) -> int | None:
        """Of the largest array."""
        shapes = [
            array.shape if hasattr(array, "shape") else array.__cuda_array_interface__["shape"]
            for array in self._structure.arrays.values()
        ]
        return max(map(math.prod, shapes), default=None)

    def first_change(self) -> str | None:
        before, now = self._structure.seen, _Structure(self._roots())
        for path in before | now.seen:
            if path not in before or path not in now.seen or _differ(before[path], now.seen[path]):
                return path
            saved = self._saved.get(path)
            if saved and not (path in now.arrays and saved.matches(now.arrays[path])):
                return path
        return None

    def restore(self) -> None:
        self._structure.restore()
        for copy in self._copies:
            copy.restore()
        if self.opaque:
            self._take(self._setup())

    def wait_for_devices(self, result: Any = None) -> None:
        for device, array in self._devices.values():
            device.wait(array, result)

    def flush_devices(self) -> None:
        for device, array in self._devices.values():
            device.flush(array)

    def _take(self, given: Any) -> None:
        self.args: tuple[Any, ...] = ()
        self.kwargs: dict[str, Any] = {}
        if type(given) is dict:
            self.kwargs = given
        else:
            self.args = given if isinstance(given, tuple) else (given,)

    def _roots(self) -> dict[str, Any]:
        named = (*enumerate(self.args, 1), *self.kwargs.items())
        return {f"argument {name}": value for name, value in named}

    def _save(self, array: Any, usual_device: str) -> _SavedOnHost | _SavedOnDevice | None:
        if isinstance(array, np.ndarray):
            return _SavedOnHost(array) if array.flags.writeable and array.nbytes else None
        if (target := target_of(array, usual_device)) not in self._devices:
            self._devices[target] = Device(target), array
        device = self._devices[target][0]
        return _SavedOnDevice(array, device) if device.is_writable(array) else None


def _as_array(value: Any) -> Any:
    """A device array as it is, NumPy's view of an array on the host, or None."""
    if isinstance(value, np.ndarray):
        return value if type(value) is np.ndarray and not value.dtype.hasobject else None
    if isinstance(value, (memoryview, typed_arrays.array)):
        return np.asarray(value)
    return value if is_device_array(value) else None


def _words_of(array: Any) -> Any:
    """Its bits, so that a NaN equals itself and the two zeros differ."""
    return array[..., np.newaxis].view(f"u{math.gcd(array.itemsize, 8)}")


def _differ(before: Any, now: Any) -> bool:
    return before is not now and (type(before) is not type(now) or bool(before != now))
