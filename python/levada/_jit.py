"""The decorator, and the function object that it returns."""

import contextlib
import contextvars
import functools
import inspect
import os
import threading
import types
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, overload

from levada import _core
from levada._binding import make_binder, unbind
from levada._errors import TRAPPED, CompileError, VerificationError
from levada._options import Options, is_disabled, resolve
from levada._program import Program

if TYPE_CHECKING:
    from levada._capture.session import Call
    from levada._capture.variants import CapturingSpecializer
    from levada._device_arrays import Loan
    from levada._fallback.memory import Fallback, Split
    from levada._specialize import Specializer

_DECLINED = object()
_VARIADIC = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
_every_function: "weakref.WeakSet[JitFunction]" = weakref.WeakSet()
# While `verify` runs the plain function, the jitted functions that it calls are plain too.
is_reference_run = contextvars.ContextVar("is_reference_run", default=False)


class JitFunction(_core.Dispatcher):
    """A function that is compiled for each new kind of arguments, when it is first called so."""

    __name__: str
    __qualname__: str
    _parcel: bytes | None = None  # of the source that it came with, if it was unpickled

    def __init__(self, function: types.FunctionType, options: Options) -> None:
        code = function.__code__
        is_plain = not code.co_flags & _VARIADIC and not code.co_kwonlyargcount
        super().__init__(code.co_argcount if is_plain else -1, function)
        functools.update_wrapper(self, function)
        self.py_func = function
        self._options = options
        self._memory: Fallback | None = None
        self._capturing: dict[tuple[str, int], CapturingSpecializer] = {}  # by scope and policy
        self._lock = threading.RLock()
        _every_function.add(self)

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        """The source, marked with what a call with these arguments gets, and why not more."""
        from levada._explain import annotate, remarks_on

        arguments = self._as_read(self._bind(*args, **kwargs))
        if split := self._split(*args, **kwargs):
            return annotate(self.py_func, remarks_on(split))
        return annotate(self.py_func, self._specializer.remarks(arguments))

    def generated_code(self, /, *args: Any, **kwargs: Any) -> str:
        """The C source that a call with these arguments runs, kernels and all. Nothing is run."""
        program = self._specializer.optimized(self._as_read(self._bind(*args, **kwargs)))
        return program.generated_code(self._options.target)

    def program(self, /, *args: Any, **kwargs: Any) -> Program:
        """The optimized program that a call with these arguments runs. Nothing is run."""
        arguments = self._as_read(self._bind(*args, **kwargs))
        return Program(self._specializer.optimized(arguments, tests_sizes=False))

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Any]:
        return self if instance is None else types.MethodType(self, instance)

    @functools.cached_property
    def _portable(self) -> types.FunctionType:
        from levada._pickling import portable_copy

        return portable_copy(self.py_func)

    def __repr__(self) -> str:
        return f"<levada.jit of {self.py_func!r}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        from levada._pickling import reduce

        return reduce(self)

    def __dask_tokenize__(self) -> object:
        from levada._pickling import token

        return token(self)

    @functools.cached_property
    def _specializer(self) -> "Specializer":
        from levada._specialize import Specializer  # the reader is slow to import

        if self._parcel is not None:
            from levada._shipping.family import SharingSpecializer

            return SharingSpecializer(self.py_func, self._options)
        return Specializer(self.py_func, self._options)

    @functools.cached_property
    def _profiling_specializer(self) -> "Specializer":
        from levada._specialize import ProfilingSpecializer

        return ProfilingSpecializer(self.py_func, self._options)

    @property
    def _maker(self) -> "Specializer":
        """Of the variants that a call runs now."""
        return self._profiling_specializer if _core.is_profiling() else self._specializer

    @functools.cached_property
    def _binder(self) -> Any:
        return make_binder(self.py_func)

    def _bind(self, /, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        binder = self._binder
        binder.__defaults__ = self.py_func.__defaults__
        binder.__kwdefaults__ = self.py_func.__kwdefaults__
        arguments: tuple[Any, ...] = binder(*args, **kwargs)
        return arguments

    def _loan_of(self, arguments: tuple[Any, ...]) -> "Loan | None":
        """For the arguments that are on the target's device already, if any are."""
        if self._options.target == "cpu":
            return None
        from levada._device_arrays import Loan, device_arrays_in

        arrays = list(device_arrays_in(arguments))
        return Loan(self._options.target, arrays) if arrays else None

    def _as_read(self, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        loan = self._loan_of(arguments)
        return loan.run(tuple, arguments) if loan else arguments

    def _miss(self, arguments: tuple[Any, ...]) -> Any:
        loan = self._loan_of(arguments)
        return loan.run(self._serve, arguments) if loan else self._serve(arguments)

    def _serve(self, arguments: tuple[Any, ...]) -> Any:
        if self._memory and (refused := self._fallback.recall(arguments)):
            return self._in_python(refused.function, arguments)
        seen = self._maker.count
        # A variant that another thread has just added may serve, so try again before compiling.
        while (result := self._run(arguments, _DECLINED)) is _DECLINED:
            with self._lock:
                is_needed = self._maker.count == seen
                error = self._refusal_of(self._compile, arguments) if is_needed else None
                seen = self._maker.count
            if error:  # with no lock held, and no exception being handled
                return self._refused(arguments, error)
        return result

    def _capture(self, arguments: tuple[Any, ...]) -> Any:
        from levada._capture.session import next_call

        if not (call := next_call(self)):
            return super()._capture(arguments)
        serve, loan = functools.partial(self._serve_recorded, call), self._loan_of(arguments)
        return loan.run(serve, arguments) if loan else serve(arguments)

    def _serve_recorded(self, call: "Call", arguments: tuple[Any, ...]) -> Any:
        """Records code as general as the variant that would serve, so that its winners fit."""
        from levada._capture.variants import CapturingSpecializer

        if self._memory and (refused := self._fallback.recall(arguments)):
            self._tell_of_python(call, refused.reason.cause)
            return self._in_python(refused.function, arguments)
        with self._lock:
            is_needed = not self._maker.policy_in_use(arguments)
            error = self._refusal_of(self._compile, arguments) if is_needed else None
            policy = self._maker.policy_in_use(arguments)
        if error:
            self._tell_of_python(call, error.cause)
            return self._refused(arguments, error)
        if not policy:  # another thread has changed something that the function reads
            return self._serve(arguments)
        new = CapturingSpecializer(self.py_func, self._options, call.scope, policy)
        maker = self._capturing.setdefault((call.scope, id(policy)), new)
        while (result := maker.run(call, arguments, _DECLINED)) is _DECLINED:
            with self._lock, self._reading():
                can_record = maker.extend(call, arguments)
            if not can_record:
                return self._serve(arguments)
        return result

    def _tell_of_python(self, call: "Call", cause: str) -> None:
        call.warn_of(self.py_func, f"is captured only where it does not run in Python: {cause}")

    def _reading(self) -> contextlib.AbstractContextManager[None]:
        """Is entered around the reader."""
        return contextlib.nullcontext()

    def _compile(self, arguments: tuple[Any, ...]) -> None:
        with self._reading():
            self._add(self._maker.variant(arguments))

    def _refusal_of(
        self, action: Callable[[tuple[Any, ...]], object], arguments: tuple[Any, ...]
    ) -> CompileError | None:
        try:
            action(arguments)
        except (CompileError, OverflowError) as error:
            if self._options.fallback == "none":
                raise
            if isinstance(error, CompileError):
                return error.with_traceback(None)
            return self._error(str(error))._through(())  # an int that is too large for a parameter
        return None

    def _refused(self, arguments: tuple[Any, ...], error: CompileError) -> Any:
        refused = self._fallback.remember(arguments, error)
        return self._in_python(refused.function, arguments)

    def _trapped(self, arguments: tuple[Any, ...]) -> Any:
        if not is_reference_run.get():
            if self._options.fallback == "none":
                raise self._error(TRAPPED)
            code = self.py_func.__code__
            self._fallback.warn_of_traps(code, code.co_firstlineno)
        return self._in_python(self.py_func, arguments)

    def _abandoned(self, arguments: tuple[Any, ...], reason: CompileError) -> Any:
        if self._options.fallback == "none":
            raise reason
        self._fallback.warn(reason._through(()))
        return self._in_python(self.py_func, arguments)

    def _split(self, /, *args: Any, **kwargs: Any) -> "Split | None":
        """What a call leaves to Python and what it compiles; None if it compiles as a whole.

        Nothing is run, so refusals after the first are known only if an earlier call met them.
        """
        arguments = self._as_read(self._bind(*args, **kwargs))
        refused = self._fallback.recall(arguments)
        if not refused and (error := self._refusal_of(self._specializer.optimized, arguments)):
            refused = self._fallback.foresee(error)
        return self._fallback.describe(refused) if refused else None

    @property
    def _fallback(self) -> "Fallback":
        if self._memory is None or self._memory.code is not self.py_func.__code__:
            from levada._fallback.memory import Fallback

            self._memory = Fallback(self.py_func, self._options)
        return self._memory

    def _in_python(self, function: types.FunctionType, arguments: tuple[Any, ...]) -> Any:
        if not _core.is_profiling():
            return self._interpret(function, arguments)
        from levada._measure.descriptions import Subject, as_fallback

        action = functools.partial(self._interpret, function, arguments)
        subject = Subject.of(self.py_func, self._options.target)
        return as_fallback(subject, self._fallback.causes, action)

    def _interpret(self, function: types.FunctionType, arguments: tuple[Any, ...]) -> Any:
        if self._options.target != "cpu":
            from levada._device_arrays import in_python

            _core.open_device(self._options.target)  # a missing device never passes in silence
            return in_python(functools.partial(_call_plain, function), arguments)
        return _call_plain(function, arguments)

    def _error(self, cause: str) -> CompileError:
        code = self.py_func.__code__
        return CompileError(cause, code.co_filename, code.co_firstlineno)


def _call_plain(function: types.FunctionType, arguments: tuple[Any, ...]) -> Any:
    if len(arguments) == function.__code__.co_argcount:
        return function(*arguments)
    args, kwargs = unbind(function.__code__, arguments)
    return function(*args, **kwargs)


class _Disabled(JitFunction):
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.py_func(*args, **kwargs)


class _Verified(JitFunction):
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        from levada._verify import call_and_verify

        if is_reference_run.get():
            return self.py_func(*args, **kwargs)
        arguments = self._bind(*args, **kwargs)
        if self._loan_of(arguments):
            raise VerificationError(
                "verify=True cannot undo a write to a device array; pass NumPy arrays"
            )
        return call_and_verify(self.py_func, super().__call__, arguments)


def make_jit_function(function: types.FunctionType, options: Options) -> JitFunction:
    kind = _Disabled if is_disabled() else _Verified if options.verify else JitFunction
    return kind(function, options)


_make = make_jit_function  # its name in pickles that carry no source


def _renew_locks() -> None:
    """A thread that was compiling when the process forked is not there to unlock."""
    for function in _every_function:
        function._lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_locks)


@overload
def jit(
    f: Callable[..., Any],
    *,
    target: str | None = None,
    reorder: bool | None = None,
    fallback: str | None = None,
    verify: bool | None = None,
    cache: bool | None = None,
) -> JitFunction: ...
@overload
def jit(
    *,
    target: str | None = None,
    reorder: bool | None = None,
    fallback: str | None = None,
    verify: bool | None = None,
    cache: bool | None = None,
) -> Callable[[Callable[..., Any]], JitFunction]: ...
def jit(
    f: Callable[..., Any] | None = None,
    *,
    target: str | None = None,
    reorder: bool | None = None,
    fallback: str | None = None,
    verify: bool | None = None,
    cache: bool | None = None,
) -> JitFunction | Callable[[Callable[..., Any]], JitFunction]:
    """Compiles a NumPy function, and the functions that it calls, on first use.

    An option left at None takes its environment variable, if it has one, and then its default.

    target: "cpu", "cuda", "hip" or "opencl", or a numbered device such as "cuda:1". LEVADA_TARGET,
        then "cpu".
    reorder: whether sums and products of many terms may be reordered. True.
    fallback: "python" runs what cannot be compiled in Python, with a FallbackWarning, and "none"
        raises CompileError. LEVADA_FALLBACK, then "python".
    verify: whether each call also runs the plain function, on copies, and raises
        VerificationError if the two differ. False.
    cache: whether the machine code is kept on disk. True.
    """
    options = resolve(target=target, reorder=reorder, fallback=fallback, verify=verify, cache=cache)

    def decorate(function: Callable[..., Any]) -> JitFunction:
        if isinstance(function, JitFunction):
            function = function.py_func
        if not isinstance(function, types.FunctionType):
            raise CompileError(f"levada.jit takes a function written in Python, not {function!r}")
        return make_jit_function(function, options)

    return decorate if f is None else decorate(f)
