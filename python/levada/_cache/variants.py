"""Storing a function's variants, and finding one that accepts a call.

One entry of the disk cache lists the variants for a function's code and a kind of arguments. Each
has the key of its machine code and its blueprint, with fingerprints in place of the objects in its
patterns. Loading follows the steps through the call at hand, and takes the objects from there.
"""

import builtins
import contextlib
import functools
import importlib
import os
import pickle
import sys
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from levada import _core
from levada._blueprint import Blueprint, Made
from levada._cache.catalog import Catalog, Indescribable
from levada._callbacks import Callback
from levada._escaping import as_text
from levada._history import kinds_of
from levada._introspection import codes_within
from levada._options import Options
from levada._sources import UNBOUND, fetch

MAX_LISTED = 32
# Processes that each need a variant of their own must not compile one after another for long.
MAX_WAITS = 4
_NATIVE = "levada._library.native"


class _Stored(NamedTuple):
    generation: int
    # A source, the tag of a pattern, its fields that are plain data, and its fingerprint.
    steps: list[tuple[Any, str, tuple[Any, ...], str]]
    rest_of_blueprint: bytes
    key: str
    cells: tuple[int, int]
    # A kind, a message, dtypes, and the line within each function that has it.
    failures: list[tuple[str, str, list[str], list[tuple[int, int]]]]


class Shelf:
    """The stored variants of one function for one kind of arguments."""

    def __init__(
        self,
        disk: _core.DiskCache,
        function: types.FunctionType,
        options: Options,
        arguments: tuple[Any, ...],
    ) -> None:
        self._disk = disk
        self._function = function
        self._arguments = arguments
        self._target = options.target
        setting = sys.version, np.__version__, _own_files(), _core.HostCompiler.find().identity
        code = Catalog().fingerprint(function.__code__)
        self._key = _digest((setting, tuple(options), code, kinds_of(arguments)))

    @contextlib.contextmanager
    def found_or_claimed(self, generation: int) -> Iterator[Made | None]:
        """A stored variant, or else None. Other processes then wait for this one to store it."""
        listed = self._listed()
        for _ in range(MAX_WAITS):
            if found := self._find(listed, generation):
                yield found
                return
            with contextlib.closing(self._disk.claim(self._key)):
                listed, before = self._listed(), listed
                if listed == before:
                    yield None
                    return
        yield self._find(listed, generation)

    def _find(self, listed: list[_Stored], generation: int) -> Made | None:
        """A variant that accepts the call, and is no more general than a new one would be."""
        for stored in sorted(listed, key=lambda stored: stored.generation):
            if stored.generation > generation:
                break
            try:
                loaded = self._load(stored)
            except (Indescribable, ImportError):
                continue
            if loaded and loaded.variant.accepts(self._arguments):
                return loaded
        return None

    def store(
        self,
        generation: int,
        blueprint: Blueprint,
        samples: list[Any],
        executable: _core.Executable,
    ) -> None:
        """Does nothing if the variant cannot be described. Of two writers at once, one wins."""
        catalog = self._catalog()
        try:
            steps = [
                (_pack(source, samples, catalog), *_describe(pattern, catalog))
                for source, pattern in blueprint.steps
            ]
            rest = catalog.dumps(tuple(blueprint[1:]))
            failures = [
                (kind, message, dtypes, _places(blueprint, file, line))
                for kind, message, dtypes, file, line in executable.failures
            ]
        except Indescribable:
            return
        new = _Stored(generation, steps, rest, executable.key, executable.cells, failures)
        listed = [new, *(stored for stored in self._listed() if stored != new)]
        self._disk.store(self._key, pickle.dumps(listed[:MAX_LISTED]))

    def _listed(self) -> list[_Stored]:
        data = self._disk.find(self._key)
        return pickle.loads(data) if data else []

    def _catalog(self) -> Catalog:
        return Catalog(self._function, vars(builtins))

    def _load(self, stored: _Stored) -> Made | None:
        catalog = self._catalog()
        steps: list[tuple[_core.Source, _core.Pattern]] = []
        found: list[Any] = []
        for packed, tag, plain, fingerprint in stored.steps:
            source = _unpack(packed, catalog)
            found.append(fetch(source, self._arguments, found))
            pattern = _fitted(tag, plain, found)
            if pattern is None or _digest(catalog.fingerprint(pattern)) != fingerprint:
                return None
            steps.append((source, pattern))
        blueprint = Blueprint(steps, *catalog.loads(stored.rest_of_blueprint))
        if _core.tuning_stamp(blueprint.regions, self._target) != blueprint.stamp:
            return None
        failures = []
        for kind, message, dtypes, places in stored.failures:
            codes = [(steps[step][1][1], offset) for step, offset in places]
            now = {(code.co_filename, code.co_firstlineno + offset) for code, offset in codes}
            if len(now) > 1:  # functions that shared a line have parted
                return None
            file, line = now.pop() if now else ("", 0)
            failures.append((kind, message, dtypes, as_text(file), line))
        executable = _core.Executable.from_cache(stored.key, stored.cells, failures, self._target)
        if executable is None:
            return None
        return Made(blueprint.variant(executable, self._target), blueprint, executable)


