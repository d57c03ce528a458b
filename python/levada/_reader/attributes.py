"""`a.name`."""

from __future__ import annotations

import enum
import functools
import inspect
import math
import types
from typing import Any, NoReturn

import numpy as np

from levada import _core, _library
from levada._core import Expr, Refusal
from levada._library import sequences
from levada._reader import calls, containers, flow, numbers, own_objects, subscripts, variables
from levada._reader.context import Reader
from levada._reader.inputs import ABSENT
from levada._reader.registry import primitive_for
from levada._reader.source import is_readable
from levada._reader.values import (
    NUMPY_TYPES,
    Array,
    Deferred,
    Derived,
    Dict,
    Instance,
    Method,
    OwnObject,
    Range,
    Scalar,
    Union,
    Wrapper,
    from_index,
    is_known,
    is_number,
    is_python_number,
    number,
    type_name,
    type_of,
)

_CONSTANT_TYPES = (str, np.dtype, np.finfo, np.iinfo, np.ufunc, type(None))
_STORED = (types.MemberDescriptorType, classmethod, staticmethod)
_PLAIN_BASES = (object, types.SimpleNamespace)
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
    if isinstance(target, tuple) and name in ("_replace", "_asdict") and is_plain_named_tuple(kind):
        if not is_readable(getattr(kind, name)):
            return Method(sequences.replaced if name == "_replace" else sequences.as_dict, target)
    if isinstance(target, OwnObject) and not isinstance(target, Wrapper):
        if (found := own_objects.get(r, target, name)) is ABSENT:
            _fail_for_lack(r, target, name)
        return found
    if isinstance(target, types.ModuleType):
        return _of_module(r, target, name)

    # NumPy's scalars share the methods of its arrays.
    is_shared = issubclass(kind, np.generic) and hasattr(kind, name) and hasattr(np.ndarray, name)
    holder = np.ndarray if is_shared else kind
    member = inspect.getattr_static(holder, name, ABSENT)
    if primitive_for(member) or _library.implementation_of(member):
        is_property = inspect.isdatadescriptor(member)
        return calls.call(r, member, [target]) if is_property else Method(member, target)
    is_constant = isinstance(target, _CONSTANT_TYPES) and not isinstance(target, enum.Enum)
    if is_constant or (is_number(target) and is_known(target)):
        if not hasattr(target, name):
            _fail_for_lack(r, target, name)
        return getattr(target, name)
    if is_known(target) or isinstance(target, (tuple, Instance)):
        return _of_object(r, target, name, member)
    has_own = isinstance(target, (Deferred, Derived)) or kind is types.FunctionType
    if member is ABSENT and not has_own:
        _fail_for_lack(r, target, name)
    raise Refusal(f"`.{name}` of a '{type_name(target)}' is not supported")


def _fail_for_lack(r: Reader, target: Any, name: str) -> NoReturn:
    r.fail(AttributeError, f"'{type_name(target)}' object has no attribute '{name}'")


def assign(r: Reader, target: Any, name: str, value: Any) -> None:
    def resolved(option: Any) -> None:
        if isinstance(option, OwnObject) and not name.startswith("__"):
            own_objects.assign(r, option, name, value)
        elif isinstance(option, Array) and name == "shape":
            _reshape_in_place(r, option, value)
        elif isinstance(option, Array) and name in ("real", "imag"):
            if name == "imag" and not option.dtype.startswith("complex"):
                r.fail(TypeError, "array does not have imaginary part to set")
            subscripts.assign(r, _get(r, option, name), ..., value)
        else:
            raise Refusal(
                f"assigning to `.{name}` of this '{type_name(option)}' is not supported in "
                "compiled code; return the new value instead"
            )

    flow.fork(r, target, resolved)


