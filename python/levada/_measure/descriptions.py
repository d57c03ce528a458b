"""What a profile must know of a jitted function, which may be gone when the profile is read."""

import functools
import json
import types
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from levada import _core

Result = TypeVar("Result")
Place = tuple[str, int]


class Subject(NamedTuple):
    """A function, or some modules of a model."""

    name: str
    place: Place
    target: str

    @classmethod
    def of(cls, function: types.FunctionType, target: str) -> "Subject":
        code = function.__code__
        return cls(function.__qualname__, (code.co_filename, code.co_firstlineno), target)


def of_program(subject: Subject, explained: "_core.Explained", optimized: _core.Program) -> str:
    remarks, fusions = explained
    facts = _facts(subject.name, subject.target, (subject.place,))
    return json.dumps(
        facts | {"stored": optimized.to_json(), "remarks": remarks, "fusions": fusions}
    )


def as_compilation(subject: Subject, action: Callable[[], Result]) -> Result:
    return _overhead("compilation", subject.name, subject.target, (subject.place,)).run(action)


def as_library_call(subject: Subject, library: str, action: Callable[[], Result]) -> Result:
    return _overhead(library, subject.name, subject.target, (subject.place,)).run(action)


def as_fallback(
    subject: Subject, causes: tuple[tuple[str, int, str], ...], action: Callable[[], Result]
) -> Result:
    """Each cause comes with its file and line."""
    places = tuple(dict.fromkeys(cause[:2] for cause in causes)) or (subject.place,)
    notes = tuple(f"line {line} runs in Python: {cause}" for _, line, cause in causes)
    return _overhead("Python fallback", subject.name, subject.target, places, notes).run(action)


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
