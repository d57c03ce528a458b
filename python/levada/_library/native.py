"""Calling C functions of NumPy, SciPy and Levada's own module from compiled code."""

import ctypes
import importlib
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from levada._core import Refusal, runtime_routine

# A name is "family:member". Each family finds its members' addresses.
_FAMILIES: dict[str, Callable[[str], int]] = {}

# All the names that there can be, each with the module of `_library` that has its family. A stored
# program is anyone's text, and must not choose what is imported or which library is searched.
_DTYPE = "bool|u?int(8|16|32|64)|float(16|32|64)|complex(64|128)"
_UFUNC_MODULES = (
    r"numpy\.linalg\._umath_linalg|numpy\.fft\._pocketfft_umath|scipy\.special(\._ufuncs)?"
)
_HOMES = {
    "levada:(make_mersenne_twister|make_pcg64|pairwise_sum_float(32|64)|succeed)": "native",
    r"symbol:levada\._core/levada_run_(loop|lapack)": "native",
    r"symbol:numpy\.random\._generator/random_\w+": "native",
    f"sort:({_DTYPE})(/indirect)?(/stable)?": "sorting",
    f"select:({_DTYPE})(/indirect)?": "sorting",
    rf"loop:({_UFUNC_MODULES})/\w+/[\w?]+->[\w?]+": "ufunc_loops",
    r"lapack:[sdcz]\w+": "on_demand.scipy_linalg",
}


class Addresses(dict[str, np.uint64]):
    """Compiled code gets an address as a hidden argument, so it stays valid in other processes."""

    def __missing__(self, name: str) -> np.uint64:
        importlib.import_module(home_of(name))
        family_name, _, member = name.partition(":")
        self[name] = np.uint64(_FAMILIES[family_name](member))
        return self[name]


ADDRESSES = Addresses()


def home_of(name: str) -> str:
    """The module that must be imported before an address can be found."""
    for pattern, home in _HOMES.items():
        if re.fullmatch(pattern, name, re.ASCII):
            return f"{__package__}.{home}"
    raise Refusal(f"{name!r} is not one of the library routines that Levada calls")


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
