"""`f.explain`: the compiler's decisions, set against the source lines."""

import collections
import inspect
import linecache
import types
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from levada._escaping import as_path

if TYPE_CHECKING:
    from levada._fallback.memory import Split

Remark = tuple[str, int, str]  # file, line, text


class Explanation(str):
    """Text that a prompt or a notebook shows as it is, with no `print`."""

    def __repr__(self) -> str:
        return str(self)


def remarks_on(split: "Split") -> Iterator[Remark]:
    """For a function that runs partly in Python."""
    for file, line, cause in split.left_to_python:
        yield file, line, f"runs in Python: {cause}"
    for run in split.runs:
        when = "" if run.has_run else ", if the values allow it (a call will tell more)"
        yield run.file, run.first, f"compiled from here to line {run.last}{when}"
        if run.has_run and not run.remarks:
            yield run.file, run.first, "loaded from the disk cache; cache=False shows more"
        yield from run.remarks


def annotate(function: types.FunctionType, remarks: Iterable[Remark]) -> Explanation:
    """All of the function's lines, then those lines of its helpers that have a remark."""
    by_place: dict[tuple[str, int], dict[str, None]] = collections.defaultdict(dict)
    code = function.__code__
    for file, line, text in remarks:
        by_place[as_path(file), line][text] = None
    source = linecache.getlines(code.co_filename, function.__globals__)[code.co_firstlineno - 1 :]
    length = len(inspect.getblock(source)) if source else 0
    own = [(code.co_filename, code.co_firstlineno + offset) for offset in range(length)]

    lines: list[str] = []
    previous = ("", 0)
    for file, line in [*own, *sorted(by_place.keys() - set(own))]:
        text = linecache.getline(file, line).rstrip().expandtabs()
        if file != previous[0]:
            lines.append(file)
        elif line != previous[1] + 1:
            lines.append(f"{'...':>6}")
        lines.append(f"{line:6}  {text}".rstrip())
        indent = " " * (len(text) - len(text.lstrip()))
        lines += [f"{'':8}{indent}^ {remark}" for remark in by_place[file, line]]
        previous = file, line
    return Explanation("\n".join(lines))
