"""Calls. Functions written in Python are inlined, unless they recurse at run time."""

from __future__ import annotations

import ast
import functools
import inspect
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from levada import _library, _outcomes
from levada._core import Refusal
from levada._reader import (
    attributes,
    containers,
    flow,
    generators,
    numbers,
    own_objects,
    scopes,
    statements,
    variables,
)
from levada._reader.context import Reader, TooLarge
from levada._reader.inputs import ABSENT
from levada._reader.registry import Primitive, primitive_for
from levada._reader.scopes import Frame
from levada._reader.source import FunctionNode, is_readable, syntax_of
from levada._reader.values import (
    Array,
    Closure,
    Deferred,
    Instance,
    Method,
    Union,
    is_known,
    type_name,
    type_of,
)

MAX_CALL_DEPTH = 80
# Recursion on constants is unfolded up to these limits.
_MAX_UNFOLDED_DEPTH = 12
_MAX_UNFOLDED_CALLS = 64
_NUMPY_FUNCTIONS = (np.ufunc, type(np.clip))

Inlinable = types.FunctionType | Closure


class SeveralArrays(Refusal):
    """A primitive has made `arrays`, a union, of its argument `source`, and can take only one."""

    def __init__(self, source: Any, arrays: Any) -> None:
        super().__init__(
            "the dtype or rank of this array depends on the path taken; give it a dtype"
        )
        self.source = source
        self.arrays = arrays


def call(
    r: Reader, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any] | None = None
) -> Any:
    kwargs = kwargs or {}
    if isinstance(function, Union):
        return flow.fork(r, function, lambda option: call(r, option, args, kwargs))
    if isinstance(function, Method):
        return call(r, function.function, [function.receiver, *args], kwargs)
    operands = [*args, *kwargs.values()]
    mixed = next((value for value in operands if _is_one_of_several_arrays(value)), None)
    if mixed and (_library.implementation_of(function) or isinstance(function, _NUMPY_FUNCTIONS)):
        # NumPy's functions are written for arrays of one dtype and rank.

        def with_option(option: Any) -> Any:
            chosen = [option if value is mixed else value for value in operands]
            named = dict(zip(kwargs, chosen[len(args) :], strict=True))
            return call(r, function, chosen[: len(args)], named)

        return flow.fork(r, mixed, with_option)
    if found := function if isinstance(function, Primitive) else primitive_for(function):
        return _call_primitive(r, function, found, args, kwargs)
    if (written := _library.implementation_of(function)) is not None:
        if isinstance(written, functools.partial):  # one implementation for a family
            args, written = [*written.args, *args], written.func
        return _call_inlined(r, written, args, kwargs, stands_for=function)
    if isinstance(function, Closure) or is_readable(function):
        place = r.place
        try:
            return _call_inlined(r, function, args, kwargs)
        except Refusal as refusal:
            vars(refusal).setdefault("callers", []).insert(0, place)
            raise
    return _call_object(r, function, args, kwargs)


def display_name(function: Any) -> str:
    if isinstance(function, Instance):
        function = function.sample
    name = getattr(function, "__qualname__", None) or getattr(function, "__name__", None)
    module = getattr(function, "__module__", None)
    if not isinstance(name, str):
        return f"a '{type_name(function)}' object"
    is_shown = module and module != "builtins" and not module.startswith("levada")
    return f"{module}.{name}()" if is_shown else f"{name.strip('_')}()"


