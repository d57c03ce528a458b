"""Views of the memory in which NumPy keeps a random stream. The dispatcher calls these."""

import ctypes
import functools
from typing import Any

import numpy as np

from levada._core import Refusal

_BITGEN_WORDS = 5
_TWISTER_WORDS = 625  # the key, and the position in it


def _memory(address: int, dtype: type, count: int) -> Any:
    size = np.dtype(dtype).itemsize * count
    return np.frombuffer(memoryview((ctypes.c_char * size).from_address(address)), dtype)


def lock(stream: Any) -> Any:
    return stream._bit_generator.lock


def bits(stream: Any) -> Any:
    """Its `bitgen_t`. Compiled code counts a draw as a write to it, which keeps draws in order."""
    return _memory(stream._bit_generator.ctypes.bit_generator.value, np.uint64, _BITGEN_WORDS)


def twister(state: Any) -> Any:
    if type(state._bit_generator) is not np.random.MT19937:
        return None
    return _memory(state._bit_generator.ctypes.state_address, np.uint32, _TWISTER_WORDS)


def has_spare(state: Any) -> Any:
    return _memory(id(state) + _offset_of_spare() - 8, np.intc, 1)


def spare(state: Any) -> Any:
    return _memory(id(state) + _offset_of_spare(), np.float64, 1)


@functools.cache
def _offset_of_spare() -> int:
    """NumPy does not publish where a RandomState keeps it, so a marked one shows the place."""
    probe, mark = np.random.RandomState(0), 0.7071067811865
    probe.set_state(("MT19937", np.ones(_TWISTER_WORDS - 1, np.uint32), 0, 1, mark))
    words = _memory(id(probe), np.float64, np.random.RandomState.__basicsize__ // 8)
    places = np.flatnonzero(words == mark)
    if len(places) != 1 or words.view(np.intc)[2 * places[0] - 2] != 1:
        raise Refusal("this version of NumPy's RandomState is not supported; use a Generator")
    return 8 * int(places[0])
