"""Pickling a jitted function that is defined in `__main__`.

`pickle` sends such a function by name, but the workers of joblib and dask lack the script, so their
cloudpickle must send its code. Each does the right thing with a plain function that has a name of
its own, so the jitted function is pickled as a copy of its plain one, named `f._portable`.
"""

import functools
import sys
import types
from typing import Any

from levada._jit import jit
from levada._options import Options

_SUFFIX = "._portable"


def portable_copy(function: types.FunctionType) -> types.FunctionType:
    copy = types.FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    copy.__name__, copy.__qualname__ = function.__name__, function.__qualname__ + _SUFFIX
    copy.__module__, copy.__doc__ = function.__module__, function.__doc__
    copy.__defaults__, copy.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    return copy


def restore(copy: types.FunctionType, options: Options) -> Any:
    name = copy.__qualname__.removesuffix(_SUFFIX)
    main: Any = sys.modules["__main__"]
    owner = functools.reduce(lambda at, part: getattr(at, part, None), name.split("."), main)
    if getattr(owner, "_portable", None) is copy:
        return owner
    copy.__qualname__ = name
    return jit(copy, **options._asdict())
