"""The errors that users see."""

import linecache
import types
from collections.abc import Iterable
from typing import Self

TRAPPED = (
    "np.errstate or np.seterr asks to raise, call, print or log on a floating-point error, which "
    "compiled code does not detect"
)


class CompileError(Exception):
    """Levada cannot compile something. `cause` says why, and what to write instead if it knows."""

    __module__ = "levada"

    def __init__(self, cause: str, file: str | None = None, line: int | None = None) -> None:
        super().__init__(cause, file, line)
        self.cause = cause
        self.file = file
        self.line = line
        self.source = linecache.getline(file, line).strip() if file and line else ""
        # The lines that the reader came through, outermost first. Empty unless the reader refused.
        self._stack: tuple[tuple[str, int], ...] = ()

    def _through(self, callers: Iterable[tuple[str, int]]) -> Self:
        self._stack = (*callers, (self.file or "", self.line or 0))
        return self

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}: " if self.file else ""
        return place + self.cause + (f"\n    {self.source}" if self.source else "")


class Abandoned(Exception):
    """A run has given up, and has changed nothing. The dispatcher catches this."""

    def __init__(self, reason: CompileError) -> None:
        self.reason = reason


class FallbackWarning(UserWarning):
    """A line cannot be compiled, and so runs in Python."""

    __module__ = "levada"


class DeviceError(Exception):
    """A GPU or its driver is missing, lacks something or has failed. The process can go on."""

    __module__ = "levada"


class VerificationError(Exception):
    """Under `verify=True`, the compiled function and the plain one did not agree."""

    __module__ = "levada"


def at_line(error: BaseException, file: str, line: int) -> BaseException:
    """`error`, with a traceback that ends at a line of the user's source."""
    code = compile("raise error", file, "exec").replace(co_firstlineno=line, co_name="<compiled>")
    try:
        exec(code, {"error": error.with_traceback(None)})
    except BaseException as raised:
        assert raised.__traceback__ is not None
        inner = raised.__traceback__.tb_next
        assert inner is not None
        # An instruction offset of -1 stops Python from underlining columns that mean nothing.
        return error.with_traceback(types.TracebackType(None, inner.tb_frame, -1, line))
    return error
