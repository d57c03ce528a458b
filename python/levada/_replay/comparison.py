"""How a run differs from the one that an entry records."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from levada._compiled.outcomes import error_name
from levada._replay.entries import Entry
from levada._replay.memory import UNWRITTEN, load
from levada._verify.agreement import difference

_CONTRAST = "is {} in the replay and {} in the capture"


class Returned(NamedTuple):
    form: int
    items: Sequence[Any]


class Raised(NamedTuple):
    name: str
    message: str


def differences(entry: Entry, outcome: Returned | Raised) -> list[str]:
    recorded = "returned" if entry.raises is None else f"raised {error_name(entry.raises)}"
    if isinstance(outcome, Raised):
        if recorded == f"raised {outcome.name}":
            return []
        return [f"the replay raised {outcome.name} ({outcome.message}), but the capture {recorded}"]
    if entry.raises is not None:
        return [f"the replay returned, but the capture {recorded}"]
    if outcome.form != entry.form:
        return [f"the replay took return {outcome.form}, but the capture took return {entry.form}"]
    found = []
    for (name, dtype, stored), got in zip(entry.outputs, outcome.items, strict=True):
        if problem := _difference(np.asarray(got), load(entry, dtype, stored)):
            found.append(f"`{name}` {problem}")
    return found


def _difference(got: Any, expected: Any) -> str | None:
    if got.shape == expected.shape:
        if np.array_equal(got, expected):
            return None
        got = got.copy("C")
        mine, theirs = _words(got), _words(expected)
        unwritten = theirs == int.from_bytes(bytes([UNWRITTEN]) * theirs.itemsize)
        mine[unwritten] = theirs[unwritten] = 0
    return difference(got, expected, _CONTRAST)


def _words(array: Any) -> Any:
    """The bits of each element, or of each part, since one part may be written alone."""
    return array.reshape(-1).view(f"u{array.real.itemsize}")