def _digest(data: object) -> str:
    return _core.digest(ascii(data))


@functools.cache
def _own_files() -> str:
    """Changes with Levada's version, and with any edit to it."""

    def walk(folder: str) -> Iterator[str]:
        for entry in os.scandir(folder):
            if entry.name.endswith(".py"):
                yield entry.path
            elif entry.is_dir() and entry.name != "__pycache__":
                yield from walk(entry.path)

    paths = [_core.__file__, *sorted(walk(os.path.dirname(os.path.dirname(__file__))))]
    return _digest([(status.st_size, status.st_mtime_ns) for status in map(os.stat, paths)])


def _pack(source: "_core.Source", samples: list[Any], catalog: Catalog) -> Any:
    native = sys.modules.get(_NATIVE)
    if native and source[0] == "constant" and source[1] is native.ADDRESSES:
        return ("addresses",)
    if native and source[0] == "item" and samples[source[1]] is native.ADDRESSES:
        return "address", *source[1:], native.home_of(source[2])
    if source[0] == "constant" and type(source[1]) is Callback:
        return "callback", catalog.dumps(source[1].parts)
    if source[0] == "constant" and type(source[1]) in (dict, list):
        if source[1] is not vars(builtins):
            raise Indescribable  # a copy would not see changes
    return catalog.dumps(source)


def _unpack(packed: Any, catalog: Catalog) -> Any:
    match packed:
        case ("addresses",):
            return "constant", importlib.import_module(_NATIVE).ADDRESSES
        case ("address", holder, name, home):
            importlib.import_module(home)
            sys.modules[_NATIVE].ADDRESSES[name]  # found now, for the step to look up
            return "item", holder, name
        case ("callback", parts):
            callback = Callback()
            callback.make(*catalog.loads(parts))
            return "constant", callback
    source = catalog.loads(packed)
    # Each call looks these names up, which takes a comparison of text unless they are interned.
    is_name = source[0] in ("attribute", "item") and type(source[2]) is str
    return (*source[:2], sys.intern(source[2])) if is_name else source


def _describe(pattern: "_core.Pattern", catalog: Catalog) -> tuple[str, tuple[Any, ...], str]:
    tag = pattern[0]
    plain = pattern[-1:] if tag in ("object", "function", "again") else ()
    return tag, plain, _digest(catalog.fingerprint(pattern))


def _fitted(tag: str, plain: tuple[Any, ...], found: list[Any]) -> "_core.Pattern | None":
    """The pattern with this tag that matches the last object found, if one does."""
    value = found[-1]
    kind = type(value)
    if value is UNBOUND:
        return ("absent",)
    match tag:
        case "array" if kind is np.ndarray:
            return tag, value.dtype.name, value.ndim, value.flags.writeable
        case "scalar" | "object":
            return tag, kind, *plain
        case "sized" if issubclass(kind, (tuple, list)):
            return tag, kind, len(value)
        case "keys" if kind is dict:
            return tag, tuple(value)
        case "function" if kind is types.FunctionType:
            return tag, value.__code__, *plain
        case "again" if value is found[plain[0]]:
            return tag, *plain
        case "same":
            return tag, value
        case "any":
            return (tag,)
    return None


def _places(blueprint: Blueprint, file: str, line: int) -> list[tuple[int, int]]:
    """The steps whose functions span a line, and how far into each it lies."""
    codes = [(n, p[1]) for n, (_, p) in enumerate(blueprint.steps) if p[0] == "function"]
    places = [
        (step, line - code.co_firstlineno)
        for step, code in codes
        if as_text(code.co_filename) == file and code.co_firstlineno <= line <= _last_line(code)
    ]
    if file and not places:
        raise Indescribable
    return places


@functools.lru_cache(maxsize=256)
def _last_line(code: types.CodeType) -> int:
    ends = (end or 0 for each in codes_within(code) for _, end, _, _ in each.co_positions())
    return max([code.co_firstlineno, *ends])
