"""What `levada.bench` returns, and its files."""

import dataclasses
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from levada._measure.bench import tables
from levada._measure.bench.records import CLOCKS, State, pooled
from levada._measure.plain import from_plain, to_plain

FORMAT = "levada-benchmarks"
VERSION = 1
MAX_BYTES = 1 << 28
SUFFIXES = (".json", ".csv", ".md")
_LONGEST_TIME = 1e9


@dataclasses.dataclass(frozen=True, repr=False)
class Results:
    """The timings of each state. It prints as Markdown."""

    machine: str
    states: tuple[State, ...]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes JSON, CSV or Markdown, as the name ends in .json, .csv or .md."""
        text = self._as(suffix_of(path))
        Path(path).write_text(text, encoding="utf-8", errors="backslashreplace", newline="")

    def __repr__(self) -> str:
        return tables.as_markdown(self.machine, self.states)

    def _repr_markdown_(self) -> str:
        return repr(self)

    def _as(self, suffix: str) -> str:
        if suffix == ".csv":
            return tables.as_csv(self.states)
        if suffix == ".md":
            return f"{self}\n"
        # The figures are for other readers. Levada works them out from the runs again.
        states = [
            to_plain(state) | {clock: to_plain(getattr(state, clock)) for clock in CLOCKS}
            for state in self.states
        ]
        document = {"format": FORMAT, "version": VERSION, "machine": self.machine, "states": states}
        return json.dumps(document, indent=1) + "\n"


def suffix_of(path: str | os.PathLike[str]) -> str:
    if (suffix := Path(path).suffix.lower()) not in SUFFIXES:
        raise ValueError(f"the name {os.fspath(path)} must end in .json, .csv or .md")
    return suffix


def load(path: str | os.PathLike[str]) -> Results:
    """Raises ValueError if the file holds no results."""
    with open(path, "rb") as file:
        data = file.read(MAX_BYTES + 1)
    try:
        if len(data) > MAX_BYTES:
            raise ValueError("it is larger than the limit of 256 MiB")
        return _results_in(json.loads(data))
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        cause = f"it is not valid JSON ({error})"
    except RecursionError:
        cause = "it is nested too deeply"
    except (ValueError, TypeError, OverflowError) as error:
        cause = str(error)
    raise ValueError(f"{os.fspath(path)} has no benchmark results that Levada can read: {cause}")


def merged(parts: Sequence[Results]) -> Results:
    machines = list(dict.fromkeys(part.machine for part in parts))
    if len(machines) > 1:
        raise ValueError(f"results from {machines[0]!r} and {machines[1]!r} cannot be pooled")
    return Results(machines[0], pooled(state for part in parts for state in part.states))


def _results_in(document: Any) -> Results:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError("it was not written by `levada bench`")
    if (version := document.get("version")) != VERSION:
        raise ValueError(f"its format has version {version!r:.20}, and only {VERSION} is known")
    results: Results = from_plain(Results, document, "the file")
    for state in results.states:
        for timing in (timing for clock in CLOCKS for timing in state._timings(clock)):
            if not 0 <= timing.min <= timing.lower_quartile <= timing.median <= _LONGEST_TIME:
                raise ValueError(f"the times of {state._title!r} are impossible")
    return results
