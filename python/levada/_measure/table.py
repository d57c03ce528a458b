"""A profile as text, a row for each region."""

import os

from levada import _figures
from levada._measure.records import Region, Trace

_HEADINGS = (
    "where",
    "what",
    "calls",
    "time",
    "share",
    "flop/s",
    "of peak",
    "bytes/s",
    "of ceiling",
    "bound",
)
_MOST_RUNS = 4
_SIDES = "<<>>>>>>><"


def by_region(trace: Trace) -> str:
    everything = trace.regions + trace.overheads
    if not everything:
        return "No compiled code ran."
    events = list(everything[0].counters)
    fallback = [region for region in trace.overheads if region.kind == "python"]
    total = sum(region.time.total for region in (*trace.regions, *fallback)) or 1
    notes: dict[str, int] = {}
    rows = [[*_HEADINGS, *events, ""]]
    for position, region in enumerate(everything):
        reasons = [*region.notes, *(f"{name}: {why}" for name, why in region.unavailable.items())]
        marks = " ".join(f"[{notes.setdefault(reason, len(notes) + 1)}]" for reason in reasons)
        counts = ["-" if count is None else f"{count:,.6g}" for count in region.counters.values()]
        is_region = position < len(trace.regions)
        share = f"{region.time.total / total:.1%}" if is_region or region in fallback else ""
        row = [
            _where(region),
            region.name,
            f"{region.calls:,}",
            _figures.seconds(region.time.total),
        ]
        rows.append([*row, share, *(_rates(region) if is_region else [""] * 5), *counts, marks])
    lines = list(_figures.aligned(rows, _SIDES + ">" * len(events) + "<"))
    if trace.regions and trace.overheads:
        lines.insert(1 + len(trace.regions), "")
    return "\n".join([*lines, *(f"[{number}] {note}" for note, number in notes.items())])


def _rates(region: Region) -> list[str]:
    seconds, cells = region.time.total, []
    for amount, share in (
        (region.flops, region.flops_utilization),
        (region.bytes, region.bandwidth_utilization),
    ):
        cells.append(
            "-" if amount is None or not seconds else _figures.amount(amount / seconds, "")
        )
        cells.append("-" if share is None else f"{share:.0%}")
    return [*cells, region.bound or "-"]


def _where(region: Region) -> str:
    """Its lines in the file of its first, such as "heat.py:4,9-11"."""
    runs: list[list[int]] = []
    for line in sorted(line for file, line in region.lines if file == region.file):
        if runs and runs[-1][-1] == line - 1:
            runs[-1][1:] = [line]
        else:
            runs.append([line])
    texts = ["-".join(map(str, run)) for run in runs]
    shown = texts if len(texts) <= _MOST_RUNS else [*texts[: _MOST_RUNS - 2], "...", texts[-1]]
    return f"{os.path.basename(region.file)}:{','.join(shown)}"
