"""`a.name`."""

from __future__ import annotations

import functools
import inspect
import math
import types
from typing import Any

import numpy as np

from levada import _core, _library
from levada._core import Expr, Refusal
from levada._reader import calls, flow, numbers, variables
from levada._reader.context import Reader
from levada._reader.inputs import ABSENT
from levada._reader.registry import primitive_for
from levada._reader.values import (
    NUMPY_TYPES,
    Array,
    Deferred,
    Method,
    Range,
    Scalar,
    from_index,
    is_known,
    is_number,
    is_python_number,
    number,
    type_name,
    type_of,
)

_CONSTANT_TYPES = (str, np.dtype, np.finfo, np.iinfo, type(None))
_CONSTANT_MODULES = ("numpy", "math", "cmath", "scipy", "operator", "itertools", "functools")


def is_plain_named_tuple(kind: type) -> bool:
    """Whether making one does no more than fill its fields."""
    maker = next((k for k in kind.__mro__ if "__new__" in vars(k)), object)
    is_named = issubclass(kind, tuple) and "_fields" in vars(maker)
    return is_named and all("__init__" not in vars(k) for k in kind.__mro__[:-1])


def get(r: Reader, target: Any, name: str) -> Any:
    if name.startswith("__") and not name.endswith("__"):
        raise Refusal(f"the private name `{name}` is not supported")
    return flow.fork(r, target, lambda option: variables.usable(_get(r, option, name)))


def _get(r: Reader, target: Any, name: str) -> Any:
    kind = type_of(target)
    if isinstance(target, Array) and (found := _of_array(r, target, name)) is not ABSENT:
        return found
    if is_number(target) and (found := _of_number(r, target, name)) is not ABSENT:
        return found
    if isinstance(target, (slice, Range)) and name in ("start", "stop", "step"):
        return getattr(target, name)
    if isinstance(target, tuple) and name in getattr(kind, "_fields", ()):
        return getattr(target, name)
    if isinstance(target, types.ModuleType):
        return _of_module(r, target, name)

    # NumPy's scalars share the methods of its arrays.
    holder = np.ndarray if issubclass(kind, np.generic) and hasattr(kind, name) else kind
    member = inspect.getattr_static(holder, name, ABSENT)
    if primitive_for(member) or _library.implementation_of(member):
        is_property = inspect.isdatadescriptor(member)
        return calls.call(r, member, [target]) if is_property else Method(member, target)
    if isinstance(target, _CONSTANT_TYPES) or (is_number(target) and is_known(target)):
        if not hasattr(target, name):
            r.fail(AttributeError, f"'{type_name(target)}' object has no attribute '{name}'")
        return getattr(target, name)
    if is_known(target) or isinstance(target, tuple):
        return _of_object(r, target, name, member)
    if member is ABSENT and not isinstance(target, Deferred) and kind is not types.FunctionType:
        r.fail(AttributeError, f"'{type_name(target)}' object has no attribute '{name}'")
    raise Refusal(f"`.{name}` of a '{type_name(target)}' is not supported")


def _of_array(r: Reader, array: Array, name: str) -> Any:
    shape, dtype = array.view.shape, np.dtype(array.dtype)
    match name:
        case "shape":
            return tuple(map(from_index, shape))
        case "ndim":
            return len(shape)
        case "size" | "nbytes":
            size = math.prod(shape, start=Expr(1))
            return from_index(size if name == "size" else size * dtype.itemsize)
        case "dtype":
            return dtype
        case "itemsize":
            return dtype.itemsize
        case "T":
            return array.viewed(r.arrays.transpose(array.view, range(len(shape))[::-1]))
        case "real" | "imag" if dtype.kind == "c":
            return array.viewed(r.arrays.complex_part(array.view, name == "imag"))
        case "real":
            return array
        case "imag":
            return Array(calls.call(r, np.zeros_like, [array]).view, writable=False)
    return ABSENT


def _of_number(r: Reader, value: Any, name: str) -> Any:
    if name in ("real", "imag") and isinstance(value, Scalar):
        kind = type(getattr(value.type(), name))
        if value.value.dtype.startswith("complex"):
            return number(_core.apply(name, value.value), kind)
        return kind() if name == "imag" else number(numbers.to_value(r, value, _dtype(kind)), kind)
    if not is_python_number(value) and name in ("shape", "ndim", "size", "dtype", "itemsize"):
        return getattr(NUMPY_TYPES[numbers.dtype_of(value)](), name)
    return value if name == "T" and not is_python_number(value) else ABSENT


def _dtype(kind: type) -> str:
    return numbers.dtype_of(kind())


def _of_module(r: Reader, module: types.ModuleType, name: str) -> Any:
    if r.frame.is_library or module.__name__.partition(".")[0] in _CONSTANT_MODULES:
        value = getattr(module, name, ABSENT)
    else:
        value = r.find_input(("attribute", module, name), name)
    if value is ABSENT:
        r.fail(AttributeError, f"module '{module.__name__}' has no attribute '{name}'")
    return value


def _of_object(r: Reader, target: Any, name: str, member: Any) -> Any:
    """Data is read at each call, like a global. Only plain storage is free of surprises."""
    kind = type(target)
    if isinstance(target, type):
        member = inspect.getattr_static(target, name, ABSENT)
        if isinstance(member, classmethod):
            return Method(member.__func__, target)
        if member is ABSENT or inspect.isdatadescriptor(member):
            raise Refusal(f"`.{name}` of the class {target.__name__} is not supported")
        return r.find_input(("attribute", target, name), name)
    if isinstance(member, property) and member.fget:
        return calls.call(r, member.fget, [target])
    is_own = name in getattr(target, "__dict__", ())
    if isinstance(member, classmethod) and not is_own:
        return Method(member.__func__, kind)
    if isinstance(member, staticmethod) and not is_own:
        return member.__func__
    if callable(member) and hasattr(member, "__get__") and not is_own:
        return Method(r.find_input(("attribute", kind, name), name), target)
    is_slot = isinstance(member, types.MemberDescriptorType)
    is_cached = is_own and isinstance(member, functools.cached_property)
    is_data = is_slot or is_cached or not hasattr(member, "__get__")
    is_plain = kind is types.SimpleNamespace or all(
        "__getattribute__" not in vars(k) for k in kind.__mro__[:-1]
    )
    if isinstance(target, tuple) and member is not ABSENT and is_data:
        return r.find_input(("attribute", kind, name), name)
    if not (is_data and is_plain and (is_own or member is not ABSENT)):
        raise Refusal(f"`.{name}` of a '{type_name(target)}' is not supported")
    value = r.find_input(("attribute", target, name), name)
    if value is ABSENT:
        r.fail(AttributeError, f"'{type_name(target)}' object has no attribute '{name}'")
    return value
