"""The functions that write IR themselves. All others are built from these, in `_library`."""

import importlib
import pkgutil

from levada import _library


def register_all() -> None:
    for package in (importlib.import_module(__name__), _library):
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)
