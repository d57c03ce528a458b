"""Results as Markdown and CSV. The names in them are the user's, and stay text."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Sequence

from levada._measure.bench.axes import Label
from levada._measure.bench.records import CLOCKS, Figures, State

# An underscore within a word, and brackets that make no link, mean nothing to Markdown.
_MARKUP = re.compile(r"[\\`*<>|&~$#]|\](?=[(:])|(?<![^\W_])_|_(?![^\W_])")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r\n]")
_LEAST_POWER_SHOWN = 1 << 10


def escaped(text: str) -> str:
    visible = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    return _MARKUP.sub(r"\\\g<0>", visible)


def markdown_table(columns: Sequence[tuple[str, Sequence[str]]]) -> str:
    """Columns with nothing in them are left out."""
    kept = [[escaped(cell) for cell in (name, *cells)] for name, cells in columns if any(cells)]
    for column in kept:
        width = max(3, *map(len, column))
        column[:] = [cell.rjust(width) for cell in column]
        column.insert(1, ":".rjust(width, "-"))
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*kept, strict=True))


def in_seconds(time: float) -> str:
    return _scaled(time * 1e9, ("ns", "us", "ms", "s"))


def as_markdown(machine: str, states: Sequence[State]) -> str:
    groups = itertools.groupby(states, lambda state: state.benchmark)
    parts = [_section(name, list(group)) for name, group in groups]
    processes = max((len(state.runs) for state in states), default=0)
    over = f" over {processes} processes, and noise is between those" if processes > 1 else ""
    return "\n\n".join([*parts, f"Times are medians{over}. Machine: {escaped(machine)}."])


def as_csv(states: Sequence[State]) -> str:
    """A row for each state, in seconds, bytes and fractions."""
    axes = list(dict.fromkeys(name for state in states for name in state.axes))
    figures = [f"{clock}_{field}" for clock in CLOCKS for field in Figures._fields]
    own = ["processes", "elements", "bytes", *figures, "skipped", "notes"]
    titles = [f"axis {name}" if name in ("benchmark", *own) else name for name in axes]
    rows: list[list[object]] = [["benchmark", *titles, *own]]
    for state in states:
        row: list[object] = [state.benchmark, *map(state.axes.get, axes)]
        row += [len(state.runs), state.elements, state.bytes]
        for clock in CLOCKS:
            row += getattr(state, clock) or [None] * len(Figures._fields)
        rows.append([*row, state.skipped, " ".join(state.notes)])
    text = io.StringIO()
    csv.writer(text).writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def _inert(cell: object) -> object:
    """A spreadsheet would run some texts as formulas."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _section(name: str, states: list[State]) -> str:
    axes = dict.fromkeys(axis for state in states for axis in state.axes)
    columns = [(axis, _axis_cells([s.axes.get(axis, "") for s in states])) for axis in axes]

    def add(title: str, of: Sequence[Figures | None], field: str, show: Callable[..., str]) -> None:
        values = [getattr(figures, field, None) for figures in of]
        columns.append((title, ["" if value is None else show(value) for value in values]))

    # As in NVBench, rates are of the cold runs, and of the device's time where there is one.
    main = [state.device or state.cold or state.batch for state in states]
    add("Samples", [state.cold or state.batch for state in states], "samples", str)
    for clock in ("cold", "device", "batch"):
        figures = [getattr(state, clock) for state in states]
        add(clock.title(), figures, "time", in_seconds)
        add("Noise", figures, "noise", "{:.1%}".format)
    add("Elements/s", main, "elements_per_second", lambda n: _scaled(n, ("", "k", "M", "G", "T")))
    columns.append(("Bytes", ["" if s.bytes is None else _in_bytes(s.bytes) for s in states]))
    add("Bandwidth", main, "bandwidth", lambda rate: f"{_in_bytes(rate)}/s")
    add("Utilization", main, "utilization", "{:.1%}".format)

    notes = [[f"Skipped: {s.skipped}"] if s.skipped is not None else s.notes for s in states]
    numbers = {note: n for n, note in enumerate(dict.fromkeys(itertools.chain(*notes)), 1)}
    columns.append(("Notes", [", ".join(str(numbers[note]) for note in own) for own in notes]))
    listed = "\n".join(f"{number}. {escaped(note)}" for note, number in numbers.items())
    return "\n\n".join(filter(None, [f"## {escaped(name)}", markdown_table(columns), listed]))


def _axis_cells(labels: list[Label]) -> list[str]:
    powers = [n for n in labels if type(n) is int and n >= _LEAST_POWER_SHOWN and not n & (n - 1)]
    if len(powers) == len(labels):
        return [f"2^{power.bit_length() - 1}" for power in powers]
    return list(map(str, labels))


def _in_bytes(count: float) -> str:
    return _scaled(count, ("B", "kB", "MB", "GB", "TB"))


def _scaled(value: float, units: Sequence[str]) -> str:
    """With three digits, in units that are each 1000 times the last."""
    power = 0
    while value >= 999.5 and power + 1 < len(units):
        value, power = value / 1000, power + 1
    decimals = 0 if value >= 99.95 or value == 0 else 1 if value >= 9.995 else 2
    return f"{value:.{decimals}f} {units[power]}".rstrip()
