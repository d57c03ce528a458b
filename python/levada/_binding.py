"""Matching a call's arguments to a function's parameters."""

import ast
import inspect
import types
from typing import Any


def parameter_names(code: types.CodeType) -> tuple[str, ...]:
    """Positional parameters, keyword-only ones, then `*args` and `**kwargs` if there are any."""
    count = code.co_argcount + code.co_kwonlyargcount
    count += bool(code.co_flags & inspect.CO_VARARGS) + bool(code.co_flags & inspect.CO_VARKEYWORDS)
    return code.co_varnames[:count]


def make_binder(function: types.FunctionType) -> types.FunctionType:
    """A function with the same parameters, and no defaults, that returns them as a tuple.

    Python's own call does the matching, so it is quick and its errors are the usual ones.
    """
    code = function.__code__
    names = parameter_names(code)
    rest = iter(ast.arg(name) for name in names)
    positional = [next(rest) for _ in range(code.co_argcount)]
    keyword_only = [next(rest) for _ in range(code.co_kwonlyargcount)]
    parameters = ast.arguments(
        posonlyargs=positional[: code.co_posonlyargcount],
        args=positional[code.co_posonlyargcount :],
        vararg=next(rest) if code.co_flags & inspect.CO_VARARGS else None,
        kwonlyargs=keyword_only,
        kw_defaults=[None] * len(keyword_only),
        kwarg=next(rest, None),
        defaults=[],
    )
    result = ast.Tuple([ast.Name(name, ast.Load()) for name in names], ast.Load())
    tree = ast.fix_missing_locations(ast.Expression(ast.Lambda(parameters, result)))
    binder: types.FunctionType = eval(compile(tree, "<binder>", "eval"), {})
    binder.__qualname__ = function.__qualname__
    return binder


def unbind(
    code: types.CodeType, arguments: tuple[Any, ...]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The `args` and `kwargs` of a call for which the binder returns `arguments`."""
    count, end = code.co_argcount, code.co_argcount + code.co_kwonlyargcount
    args = arguments[:count] + (arguments[end] if code.co_flags & inspect.CO_VARARGS else ())
    kwargs = dict(zip(code.co_varnames[count:end], arguments[count:end], strict=True))
    return args, kwargs | arguments[-1] if code.co_flags & inspect.CO_VARKEYWORDS else kwargs
