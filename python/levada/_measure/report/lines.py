"""A trace's time by source line.

Fused lines run as one loop, so no clock can tell them apart. Such a region's time is shown in full
on each of its lines, as shared, and is never split.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from levada._measure.records import Region, Trace
from levada._measure.report.words import Place, places_of


class Entry(NamedTuple):
    """A region or an overhead, with the label that all parts of a report know it by."""

    label: str  # R1, R2, ... for regions, and O1, O2, ... for overheads
    region: Region

    @property
    def is_work(self) -> bool:
        """Whether it runs the user's lines, as compiling or waiting does not."""
        return self.label.startswith("R") or self.region.kind == "python"

    @property
    def places(self) -> list[Place]:
        return places_of(self.region) if self.is_work else []


@dataclass
class Line:
    own: list[Entry] = field(default_factory=list)
    shared: list[Entry] = field(default_factory=list)


def entries_of(trace: Trace) -> list[Entry]:
    """In the order that spans refer to them by."""
    return [
        Entry(f"{letter}{number}", region)
        for letter, regions in (("R", trace.regions), ("O", trace.overheads))
        for number, region in enumerate(regions, 1)
    ]


def time_of(entries: list[Entry]) -> float:
    return sum((entry.region.time.total for entry in entries), 0.0)


def work_time(entries: list[Entry]) -> float:
    """What the shares of lines and regions are shares of."""
    return time_of([entry for entry in entries if entry.is_work])


def by_line(entries: list[Entry]) -> dict[Place, Line]:
    """In the order of files and lines."""
    lines: dict[Place, Line] = {}
    for entry in entries:
        places = entry.places
        for place in places:
            line = lines.setdefault(place, Line())
            (line.own if len(places) == 1 else line.shared).append(entry)
    return dict(sorted(lines.items()))


class Sources:
    def __init__(self, trace: Trace) -> None:
        # Not `splitlines`, which also splits where Python does not, as at a form feed.
        self.files = {
            file: re.split(r"\r\n?|\n", text.removeprefix("\ufeff").rstrip("\r\n"))
            for file, text in trace.sources.items()
        }

    def at(self, place: Place) -> str | None:
        lines = self.files.get(place[0], [])
        return lines[place[1] - 1] if 0 < place[1] <= len(lines) else None
