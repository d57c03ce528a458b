"""Figures, places and other people's text, as a report writes them."""

import html
import math
import os
import re
from collections.abc import Iterable

from levada._measure.records import Region

Place = tuple[str, int]  # a file and a line

_PREFIXES = dict(zip(range(-3, 7), ["n", "µ", "m", "", "k", "M", "G", "T", "P", "E"], strict=True))
# What would steer a terminal, reorder the text around it, or fail to encode.
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text.replace("\t", " ").replace("\n", " "))


def escaped(text: str) -> str:
    """For HTML's and SVG's text, and their quoted attributes."""
    return html.escape(printable(text))


def digits(number: float) -> str:
    """Three significant ones, or all of a whole part."""
    return f"{number:.0f}" if 999 <= abs(number) < 1e9 else f"{number:.3g}"


def amount(number: float, unit: str) -> str:
    rounded = float(f"{number:.3g}")
    power = math.floor(math.log10(abs(rounded)) / 3) if rounded and math.isfinite(rounded) else 0
    power = max(-3, min(power, 0 if unit == "s" else 6))
    return f"{digits(number / 1000.0**power)} {_PREFIXES[power]}{unit}".rstrip()


def seconds(time: float) -> str:
    return amount(time, "s")


def percent(share: float) -> str:
    if 0 < share < 0.001:
        return "<0.1%"
    return f"{share:.1%}" if 0 < share < 0.0995 else f"{share:,.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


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
