"""Outcomes and winners as text and as JSON. Their names come from files, and stay text."""

import datetime
import os
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from levada import _core
from levada._escaping import escape
from levada._figures import binary_size, counted
from levada._measure.bench.tables import in_seconds
from levada._tuning.choices import parsed
from levada._tuning.regions import Region

_ID_LENGTH = 12
_MOST_FAULTS_SHOWN = 5
_LONGEST_TEXT = 1000


def visible(text: str) -> str:
    return escape(text[:_LONGEST_TEXT]) + "..." * (len(text) > _LONGEST_TEXT)


def place_of(function: str, file: str, lines: Sequence[int]) -> str:
    first, last = lines
    span = f"{first}-{last}" if last != first else f"{first}"
    return visible(f"{function} ({os.path.basename(file)}:{span})")


def place_of_region(region: Region) -> str:
    return place_of(region.entry.function, region.entry.file, region.entry.lines)


def outcome_as_text(region: Region) -> str:
    facts = [_size(region.size_class), region.target]
    if region.default_seconds is not None:
        facts.append(in_seconds(region.default_seconds))
    verdict = "skipped" if region.outcome == "skipped" else "the default stays"
    if region.speedup and region.interval:
        low, high = region.interval
        verdict = f"{region.speedup:.2f}x the default's speed ({low:.2f} to {high:.2f})"
        verdict = f"the stored winner stays, at {verdict}" if region.outcome == "kept" else verdict
    if region.candidates:
        trouble = (f"{region.candidates[k]} {k}" for k in ("wrong", "too slow", "failed"))
        among = ", ".join(words for words in trouble if not words.startswith("0"))
        verdict += f", after {counted(region.candidates.total(), 'candidate')}"
        verdict += f" ({among})" if among else ""
    details = [*_steps(region.recipe), *region.notes]
    return _indented(f"{place_of_region(region)}, {', '.join(facts)}: {verdict}", details, "")


def outcome_as_plain(region: Region) -> dict[str, Any]:
    return {
        "function": region.entry.function,
        "file": region.entry.file,
        "lines": list(region.entry.lines),
        "region": region.fingerprint,
        "size_class": region.size_class,
        "target": region.target,
        "outcome": region.outcome,
        "default_seconds": region.default_seconds,
        "speedup": region.speedup,
        "interval": region.interval,
        "steps": _steps(region.recipe),
        "recipe": parsed(region.recipe) if region.recipe else None,
        "candidates": dict(region.candidates),
        "notes": region.notes,
    }


def entry_as_text(entry: _core.TuningEntry) -> str:
    if entry.fault:
        return _indented(f"{_name(entry)}: cannot be read", [entry.fault], "  ")
    times = entry.default_seconds, entry.default_seconds / entry.speedup
    old, new = (in_seconds(min(seconds, 1e9)) for seconds in times)
    heading = f"{_name(entry)}, {_size(entry.size_class)}: {entry.speedup:.2f}x, {old} to {new}"
    return _indented(f"{heading}, {_date(entry):%Y-%m-%d}", _steps(entry.recipe), "  ")


def entry_as_plain(entry: _core.TuningEntry) -> dict[str, Any]:
    facts: dict[str, Any] = {
        "function": entry.function,
        "file": entry.file,
        "lines": [entry.first_line, entry.last_line],
        "region": entry.region,
        "size_class": entry.size_class,
        "machine": entry.machine,
    }
    if entry.fault:
        return facts | {"fault": entry.fault}
    return facts | {
        "default_seconds": entry.default_seconds,
        "speedup": entry.speedup,
        "date": _date(entry).isoformat(),
        "steps": _steps(entry.recipe),
        "recipe": parsed(entry.recipe),
    }


def warn_of_faults(entries: Iterable[_core.TuningEntry], path: str) -> int:
    """Gives their number."""
    faulty = [entry for entry in entries if entry.fault]
    warnings = [f"ignoring {_name(e)} in {path}: {e.fault}" for e in faulty[:_MOST_FAULTS_SHOWN]]
    if len(faulty) > _MOST_FAULTS_SHOWN:
        warnings.append(f"and {len(faulty) - _MOST_FAULTS_SHOWN} more")
    for warning in warnings:
        print(f"levada: {visible(warning)}", file=sys.stderr)
    return len(faulty)


def _name(entry: _core.TuningEntry) -> str:
    place = place_of(entry.function, entry.file, (entry.first_line, entry.last_line))
    return f"{visible(entry.region[:_ID_LENGTH])} {place}"


def _size(size_class: int) -> str:
    return binary_size(1 << size_class).replace(".0", "")


def _date(entry: _core.TuningEntry) -> datetime.datetime:
    return datetime.datetime.fromtimestamp(entry.date, datetime.UTC)


def _steps(recipe: str | None) -> list[str]:
    return _core.describe_recipe(recipe) if recipe else []


def _indented(heading: str, details: Iterable[str], margin: str) -> str:
    return "\n".join([margin + heading, *(f"{margin}    {visible(line)}" for line in details)])
