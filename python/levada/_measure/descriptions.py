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
    function: types.FunctionType,
    options: Options,
    explained: "_core.Explained",
    optimized: _core.Program,
) -> str:
    remarks, fusions = explained
    facts = _facts(function.__qualname__, options.target, (_place(function),))
    return json.dumps(
        facts | {"stored": optimized.to_json(), "remarks": remarks, "fusions": fusions}
    )


def as_compilation(
    function: types.FunctionType, target: str, action: Callable[[], Result]
) -> Result:
    return _overhead("compilation", function.__qualname__, target, (_place(function),)).run(action)


def as_fallback(
    function: types.FunctionType,
    target: str,
    causes: tuple[tuple[str, int, str], ...],
    action: Callable[[], Result],
) -> Result:
    """Each cause comes with its file and line."""
    places = tuple(dict.fromkeys(cause[:2] for cause in causes)) or (_place(function),)
    notes = tuple(f"line {line} runs in Python: {cause}" for _, line, cause in causes)
    return _overhead("Python fallback", function.__qualname__, target, places, notes).run(action)


@functools.lru_cache(maxsize=1024)
def _overhead(
    what: str, name: str, target: str, lines: tuple[Place, ...], notes: tuple[str, ...] = ()
) -> _core.Overhead:
    facts = _facts(name, target, lines) | {"notes": notes}
    return _core.Overhead(what, what == "compilation", json.dumps(facts))


def of_sparse_product(frame: types.FrameType, target: str) -> _core.SparseSite:
    return _sparse_site(
        frame.f_code.co_qualname, target, (frame.f_code.co_filename, frame.f_lineno)
    )


@functools.lru_cache(maxsize=1024)
def _sparse_site(name: str, target: str, place: Place) -> _core.SparseSite:
    return _core.SparseSite(target != "cpu", json.dumps(_facts(name, target, (place,))))


def _facts(name: str, target: str, lines: tuple[Place, ...]) -> dict[str, Any]:
    return {"name": name, "target": target, "lines": lines}


def _place(function: types.FunctionType) -> Place:
    return function.__code__.co_filename, function.__code__.co_firstlineno
