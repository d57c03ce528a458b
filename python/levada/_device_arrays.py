"""Calls with arrays that are on a device already, such as CuPy's and PyTorch's.

Each such argument is replaced by a shadow: a NumPy array with the same layout, over memory that
stays untouched unless the host needs the data. So the call compiles and dispatches like any other.
"""

from __future__ import annotations

import contextlib
import contextvars
import math
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from levada import _core
from levada._errors import DeviceError

_MAX_NESTING = 16
_ALIGNMENT = 16
_DLPACK_DEVICES = {"cuda": 2, "hip": 10}
_DLPACK_MANAGED = 13  # by CUDA
_DLPACK_HOST_DEVICES = (1, 3, 11)  # plain memory, and memory that CUDA or ROCm has pinned
_DLPACK_KINDS = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
_DLPACK_DTYPES = {
    (_DLPACK_KINDS[dtype.kind], 8 * dtype.itemsize, 1): dtype
    for dtype in map(np.dtype, "?bBhHiIlLefdFD")
}
_MUTABLE_LIBRARIES = ("cupy", "torch")
_IMMUTABLE_LIBRARIES = ("jax", "jaxlib")
_FORWARD_LIBRARIES = ("jax", "jaxlib", "torch")  # which have no negative strides

Result = TypeVar("Result")

_current: contextvars.ContextVar[Loan | None] = contextvars.ContextVar("loan", default=None)


class _Lent:
    """An argument on the device. It lies between the addresses `start` and `end`."""

    def __init__(self, array: Any, core: _core.Loan) -> None:
        self.array = self.holder = array
        self.is_writable = True
        self.strides: tuple[int, ...] | None  # in bytes; None for C order
        self._read_dlpack(core) if hasattr(array, "__dlpack__") else self._read_interface(core)
        self.start = self.end = self.address
        if self.strides is None or 0 in self.shape:
            self.end += math.prod(self.shape) * self.dtype.itemsize
            return
        self.end += self.dtype.itemsize
        for extent, stride in zip(self.shape, self.strides, strict=True):
            if stride < 0:
                self.start += (extent - 1) * stride
            else:
                self.end += (extent - 1) * stride

    def _read_interface(self, core: _core.Loan) -> None:
        face = self.array.__cuda_array_interface__
        if face.get("mask") is not None:
            raise DeviceError("a masked device array is not a plain array")
        # Versions before 3 name no stream, and rely on the default one, which ours does not await.
        if (stream := face.get("stream") if face["version"] >= 3 else 0) is not None:
            core.wait_for(stream)
        self.address: int = face["data"][0]
        self.shape: tuple[int, ...] = face["shape"]
        self.strides, self.dtype = face.get("strides"), np.dtype(face["typestr"])
        self.is_writable = not face["data"][1]

    def _read_dlpack(self, core: _core.Loan) -> None:
        library = _library_of(self.array)
        if hasattr(self.array, "is_neg") and self.array.is_neg():  # the capsule would lose the sign
            raise DeviceError("a tensor has a negation pending; pass its `.resolve_neg()`")
        with _on_own_device(self.array, library):
            capsule = _capsule_of(self.array, core.stream)
        self.address, self.shape, steps, kind, self.is_writable, self.holder = (
            _core.from_dlpack_capsule(capsule)
        )
        if kind not in _DLPACK_DTYPES:
            raise DeviceError(
                f"NumPy has no dtype like {getattr(self.array, 'dtype', 'this array')}"
            )
        self.dtype = _DLPACK_DTYPES[kind]
        # CuPy divides a negative stride as if it were unsigned.
        self.strides = tuple([(n * self.dtype.itemsize + 2**63) % 2**64 - 2**63 for n in steps])
        if library in _IMMUTABLE_LIBRARIES:
            self.is_writable = False
        elif self.is_writable and library not in _MUTABLE_LIBRARIES:  # an old capsule does not say
            face = getattr(self.array, "__cuda_array_interface__", None)
            self.is_writable = not (face and face["data"][1])


def _on_own_device(array: Any, library: str) -> Any:
    """PyTorch lends only from its current device, and CuPy awaits the work of that one alone."""
    if library == "torch":
        return sys.modules["torch"].cuda.device(array.device)
    return array.device if library == "cupy" else contextlib.nullcontext()