def _call_object(r: Reader, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    if isinstance(function, type) and issubclass(function, BaseException):
        make = functools.partial(_outcomes.call_with_names, function, tuple(kwargs))
        return Deferred(make, (*args, *kwargs.values()), function)
    if isinstance(function, type) and attributes.is_plain_named_tuple(function):
        return r.evaluate(function, *args, **kwargs)
    if isinstance(function, Instance) and (wrapped := attributes.unwrapped(r, function)):
        inner, first, named = wrapped
        return call(r, inner, [*first, *args], named | dict(kwargs))
    if own_objects.can_make(function):
        return own_objects.make(r, function, args, kwargs)
    if _library.is_pure(function):

        def on_constants(*values: Any) -> Any:
            if not is_known((*values, *kwargs.values())):
                raise Refusal(f"{display_name(function)} is supported on constants alone")
            result = r.evaluate(function, *values, **kwargs)
            return containers.new_list(r, result) if type(result) is list else result

        return flow.fork_all(r, args, on_constants)
    if method := special_method(r, function, "__call__"):
        return call(r, method, args, kwargs)
    if not any("__call__" in vars(kind) for kind in type_of(function).__mro__):
        r.fail(TypeError, f"'{type_name(function)}' object is not callable")
    raise Refusal(f"{display_name(function)} is not supported in compiled code")


def special_method(r: Reader, target: Any, name: str) -> Method | None:
    """A method such as `__call__`, if the class has one that can be compiled."""
    function = inspect.getattr_static(type_of(target), name, None)
    if primitive_for(function) or _library.implementation_of(function) is not None:
        return Method(function, target)
    if not is_readable(function):
        return None
    return Method(r.find_input(("attribute", type_of(target), name), name), target)


def _call_primitive(
    r: Reader, subject: Any, found: Primitive, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    try:
        found.signature.bind(r, *args, **kwargs)
    except TypeError as error:
        name = display_name(found.handler if subject is found else subject)
        raise Refusal(f"{name} is not supported with these arguments: {error}") from None
    if found.takes_unions:
        return found.handler(r, *args, **kwargs)

    def resolved(*values: Any) -> Any:
        named = dict(zip(kwargs, values[len(args) :], strict=True))
        try:
            return found.handler(r, *values[: len(args)], **named)
        except SeveralArrays as several:  # raised before the primitive has any effect
            source, arrays = several.source, several.arrays
            if not any(value is source for value in values):
                raise
        return flow.fork(
            r, arrays, lambda one: resolved(*(one if v is source else v for v in values))
        )

    return flow.fork_all(r, [*args, *kwargs.values()], resolved, deep=not found.takes_mixed_items)


def _is_one_of_several_arrays(value: Any) -> bool:
    return isinstance(value, Union) and any(isinstance(o, Array) for _, o in value.options)


def _is_library(function: Inlinable) -> bool:
    if isinstance(function, Closure):
        return function.parent.is_library
    return function.__code__.co_filename.startswith(_library.FOLDER)


def node_of(r: Reader, function: Inlinable) -> FunctionNode:
    if isinstance(function, Closure):
        return function.node
    if not _is_library(function):
        r.find_input(("attribute", function, "__code__"), function.__name__)
    return syntax_of(function, trusted=_is_library(function))


def _call_inlined(
    r: Reader,
    function: Inlinable,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    stands_for: Any = None,
) -> Any:
    node = node_of(r, function)
    try:
        arguments = _match_arguments(r, function, node, args, kwargs)
    except TypeError as error:
        if _is_library(function):
            name = display_name(stands_for or function)
            raise Refusal(f"{name} is not supported with these arguments: {error}") from None
        r.fail(TypeError, f"{getattr(node, 'name', '<lambda>')}() {error}")
    scope = scopes.scope_of(node)
    active = [frame for frame in r.stack if frame.scope is scope and not frame.is_library]
    if active:
        active[0].unfolded += 1
        is_large = len(active) > _MAX_UNFOLDED_DEPTH or active[0].unfolded > _MAX_UNFOLDED_CALLS
        if is_large or active[-1].branches_at_entry != r.branches:
            if scope.is_generator:
                raise Refusal("a generator cannot call itself in compiled code; append to a list")
            return r.subroutines.call(r, function, arguments)
    if len(r.stack) >= MAX_CALL_DEPTH:
        raise TooLarge(f"calls nest more than {MAX_CALL_DEPTH} deep, which is the limit")
    if scope.is_generator:
        return generators.started(r, function, arguments)
    place = r.place
    if scope.returns_early:
        result = flow.labelled(r, lambda exit_: run(r, function, arguments, exit_))
    else:
        result = run(r, function, arguments, None)
    r.move_to(place)
    return result


def run(
    r: Reader,
    function: Inlinable,
    arguments: Sequence[Any],
    returns: Any,
    yields: Callable[[Any], None] | None = None,
) -> Any:
    """Reads a function's body. `returns` is where its early returns jump to."""
    node = node_of(r, function)
    scope = scopes.scope_of(node)
    if scope.is_generator and yields is None:
        raise Refusal("a generator cannot leave compiled code; compile the loop that consumes it")
    parent = function.parent if isinstance(function, Closure) else None
    outermost = function.parent.function if isinstance(function, Closure) else function
    frame = Frame(
        outermost,
        scope,
        scope.locals,
        parent,
        r.serial(),
        _is_library(function),
        r.branches,
        returns,
        yields,
    )
    r.stack.append(frame)
    try:
        with r.inside(frame):
            for name, value in zip(scopes.parameters_of(node), arguments, strict=True):
                r.state[frame, name] = numbers.settle(r, value)
            result = statements.run_body(r, scope.body)
    finally:
        r.stack.pop()
    for name in scope.locals - scope.captured:
        r.state.pop((frame, name), None)
    return result


def _match_arguments(
    r: Reader,
    function: Inlinable,
    node: FunctionNode,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
) -> list[Any]:
    spec: ast.arguments = node.args
    positional = [parameter.arg for parameter in (*spec.posonlyargs, *spec.args)]
    keyword_only = [parameter.arg for parameter in spec.kwonlyargs]
    if len(args) > len(positional) and not spec.vararg:
        raise TypeError(f"takes {len(positional)} positional arguments but {len(args)} were given")
    given, extra = dict(zip(positional, args, strict=False)), {}
    for name, value in kwargs.items():
        if name in positional[len(spec.posonlyargs) :] or name in keyword_only:
            if name in given:
                raise TypeError(f"got multiple values for argument '{name}'")
            given[name] = value
        elif spec.kwarg:
            extra[name] = value
        else:
            raise TypeError(f"got an unexpected keyword argument '{name}'")
    for name in (*positional, *keyword_only):
        if name not in given:
            given[name] = _default(r, function, positional, name)
            if given[name] is ABSENT:
                raise TypeError(f"missing required argument '{name}'")
    matched = [given[name] for name in (*positional, *keyword_only)]
    if spec.vararg:
        matched.append(tuple(args[len(positional) :]))
    if spec.kwarg:
        matched.append(containers.new_dict(r, extra.items()))
    return matched


def _default(r: Reader, function: Inlinable, positional: list[str], name: str) -> Any:
    if isinstance(function, Closure):
        return function.defaults.get(name, ABSENT)
    is_library = _is_library(function)
    if name not in positional:
        defaults = function.__kwdefaults__ or {}
        found = defaults.get(name, ABSENT)
        return (
            found if is_library else variables.usable(r.find_input(("item", defaults, name), name))
        )
    source = ("attribute", function, "__defaults__")
    values = (function.__defaults__ if is_library else r.find_input(source, name)) or ()
    from_end = positional.index(name) - len(positional)
    return values[from_end] if -from_end <= len(values) else ABSENT
