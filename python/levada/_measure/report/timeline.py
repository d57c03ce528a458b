"""The page's timeline. Calls are gathered into columns, so its size does not grow with theirs."""

import itertools
import math
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from levada import _figures
from levada._measure.records import Span, Trace
from levada._measure.report.lines import Entry
from levada._measure.report.markup import chip, color, note
from levada._measure.report.words import escaped

_ZOOMS = (1, 4, 16)
_MOST_COLUMNS = 16_000
_MOST_MARKS = 12_000
_MOST_LANES = 24
_SHADES = 3

_Lane = tuple[str, int]  # a track and a region
_REST: _Lane = ("", -1)


def draw(trace: Trace, entries: list[Entry]) -> str:
    if not trace.spans:
        return note("The trace holds no single calls.")
    calls = sum(entry.region.calls for entry in entries)
    # Where inner calls are missing, their time would pass for that of the call around them.
    is_complete = len(trace.spans) >= calls
    lanes = _lanes(_own_parts(trace.spans) if is_complete else trace.spans)
    begin = min(span.start for span in trace.spans)
    length = max(max(span.start + span.duration for span in trace.spans) - begin, 1e-9)
    times = {
        lane: np.array([(span.start - begin, span.duration) for span in spans]) / length
        for lane, spans in lanes.items()
    }
    columns = _MOST_COLUMNS
    while True:
        shades = {lane: _shades(own, columns) for lane, own in times.items()}
        if sum(np.count_nonzero(np.diff(row)) for row in shades.values()) <= _MOST_MARKS:
            break
        columns //= 2

    names, rows = [], []
    for track, group in itertools.groupby(lanes, key=lambda lane: lane[0]):
        names.append(f'<div class="track">{escaped(track)}</div>')
        rows.append('<div class="track"></div>')
        for lane in group:
            entry = None if lane == _REST else entries[lane[1]]
            name = (
                f"{chip(entry)} <span>{escaped(entry.region.name)}</span>"
                if entry
                else "all others"
            )
            names.append(f"<div>{name}</div>")
            rows.append(_row(shades[lane], color(entry) if entry else "overhead"))
    zooms = "".join(
        f'<input type="radio" name="zoom" id="zoom{zoom}"{" checked" if zoom == 1 else ""}>'
        f'<label for="zoom{zoom}">{zoom}×</label>'
        for zoom in _ZOOMS
    )
    meaning = (
        "Each row shows when its region ran, without the regions inside it."
        if is_complete
        else f"The trace kept the first {len(trace.spans):,} of {calls:,} calls, though the tables "
        "count all. A call here covers those inside it."
    )
    return (
        f'<div class="timeline"><span class="aside">Zoom</span>{zooms}<div class="lanes">'
        f'<div class="names"><div></div>{"".join(names)}</div><div class="scroll" tabindex="0">'
        f'<div class="canvas">{_ticks(begin, length)}{"".join(rows)}</div></div></div></div>'
    ) + note(
        f"{meaning} A column is {_figures.seconds(length / columns)} wide, and is paler where "
        "calls fill less of it. To see each call, open the trace in Perfetto."
    )


def _own_parts(spans: Iterable[Span]) -> Iterator[Span]:
    """The stretches of each span that no later one on its track covers."""
    ordered = sorted(spans, key=lambda span: (span.start, -span.duration))
    tracks: dict[str, list[Span]] = {}
    for span in ordered:
        tracks.setdefault(span.track, []).append(span)
    for track, own in tracks.items():
        open_spans: list[Span] = []
        now = own[0].start
        for coming in [*own, Span(0, track, math.inf, 0)]:
            while open_spans:
                inner = open_spans[-1]
                end = min(inner.start + inner.duration, coming.start)
                if end > now or inner.duration <= 0:
                    yield Span(inner.region, track, now, max(end - now, 0))
                    now = max(now, end)
                if inner.start + inner.duration > coming.start:
                    break
                open_spans.pop()
            now = coming.start
            open_spans.append(coming)


def _lanes(spans: Iterable[Span]) -> dict[_Lane, list[Span]]:
    """The busiest, by track, and then one for the rest."""
    lanes: dict[_Lane, list[Span]] = {}
    for span in spans:
        lanes.setdefault((span.track, span.region), []).append(span)
    busiest = sorted(lanes, key=lambda lane: -sum(span.duration for span in lanes[lane]))
    tracks = {track: n for n, track in enumerate(dict.fromkeys(track for track, _ in lanes))}
    order = sorted(busiest[:_MOST_LANES], key=lambda lane: (tracks[lane[0]], lane[1]))
    rest = [span for lane in busiest[_MOST_LANES:] for span in lanes[lane]]
    return {lane: lanes[lane] for lane in order} | ({_REST: rest} if rest else {})


def _shades(times: NDArray[np.float64], columns: int) -> NDArray[np.int64]:
    """For starts and durations as shares of the whole. A column that any call touches is not 0."""
    starts, ends = times[:, 0] * columns, times.sum(axis=1) * columns
    first = np.minimum(starts.astype(np.int64), columns - 1)
    last = np.clip(np.ceil(ends).astype(np.int64) - 1, first, columns - 1)

    def tally(
        positions: NDArray[np.int64], weights: NDArray[np.float64] | None
    ) -> NDArray[np.float64]:
        return np.bincount(positions, weights, columns + 1)[:columns].astype(np.float64)

    touching = np.cumsum(tally(first, None) - tally(last + 1, None))
    filled = touching - tally(first, starts - first) - tally(last, last + 1 - ends)
    shades = np.clip(np.ceil(filled * _SHADES - 1e-6), 1, _SHADES)
    return np.where(touching > 0, shades, 0).astype(np.int64)


def _row(shades: NDArray[np.int64], tint: str) -> str:
    edges = [0, *(np.flatnonzero(np.diff(shades)) + 1).tolist(), len(shades)]
    marks: dict[int, list[str]] = {}
    for start, end in itertools.pairwise(edges):
        if shades[start]:
            marks.setdefault(int(shades[start]), []).append(f"M{start} 0h{end - start}v1H{start}z")
    paths = "".join(
        f'<path class="shade{shade}" d="{"".join(own)}"/>' for shade, own in marks.items()
    )
    size = f"0 0 {len(shades)} 1"
    return f'<svg class="{tint}" viewBox="{size}" preserveAspectRatio="none">{paths}</svg>'


def _ticks(begin: float, length: float) -> str:
    """A set for each zoom, in time since the profile began."""
    out = []
    for zoom in _ZOOMS:
        least = length / (6 * zoom)
        decade = 10.0 ** math.floor(math.log10(least))
        step = next(factor * decade for factor in (1, 2, 5, 10, 20) if factor * decade >= least)
        scale, unit = (1, "s") if step >= 0.1 else (1e3, "ms") if step >= 1e-4 else (1e6, "µs")
        decimals = max(0, -math.floor(math.log10(step * scale) + 1e-9))
        first = math.ceil(begin / step) * step
        times = (first + n * step for n in range(6 * zoom + 1))
        ticks = "".join(
            f'<i style="left:{(time - begin) / length:.3%}">{time * scale:,.{decimals}f} {unit}</i>'
            for time in times
            if time < begin + length * (1 - 0.04 / zoom)
        )
        out.append(f'<div class="ticks{zoom}">{ticks}</div>')
    return f'<div class="ticks">{"".join(out)}</div>'
