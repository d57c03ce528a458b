"""Running a user's script within one of Levada's commands."""

import contextlib
import os
import sys
import types
from collections.abc import Iterator, Sequence

from levada._saved_text import is_utf16


@contextlib.contextmanager
def printing_to_stderr() -> Iterator[None]:
    """For what C code and child processes print, too."""
    sys.stdout.flush()
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)


def source_of(script: str) -> bytes:
    """Raises OSError, or ValueError if Python would not read it."""
    with open(script, "rb") as file:
        source = file.read()
    if is_utf16(source):
        raise ValueError(f"{script} is saved as UTF-16, which Python cannot read; save it as UTF-8")
    return source


def module_for(name: str, script: str, arguments: Sequence[str] = ()) -> types.ModuleType:
    """An empty one, with `sys.argv` and `sys.path` set as `python script` sets them."""
    sys.argv = [script, *arguments]
    sys.path.insert(0, os.path.dirname(os.path.realpath(script)))
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = os.path.abspath(script)
    return module


def run_in(module: types.ModuleType, source: bytes) -> None:
    exec(compile(source, str(module.__file__), "exec", dont_inherit=True), vars(module))
