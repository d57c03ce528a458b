"""The table by source line, as text, CSV and JSON."""

import csv
import io
import json
import textwrap

from levada import _figures
from levada._measure.plain import to_plain
from levada._measure.records import Trace
from levada._measure.report import words
from levada._measure.report.lines import Entry, Sources, by_line, entries_of, time_of, work_time

FORMAT = "levada-report"
VERSION = 1
_LONGEST_SOURCE = 100


def as_text(trace: Trace) -> str:
    entries, sources = entries_of(trace), Sources(trace)
    lines, whole = by_line(entries), work_time(entries)

    def timed(some: list[Entry]) -> list[str]:
        time = time_of(some)
        share = _figures.percent(time / whole) if whole and some and some[0].is_work else ""
        return [_figures.seconds(time), share] if some else ["", ""]

    out = [f"{_figures.seconds(trace.seconds)} on {trace.machine}"]
    if not trace.regions:
        out += ["", "No compiled region ran."]
    for file in dict.fromkeys(file for file, _ in lines):
        own = {place: line for place, line in lines.items() if place[0] == file}
        texts = "\n".join((sources.at(place) or "").expandtabs() for place in own)
        rows = [["line", "own", "", "shared", "", "in", "source"]]
        for (place, line), text in zip(
            own.items(), textwrap.dedent(texts).split("\n"), strict=True
        ):
            labels = [entry.label for entry in line.own + line.shared]
            shown = " ".join(labels[:4]) + (" …" if labels[4:] else "")
            text = text if len(text) <= _LONGEST_SOURCE else text[: _LONGEST_SOURCE - 1] + "…"
            rows.append([str(place[1]), *timed(line.own), *timed(line.shared), shown, text])
        out += ["", file, *_figures.aligned(rows, ">>>>><<")]
    if any(line.shared for line in lines.values()):
        out += [
            "",
            "The lines of a region have one time, which each shows in full as shared.",
        ]
    rows = [["", "time", "", "calls", "what", "where"]]
    for entry in entries:
        region = entry.region
        where = words.where(words.places_of(region)) or region.function
        rows.append([entry.label, *timed([entry]), f"{region.calls:,}", region.name, where])
    if entries:
        out += ["", *_figures.aligned(rows, "<>>><<")]
    return "\n".join(map(words.printable, out)) + "\n"


def as_csv(trace: Trace) -> str:
    """A row for each line, then one for each region or overhead that belongs to no line."""
    entries, sources = entries_of(trace), Sources(trace)
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(["file", "line", "own_seconds", "shared_seconds", "own", "shared", "source"])
    for place, line in by_line(entries).items():
        labels = (" ".join(entry.label for entry in some) for some in (line.own, line.shared))
        times = time_of(line.own), time_of(line.shared)
        writer.writerow(
            [_cell(place[0]), place[1], *times, *labels, _cell(sources.at(place) or "")]
        )
    for label, region in (entry for entry in entries if not entry.places):
        name = f"{region.name} ({region.function})" if region.function else region.name
        writer.writerow(["", "", region.time.total, 0.0, label, "", _cell(name)])
    return out.getvalue()


def as_json(trace: Trace) -> str:
    entries, sources = entries_of(trace), Sources(trace)
    described = [{"label": label, **to_plain(region)} for label, region in entries]
    report = {
        "format": FORMAT,
        "version": VERSION,
        "seconds": trace.seconds,
        "machine": trace.machine,
        "lines": [
            {
                "file": place[0],
                "line": place[1],
                "source": sources.at(place),
                "own_seconds": time_of(line.own),
                "shared_seconds": time_of(line.shared),
                "own": [entry.label for entry in line.own],
                "shared": [entry.label for entry in line.shared],
            }
            for place, line in by_line(entries).items()
        ],
        "regions": described[: len(trace.regions)],
        "overheads": described[len(trace.regions) :],
    }
    return json.dumps(report, indent=2) + "\n"


def _cell(text: str) -> str:
    """A spreadsheet takes some cells for formulas, unless an apostrophe leads."""
    text = words.printable(text).strip()
    return "'" + text if text.startswith(("=", "+", "-", "@")) else text
