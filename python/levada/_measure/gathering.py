"""From what the runtime has recorded to a trace."""

import collections
import dataclasses
import functools
import json
import linecache
import os
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from levada import _core
from levada._errors import DeviceError
from levada._escaping import as_path
from levada._measure import roofline
from levada._measure.descriptions import Place
from levada._measure.machine import cpu_model
from levada._measure.records import Ceiling, CompiledProgram, Region, Span, Trace
from levada._measure.tallies import Site, Tally

_Key = tuple[str, int]  # the description of a program, and the position of a site in it
_REGION_KINDS = ("host", "device", "transfer")


class Part(NamedTuple):
    """The records of one profile, which may have run within another."""

    events: tuple[str, ...]
    tallies: list[tuple[str, int, tuple[Any, ...], tuple[Any, ...]]]


class Origin(NamedTuple):
    """Of records that another process has made."""

    sources: dict[str, str]
    other_machine: str | None  # if it is not this one, whose ceilings would then mean nothing


def gather(
    parts: Iterable[Part],
    combinations: dict[str, str],
    start: float,
    end: float,
    origin: Origin | None = None,
) -> Trace:
    """`combinations` says how each event's values make one. The times are `time.monotonic`'s."""
    tallies: dict[_Key, Tally] = {}
    for events, found in parts:
        for description, position, site, sums in found:
            tallies.setdefault((description, position), Tally(Site._make(site))).add(sums, events)

    read = functools.cache(json.loads)
    lines = _lines_of(tallies, read)
    descriptions = [
        text for text in dict.fromkeys(key[0] for key in tallies) if "stored" in read(text)
    ]
    positions = {text: position for position, text in enumerate(descriptions)}
    other_machine = origin and origin.other_machine
    used: set[Ceiling] | None = None if other_machine else set()
    made = [
        (_region(tally, read(key[0]), lines[key], positions.get(key[0]), combinations, used), tally)
        for key, tally in tallies.items()
    ]
    made.sort(key=lambda pair: (pair[1].site.kind not in _REGION_KINDS, -pair[1].seconds))
    spans = [
        Span(position, f"thread {thread}" if thread else region.target, begun - start, duration)
        for position, (region, tally) in enumerate(made)
        for thread, begun, duration in tally.spans
    ]
    programs = tuple(_program(read(text)) for text in descriptions)
    files = [file for region, _ in made for file, _ in region.lines]
    files += [file for program in programs for file, _, _ in program.remarks]
    return Trace(
        seconds=end - start,
        machine=other_machine or _machine(region.target for region, _ in made),
        regions=tuple(region for region, tally in made if tally.site.kind in _REGION_KINDS),
        overheads=tuple(region for region, tally in made if tally.site.kind not in _REGION_KINDS),
        spans=tuple(sorted(spans, key=lambda span: (span.start, -span.duration))),
        ceilings=tuple(
            {ceiling._replace(rate=0): ceiling for ceiling in sorted(used or ())}.values()
        ),
        programs=programs,
        sources={file: _source_of(file, origin) for file in dict.fromkeys(files)},
    )


def _source_of(file: str, origin: Origin | None) -> str:
    if origin is None:
        return "".join(linecache.getlines(as_path(file)))
    return origin.sources.get(file, "").removeprefix("\ufeff").replace("\r\n", "\n")


def _lines_of(tallies: dict[_Key, Tally], read: Callable[[str], Any]) -> dict[_Key, list[Place]]:
    """Each region's own line, and then the others whose time it has."""
    nested: collections.defaultdict[_Key, set[Place]] = collections.defaultdict(set)
    for (text, _), tally in tallies.items():
        nested[text, tally.site.parent].update(tally.site.lines)
    found = {}
    for key, tally in tallies.items():
        function = read(key[0])
        first, *rest = tally.site.lines or map(tuple, function["lines"])
        lines = [first, *(line for line in rest if line not in nested[key])]
        fusions = function.get("fusions", ()) if tally.site.lines else ()
        for line in lines:  # which grows
            sources = dict.fromkeys(
                tuple(source) for source, into in fusions if tuple(into) == line
            )
            lines += [source for source in sources if source not in lines]
        found[key] = lines
    return found


def _region(
    tally: Tally,
    function: dict[str, Any],
    lines: list[Place],
    program: int | None,
    combinations: dict[str, str],
    used: set[Ceiling] | None,
) -> Region:
    site, target = tally.site, function["target"]
    counts = {event: tally.count(event, how) for event, how in combinations.items()}
    region = Region(
        name=site.name,
        function=function["name"],
        kind=target.partition(":")[0] if site.kind == "device" else site.kind,
        target="cpu" if site.kind == "host" else target,
        file=lines[0][0],
        line=lines[0][1],
        lines=tuple(sorted(lines)),
        calls=tally.calls,
        time=tally.times(),
        node=site.node,
        program=program,
        notes=tuple(function.get("notes", ())),
        counters={event: None if isinstance(n, str) else n for event, n in counts.items()},
        unavailable={event: why for event, why in counts.items() if isinstance(why, str)},
    )
    if site.kind not in _REGION_KINDS:
        return region
    return dataclasses.replace(region, **roofline.figures_of(tally, target, used))


def _program(function: dict[str, Any]) -> CompiledProgram:
    remarks = tuple(dict.fromkeys((file, line, text) for file, line, text in function["remarks"]))
    return CompiledProgram(function["name"], function["target"], function["stored"], remarks)


def _machine(targets: Iterable[str]) -> str:
    devices = map(_device, sorted(set(targets) - {"cpu"}))
    return "; ".join([f"{cpu_model()}, {len(os.sched_getaffinity(0))} processors", *devices])


def _device(target: str) -> str:
    try:
        return _core.open_device(target)
    except DeviceError:  # another process has used it
        return target
