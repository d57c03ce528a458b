"""What a profile must know of a jitted function, which may be gone when the profile is read."""

import functools
import json
import types
from collections.abc import Callable
from typing import Any, TypeVar

from levada import _core
from levada._options import Options

Result = TypeVar("Result")
Place = tuple[str, int]


def of_program(
    function: types.FunctionType, options: Options, read: _core.Program, optimized: _core.Program
) -> str:
    remarks = read.explain(options.reorder, options.target)
    facts = _facts(function.__qualname__, options.target, (_place(function),))
    return json.dumps(facts | {"stored": optimized.to_json(), "remarks": remarks})


def as_compilation(
    function: types.FunctionType, target: str, action: Callable[[], Result]
) -> Result:
    return _overhead("compilation", function.__qualname__, target, (_place(function),)).run(action)


def as_fallback(
    function: types.FunctionType,
    target: str,
    lines: tuple[Place, ...],
    action: Callable[[], Result],
) -> Result:
    places = lines or (_place(function),)
    return _overhead("Python fallback", function.__qualname__, target, places).run(action)


@functools.lru_cache(maxsize=1024)
def _overhead(what: str, name: str, target: str, lines: tuple[Place, ...]) -> _core.Overhead:
    return _core.Overhead(what, what == "compilation", json.dumps(_facts(name, target, lines)))


def _facts(name: str, target: str, lines: tuple[Place, ...]) -> dict[str, Any]:
    return {"name": name, "target": target, "lines": lines}


def _place(function: types.FunctionType) -> Place:
    return function.__code__.co_filename, function.__code__.co_firstlineno
