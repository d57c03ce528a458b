"""The page's overview, and its tables of regions and overheads."""

from levada import _figures
from levada._measure.records import Region, Trace
from levada._measure.report import words
from levada._measure.report.lines import Entry, time_of, work_time
from levada._measure.report.markup import MOST_ROWS, bar, chip, color, note
from levada._measure.report.words import escaped

_KINDS = {
    "host": "Host regions",
    "cuda": "CUDA kernels",
    "hip": "HIP kernels",
    "opencl": "OpenCL kernels",
    "transfer": "Transfers",
    "python": "Python fallback",
    "call": "Outside regions",
    "waiting": "Device waits",
    "compilation": "Compilation",
}


def overview(trace: Trace, entries: list[Entry]) -> str:
    kinds: dict[str, list[Entry]] = {}
    for entry in entries:
        kinds.setdefault(entry.region.kind, []).append(entry)
    cards = [f'<div class="card"><h3>Wall time</h3><b>{_figures.seconds(trace.seconds)}</b></div>']
    for kind in sorted(kinds, key=lambda kind: [*_KINDS, kind].index(kind)):
        time, first = time_of(kinds[kind]), kinds[kind][0]
        tint = "c0" if first.label.startswith("R") else color(first)
        share = time / trace.seconds if trace.seconds else None
        meter = (
            "" if share is None else f"<span>{escaped(_figures.percent(share))}</span>{bar(share)}"
        )
        cards.append(
            f'<div class="card {tint}"><h3>{escaped(_KINDS.get(kind, kind))}</h3>'
            f"<b>{_figures.seconds(time)}</b>{meter}</div>"
        )
    return f'<div class="cards">{"".join(cards)}</div>' + note(
        "The rest was spent outside Levada. Threads and devices overlap, so parts may pass 100%."
    )


def regions(trace: Trace, entries: list[Entry]) -> str:
    own = entries[: len(trace.regions)]
    if not own:
        return note("No compiled region ran.")
    whole = work_time(entries)
    counters = list(dict.fromkeys(name for entry in own for name in entry.region.counters))
    heads = [
        "Time",
        "Share",
        "Calls",
        "Flops",
        "Bytes",
        "Working set",
        "Bandwidth",
        "Peak flops",
        "Bound by",
    ]
    rows = []
    for entry in own[:MOST_ROWS]:
        region = entry.region
        cells = [
            *_timing(region, whole),
            _total(region, region.flops, "flop"),
            _total(region, region.bytes, "B"),
            "" if region.working_set is None else _figures.amount(region.working_set, "B"),
            _utilization(region.bandwidth_utilization, region.level, region),
            _utilization(region.flops_utilization, None, region),
            _bound(region),
        ]
        rows.append(_rows(entry, cells, _details(region, counters)))
    unavailable: dict[tuple[str, str], None] = {}
    for entry in own:
        unavailable |= dict.fromkeys(entry.region.unavailable.items())
    return (
        _table("Region", heads, rows, own[MOST_ROWS:])
        + "".join(note(f"{name} is unavailable: {reason}") for name, reason in unavailable)
        + note(
            "A region's time leaves out the regions inside it, and its share is of the time in all "
            "regions and in fallback. Flops and bytes are counted by the compiler. Bandwidth and "
            "peak flops are shares of ceilings that were measured on the same machine."
        )
    )


def overheads(trace: Trace, entries: list[Entry]) -> str:
    own = entries[len(trace.regions) :]
    if not own:
        return note("None was recorded.")
    rows = [
        _rows(entry, _timing(entry.region, None), list(map(escaped, entry.region.notes)))
        for entry in own[:MOST_ROWS]
    ]
    return _table("Overhead", ["Time", "Calls"], rows, own[MOST_ROWS:])


def _table(first: str, heads: list[str], rows: list[str], rest: list[Entry]) -> str:
    head = "".join(f'<th scope="col">{name}</th>' for name in [first, *heads])
    time = _figures.seconds(time_of(rest))
    more = f"{len(rest):,} more took {time}. `levada report --json` lists all."
    return (
        f'<div class="scroll"><table class="figures"><thead><tr>{head}</tr></thead>'
        f"{''.join(rows)}</table></div>{note(more) if rest else ''}"
    )


def _rows(entry: Entry, cells: list[str], details: list[str]) -> str:
    region = entry.region
    facts = [region.function, words.where(words.places_of(region))]
    if entry.label.startswith("R"):
        facts.append(
            _figures.counted(region.threads, "thread") if region.kind == "host" else region.target
        )
        facts.append("" if region.node is None else f"node #{region.node}")
    name = escaped(region.name)
    if entry.places:
        name = f'<a href="#source-{entry.label}">{name}</a>'
    below = "".join(f"<div>{detail}</div>" for detail in details)
    return (
        f'<tbody id="{entry.label}" class="{color(entry)}"><tr><th scope="row">{chip(entry)} {name}'
        f"<small>{escaped(' · '.join(filter(None, facts)))}</small></th>"
        + "".join(f"<td>{cell}</td>" for cell in cells)
        + (f'</tr><tr class="details"><td colspan="{len(cells) + 1}">{below}</td>' if below else "")
        + "</tr></tbody>"
    )


def _timing(region: Region, whole: float | None) -> list[str]:
    time = region.time
    calls = f"{region.calls:,}"
    if region.calls > 1:
        extremes = f"from {_figures.seconds(time.min)} to {_figures.seconds(time.max)}"
        calls += (
            f'<small title="{extremes}, standard deviation {_figures.seconds(time.stdev)}">'
            f"{_figures.seconds(time.mean)} each</small>"
        )
    total = f"<b>{_figures.seconds(time.total)}</b>"
    if whole is None:
        return [total, calls]
    share = escaped(_figures.percent(time.total / whole)) + bar(time.total / whole) if whole else ""
    return [total, share, calls]


def _unknown(region: Region) -> str:
    reason = "; ".join(region.notes) or "the trace gives no reason"
    return f'<span class="unknown" title="{escaped(reason)}">unknown</span>'


def _bound(region: Region) -> str:
    if region.flops == region.bytes == 0:
        return "neither"
    return escaped(region.bound) if region.bound else _unknown(region)


def _total(region: Region, count: int | None, unit: str) -> str:
    if count is None:
        return _unknown(region)
    if not count or not region.time.total:
        return _figures.amount(count, unit)
    rate = _figures.amount(count / region.time.total, f"{unit}/s")
    return f'<span title="{count:,}">{_figures.amount(count, unit)}</span><small>{rate}</small>'


def _utilization(share: float | None, level: str | None, region: Region) -> str:
    if share is None:
        return _unknown(region)
    of = f'<span class="of"> of {escaped(level)}</span>' if level else ""
    return escaped(_figures.percent(share)) + of + bar(share, "over" if share > 1 else "")


def _details(region: Region, counters: list[str]) -> list[str]:
    readings = [
        f"<code>{escaped(name)}</code> {_reading(region, name)}"
        for name in counters
        if name in region.counters
    ]
    return [*filter(None, [" · ".join(readings)]), *map(escaped, region.notes)]


def _reading(region: Region, name: str) -> str:
    value = region.counters[name]
    if value is None:
        reason = escaped(region.unavailable.get(name, "the trace gives no reason"))
        return f'<span class="unknown" title="{reason}">unavailable</span>'
    return f"<b>{value:,.0f}</b>" if value == int(value) else f"<b>{_figures.digits(value)}</b>"
