"""The page's roofline plots: one for each target and number of threads, since ceilings differ.

Coordinates are decimal logarithms, of flops per byte and of flops per second.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

from levada import _figures
from levada._measure.records import Ceiling, Region, Trace
from levada._measure.report.lines import Entry, time_of
from levada._measure.report.markup import MOST_ROWS, chip, color, describe, note
from levada._measure.report.words import escaped

_WIDTH, _HEIGHT = 540, 360
_LEFT, _RIGHT, _TOP, _BOTTOM = 58, _WIDTH - 12, 12, _HEIGHT - 44
_MOST_LABELS = 12
_MOST_PLOTS = 8


class _Axis(NamedTuple):
    low: float
    high: float
    start: float
    end: float

    def at(self, value: float) -> float:
        return round(
            self.start + (value - self.low) / (self.high - self.low) * (self.end - self.start), 1
        )

    def decades(self) -> range:
        step = math.ceil((self.high - self.low) / 8)
        return range(math.ceil(self.low), math.floor(self.high) + 1, step)


class _Point(NamedTuple):
    x: float
    y: float
    entry: Entry


def plots(trace: Trace, entries: list[Entry]) -> str:
    groups: dict[tuple[str, int], list[_Point]] = {}
    left_out: dict[str, list[Entry]] = {}
    for entry in entries[: min(len(trace.regions), MOST_ROWS)]:
        region = entry.region
        key = (region.target, region.threads if region.kind == "host" else 0)
        if not (region.flops and region.bytes and region.time.total > 0):
            left_out.setdefault(_why_not(region), []).append(entry)
        elif key not in groups and len(groups) == _MOST_PLOTS:
            left_out.setdefault(f"there is room for {_MOST_PLOTS} plots", []).append(entry)
        else:
            flops = math.log10(region.flops)
            point = _Point(
                flops - math.log10(region.bytes), flops - math.log10(region.time.total), entry
            )
            groups.setdefault(key, []).append(point)
    figures = []
    for (target, threads), points in groups.items():
        ceilings = [
            c
            for c in trace.ceilings
            if (c.target, c.threads) == (target, threads) and c.name != "bus" and c.rate > 0
        ]
        title = f"{target}, {_figures.counted(threads, 'thread')}" if threads else target
        figures.append(
            f"<figure><figcaption>{escaped(title)}</figcaption>{_plot(points, ceilings)}"
            f"{note(_listed(ceilings))}</figure>"
        )
    return (
        note(
            "The lines are measured ceilings: slopes for bandwidth, and flat for peak flops. A "
            "dotted line leads from each region to the ceiling that bounds it. A larger dot took "
            "more time."
            if figures
            else "No region has both flops and bytes to plot."
        )
        + f'<div class="plots">{"".join(figures)}</div>'
        + "".join(
            f'<p class="aside">Not plotted, since {why}: {" ".join(map(chip, some))}</p>'
            for why, some in left_out.items()
        )
    )


def _listed(ceilings: list[Ceiling]) -> str:
    texts = [
        f"{c.name} {_figures.amount(c.rate, 'B/s')} on {_figures.amount(c.working_set, 'B')}"
        + (" for reads" if c.is_for_reads else "")
        if c.working_set
        else f"{c.name} {_figures.amount(c.rate, 'flop/s')}"
        for c in sorted(ceilings, key=lambda c: c.working_set)
    ]
    return " · ".join(texts) or "The trace has no ceilings for these regions."


def _why_not(region: Region) -> str:
    if region.flops == 0:
        return "there are no flops"
    if region.flops is None or region.bytes is None:
        return f"the {'flops' if region.flops is None else 'bytes'} are unknown"
    return "there are no bytes" if region.bytes == 0 else "no time was measured"


def _headroom(region: Region) -> float:
    """In decades, up to the nearer ceiling."""
    used = max(region.flops_utilization or 0, region.bandwidth_utilization or 0)
    return -math.log10(used) if region.bound and used > 0 else 0


def _plot(points: list[_Point], ceilings: list[Ceiling]) -> str:
    peaks = [(math.log10(c.rate), c) for c in ceilings if not c.working_set]
    slopes = [(math.log10(c.rate), c) for c in ceilings if c.working_set]
    ridges = [peak - slope for peak, _ in peaks for slope, _ in slopes]
    across = [point.x for point in points] + ridges
    x = _Axis(min(across) - 0.9, max(across) + 0.9, _LEFT, _RIGHT)
    top = max([peak for peak, _ in peaks] or [slope + x.high for slope, _ in slopes] or [-math.inf])
    up = [point.y + extra for point in points for extra in (0, _headroom(point.entry.region))]
    y = _Axis(
        min(up + [slope + x.low for slope, _ in slopes] + [peak for peak, _ in peaks]) - 0.3,
        max(*up, top) + 0.35,
        _BOTTOM,
        _TOP,
    )

    out = [_frame(x, y)]
    steepest = max((slope for slope, _ in slopes), default=math.inf)
    for peak, ceiling in peaks:
        out.append(_line("roof", x.at(max(x.low, peak - steepest)), y.at(peak), _RIGHT, y.at(peak)))
        label = f"{ceiling.name} {_figures.amount(ceiling.rate, 'flop/s')}"
        out.append(
            _text(label, class_="limit", x=_RIGHT - 4, y=y.at(peak), dy=-5, text_anchor="end")
        )
    out += _slopes(slopes, top, x, y)
    out += _dots(points, x, y)
    size = f"0 0 {_WIDTH} {_HEIGHT}"
    return f'<svg viewBox="{size}" role="img" aria-label="Roofline plot">{"".join(out)}</svg>'


def _text(content: str, **attributes: str | float) -> str:
    """`class_` stands for `class`, and `text_anchor` for `text-anchor`."""
    spelled = (
        f' {key.strip("_").replace("_", "-")}="{value}"' for key, value in attributes.items()
    )
    return f"<text{''.join(spelled)}>{escaped(content)}</text>"


def _line(classes: str, x1: float, y1: float, x2: float, y2: float) -> str:
    return f'<path class="{classes}" d="M{x1} {y1}L{x2} {y2}"/>'


def _frame(x: _Axis, y: _Axis) -> str:
    def power(exponent: int) -> str:
        return f"{10.0**exponent:g}" if abs(exponent) < 5 else f"1e{exponent}"

    out = []
    for decade in x.decades():
        out.append(_line("grid", x.at(decade), _TOP, x.at(decade), _BOTTOM))
        out.append(_text(power(decade), x=x.at(decade), y=_BOTTOM + 17, text_anchor="middle"))
    for decade in y.decades():
        out.append(_line("grid", _LEFT, y.at(decade), _RIGHT, y.at(decade)))
        out.append(_text(power(decade - 9), x=_LEFT - 6, y=y.at(decade), dy=4, text_anchor="end"))
    return "".join(out) + (
        f'<path class="axis" d="M{_LEFT} {_TOP}V{_BOTTOM}H{_RIGHT}"/>'
        + _text("flops per byte", x=(_LEFT + _RIGHT) / 2, y=_HEIGHT - 6, text_anchor="middle")
        + _text("Gflop/s", transform="rotate(-90)", x=-_BOTTOM / 2, y=13, text_anchor="middle")
    )


def _slopes(slopes: list[tuple[float, Ceiling]], top: float, x: _Axis, y: _Axis) -> Iterable[str]:
    """A level may have several ceilings, for different working sets. Its highest has the label."""
    rates: dict[str, list[float]] = {}
    for _, ceiling in sorted(slopes, reverse=True):
        rates.setdefault(ceiling.name, []).append(ceiling.rate)
    angle = math.degrees(math.atan2(y.at(y.low + 1) - y.start, x.at(x.low + 1) - x.start))
    previous, indent, width = -math.inf, 0, 0
    for name, own in rates.items():
        for rate in own:
            slope = math.log10(rate)
            end = min(x.high, top - slope)
            yield _line(
                "roof" if rate == own[0] else "roof minor",
                _LEFT,
                y.at(slope + x.low),
                x.at(end),
                y.at(slope + end),
            )
        height = y.at(math.log10(own[0]) + x.low)
        indent = indent + 8 * width + 8 if height - previous < 16 else 8  # clear of the label above
        previous, width = height, len(name)
        along = f"translate({_LEFT} {height}) rotate({angle:.1f})"
        yield _text(name, class_="limit", transform=along, x=indent, y=-4)


def _dots(points: list[_Point], x: _Axis, y: _Axis) -> Iterable[str]:
    whole = time_of([point.entry for point in points])
    dots: list[str] = []
    labels: list[str] = []
    taken: list[tuple[float, float]] = []
    for point in points:
        entry, region = point.entry, point.entry.region
        cx, cy = x.at(point.x), y.at(point.y)
        radius = round(3.5 + 6 * math.sqrt(region.time.total / whole), 1)
        rate = _figures.amount((region.flops or 0) / region.time.total, "flop/s")
        intensity = _figures.digits((region.flops or 0) / (region.bytes or 1))
        dots.append(
            f'<a href="#{entry.label}" class="dot {color(entry)}">'
            f"<title>{describe(entry)} · {rate} · {intensity} flops per byte</title>"
            + _line("room", cx, cy, cx, y.at(point.y + _headroom(region)))
            + f'<circle cx="{cx}" cy="{cy}" r="{radius}"/></a>'
        )
        spots = [(cx + side * (radius + 13), cy + drop) for drop in (0, 13) for side in (1, -1)]
        free = [
            (a, b) for a, b in spots if all(abs(a - c) > 24 or abs(b - d) > 12 for c, d in taken)
        ]
        taken.append((cx, cy))
        if free and len(labels) < _MOST_LABELS:
            taken.append(free[0])
            left, top = (round(value, 1) for value in free[0])
            classes = f"name {color(entry)}"
            labels.append(
                _text(entry.label, class_=classes, x=left, y=top, dy=4, text_anchor="middle")
            )
    return [*dots, *labels]
