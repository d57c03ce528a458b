"""Traces as files of Chrome trace events. What those have no place for is under `levada`."""

import dataclasses
import json
import os
from typing import Any

from levada._measure.plain import from_plain, to_plain
from levada._measure.records import Region, Span, Trace

FORMAT = "levada-trace"
VERSION = 1
_FROM_C = "levada-recording"
MAX_BYTES = 1 << 30
_MICROSECONDS = 1e6


def save(trace: Trace, path: str | os.PathLike[str]) -> None:
    everything = trace.regions + trace.overheads
    tracks = {name: n for n, name in enumerate(dict.fromkeys(s.track for s in trace.spans), 1)}
    events: list[dict[str, Any]] = [
        {"ph": "M", "name": "thread_name", "pid": 1, "tid": number, "args": {"name": name}}
        for name, number in tracks.items()
    ]
    events += [_event(span, everything[span.region], tracks[span.track]) for span in trace.spans]
    rest = to_plain(dataclasses.replace(trace, spans=()))
    del rest["spans"]
    text = json.dumps(
        {"traceEvents": events, "levada": {"format": FORMAT, "version": VERSION, **rest}}
    )
    with open(path, "w", encoding="utf-8") as file:
        file.write(text)


def load(path: str | os.PathLike[str]) -> Trace:
    """Raises ValueError if the file holds no trace."""
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        data = file.read(MAX_BYTES + 1) if size <= MAX_BYTES else b""
    try:
        if max(size, len(data)) > MAX_BYTES:
            raise ValueError("it is larger than the limit of 1 GiB")
        return _trace_in(json.loads(data))
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        cause = f"it is not whole JSON ({error})"
    except KeyError as error:
        cause = f"{error} is missing"
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        cause = str(error)
    raise ValueError(f"{os.fspath(path)} is not a trace that Levada can read: {cause}")


def _event(span: Span, region: Region, track: int) -> dict[str, Any]:
    # Both ends are rounded, and not the duration, so that calls still nest.
    start, end = (round(t * _MICROSECONDS, 3) for t in (span.start, span.start + span.duration))
    return {
        "ph": "X",
        "name": f"{region.name} ({os.path.basename(region.file)}:{region.line})",
        "cat": region.kind,
        "pid": 1,
        "tid": track,
        "ts": start,
        "dur": round(end - start, 3),
        "args": {"region": span.region, "function": region.function},
    }


def _trace_in(document: Any) -> Trace:
    ours = document.get("levada") if isinstance(document, dict) else None
    if isinstance(ours, dict) and ours.get("format") == _FROM_C:
        from levada._measure.recordings import trace_of

        return trace_of(ours)
    if not isinstance(ours, dict) or ours.get("format") != FORMAT:
        raise ValueError("it was not written by a profile")
    if ours["version"] != VERSION:
        raise ValueError(f"its format has version {ours['version']!r}, and only {VERSION} is known")
    events = from_plain(tuple[dict, ...], document["traceEvents"], "traceEvents")  # type: ignore[type-arg]
    tracks = {event["tid"]: event["args"]["name"] for event in events if event["ph"] == "M"}
    spans = tuple(
        Span(
            from_plain(int, event["args"]["region"], "region"),
            str(tracks[event["tid"]]),
            *(from_plain(float, event[key], key) / _MICROSECONDS for key in ("ts", "dur")),
        )
        for event in events
        if event["ph"] == "X"
    )
    trace: Trace = from_plain(Trace, ours | {"spans": []}, "levada")
    everything = trace.regions + trace.overheads
    if any(not 0 <= span.region < len(everything) for span in spans):
        raise ValueError("an event names a region that is not there")
    programs = {None, *range(len(trace.programs))}
    if any(region.program not in programs for region in everything):
        raise ValueError("a region names a program that is not there")
    if any((count or 0) < 0 for region in everything for count in (region.flops, region.bytes)):
        raise ValueError("a region's flops or bytes are negative")
    return dataclasses.replace(trace, spans=spans)