def _reshape_in_place(r: Reader, array: Array, shape: Any) -> None:
    """Changes each variable that holds the array, provided that nothing else does."""
    is_own = array.born > r.frame.serial and not array.has_twins and not r.frame.loops
    is_own &= all(given.array is not array for given in r.inputs.arrays)
    holders = [key for key in r.state if _holds(r.get(key), array)]
    is_own &= all(isinstance(key, tuple) and r.get(key) is array for key in holders)
    if not (is_own and r.builder.holds(r.arrays.is_contiguous(array.view, "C"))):
        raise Refusal(
            "assigning to `.shape` is supported on a contiguous array that this function has just "
            "made, outside loops; write `a = a.reshape(...)`"
        )
    reshaped = calls.call(r, np.reshape, [array, shape])
    r.state.update(dict.fromkeys(holders, reshaped))


def _holds(value: Any, array: Array) -> bool:
    if isinstance(value, Method):
        return value.receiver is array
    if isinstance(value, Union):
        value = value.options
    return value is array or (isinstance(value, tuple) and any(_holds(v, array) for v in value))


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
    """What is read from an object is read at each call, so only plain storage will do."""
    kind = type_of(target)
    if isinstance(target, type):
        return _of_class(r, target, name)
    if isinstance(target, enum.Enum) and isinstance(member, enum.property):
        if name in ("name", "value"):
            return _read(r, target, f"_{name}_")
    sample = target.sample if isinstance(target, Instance) else target
    look_up = inspect.getattr_static(kind, "__getattribute__")
    if not isinstance(look_up, types.WrapperDescriptorType):
        raise Refusal(f"a '{type_name(target)}' defines __getattribute__, which is not supported")
    if type(member) is property and member.fget:
        return calls.call(r, _read(r, _read(r, kind, name), "fget"), [target])
    is_own = name in getattr(sample, "__dict__", ())
    if isinstance(member, functools.cached_property) and isinstance(target, Instance) and is_own:
        return r.find_input(("item", r.inputs.namespace(target), name), f"{target.name}.{name}")
    is_method = isinstance(member, (types.FunctionType, _core.Dispatcher))
    is_stored = isinstance(member, _STORED) or not hasattr(type(member), "__get__")
    if isinstance(target, tuple) and (is_method or is_stored):
        found = _read(r, kind, name)
        return Method(found, target) if is_method else found
    is_computed = member is ABSENT and not is_own
    is_computed &= hasattr(kind, "__getattr__") or look_up.__objclass__ not in _PLAIN_BASES
    if is_computed or not (is_method or is_stored):
        raise Refusal(f"`.{name}` of a '{type_name(target)}' is not supported")
    return _read(r, target, name)


def _of_class(r: Reader, kind: type, name: str) -> Any:
    if issubclass(kind, enum.Enum) and name in kind.__members__:
        return kind[name]
    member = inspect.getattr_static(kind, name, ABSENT)
    if member is ABSENT or inspect.isdatadescriptor(member):
        raise Refusal(f"`.{name}` of the class {kind.__name__} is not supported")
    return _read(r, kind, name)


def _read(r: Reader, holder: Any, name: str) -> Any:
    path = f"{holder.name}.{name}" if isinstance(holder, Instance) else name
    value = r.find_input(("attribute", holder, name), path)
    if value is ABSENT:
        _fail_for_lack(r, holder, name)
    return value


def unwrapped(r: Reader, wrapper: Instance) -> tuple[Any, list[Any], dict[str, Any]] | None:
    """The function within a bound method or the like, and the arguments that it is given."""
    read = functools.partial(_read, r, wrapper)
    if wrapper.type.__call__ is _core.Dispatcher.__call__:  # jitted, and not verified or disabled
        return read("py_func"), [], {}
    if wrapper.type is types.MethodType:
        return read("__func__"), [read("__self__")], {}
    if wrapper.type is functools.partial:
        first, named = read("args"), read("keywords")
        if isinstance(first, tuple) and isinstance(named, Dict):
            return read("func"), list(first), dict(containers.pairs(r, named))
    if wrapper.type is types.BuiltinFunctionType:
        receiver = read("__self__")
        if not isinstance(receiver, type):
            return get(r, receiver, read("__name__")), [], {}
    return None
