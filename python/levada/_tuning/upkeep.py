"""Listing, sharing and forgetting winners."""

import json
import os
from collections.abc import Sequence

from levada import _core
from levada._figures import counted
from levada._tuning import wording
from levada._tuning.regions import is_named

Names = Sequence[str] | None


def show(database: _core.TuningDatabase, only: Names, as_json: bool) -> None:
    entries = [entry for entry in database.entries() if _is_chosen(entry, only)]
    entries.sort(key=lambda e: (e.machine, e.function, e.first_line, e.region, e.size_class))
    if as_json:
        winners = [wording.entry_as_plain(entry) for entry in entries]
        print(json.dumps({"database": database.path, "winners": winners}, indent=2))
        return
    usable = sum(not entry.fault for entry in entries)
    print(f"{counted(usable, 'winner')} in {wording.visible(database.path)}")
    machine = None
    for entry in entries:
        if entry.machine != machine:
            machine = entry.machine
            print(f"\n{wording.visible(machine)}")
        print(wording.entry_as_text(entry))


def export(database: _core.TuningDatabase, path: str, only: Names, as_json: bool) -> None:
    """What a shared file already has is not lost."""
    if not path:
        raise _core.Refusal("--export needs the name of a file")
    _copy([database], _core.TuningDatabase(path), only, as_json)


def merge(database: _core.TuningDatabase, paths: Sequence[str], only: Names, as_json: bool) -> None:
    for path in paths:
        if not os.path.exists(path):
            raise _core.Refusal(f"cannot read the tuning database {path}: there is no such file")
    _copy([_core.TuningDatabase(path) for path in paths], database, only, as_json)


def forget(database: _core.TuningDatabase, names: Sequence[str], as_json: bool) -> None:
    entries = database.forget(lambda entry: _is_chosen(entry, names))
    if as_json:
        forgotten = [wording.entry_as_plain(entry) for entry in entries]
        print(json.dumps({"database": database.path, "forgotten": forgotten}, indent=2))
        return
    print(f"Removed {counted(len(entries), 'winner')} from {wording.visible(database.path)}")
    for entry in entries:
        print(wording.entry_as_text(entry))


def _copy(
    sources: Sequence[_core.TuningDatabase], to: _core.TuningDatabase, only: Names, as_json: bool
) -> None:
    incoming, unreadable = [], 0
    for source in sources:
        entries = [entry for entry in source.entries() if _is_chosen(entry, only)]
        unreadable += wording.warn_of_faults(entries, source.path)
        incoming += [entry for entry in entries if not entry.fault]
    added, replaced, kept = to.merge(incoming)
    if as_json:
        counts = {"added": added, "replaced": replaced, "kept": kept, "unreadable": unreadable}
        print(json.dumps({"database": to.path, **counts}, indent=2))
    else:
        print(f"{wording.visible(to.path)}: {added} added, {replaced} replaced, {kept} kept")


def _is_chosen(entry: _core.TuningEntry, names: Names) -> bool:
    lines = entry.first_line, entry.last_line
    return not names or is_named(names, entry.function, lines, entry.region)
