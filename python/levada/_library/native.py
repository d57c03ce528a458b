"""Calling C functions of NumPy, SciPy and Levada's own module from compiled code."""

import ctypes
import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from levada._core import Refusal, runtime_routine

# A name is "family:member". Each family finds its members' addresses.
_FAMILIES: dict[str, Callable[[str], int]] = {}


class Addresses(dict[str, np.uint64]):
    """Compiled code gets an address as a hidden argument, so it stays valid in other processes."""

    def __missing__(self, name: str) -> np.uint64:
        family_name, _, member = name.partition(":")
        self[name] = np.uint64(_FAMILIES[family_name](member))
        return self[name]


ADDRESSES = Addresses()


def home_of(name: str) -> str:
    """The module that must be imported before an address can be found."""
    return _FAMILIES[name.partition(":")[0]].__module__


def family(name: str) -> Callable[[Callable[[str], int]], Callable[[str], int]]:
    def register(find: Callable[[str], int]) -> Callable[[str], int]:
        _FAMILIES[name] = find
        return find

    return register


family("levada")(runtime_routine)


@family("symbol")
def _exported_symbol(member: str) -> int:
    """`module/symbol`: a function that an extension module exports."""
    module, _, symbol = member.partition("/")
    try:
        function = getattr(ctypes.CDLL(importlib.import_module(module).__file__), symbol)
    except AttributeError:
        raise Refusal(f"this version of {module} does not export {symbol}") from None
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def address(name: str) -> np.uint64:
    return ADDRESSES[name]


def call(
    name: str,
    *arguments: Any,
    writes: tuple[int, ...] = (),
    returns: Any = None,
    observable: bool = False,
    label: str | None = None,
) -> Any:
    """Calls a C function, which the reader does. It must be safe without the GIL.

    A NumPy scalar is passed as its C type, a Python int as a long, a float as a double, and an
    array as a pointer to its first element. `writes` lists the arrays that the function changes,
    and `returns` is the dtype of its result. A call whose results are not used is dropped, and one
    in a parallel loop runs on several threads, unless it is `observable`. `label` names it for
    people, where `name` would not tell them much.
    """
    raise NotImplementedError("only compiled code can call this")
