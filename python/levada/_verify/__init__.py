"""`verify=True`: each call is checked against the plain function.

The plain function runs first. What it did is recorded and then undone, so both runs see the very
same objects, with their strides and overlaps, and the caller is left with the compiled run alone.
"""

from __future__ import annotations

import contextlib
import io
import logging
import threading
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from levada import _core
from levada._binding import parameter_names, unbind
from levada._errors import CompileError, DeviceError, FallbackWarning, VerificationError
from levada._jit import is_reference_run
from levada._verify.agreement import first_difference
from levada._verify.state import State

_one_at_a_time = threading.RLock()  # another thread's call must not see or undo this one's effects


def call_and_verify(
    plain: types.FunctionType, compiled: Callable[..., Any], arguments: tuple[Any, ...]
) -> Any:
    code = plain.__code__
    args, kwargs = unbind(code, arguments)
    roots = dict(zip(parameter_names(code), arguments, strict=True)) | {code.co_name: plain}

    def run(function: Callable[..., Any]) -> tuple[Any, Exception | None]:
        try:
            return function(*args, **kwargs), None
        except Exception as error:
            return None, error

    def fail(problem: str) -> VerificationError:
        return VerificationError(f"{code.co_filename}:{code.co_firstlineno}: {problem}")

    with _one_at_a_time:
        before = State(roots)
        if before.iterators:
            raise fail(f"cannot run twice, since `{before.iterators[0]}` is an iterator")
        try:
            with _as_reference():
                result, expected_error = run(plain)
            expected = State(roots | {"<result>": result})
        finally:
            before.restore()
        result, error = run(compiled)
        if isinstance(error, (CompileError, DeviceError, FallbackWarning, VerificationError)):
            raise error
        if _public_type(error) is not _public_type(expected_error):
            raise fail(
                f"the compiled function {_ending(error)}, but the plain one "
                f"{_ending(expected_error)}"
            ) from error
        if problem := first_difference(State(roots | {"<result>": result}).seen, expected.seen):
            raise fail(problem) from error
    if error:
        raise error
    return result


@contextlib.contextmanager
def _as_reference() -> Iterator[None]:
    """Silences what the function prints and logs, and keeps all compiled code from running."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable()
        stack.callback(is_reference_run.reset, is_reference_run.set(True))
        if not _core.numpy_traps_errors():  # the dispatcher looks no further than this
            stack.enter_context(np.errstate(all="call", call=lambda *_: None))
        yield


def _public_type(error: Exception | None) -> type:
    """NumPy's private exception classes count as the class that they extend."""
    return next(k for k in type(error).__mro__ if not k.__module__.startswith("numpy._"))


def _ending(error: Exception | None) -> str:
    return "returned" if error is None else f"raised {error!r}"
