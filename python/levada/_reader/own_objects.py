"""Objects that compiled code makes of the user's own classes. Their attributes are variables."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import types
from collections.abc import Mapping, Sequence
from typing import Any

from levada._core import Refusal
from levada._reader import attributes, calls, containers, flow, numbers, subscripts
from levada._reader.context import Reader
from levada._reader.source import is_readable
from levada._reader.values import (
    UNBOUND,
    Array,
    Derived,
    Instance,
    Method,
    OwnObject,
    is_python_number,
    own_object_type,
    type_name,
    type_of,
)

_HOOKS = ("__new__", "__del__", "__getattr__", "__getattribute__", "__setattr__")
_Missing = type(dataclasses.MISSING)  # a class that was pickled by value has another instance
# The name within the special method for each operator, by the operator's ufunc.
_ARITHMETIC = {
    "add": "add",
    "subtract": "sub",
    "multiply": "mul",
    "divide": "truediv",
    "floor_divide": "floordiv",
    "remainder": "mod",
    "power": "pow",
    "matmul": "matmul",
    "bitwise_and": "and",
    "bitwise_or": "or",
    "bitwise_xor": "xor",
    "left_shift": "lshift",
    "right_shift": "rshift",
}
# The method that is tried on the left operand, and then the one on the right.
_METHODS = {name: (stem, f"r{stem}") for name, stem in _ARITHMETIC.items()} | {
    "negative": ("neg",),
    "positive": ("pos",),
    "invert": ("invert",),
    "absolute": ("abs",),
    "equal": ("eq", "eq"),
    "not_equal": ("ne", "ne"),
    "less": ("lt", "gt"),
    "less_equal": ("le", "ge"),
    "greater": ("gt", "lt"),
    "greater_equal": ("ge", "le"),
}


def _is_generated(function: Any) -> bool:
    """Whether `dataclasses` wrote it."""
    if not isinstance(function, types.FunctionType):
        return False
    return function.__code__.co_qualname.startswith("__create_fn__.")


def can_make(kind: Any) -> bool:
    """Whether `kind` is a class whose instances do no more than store attributes."""
    if kind is types.SimpleNamespace:
        return True
    if type(kind) is not type:
        return False
    hooks = (vars(k)[hook] for k in kind.__mro__[:-1] for hook in _HOOKS if hook in vars(k))
    initializer = inspect.getattr_static(kind, "__init__")
    is_known = is_readable(initializer) or _is_generated(initializer)
    return is_known and all(map(_is_generated, hooks))


def make(r: Reader, kind: type, args: Sequence[Any], kwargs: Mapping[str, Any]) -> OwnObject:
    made = own_object_type(kind)(r.serial())
    r.state[made] = ()
    if kind is types.SimpleNamespace:
        if args:
            raise Refusal("SimpleNamespace() is supported with keyword arguments alone")
        for name, value in kwargs.items():
            containers.set_key(r, made, name, value)
        return made
    initializer = r.find_input(("attribute", kind, "__init__"), "__init__")
    if _is_generated(initializer) and dataclasses.is_dataclass(kind):
        _fill_fields(r, made, initializer, args, kwargs)
    else:
        calls.call(r, initializer, [made, *args], kwargs)
    return made


def _fill_fields(
    r: Reader, made: OwnObject, initializer: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> None:
    owner: Any = next(k for k in type_of(made).__mro__ if "__init__" in vars(k))
    signature, fields = inspect.signature(initializer), dataclasses.fields(owner)
    if len(signature.parameters) != 1 + sum(field.init for field in fields):
        raise Refusal("a dataclass with an InitVar cannot be made in compiled code")
    given = r.evaluate(signature.bind, made, *args, **kwargs).arguments

    def declared(name: str, part: str) -> Any:
        return attributes.get(
            r, subscripts.get(r, attributes.get(r, owner, "__dataclass_fields__"), name), part
        )

    for field in fields:
        if field.name in given:
            value = given[field.name]
        elif not isinstance(field.default_factory, _Missing):
            value = calls.call(r, declared(field.name, "default_factory"), [])
        elif not isinstance(field.default, _Missing):
            value = declared(field.name, "default")
        else:
            continue
        _store(r, made, field.name, value)
    if hasattr(owner, "__post_init__"):
        calls.call(r, get(r, made, "__post_init__"), [])


def get(r: Reader, target: OwnObject, name: str) -> Any:
    """The attribute, or `UNBOUND` if there is none."""
    kind = type_of(target)
    member = _member(kind, name)
    if isinstance(member, property) and member.fget:
        return calls.call(r, member.fget, [target])
    own = dict(containers.pairs(r, target))
    if name in own:
        return own[name]
    if isinstance(member, types.MemberDescriptorType):
        return UNBOUND
    if isinstance(member, classmethod):
        return Method(member.__func__, kind)
    if isinstance(member, staticmethod):
        return member.__func__
    if hasattr(type(member), "__get__") and not callable(member):
        raise Refusal(f"`.{name}` of a '{kind.__name__}' is not supported")
    found = UNBOUND if member is UNBOUND else r.find_input(("attribute", kind, name), name)
    return Method(found, target) if hasattr(type(member), "__get__") else found


def _member(kind: type, name: str) -> Any:
    return next((vars(k)[name] for k in kind.__mro__ if name in vars(k)), UNBOUND)


def assign(r: Reader, target: OwnObject, name: str, value: Any) -> None:
    if _is_generated(_member(type_of(target), "__setattr__")):
        raise Refusal(f"'{type_name(target)}' is frozen, so `.{name}` cannot be assigned")
    _store(r, target, name, value)


def _store(r: Reader, target: OwnObject, name: str, value: Any) -> None:
    kind = type_of(target)
    member = _member(kind, name)
    is_stored = kind.__dictoffset__ != 0 and not inspect.isdatadescriptor(member)
    if isinstance(member, property) and member.fset:
        calls.call(r, member.fset, [target, value])
    elif is_stored or isinstance(member, types.MemberDescriptorType):
        containers.set_key(r, target, name, numbers.settle(r, value))
    else:
        raise Refusal(f"assigning to `.{name}` of a '{kind.__name__}' is not supported")


def _is_users(value: Any) -> bool:
    is_named_tuple = isinstance(value, tuple) and type(value) is not tuple
    return is_named_tuple or isinstance(value, (OwnObject, Instance, Derived))


def _gives_way(first: Any, last: Any) -> bool:
    """Whether the left operand leaves an operator to the right one, which is no array or number."""
    is_sparse = type_of(last).__module__.startswith("scipy.sparse.")
    return is_python_number(first) or (isinstance(first, Array) and is_sparse)


def overloaded(r: Reader, name: str, operands: Sequence[Any]) -> Any:
    """What a special method of the user's makes of an operator, or `UNBOUND` if none applies."""
    first, last = operands[0], operands[-1]
    if not (_is_users(first) or (_is_users(last) and _gives_way(first, last))):
        return UNBOUND
    orders = zip(_METHODS[name], (operands, operands[::-1]), strict=False)
    attempts = [
        functools.partial(calls.call, r, method, rest)
        for stem, (receiver, *rest) in orders
        if _is_users(receiver) and (method := calls.special_method(r, receiver, f"__{stem}__"))
    ]

    if attempts and type_of(first) in type_of(last).__mro__[1:] and _is_users(first):
        raise Refusal("an operator between a class and its subclass is not supported")

    def first_answer(result: Any, left: Sequence[Any]) -> Any:
        if result is not NotImplemented:
            return result
        if not left:
            raise Refusal(f"no operand implements the operator '{name}' here")
        return flow.fork(r, left[0](), lambda option: first_answer(option, left[1:]))

    return first_answer(NotImplemented, attempts) if attempts else UNBOUND


def updater(r: Reader, name: str, target: Any) -> Method | None:
    """The user's method for an operator such as `+=`."""
    if not _is_users(target):
        return None
    return calls.special_method(r, target, f"__i{_ARITHMETIC[name]}__")
