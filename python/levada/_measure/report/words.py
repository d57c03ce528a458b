"""Figures, places and other people's text, as a report writes them."""

import html
import os
import re
from collections.abc import Iterable

from levada._measure.records import Region

Place = tuple[str, int]  # a file and a line

# What would steer a terminal, reorder the text around it, or fail to encode.
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text.replace("\t", " ").replace("\n", " "))


def escaped(text: str) -> str:
    """For HTML's and SVG's text, and their quoted attributes."""
    return html.escape(printable(text))


def places_of(region: Region) -> list[Place]:
    """The lines that share its time, in order."""
    return sorted({place for place in (*region.lines, (region.file, region.line)) if place[1] > 0})


def where(places: Iterable[Place]) -> str:
    """Such as `heat.py:4, 9–11`, for places in order."""
    runs: dict[str, list[list[int]]] = {}
    for file, line in places:
        own = runs.setdefault(file, [])
        if own and own[-1][1] == line - 1:
            own[-1][1] = line
        else:
            own.append([line, line])
    return "; ".join(
        f"{os.path.basename(file)}:" + ", ".join(f"{a}" if a == b else f"{a}–{b}" for a, b in own)
        for file, own in runs.items()
    )
