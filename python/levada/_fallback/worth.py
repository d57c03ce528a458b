"""Whether compiling a run would gain more than the way in and out of it costs."""

from __future__ import annotations

import ast
import dis
import inspect
import types
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from levada._fallback.syntax import LOOPS, own_nodes

# The way in and out costs about as much as NumPy takes for this many operations on short arrays.
_ENOUGH_ON_SHORT_ARRAYS = 4
_ENOUGH_OPERATIONS = 2  # to fuse, on longer ones
_SHORT = 1000
_SOME_ARRAY = np.empty(0)
_OPERATIONS = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.AugAssign, ast.Call)


def has_loop(statement: ast.stmt) -> bool:
    return any(isinstance(node, (*LOOPS, ast.comprehension)) for node in own_nodes([statement]))


def may_be_worthwhile(statements: Sequence[ast.stmt]) -> bool:
    """Without the values to go by."""
    operations = sum(isinstance(node, _OPERATIONS) for node in own_nodes(statements))
    return operations >= _ENOUGH_OPERATIONS or any(map(has_loop, statements))


def is_worthwhile(statements: Sequence[ast.stmt], values: Mapping[str, Any]) -> bool:
    """A wrong guess here costs time, and changes no result. No code of the user's is run."""
    if any(map(has_loop, statements)):
        return True
    assigned: dict[str, Any] = {}
    operations, sizes = 0, list[int]()
    for statement in statements:
        guesses: dict[ast.AST, Any] = {}
        for node in reversed(list(own_nodes([statement]))):
            if isinstance(node, ast.Name):
                guesses[node] = assigned.get(node.id, values.get(node.id))
                continue
            if isinstance(node, ast.Call) and _is_heavy(guesses[node.func]):
                return True
            guesses[node] = guess = _guess(node, guesses)
            is_store = isinstance(getattr(node, "ctx", None), ast.Store)
            operations += _is_array(guess) and (is_store or isinstance(node, _OPERATIONS))
            if isinstance(node, ast.Assign):
                names = (n for t in node.targets for n in ast.walk(t) if isinstance(n, ast.Name))
                assigned |= {n.id: guesses[node.value] for n in names if type(n.ctx) is ast.Store}
        sizes += [g.size for g in guesses.values() if _is_array(g) and g is not _SOME_ARRAY]
        is_short = max(sizes, default=_SHORT) < _SHORT
        if operations >= (_ENOUGH_ON_SHORT_ARRAYS if is_short else _ENOUGH_OPERATIONS):
            return True
    return False


def _guess(node: ast.AST, guesses: Mapping[ast.AST, Any]) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.Attribute(owner, name):
            return inspect.getattr_static(guesses[owner], name, None)
        case ast.Subscript(owner, index):
            return _guess_item(guesses[owner], index, guesses)
        case ast.Call(ast.Name("len")):
            return None
        case ast.Call(callee, arguments):
            receiver = [callee.value] if isinstance(callee, ast.Attribute) else []
            makes_array = _makes_arrays(guesses[callee])
            takes_array = any(_is_array(guesses[each]) for each in (*receiver, *arguments))
            return _SOME_ARRAY if makes_array or takes_array else None
    is_mixed = isinstance(node, (*_OPERATIONS, ast.IfExp, ast.Tuple))
    has_array = any(_is_array(guesses.get(child)) for child in ast.iter_child_nodes(node))
    return _SOME_ARRAY if is_mixed and has_array else None


def _guess_item(owner: Any, index: ast.expr, guesses: Mapping[ast.AST, Any]) -> Any:
    if type(owner) is dict:
        return owner.get(index.value) if isinstance(index, ast.Constant) else None
    if type(owner) in (list, tuple):
        return owner[0] if owner else None
    if not _is_array(owner):
        return None
    parts = index.elts if isinstance(index, ast.Tuple) else [index]
    is_wide = any(isinstance(part, ast.Slice) or _is_array(guesses[part]) for part in parts)
    return _SOME_ARRAY if is_wide or len(parts) < owner.ndim else None


def _is_array(value: Any) -> bool:
    return type(value) is np.ndarray and value.ndim > 0


def _makes_arrays(function: Any) -> bool:
    is_function = type(function) in (types.FunctionType, types.BuiltinFunctionType, type(np.sum))
    return is_function and str(function.__module__).partition(".")[0] == "numpy"


def _is_heavy(function: Any) -> bool:
    """Whether it has a loop, or calls itself."""
    if type(function) is not types.FunctionType:
        return False
    code = function.__code__
    loops = any("JUMP_BACKWARD" in each.opname for each in dis.get_instructions(code))
    return loops or code.co_name in (*code.co_names, *code.co_freevars)
