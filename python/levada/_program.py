"""Programs in the IR, as objects that can be printed, saved and loaded."""

import os
import warnings
from collections.abc import Callable
from typing import Any

from levada import _core
from levada._options import resolve_one
from levada._saved_text import read_as_utf8


class Program:
    """A function in Levada's IR. `str()` gives its text form."""

    __module__ = "levada"

    def __init__(self, program: _core.Program) -> None:
        self._program = program

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Program":
        """Reads a file that `save` wrote. Raises ValueError if it holds no valid program."""
        text = read_as_utf8(path, _core.MOST_PROGRAM_BYTES)
        try:
            return cls(_core.Program.from_json(text))
        except _core.Refusal as refusal:
            raise ValueError(f"{os.fspath(path)}: {refusal}") from None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the program as versioned JSON."""
        text = self._program.to_json()
        with open(path, "w", encoding="utf-8") as file:
            file.write(text)

    def compile(self, target: str | None = None) -> Callable[..., Any]:
        """Builds the program, which then runs as native code with all of this process's rights.

        The result takes one argument for each array and each scalar parameter, but for extents,
        strides and routines. Its `repr` lists them. `target` is as in `jit`. Raises CompileError if
        the program is scheduled for another kind of target, or needs the function that it is from.
        """
        from levada._compiled import compile_stored

        return compile_stored(self._program, str(resolve_one("target", target)))

    def __str__(self) -> str:
        return str(self._program)

    def _repr_svg_(self) -> str | None:
        from levada import _graphviz

        try:
            return _graphviz.to_svg(_core.to_dot(self._program, []))
        except _graphviz.LayoutError as error:
            warnings.warn(f"the program is not drawn: {error}", stacklevel=2)
            return None