def _capsule_of(array: Any, stream: int) -> object:
    """Given our stream, the library makes that wait for its own work."""
    try:
        return array.__dlpack__(stream=stream, max_version=(1, 0), copy=False)
    except TypeError:  # how DLPack tells of a library from before its version 1
        return array.__dlpack__(stream=stream)


class DeviceArray:
    """A result on a device. All work on it is finished, so no stream needs to wait."""

    def __init__(self, like: Any, address: int, device: tuple[int, int], owner: object) -> None:
        self.shape, self.dtype, self.strides = like.shape, like.dtype, like.strides
        self._address, self._device, self._owner = address, device, owner
        self._is_writable = like.flags.writeable

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return {
            "version": 3,
            "shape": self.shape,
            "strides": self.strides,
            "typestr": self.dtype.str,
            "data": (0 if 0 in self.shape else self._address, not self._is_writable),
            "stream": None,
        }

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._device

    def __dlpack__(self, *, dl_device: Any = None, copy: Any = None, **_: Any) -> object:
        if copy or dl_device not in (None, self._device):
            raise BufferError("a result of Levada can only be shared, on its own device")
        strides = [stride // self.dtype.itemsize for stride in self.strides]
        kind = _DLPACK_KINDS[self.dtype.kind], 8 * self.dtype.itemsize
        return _core.to_dlpack_capsule(self._address, self.shape, strides, kind, self._device, self)


def is_device_array(value: Any) -> bool:
    kind = type(value)
    if kind is np.ndarray:
        return False
    if hasattr(kind, "__dlpack_device__"):
        return value.__dlpack_device__()[0] not in _DLPACK_HOST_DEVICES
    return not isinstance(value, type) and hasattr(value, "__cuda_array_interface__")


def _items_of(value: Any, depth: int) -> Any:
    kind = type(value)
    is_tuple = kind is tuple or (issubclass(kind, tuple) and hasattr(kind, "_fields"))
    if depth > _MAX_NESTING or not (is_tuple or kind in (list, dict)):
        return ()
    return value.values() if kind is dict else value


def device_arrays_in(value: Any, depth: int = 0) -> Iterator[Any]:
    if is_device_array(value):
        yield value
    for item in _items_of(value, depth):
        yield from device_arrays_in(item, depth + 1)


class Loan:
    """The device arrays of one call."""

    def __init__(self, target: str, arrays: list[Any]) -> None:
        self._core = _core.Loan(target)
        self._dialect = target.partition(":")[0]
        self._device = _DLPACK_DEVICES[self._dialect], self._core.device
        self._model = arrays[0]
        self._shadows: dict[int, Any] = {}  # by the `id` of what each stands for
        # By the `id` of an object on the host: that object, and its counterpart on the device.
        self._counterparts: dict[int, tuple[Any, Any]] = {}
        distinct = {id(array): array for array in arrays}.values()
        for array in distinct:
            self._require_same_driver(array)
        self._lent = [_Lent(array, self._core) for array in distinct]
        self._make_shadows()

    def run(self, call: Callable[[Any], Result], arguments: tuple[Any, ...]) -> Result:
        try:
            return _working_under(self, call, self._shadow_of(arguments))
        finally:
            self._core.settle()

    def original(self, value: Any) -> Any:
        return self._counterparts.get(id(value), (None, value))[1]

    def export(self, array: Any) -> Any:
        if id(array) not in self._counterparts:
            if self._core.is_host_argument(array):
                return array
            address, memory = self._core.put_on_device(array, _whole_of(array))
            made = DeviceArray(array, address, self._device, memory or self._lenders_of(address))
            self._core.settle()
            self._counterparts[id(array)] = array, self._adopt(made)
        return self.original(array)

    def fetch(self, array: Any) -> Any:
        self._core.put_on_host(array)
        return array

    def shadow_and_address(self, array: Any) -> tuple[Any, int]:
        """For code that hands one of the lent arrays to a kernel itself."""
        address = next(lent.address for lent in self._lent if lent.array is array)
        return self._shadows[id(array)], address

    def new_result(self, like: Any) -> tuple[Any, int]:
        """An array on the device with the layout of a contiguous one, and its address."""
        address, memory = self._core.allocate(like.nbytes)
        return self._adopt(DeviceArray(like, address, self._device, memory)), address

    def _require_same_driver(self, array: Any) -> None:
        """Another driver would crash on our stream."""
        ours = self._device[0]
        kind = array.__dlpack_device__()[0] if hasattr(array, "__dlpack_device__") else ours
        if kind != ours and (kind, self._dialect) != (_DLPACK_MANAGED, "cuda"):
            raise DeviceError(
                f"an array is on no {self._dialect.upper()} device: its DLPack device type is "
                f"{int(kind)}, not {ours}"
            )

    def _adopt(self, result: DeviceArray) -> Any:
        """Makes an array of the first argument's library, if that library says how."""
        name = _library_of(self._model)
        if name in _FORWARD_LIBRARIES and min(result.strides, default=0) < 0:
            raise DeviceError(f"{name} cannot hold a reversed view; return a `.copy()` of it")
        library = sys.modules.get(name)
        if not hasattr(library, "from_dlpack") and hasattr(self._model, "__array_namespace__"):
            library = self._model.__array_namespace__()
        return getattr(library, "from_dlpack", lambda ours: ours)(result)

    def _lenders_of(self, address: int) -> list[object]:
        """A result must keep no other argument alive, or a time loop would keep all its steps."""
        return [lent.holder for lent in self._lent if lent.start <= address <= lent.end]

    def _make_shadows(self) -> None:
        """Arrays that overlap on the device overlap in the same way on the host."""
        groups: list[tuple[int, int, list[_Lent]]] = []
        for lent in sorted(self._lent, key=lambda lent: lent.start):
            start, end, members = lent.start, lent.end, [lent]
            if groups and start < groups[-1][1]:
                start, earlier_end, members = groups.pop()
                end, members = max(end, earlier_end), [*members, lent]
            groups.append((start, end, members))
        for start, end, members in groups:
            lead = start % _ALIGNMENT
            memory = _core.untouched_bytes(lead + end - start + 1)
            self._core.lend(memory, lead, end - start, start)
            for lent in members:
                offset = lead + lent.address - start
                shadow: Any = np.ndarray(lent.shape, lent.dtype, memory, offset, lent.strides)
                if not lent.is_writable:
                    shadow.flags.writeable = False
                self._stands_for(shadow, lent.array)

    def _stands_for(self, shadow: Any, original: Any) -> None:
        self._shadows[id(original)] = shadow
        self._counterparts[id(shadow)] = shadow, original

    def _shadow_of(self, value: Any, depth: int = 0) -> Any:
        items = _items_of(value, depth) if id(value) not in self._shadows else ()
        shadows = [self._shadow_of(item, depth + 1) for item in items]
        if any(shadow is not item for shadow, item in zip(shadows, items, strict=True)):
            if type(value) is dict:
                self._stands_for(dict(zip(value, shadows, strict=True)), value)
            else:
                is_list = type(value) is list
                self._stands_for(shadows if is_list else tuple.__new__(type(value), shadows), value)
        return self._shadows.get(id(value), value)


def _whole_of(array: Any) -> Any:
    """All views of one buffer must share one copy of it."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def _library_of(array: Any) -> str:
    return type(array).__module__.partition(".")[0]


def _working_under(loan: Loan | None, call: Callable[[Any], Result], arguments: Any) -> Result:
    outer, token = _current.get(), _current.set(loan)
    _core.set_loan(loan._core if loan else None)
    try:
        return call(arguments)
    finally:
        _current.reset(token)
        _core.set_loan(outer._core if outer else None)


def in_python(call: Callable[[Any], Any], arguments: tuple[Any, ...]) -> Any:
    """Python code gets the caller's own arrays, as it would without Levada."""
    loan = _current.get()
    return _working_under(None, call, loan.original(arguments) if loan else arguments)


# The forms of a device's variants pass their results through these.


def exported(array: Any) -> Any:
    return loan.export(array) if (loan := _current.get()) else array


def fetched(array: Any) -> Any:
    return loan.fetch(array) if (loan := _current.get()) else array


def original(value: Any) -> Any:
    return loan.original(value) if (loan := _current.get()) else value
