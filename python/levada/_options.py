"""The options of `jit`, with the environment and the defaults filled in."""

import os
import re
from typing import NamedTuple


class Options(NamedTuple):
    target: str = "cpu"
    reorder: bool = True
    fallback: str = "python"
    verify: bool = False
    cache: bool = True


DEVICE_KINDS = ("cuda", "hip", "opencl")

# The variable, the pattern of a value, and that pattern in words.
_WORDS = {
    "target": (
        "LEVADA_TARGET",
        f"cpu|({'|'.join(DEVICE_KINDS)})(:[0-9]{{1,4}})?",
        "'cpu', 'cuda', 'hip' or 'opencl', or a numbered device such as 'cuda:1'",
    ),
    "fallback": ("LEVADA_FALLBACK", r"python|none", "'python' or 'none'"),
}
_SWITCH = {"": False, "0": False, "1": True}


def resolve(**given: object) -> Options:
    """An option left at None takes its environment variable, if it has one, then its default."""
    return Options._make(resolve_one(name, given[name]) for name in Options._fields)


def is_disabled() -> bool:
    value = os.environ.get("LEVADA_DISABLE", "")
    if value not in _SWITCH:
        raise ValueError(f"LEVADA_DISABLE must be '0' or '1', not {value!r}")
    return _SWITCH[value]


def resolve_one(name: str, value: object) -> object:
    default = Options._field_defaults[name]
    if name not in _WORDS:
        if value is not None and not isinstance(value, bool):
            raise TypeError(f"{name} must be True, False or None, not {value!r}")
        return default if value is None else value
    variable, pattern, words = _WORDS[name]
    if value is None:
        name, value = variable, os.environ.get(variable) or default
    if not isinstance(value, str) or not re.fullmatch(pattern, value):
        raise ValueError(f"{name} must be {words}, not {value!r}")
    return value
