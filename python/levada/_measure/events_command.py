"""`levada events`: the names that `levada.profile(events=[...])` takes."""

import argparse
import fnmatch
import json
from collections.abc import Sequence
from typing import Any

from levada import _core
from levada._escaping import as_text

Entry = dict[str, Any]
GPU_PREFIX = "cuda:::"


def add_commands(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = commands.add_parser(
        "events",
        help="list the hardware counters that a profile can read",
        description="Lists the events of this machine's CPU and CUDA devices, and why any cannot "
        "be read. A GPU's event is written cuda:::BASE[.SUBMETRIC][:stat=S][:device=N].",
    )
    subject = parser.add_mutually_exclusive_group()
    subject.add_argument(
        "pattern",
        nargs="?",
        type=as_text,
        metavar="PATTERN",
        help="a part of a name, or a whole name with * and ?; case does not matter",
    )
    subject.add_argument(
        "--resolve",
        type=as_text,
        metavar="NAME",
        help="check a name, and print its native name and the passes that it takes",
    )
    parser.add_argument(
        "--chip", type=as_text, help="use the metrics of a chip such as GH100, which needs no GPU"
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> int:
    chip = None if options.chip is None else _known_chip(options.chip)
    if options.resolve is not None:
        facts = _resolve(options.resolve, chip)
        lines = [f"{key:<12} {value}" for key, value in facts.items() if value]
    else:
        facts = _listing(options.pattern or "", chip)
        lines = _lines(facts)
    print(json.dumps(facts, indent=2) if options.json else "\n".join(lines))
    return 0


def _known_chip(written: str) -> str:
    chips = _core.known_chips()
    if written.upper() not in chips:
        raise _core.Refusal(
            f"CUPTI has no metrics for a chip {written!r}. The nearest valid name is "
            f"{_core.nearest_name(written, chips)}, among {', '.join(chips)}"
        )
    return written.upper()


def _resolve(name: str, chip: str | None) -> Entry:
    if not _core.is_gpu_event(name):
        native, obstacle = _core.probe_cpu_event(name)
        facts: Entry = {"name": name, "native": native, "passes": 1}
        facts["unavailable"] = obstacle or None
    else:
        if chip is None and (lack := _installed_chips()[1]):
            _core.event_combination(name)  # A fault in the name comes first.
            raise _core.Refusal(f"{lack}. With --chip GH100, say, no GPU is needed")
        facts = _core.resolve_gpu_metric(name, chip)
    return facts | {"combination": _core.event_combination(name)}


def _installed_chips() -> tuple[list[str], str | None]:
    """The chip of each device, or why there are none."""
    try:
        return _core.installed_chips(), None
    except _core.Refusal as refusal:
        return [], str(refusal)


def _listing(pattern: str, chip: str | None) -> Entry:
    installed, obstacle = _installed_chips()
    if chip is None:
        entries: list[Entry] = [
            {"name": name, "description": words} for name, words in _core.cpu_events()
        ]
        try:
            entries += _gpu_entries(installed, installed)
        except _core.Refusal as refusal:
            obstacle = str(refusal)
    else:
        entries, obstacle = _gpu_entries([chip], installed), None
    found = [entry for entry in entries if _matches(entry["name"], pattern)]
    if not found:
        raise _core.Refusal(_why_no_match(pattern, entries, obstacle))
    for entry in found:
        if "stats" not in entry:
            entry["unavailable"] = _core.probe_cpu_event(entry["name"])[1] or None
    return {"chip": chip, "events": found, "gpu_unavailable": obstacle}


def _gpu_entries(chips: Sequence[str], installed: Sequence[str]) -> list[Entry]:
    entries: dict[str, Entry] = {}
    for chip in dict.fromkeys(chips):
        devices = [number for number, other in enumerate(installed) if other == chip]
        for name, description, stats in _core.gpu_metrics(chip):
            entry = entries.setdefault(
                name, {"name": name, "description": description, "stats": stats, "devices": []}
            )
            entry["devices"] = sorted(entry["devices"] + devices)
    return list(entries.values())


def _matches(name: str, pattern: str) -> bool:
    name, pattern = name.lower(), pattern.lower().removeprefix("perf::")
    if not any(wildcard in pattern for wildcard in "*?["):
        return pattern in name
    return fnmatch.fnmatchcase(name.removeprefix(GPU_PREFIX), pattern.removeprefix(GPU_PREFIX))


def _why_no_match(pattern: str, entries: list[Entry], gpu_obstacle: str | None) -> str:
    cause = f"no event matches {pattern!r}"
    if gpu_obstacle and _core.is_gpu_event(pattern):
        return f"{cause}: {gpu_obstacle}. With --chip GH100, say, no GPU is needed"
    if ":stat=" in pattern or ":device=" in pattern:
        return f"{cause}: names are listed without qualifiers. Check one with --resolve"
    names = {entry["name"].removeprefix(GPU_PREFIX): entry["name"] for entry in entries}
    nearest = names[_core.nearest_name(pattern.removeprefix(GPU_PREFIX), list(names))]
    return f"{cause}. The nearest valid name is {nearest}"


def _lines(listing: Entry) -> list[str]:
    lines = []
    # Most events that cannot be read share one reason, which is given once.
    notes: dict[str, int] = {}
    for entry in listing["events"]:
        if "stats" in entry:
            devices = ", ".join(map(str, entry["devices"])) or "none on this machine"
            lines += [entry["name"], f"    {entry['description']}"]
            lines += [f"    :stat=    {', '.join(entry['stats'])}", f"    :device=  {devices}"]
        else:
            reason = entry["unavailable"]
            state = f"unavailable [{notes.setdefault(reason, len(notes) + 1)}]" if reason else "ok"
            lines.append(f"{entry['name']:<26} {state:<16} {entry['description']}")
    footer = [f"[{number}] {reason}" for reason, number in notes.items()]
    if listing["gpu_unavailable"]:
        footer.append(f"No GPU's events: {listing['gpu_unavailable']}. See --chip.")
    return [*lines, "", *footer] if footer else lines
