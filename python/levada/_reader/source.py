"""Finding the syntax tree of a function."""

import __future__

import ast
import collections
import contextlib
import contextvars
import functools
import linecache
import sys
import types
import warnings
from collections.abc import Iterator
from typing import Any

from levada._core import Refusal
from levada._introspection import codes_within, is_installed

FunctionNode = ast.FunctionDef | ast.Lambda
Definition = FunctionNode | ast.AsyncFunctionDef

_stale_cells = contextvars.ContextVar("stale_cells", default=frozenset[str]())
NAMELESS = "<dynamic-code>"  # what cloudpickle leaves of the name of a code object's file
MAX_RECEIVED = 1024
_received = collections.OrderedDict[str, None]()  # texts that came in pickles, the latest last


class NoValue:
    """The class itself is the marker, so that the disk cache can refer to it by name."""


class Outputs(ast.Tuple):
    """What a function made by `function_from` returns."""


class Output(ast.Name):
    """Among `Outputs`, a variable that gives `NoValue` if it is unbound."""


def is_readable(function: Any) -> bool:
    """Whether `function` is written in Python, and not by NumPy, SciPy or Python's makers."""
    if not isinstance(function, types.FunctionType):
        return False
    package = str(function.__globals__.get("__name__")).partition(".")[0]
    if package in ("numpy", "scipy"):  # wherever they are, as after `pip install --target`
        return False
    return not (package in sys.stdlib_module_names and is_installed(function.__code__.co_filename))


def function_from(
    node: ast.FunctionDef,
    origin: types.CodeType,
    namespace: dict[str, Any],
    cells: frozenset[str],
) -> types.FunctionType:
    """A function for the reader, made of statements from `origin` that assign its `cells`."""
    node.body.insert(0, ast.Expr(ast.Constant(" ".join(sorted(cells)))))  # to be in its code too
    module = ast.fix_missing_locations(ast.Module([node], []))
    with warnings.catch_warnings(action="ignore"):
        unit = compile(module, origin.co_filename, "exec", dont_inherit=True)
    (code,) = (inner for inner in unit.co_consts if isinstance(inner, types.CodeType))
    function = types.FunctionType(code, namespace)
    vars(function).update(_levada_syntax=node, _levada_cells=cells)
    return function


@contextlib.contextmanager
def reading(function: types.FunctionType) -> Iterator[None]:
    """For one made by `function_from`. The cells that it assigns get their values after it ends."""
    token = _stale_cells.set(vars(function)["_levada_cells"])
    try:
        yield
    finally:
        _stale_cells.reset(token)


def syntax_of(function: types.FunctionType, *, trusted: bool) -> FunctionNode:
    """The definition of `function`. Unless `trusted`, it must compile to the code that runs."""
    if not trusted and (stale := _stale_cells.get().intersection(function.__code__.co_freevars)):
        raise Refusal(
            f"{function.__name__}() was defined in code that runs in Python, and reads "
            f"`{min(stale)}`, which is assigned here; pass it as an argument"
        )
    node: Definition = vars(function).get("_levada_syntax") or definition_of(
        function.__code__, function.__globals__, trusted=trusted
    )
    if isinstance(node, ast.AsyncFunctionDef):
        raise Refusal("async functions are not supported")
    return node


def receive(text: str) -> None:
    """Offers source for functions that have no file here."""
    _received[text] = None
    _received.move_to_end(text)
    if len(_received) > MAX_RECEIVED:
        _received.popitem(last=False)


def defines(text: str, code: types.CodeType) -> bool:
    return code.co_name.strip("<>") in text and _find(text, code, False) is not None


def definition_of(
    code: types.CodeType, namespace: dict[str, Any], *, trusted: bool = False
) -> Definition:
    for _ in range(2):
        text = "".join(linecache.getlines(code.co_filename, namespace))
        if node := _find(text, code, trusted):
            return node
        linecache.checkcache(code.co_filename)  # the module may have been edited and reloaded
    for offered in reversed(list(_received)):
        if defines(offered, code) and (node := _find(offered, code, False)):
            return node
    if code.co_filename == NAMELESS:
        raise Refusal(
            f"{code.co_name}() was sent to this process without its source; apply levada.jit to "
            "it before it is sent, in a file that has not been edited since or in a notebook cell"
        )
    if not text:
        raise Refusal(
            f"the source of {code.co_name}() is not available; define it in a file or a "
            "notebook cell"
        )
    raise Refusal(
        f"the source of {code.co_name}() does not match the code that is running; "
        "if the file has been edited, import it again"
    )


@functools.lru_cache(maxsize=1024)
def _find(text: str, code: types.CodeType, trusted: bool) -> Definition | None:
    module = module_of(text)
    for statement in module.body:
        if not first_line(statement) <= code.co_firstlineno <= (statement.end_lineno or 0):
            continue
        candidates = [node for node in ast.walk(statement) if _may_define(node, code)]
        # A notebook compiles each statement alone, which can give other bytecode than the whole.
        units = (module, ast.Module([statement], []))
        flags = code.co_flags & __future__.annotations.compiler_flag
        if candidates and (trusted or any(code in _codes_in(unit, flags) for unit in units)):
            found = candidates[-1]  # of nested lambdas, the innermost that spans the code
            assert isinstance(found, Definition)
            return found
    return None


def parse(text: str) -> ast.Module:
    """Python 3.11's `ast.parse` fails if another thread starts one before it has finished."""
    while True:
        try:
            return ast.parse(text)
        except SystemError as error:
            if "recursion depth mismatch" not in str(error):
                raise


@functools.lru_cache(maxsize=64)
def module_of(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return parse(text)
    except SyntaxError:
        return ast.Module([], [])


@functools.lru_cache(maxsize=64)
def _codes_in(module: ast.Module, flags: int) -> list[types.CodeType]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(codes_within(compile(module, "", "exec", flags=flags, dont_inherit=True)))
    except SyntaxError:
        return []


def first_line(node: ast.stmt) -> int:
    return min([node.lineno, *(item.lineno for item in getattr(node, "decorator_list", ()))])


def _may_define(node: ast.AST, code: types.CodeType) -> bool:
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
        return node.name == code.co_name and first_line(node) == code.co_firstlineno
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
