"""The source that travels with a pickled function, in a parcel of compressed JSON.

It is never run. Like a file, it counts only where it compiles to the code object at hand.
"""

import ast
import collections
import functools
import json
import linecache
import os
import types
import zlib

from levada._jit import JitFunction
from levada._reader import source
from levada._shipping import reach

_NEEDED = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.Import, ast.ImportFrom)
_shown = collections.OrderedDict[str, None]()  # the files whose lines we have put in `linecache`

Files = tuple[tuple[str, str], ...]  # each one's name and text


def pack(function: types.FunctionType) -> bytes:
    """Has the other definitions of a script or notebook too, which may come as arguments."""
    roots: list[object] = [function]
    if function.__module__ == "__main__":
        kinds = types.FunctionType, JitFunction, type
        roots += [v for v in list(function.__globals__.values()) if issubclass(type(v), kinds)]
    homes = {each.__code__.co_filename: each.__globals__ for each in reach.functions_from(roots)}
    texts = ((file, "".join(linecache.getlines(file, homes[file]))) for file in sorted(homes))
    return _packed(tuple((file, text) for file, text in texts if text))


def unpack(parcel: bytes, function: types.FunctionType) -> None:
    """Offers the source to the reader, and gives functions their files' names back for messages."""
    if not parcel:
        return
    files = _opened(parcel)
    for file, text in files:
        source.receive(text)
        _show_in_tracebacks(file, text)
    for each in reach.functions_from([function]):
        if each.__code__.co_filename == source.NAMELESS:
            each.__code__ = _named(each.__code__, files)


def _show_in_tracebacks(file: str, text: str) -> None:
    """Never in place of a file that is here, or of one of this process's own cells."""
    if os.path.exists(file) or (file in linecache.cache and file not in _shown):
        return
    _shown[file] = None
    linecache.cache[file] = len(text), None, _lines(text), file
    if len(_shown) > source.MAX_RECEIVED:
        linecache.cache.pop(_shown.popitem(last=False)[0], None)


def _lines(text: str) -> list[str]:
    """`splitlines` would also split at a form feed, which Python's compiler does not."""
    return [f"{line}\n" for line in text.removesuffix("\n").split("\n")]


@functools.lru_cache(maxsize=64)
def _packed(files: Files) -> bytes:
    return zlib.compress(json.dumps([(file, _needed(text)) for file, text in files]).encode())


@functools.lru_cache(maxsize=64)
def _opened(parcel: bytes) -> Files:
    return tuple((file, text) for file, text in json.loads(zlib.decompress(parcel)))


def _needed(text: str) -> str:
    """Blanks all but the statements that define something, and imports, which affect bytecode."""
    statements = source.module_of(text).body
    spans = [range(source.first_line(node) - 1, node.end_lineno or 0) for node in statements]
    users = collections.Counter(line for span in spans for line in span)
    kept: set[int] = set()
    for statement, span in zip(statements, spans, strict=True):
        shares_a_line = any(users[line] > 1 for line in span)
        if shares_a_line or any(isinstance(node, _NEEDED) for node in ast.walk(statement)):
            kept.update(span)
    return "".join(line if number in kept else "\n" for number, line in enumerate(_lines(text)))


@functools.lru_cache(maxsize=1024)
def _named(code: types.CodeType, files: Files) -> types.CodeType:
    file = next((file for file, text in files if source.defines(text, code)), None)
    return _renamed(code, file) if file else code


def _renamed(code: types.CodeType, file: str) -> types.CodeType:
    constants = [_renamed(c, file) if type(c) is types.CodeType else c for c in code.co_consts]
    return code.replace(co_filename=file, co_consts=tuple(constants))
