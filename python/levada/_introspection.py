"""Questions about code objects and modules, which need neither source nor the reader."""

import functools
import os
import sys
import types
from collections.abc import Iterator

_LIBRARY_FOLDERS = (os.path.dirname(os.__file__) + os.sep, "<frozen ")


def is_installed(file: str) -> bool:
    """Whether `file` belongs to Python's library or to an installed package."""
    return file.startswith(_LIBRARY_FOLDERS) or any(
        f"{os.sep}{kind}-packages{os.sep}" in file for kind in ("site", "dist")
    )


def find(module: str, path: str) -> object:
    """What an imported module has at a path such as `Class.method`, or None."""
    start: object = sys.modules.get(module)
    return functools.reduce(lambda at, name: getattr(at, name, None), path.split("."), start)


def codes_within(code: types.CodeType) -> Iterator[types.CodeType]:
    """`code`, and all that is defined inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from codes_within(constant)


def names_in(code: types.CodeType) -> list[str]:
    """The globals and attributes that it may use."""
    return [name for each in codes_within(code) for name in each.co_names]
