"""From a function and one call's arguments to a compiled variant."""

import contextlib
import types
from collections.abc import Iterator
from typing import Any

from levada import _core
from levada._errors import CompileError
from levada._history import History
from levada._options import Options
from levada._reader.entry import Reading, read

MAX_VARIANTS = 256


class Specializer:
    """Makes the variants of one function, each more general than the last of its kind."""

    def __init__(self, function: types.FunctionType, options: Options) -> None:
        self.count = 0
        self._function = function
        self._options = options
        self._history = History()

    def optimized(self, arguments: tuple[Any, ...]) -> _core.Program:
        with self._blamed_on_the_function():
            return self._read(arguments).program.optimized()

    def variant(self, arguments: tuple[Any, ...]) -> _core.Variant:
        with self._blamed_on_the_function():
            if self.count >= MAX_VARIANTS:
                raise _core.Refusal(
                    f"this function has been compiled for {MAX_VARIANTS} kinds of arguments, which "
                    "is the limit; pass arrays in place of tuples or lists whose length varies, "
                    "and the same function objects from call to call"
                )
            reading = self._read(arguments)
            variant = reading.recipe.variant(reading.program.optimized().load(self._options.cache))
        self._history.record(arguments, reading.recipe.fixed)
        self.count += 1
        return variant

    def _read(self, arguments: tuple[Any, ...]) -> Reading:
        return read(self._function, arguments, self._history.policy(arguments))

    @contextlib.contextmanager
    def _blamed_on_the_function(self) -> Iterator[None]:
        try:
            yield
        except _core.Refusal as refusal:
            code = self._function.__code__
            raise CompileError(str(refusal), code.co_filename, code.co_firstlineno) from None
        except CompileError as error:
            raise error.with_traceback(None) from None  # the reader's frames are noise
