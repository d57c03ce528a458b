"""The wording of exceptions, settled ahead of time but for the numbers in it."""

import contextlib
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

from levada import _core

# Texts, and between them the positions of a failure's values.
Message = list[str | int]

_MARK = "\ue000"  # of private use, and so in no message


class _Number:
    """Stands for a value while Python puts a message together."""

    def __init__(self, position: int) -> None:
        self._text = f"{_MARK}{position}{_MARK}"

    def __repr__(self) -> str:
        return self._text

    def __format__(self, _: str) -> str:
        return self._text


def message_of(template: str, count: int, form: "_core.Form | None") -> Message:
    """`form` is that of an exception which the function raises itself."""
    if form is not None:
        with contextlib.suppress(Exception):  # its class may compute with the numbers
            pieces = re.split(f"{_MARK}([0-9]+){_MARK}", str(_build(form, itertools.count())))
            return [int(piece) if n % 2 else piece for n, piece in enumerate(pieces)]
    if not template:
        template = "raised by the program" + (f" with {', '.join(['{}'] * count)}" if count else "")
    return interleaved(template.split("{}", count), range(count))


def interleaved(texts: Sequence[str], positions: Sequence[int]) -> Message:
    message: Message = [texts[0]]
    for position, text in zip(positions, texts[1:], strict=False):
        message += [position, text]
    return message


def _build(form: Any, positions: Iterator[int]) -> Any:
    match form:
        case ("scalar", _):
            return _Number(next(positions))
        case ("same", value):
            return value
        case ("tuple", items):
            return tuple([_build(item, positions) for item in items])
        case ("list", items):
            return [_build(item, positions) for item in items]
        case ("call", function, items):
            return function(*[_build(item, positions) for item in items])
    raise LookupError("the wording depends on the run")
