"""The decorator, and the function object that it returns."""

import functools
import os
import sys
import threading
import types
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, overload

from levada import _core
from levada._errors import CompileError
from levada._options import Options, resolve
from levada._program import Program

if TYPE_CHECKING:
    from levada._specialize import Specializer

_DECLINED = object()
_VARIADIC = 0x04 | 0x08  # inspect.CO_VARARGS and CO_VARKEYWORDS, without importing inspect
_TRAPPED = (
    "np.errstate or np.seterr asks to raise, call, print or log on a floating-point error, which "
    "compiled code does not detect"
)
_every_function: "weakref.WeakSet[JitFunction]" = weakref.WeakSet()


class JitFunction(_core.Dispatcher):
    """A function that is compiled for each new kind of arguments, when it is first called so."""

    __name__: str
    __qualname__: str

    def __init__(self, function: types.FunctionType, options: Options) -> None:
        code = function.__code__
        is_plain = not code.co_flags & _VARIADIC and not code.co_kwonlyargcount
        super().__init__(code.co_argcount if is_plain else -1, function)
        functools.update_wrapper(self, function)
        self.py_func = function
        self._options = options
        self._lock = threading.RLock()
        _every_function.add(self)

    def generated_code(self, /, *args: Any, **kwargs: Any) -> str:
        """The C source that a call with these arguments runs. Nothing is run."""
        return self._specializer.optimized(self._bind(*args, **kwargs)).generated_code()

    def program(self, /, *args: Any, **kwargs: Any) -> Program:
        """The optimized program that a call with these arguments runs. Nothing is run."""
        return Program(self._specializer.optimized(self._bind(*args, **kwargs)))

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Any]:
        return self if instance is None else types.MethodType(self, instance)

    def __repr__(self) -> str:
        return f"<levada.jit of {self.py_func!r}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        found: object = sys.modules.get(self.__module__)
        for name in self.__qualname__.split("."):
            found = getattr(found, name, None)
        if found is self:
            return self.__qualname__
        return JitFunction, (self.py_func, self._options)

    @functools.cached_property
    def _specializer(self) -> "Specializer":
        from levada._specialize import Specializer  # the reader is slow to import

        return Specializer(self.py_func, self._options)

    @functools.cached_property
    def _binder(self) -> Any:
        from levada._binding import make_binder

        return make_binder(self.py_func)

    def _bind(self, /, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        binder = self._binder
        binder.__defaults__ = self.py_func.__defaults__
        binder.__kwdefaults__ = self.py_func.__kwdefaults__
        arguments: tuple[Any, ...] = binder(*args, **kwargs)
        return arguments

    def _miss(self, arguments: tuple[Any, ...]) -> Any:
        seen = self._specializer.count
        # A variant that another thread has just added may serve, so try again before compiling.
        while (result := self._run(arguments, _DECLINED)) is _DECLINED:
            with self._lock:
                if self._specializer.count == seen:
                    self._add(self._specializer.variant(arguments))
                seen = self._specializer.count
        return result

    def _trapped(self, arguments: tuple[Any, ...]) -> Any:
        code = self.py_func.__code__
        raise CompileError(_TRAPPED, code.co_filename, code.co_firstlineno)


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

    target: where the code runs. LEVADA_TARGET, then "cpu".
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
        return JitFunction(function, options)

    return decorate if f is None else decorate(f)
