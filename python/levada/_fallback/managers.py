"""Whether a `with` is sure to let exceptions through."""

import _thread
import ast
import contextlib
import functools
import io
import types

from levada._core import Refusal
from levada._fallback.syntax import own_nodes
from levada._reader import source

_NATIVE = (io.IOBase.__exit__, _thread.LockType.__exit__, _thread.RLock.__exit__)


def lets_errors_through(manager: object) -> bool:
    if hasattr(type(manager), "__aexit__"):
        return False
    if type(manager) is contextlib._GeneratorContextManager:
        generator = manager.gen
        return isinstance(generator, types.GeneratorType) and _never_catches(generator.gi_code)
    exit_ = getattr(type(manager), "__exit__", None)
    if isinstance(exit_, types.FunctionType):
        return _returns_nothing(exit_.__code__)
    return exit_ in _NATIVE


def _nodes_of(code: types.CodeType) -> list[ast.AST] | None:
    try:
        node = source.definition_of(code, {})
    except Refusal:
        return None
    return list(own_nodes(node.body)) if isinstance(node, ast.FunctionDef) else None


@functools.lru_cache(maxsize=256)
def _never_catches(code: types.CodeType) -> bool:
    nodes = _nodes_of(code)
    catching = (ast.ExceptHandler, ast.With, ast.YieldFrom, ast.Return, ast.Break, ast.Continue)
    return nodes is not None and not any(isinstance(node, catching) for node in nodes)


@functools.lru_cache(maxsize=256)
def _returns_nothing(code: types.CodeType) -> bool:
    nodes = _nodes_of(code)
    values = [node.value for node in nodes or () if isinstance(node, ast.Return) and node.value]
    is_false = all(isinstance(value, ast.Constant) and not value.value for value in values)
    return nodes is not None and is_false
