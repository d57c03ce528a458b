"""NumPy's long tail and Python's built-ins, written in the language that the reader compiles.

These functions are inlined like a user's helpers, so they fuse with the code around them. One that
raises `Refusal` declines the call at compile time.
"""

import os
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from levada._library import on_demand

FOLDER = os.path.dirname(__file__) + os.sep

Function = TypeVar("Function", bound=Callable[..., Any])

# By `id`, since not every callable can be hashed. Each entry keeps its subject alive.
_IMPLEMENTATIONS: dict[int, tuple[object, Callable[..., Any]]] = {}
_PURE = (np.dtype, np.finfo, np.iinfo, np.issubdtype, np.promote_types, np.can_cast, np.isdtype)
_PURE += (issubclass, ord, chr)  # type: ignore[assignment]


def implements(*subjects: object) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        for subject in subjects:
            _IMPLEMENTATIONS[id(subject)] = subject, function
        return function

    return register


def implementation_of(subject: object) -> Any:
    if id(subject) not in _IMPLEMENTATIONS:
        on_demand.load_for_imported_packages()
    entry = _IMPLEMENTATIONS.get(id(subject))
    return entry[1] if entry else None


def is_pure(function: object) -> bool:
    """Whether a call on constants may be made at compile time."""
    is_text_method = type(getattr(function, "__self__", None)) is str
    return is_text_method or any(function is pure for pure in _PURE)
