"""The distinct regions of a capture, and what became of each."""

import fnmatch
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from levada import _core
from levada._planning import planned_for
from levada._replay.entries import Entry


@dataclass
class Region:
    entry: Entry  # the first of those with its key
    target: str
    fingerprint: str
    size_class: int
    calls: int = 1

    default_seconds: float | None = None
    # "tuned", "kept" or "dropped", of a winner; "default" if none was found; or "skipped".
    outcome: str = "skipped"
    recipe: str | None = None  # that the database now has
    speedup: float | None = None
    interval: tuple[float, float] | None = None
    candidates: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    has_failed: bool = False
    wanted_seconds: int = 0  # if its share of the budget was too short

    @property
    def machine(self) -> str:
        """Its key in the database. For C, the width of its vectors is that of the build."""
        with planned_for(self.entry.processor):
            return _core.machine_key(self.target)


def distinct_regions(entries: Iterable[Entry], target: str | None) -> list[Region]:
    regions: dict[tuple[object, ...], Region] = {}
    # A run that was cut short by an exception stands for its region only if no other does.
    for entry in sorted(entries, key=lambda entry: entry.raises is not None):
        region = Region(
            entry,
            target or entry.target,
            entry.program.fingerprint(),
            _core.size_class(entry.bytes),
        )
        key = region.fingerprint, region.size_class, region.target, entry.processor
        known = regions.setdefault(key, region)
        known.calls += known is not region
    return sorted(regions.values(), key=lambda region: region.entry.number)


def is_named(names: Sequence[str], function: str, lines: Sequence[int], fingerprint: str) -> bool:
    """A name is a pattern for the function, with ":LINE" if wanted, or the start of an id."""
    for name in names:
        pattern, line = name, None
        if found := re.fullmatch(r"(.*):([0-9]{1,9})", name):
            pattern, line = found[1] or "*", int(found[2])
        if function == pattern or fnmatch.fnmatchcase(function, pattern):
            if line is None or lines[0] <= line <= lines[1]:
                return True
        if re.fullmatch("[0-9a-f]{8,}", name) and fingerprint.startswith(name):
            return True
    return False
