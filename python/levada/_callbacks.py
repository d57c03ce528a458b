"""What compiled code calls for effects that only Python can have."""

import ctypes
import functools
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from levada import _core, _outcomes


class Callback(dict[str, np.uint64]):
    """Its "address" is a hidden argument. A variant holds this, and so keeps the function alive."""

    def make(self, form: "_core.Form", dtypes: list[str | None]) -> None:
        """The function builds `form`. It gets the address of each array, and of each number."""
        self.parts = form, dtypes
        signature = ctypes.CFUNCTYPE(ctypes.c_bool, *[ctypes.c_void_p] * len(dtypes))
        self._function = signature(functools.partial(_run, form, dtypes))
        self["address"] = np.uint64(ctypes.cast(self._function, ctypes.c_void_p).value or 0)


def _run(form: "_core.Form", dtypes: list[str | None], *addresses: int) -> bool:
    def values() -> Iterator[Any]:
        for dtype, address in zip(dtypes, addresses, strict=True):
            yield _outcomes.array_at(address, dtype, (), ()).item() if dtype else address

    try:
        _outcomes.build(form, values(), ())
    except BaseException as error:
        _outcomes.raised_in_callback[threading.get_ident()] = error
        return False
    return True


def print_(objects: tuple[Any, ...], keywords: tuple[tuple[str, Any], ...]) -> None:
    print(*objects, **dict(keywords))
