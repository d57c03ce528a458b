"""What a C program writes under LEVADA_PROFILE: sums, which are held against ceilings here."""

import os
from typing import Any, NamedTuple

from levada import _core
from levada._measure.gathering import Origin, Part, gather
from levada._measure.machine import cpu_model
from levada._measure.plain import from_plain, to_plain
from levada._measure.records import Trace
from levada._measure.tallies import Count, Load, Site

VERSION = 1
_MOST_THREADS = 4096


class _Sums(NamedTuple):
    calls: int
    failed_calls: int
    seconds: float
    squares: float
    least: float
    most: float
    doubtful_bytes: float
    loads: tuple[Load, ...]
    spans: tuple[tuple[int, float, float], ...]
    counts: tuple[Count, ...]


class _Tally(NamedTuple):
    program: int
    position: int
    site: Site
    sums: _Sums


class _Recording(NamedTuple):
    start: float
    end: float
    cpu: str
    processors: int
    events: tuple[tuple[str, str], ...]  # each with how its values combine
    programs: tuple[str, ...]
    tallies: tuple[_Tally, ...]
    sources: dict[str, str]


def trace_of(stored: dict[str, Any]) -> Trace:
    """Raises ValueError, KeyError or TypeError if it is damaged."""
    if stored["version"] != VERSION:
        raise ValueError(
            f"its format has version {stored['version']!r}, and only {VERSION} is known"
        )
    recording: _Recording = from_plain(_Recording, stored, "levada")
    for tally in recording.tallies:
        threads = [load.threads for load in tally.sums.loads]
        is_sound = tally.sums.calls > 0 and all(0 <= n <= _MOST_THREADS for n in threads)
        if not is_sound or not 0 <= tally.program < len(recording.programs):
            raise ValueError("a region's program, calls or threads are out of range")
    events = dict(recording.events)
    tallies: list[Any] = [(recording.programs[each[0]], *each[1:]) for each in recording.tallies]
    is_here = (recording.cpu, recording.processors) == (_core.cpu_identity(), os.cpu_count())
    machine = f"{cpu_model(recording.cpu)}, {recording.processors} processors"
    origin = Origin(recording.sources, None if is_here else machine)
    try:
        trace = gather(
            [Part(tuple(events), tallies)], events, recording.start, recording.end, origin
        )
    except (IndexError, AttributeError, ZeroDivisionError) as error:
        raise ValueError(f"a region is not described in full ({error})") from None
    checked: Trace = from_plain(Trace, to_plain(trace), "levada")
    return checked
