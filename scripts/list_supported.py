"""Prints docs/supported.md from the reader's own tables. `make docs` saves it."""

import importlib
import inspect
import textwrap
from typing import Any

from levada import _library
from levada._reader import entry  # noqa: F401  (it fills the tables)
from levada._reader.registry import primitive_for

HEADER = """\
# Supported functions

`make docs` generates this page from the compiler's tables. Each function takes its usual keywords.
A function or keyword that is not supported [runs in Python](fallback.md).
"""
PLACES = {
    "Python": "builtins math cmath operator itertools functools heapq builtins:int builtins:float "
    "builtins:complex builtins:list builtins:tuple builtins:dict collections:deque",
    "NumPy": "numpy numpy:ndarray numpy:ufunc numpy.linalg numpy.fft numpy.lib.stride_tricks "
    "numpy.polynomial.polynomial numpy.polynomial.chebyshev numpy.polynomial.legendre "
    "numpy.polynomial.hermite numpy.polynomial.hermite_e numpy.polynomial.laguerre "
    "numpy.random numpy.random:Generator numpy.random:RandomState",
    "SciPy": "scipy.special scipy.linalg scipy.fft scipy.sparse:csr_array",
}


def is_supported(member: Any) -> bool:
    subjects = member, getattr(member, "__func__", None), vars(type(member)).get("__getitem__")
    return _library.is_pure(member) or any(
        primitive_for(subject) or _library.implementation_of(subject) for subject in subjects
    )


def section(place: str) -> str:
    module, _, class_name = place.partition(":")
    holder = importlib.import_module(module)
    holder = getattr(holder, class_name) if class_name else holder
    public = [name for name in dir(holder) if not name.startswith("_")]
    names = [name for name in public if is_supported(inspect.getattr_static(holder, name, None))]
    title = f"{module}.{class_name}".removeprefix("builtins.").strip(".") or "Built-ins"
    listing = textwrap.fill(", ".join(f"`{name}`" for name in names), 100)
    return f"\n### {title}\n\n{listing}\n" if names else ""


def page() -> str:
    parts = (f"\n## {k}\n" + "".join(map(section, v.split())) for k, v in PLACES.items())
    return HEADER + "".join(parts)


if __name__ == "__main__":
    print(page(), end="")
