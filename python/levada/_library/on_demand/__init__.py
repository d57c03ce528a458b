"""Implementations for packages that are slow to import.

The module `scipy_special` here stands for `scipy.special`, and so on. It is loaded only once the
program has imported that package itself.
"""

import importlib
import pkgutil
import sys

_WAITING = {module.name for module in pkgutil.iter_modules(__path__)}


def load_for_imported_packages() -> None:
    for name in sorted(_WAITING):
        if name.replace("_", ".", 1) in sys.modules:
            importlib.import_module(f"{__name__}.{name}")
            _WAITING.discard(name)
