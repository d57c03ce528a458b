"""Pickling a jitted function, for the workers of multiprocessing, joblib and Dask.

One that a worker can import goes by name. Any other takes along the source that a worker lacks.

`pickle` sends a function of `__main__` by name, but cloudpickle must send its code. Each does the
right thing with a plain function that has a name of its own, so such a jitted function is pickled
as a copy of its plain one, named `f._portable`.
"""

import contextvars
import types
from typing import Any

from levada._introspection import find
from levada._jit import JitFunction, make_jit_function
from levada._options import Options
from levada._shipping import definitions, reach

_SUFFIX = "._portable"
_is_for_token = contextvars.ContextVar("is_for_token", default=False)


def reduce(jitted: JitFunction) -> str | tuple[Any, ...]:
    if reach.is_importable(jitted):
        return jitted.__qualname__
    function: Any = jitted.py_func
    if find(jitted.__module__, jitted.__qualname__) is jitted:
        function = jitted._portable
        function.__code__ = jitted.py_func.__code__
        function.__defaults__ = jitted.py_func.__defaults__
        function.__kwdefaults__ = jitted.py_func.__kwdefaults__
    parcel = b"" if _is_for_token.get() else jitted._parcel or definitions.pack(jitted.py_func)
    return restore, (function, jitted._options, parcel)


def token(jitted: JitFunction) -> object:
    """Covers the options, the code and all that it reads, but not the text around the code."""
    from dask.base import normalize_token

    if reach.is_importable(jitted):
        return "levada.jit", tuple(jitted._options), jitted.__module__, jitted.__qualname__
    before = _is_for_token.set(True)
    try:
        return "levada.jit", tuple(jitted._options), normalize_token(jitted.py_func)
    finally:
        _is_for_token.reset(before)


def portable_copy(function: types.FunctionType) -> types.FunctionType:
    copy = types.FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    copy.__name__, copy.__qualname__ = function.__name__, function.__qualname__ + _SUFFIX
    copy.__module__, copy.__doc__ = function.__module__, function.__doc__
    copy.__defaults__, copy.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    return copy


def restore(function: types.FunctionType, options: Options, parcel: bytes = b"") -> JitFunction:
    name = function.__qualname__.removesuffix(_SUFFIX)
    owner = find(function.__module__, name)
    if isinstance(owner, JitFunction) and vars(owner).get("_portable") is function:
        return owner
    function.__qualname__ = name
    definitions.unpack(parcel, function)
    jitted = make_jit_function(function, options)
    jitted._parcel = parcel
    return jitted
