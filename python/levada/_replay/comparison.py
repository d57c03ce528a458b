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
    line: int = 0


def differences(entry: Entry, outcome: Returned | Raised) -> list[str]:
    recorded = "returned" if entry.raises is None else f"raised {error_name(entry.raises)}"
    if isinstance(outcome, Raised):
        if recorded == f"raised {outcome.name}":
            if entry.raising_line in (0, outcome.line) or not outcome.line:
                return []
            lines = f"at line {outcome.line}, but the capture at line {entry.raising_line}"
            return [f"the replay raised {outcome.name} {lines}"]
        return [f"the replay raised {outcome.name} ({outcome.message}), but the capture {recorded}"]
    if entry.raises is not None:
        return [f"the replay returned, but the capture {recorded}"]
    if outcome.form != entry.form:
        return [f"the replay took return {outcome.form}, but the capture took return {entry.form}"]
    found = []
    for (name, dtype, stored, is_written), got in zip(entry.outputs, outcome.items, strict=True):
        if problem := _difference(np.asarray(got), load(entry, dtype, stored), is_written):
            found.append(f"`{name}` {problem}")
    return found


def _difference(got: Any, expected: Any, is_written: bool) -> str | None:
    if np.array_equal(got, expected):
        return None
    if got.shape == expected.shape and not is_written:
        got = got.copy("C")
        mine, theirs = _words(got), _words(expected)
        unwritten = theirs == int.from_bytes(bytes([UNWRITTEN]) * theirs.itemsize)
        mine[unwritten] = theirs[unwritten] = 0
    return difference(got, expected, _CONTRAST)


def _words(array: Any) -> Any:
    """The bits of each element, or of each part, since one part may be written alone."""
    return array.reshape(-1).view(f"u{array.real.itemsize}")
