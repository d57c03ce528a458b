"""Saves, restores and waits for device arrays of any library, and empties the device's caches."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from levada import _core
from levada._device_arrays import _DLPACK_DEVICES, _Lent, device_arrays_in
from levada._jit import jit

# Twice the 256 MiB of an MI300X's last cache. An H100's L2 has 50 MB.
FLUSH_BYTES = 512 << 20


def _copy(array: Any) -> Any:
    return array.copy()


def _assign(array: Any, saved: Any) -> None:
    array[...] = saved


def _is_same(array: Any, saved: Any) -> Any:
    return ((array == saved) | ((array != array) & (saved != saved))).all()


def _ones_beside(array: Any, count: int) -> Any:
    return np.ones(count, np.int32)


def _read(array: Any) -> Any:
    return array.max()


@functools.cache
def _compiled(function: Callable[..., Any], target: str) -> Callable[..., Any]:
    return jit(function, target=target, fallback="none", verify=False)


def target_of(array: Any, usual: str) -> str:
    """`__cuda_array_interface__` does not say where an array is, so such a one is on `usual`."""
    if not hasattr(array, "__dlpack_device__"):
        return usual
    kind, number = array.__dlpack_device__()
    return f"{'hip' if kind == _DLPACK_DEVICES['hip'] else 'cuda'}:{number}"


class Device:
    def __init__(self, target: str) -> None:
        self._loan = _core.Loan(target)
        self._buffer: Any = None
        self.copy, self.assign, self.is_same, self._ones_beside, self._read = (
            _compiled(function, target)
            for function in (_copy, _assign, _is_same, _ones_beside, _read)
        )

    def is_writable(self, array: Any) -> bool:
        return _Lent(array, self._loan).is_writable

    def wait(self, argument: Any, result: Any) -> None:
        """For the work that the arrays' library has queued, which CuPy's calls leave behind."""
        for array in (argument, *device_arrays_in(result)):
            _Lent(array, self._loan)
        self._loan.settle()

    def flush(self, argument: Any) -> None:
        if self._buffer is None:
            self._buffer = self._ones_beside(argument, FLUSH_BYTES // 4)
        self._read(self._buffer)
