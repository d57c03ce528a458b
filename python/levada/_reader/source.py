"""Finding the syntax tree of a function."""

import __future__

import ast
import functools
import linecache
import sys
import types
import warnings
from collections.abc import Iterator
from typing import Any

from levada._core import Refusal

FunctionNode = ast.FunctionDef | ast.Lambda
_FOREIGN_PACKAGES = frozenset(["numpy", "scipy", *sys.stdlib_module_names])


def is_readable(function: Any) -> bool:
    """Whether `function` is written in Python, and not by NumPy, SciPy or Python's makers."""
    if not isinstance(function, types.FunctionType):
        return False
    package = str(function.__globals__.get("__name__")).partition(".")[0]
    file = function.__code__.co_filename
    is_installed = file.startswith((sys.base_prefix, sys.prefix, "<frozen")) or "-packages" in file
    return not (package in _FOREIGN_PACKAGES and is_installed)


def syntax_of(function: types.FunctionType, *, trusted: bool) -> FunctionNode:
    """The definition of `function`. Unless `trusted`, it must compile to the code that runs."""
    code = function.__code__
    for _ in range(2):
        text = "".join(linecache.getlines(code.co_filename, function.__globals__))
        if node := _find(text, code, trusted):
            return node
        linecache.checkcache(code.co_filename)  # the module may have been edited and reloaded
    if not text:
        raise Refusal(
            f"the source of {function.__name__}() is not available; define it in a file or a "
            "notebook cell"
        )
    raise Refusal(
        f"the source of {function.__name__}() does not match the code that is running; "
        "if the file has been edited, import it again"
    )


@functools.lru_cache(maxsize=1024)
def _find(text: str, code: types.CodeType, trusted: bool) -> FunctionNode | None:
    module = _parse(text)
    for statement in module.body:
        if not _first_line(statement) <= code.co_firstlineno <= (statement.end_lineno or 0):
            continue
        candidates = [node for node in ast.walk(statement) if _may_define(node, code)]
        # A notebook compiles each statement alone, which can give other bytecode than the whole.
        units = (module, ast.Module([statement], []))
        flags = code.co_flags & __future__.annotations.compiler_flag
        if candidates and (trusted or any(code in _codes_in(unit, flags) for unit in units)):
            found = candidates[-1]  # of nested lambdas, the innermost that spans the code
            if isinstance(found, ast.AsyncFunctionDef):
                raise Refusal("async functions are not supported")
            assert isinstance(found, (ast.FunctionDef, ast.Lambda))
            return found
    return None


@functools.lru_cache(maxsize=64)
def _parse(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except SyntaxError:
        return ast.Module([], [])


@functools.lru_cache(maxsize=64)
def _codes_in(module: ast.Module, flags: int) -> list[types.CodeType]:
    def nested(code: types.CodeType) -> Iterator[types.CodeType]:
        yield code
        for constant in code.co_consts:
            if isinstance(constant, types.CodeType):
                yield from nested(constant)

    try:
        with warnings.catch_warnings(action="ignore"):
            return list(nested(compile(module, "", "exec", flags=flags, dont_inherit=True)))
    except SyntaxError:
        return []


def _first_line(node: ast.stmt) -> int:
    return min([node.lineno, *(item.lineno for item in getattr(node, "decorator_list", ()))])


def _may_define(node: ast.AST, code: types.CodeType) -> bool:
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
        return node.name == code.co_name and _first_line(node) == code.co_firstlineno
    if not isinstance(node, ast.Lambda) or code.co_name != "<lambda>":
        return False
    body = node.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    spans = [
        ((line, column), (end_line, end_column))
        for line, end_line, column, end_column in code.co_positions()
        if line and end_line and column is not None and end_column
    ]
    within = [start <= first and last <= end for first, last in spans]
    return node.lineno == code.co_firstlineno and bool(within) and all(within)
