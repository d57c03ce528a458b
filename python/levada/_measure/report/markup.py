"""Pieces of HTML that several sections of the page use."""

from levada import _figures
from levada._measure.report import words
from levada._measure.report.lines import Entry

# Later regions and overheads are added up in the page's tables, and have no row to link to.
MOST_ROWS = 200
_COLORS = 6


def color(entry: Entry) -> str:
    """A class that sets the variable `--c`."""
    if entry.label.startswith("O"):
        return "python" if entry.region.kind == "python" else "overhead"
    return f"c{(int(entry.label[1:]) - 1) % _COLORS}"


def has_row(entry: Entry) -> bool:
    return int(entry.label[1:]) <= MOST_ROWS


def describe(entry: Entry) -> str:
    region = entry.region
    place = words.where(words.places_of(region)) or region.function
    parts = [f"{entry.label}: {region.name}", place, _figures.seconds(region.time.total)]
    return words.escaped(" · ".join(filter(None, parts)))


def chip(entry: Entry) -> str:
    link = f' href="#{entry.label}"' if has_row(entry) else ""
    return (
        f'<a class="chip {color(entry)}" data-chip="{entry.label}"{link} '
        f'title="{describe(entry)}">{entry.label}</a>'
    )


def bar(share: float, classes: str = "") -> str:
    """The figure beside a bar may pass 100%, though the bar cannot."""
    return f'<span class="bar {classes}"><i style="width:{max(0, min(share, 1)):.1%}"></i></span>'


def note(text: str) -> str:
    return f'<p class="aside">{words.escaped(text)}</p>'
