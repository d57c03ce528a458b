"""The page's source with time per line, and the optimizer's remarks."""

import contextlib
import keyword
import re
import tokenize
from collections.abc import Iterable

from levada import _figures
from levada._measure.records import Trace
from levada._measure.report import words
from levada._measure.report.lines import Entry, Line, Sources, by_line, time_of, work_time
from levada._measure.report.markup import bar, chip, color, has_row, note
from levada._measure.report.words import Place, escaped

_CONTEXT = 4  # lines on each side of a timed one
_SHORT_FILE = 60  # lines, up to which all are shown
_LONGEST_LINE = 400
_MOST_CHIPS = 4
_MOST_TIMED_LINES = 2000
_MOST_REMARKS = 2000
_TOKEN_CLASSES = {
    tokenize.COMMENT: "comment",
    tokenize.STRING: "literal",
    tokenize.NUMBER: "literal",
}
_C_ENDINGS = (".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".hxx", ".C", ".inc", ".tcc")
_C_TOKENS = re.compile(
    r"(?P<comment>//.*|/\*(?s:.*?)(?:\*/|\Z))"
    r"""|(?P<literal>"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\b[0-9][\w.']*)"""
    r"|(?P<keyword>^ *#\w+|\b(?:break|case|const|continue|do|else|for|if|return|static|struct"
    r"|switch|template|while)\b)",
    re.MULTILINE,
)

Marks = list[tuple[int, int, str]]  # the columns and classes of a line's colored tokens


def source(trace: Trace, entries: list[Entry]) -> str:
    lines, sources, whole = by_line(entries), Sources(trace), work_time(entries)
    if not lines:
        return note("No time belongs to a source line.")
    longest = sorted(lines, key=lambda place: -time_of(lines[place].own + lines[place].shared))
    files: dict[str, list[int]] = {}
    for file, number in longest[:_MOST_TIMED_LINES]:
        files.setdefault(file, []).append(number)
    first_lines = {entry.label: entry.places[0] for entry in entries if entry.places}
    out = [
        note(
            "The lines of a region run as one loop and have one time. Each shows all of it as "
            "shared, so that column does not add up. Point at a label to see which lines share it."
        )
    ]
    for file, numbers in files.items():
        texts = [text[:_LONGEST_LINE].expandtabs() for text in sources.files.get(file, [])]
        marks = _c_marks(texts) if file.endswith(_C_ENDINGS) else _marks(texts)
        rows, previous = [], 0
        for number in _with_context(numbers, len(texts)):
            if previous and number != previous + 1:
                rows.append('<tr class="gap"><td colspan="5">⋯</td></tr>')
            previous, place = number, (file, number)
            text = (
                _colored(texts[number - 1], marks.get(number, [])) if number <= len(texts) else ""
            )
            line = lines.get(place, Line())
            anchors = "".join(
                f'<span id="source-{entry.label}"></span>'
                for entry in line.own + line.shared
                if first_lines[entry.label] == place and has_row(entry)
            )
            rows.append(_row(number, line, whole, anchors + text))
        out.append(
            f'<h3 class="file">{escaped(file)}</h3>'
            + ("" if texts else note("The trace does not hold the text of this file."))
            + '<div class="scroll"><table class="listing"><thead><tr><th>Own</th><th>Shared</th>'
            f"<th>In</th><th>Line</th><th></th></tr></thead><tbody>{''.join(rows)}</tbody></table></div>"
        )
    if len(lines) > _MOST_TIMED_LINES:
        out.append(
            note(f"Only the {_MOST_TIMED_LINES:,} slowest of {len(lines):,} lines are shown.")
        )
    return "".join(out)


def highlighting(entries: list[Entry]) -> str:
    """CSS that marks the lines of a region while its label is pointed at, or was followed."""
    return "".join(
        f'#source:has([data-chip="{label}"]:hover,#source-{label}:target) [data-in~="{label}"]'
        "{background:var(--mark)}"
        for label in [entry.label for entry in entries if entry.places and has_row(entry)][:50]
    )


def remarks(trace: Trace) -> str:
    found: dict[tuple[str, str], dict[Place, dict[str, None]]] = {}
    for program in trace.programs:
        for file, line, text in program.remarks:
            places = found.setdefault((program.function, program.target), {})
            places.setdefault((file, line), {})[text] = None
    if not found:
        return note("The optimizer left no remarks.")
    sources, room = Sources(trace), _MOST_REMARKS
    out: list[str] = []
    for (function, target), places in found.items():
        rows = []
        for place in sorted(places):
            texts = list(places[place])[: max(room, 0)]
            room -= len(places[place])
            if texts:
                code = escaped((sources.at(place) or "").strip()[:_LONGEST_LINE])
                items = "".join(f"<li>{escaped(text)}</li>" for text in texts)
                rows.append(
                    f"<dt><span>{escaped(words.where([place]))}</span> <code>{code}</code></dt>"
                    f"<dd><ul>{items}</ul></dd>"
                )
        if rows:
            out.append(
                f"<details{' open' if len(out) < 2 else ''}><summary>"
                f"<b>{escaped(function)}</b> for {escaped(target)}</summary>"
                f'<dl class="remarks">{"".join(rows)}</dl></details>'
            )
    return "".join(out) + (note(f"{-room:,} more remarks are left out.") if room < 0 else "")


def _with_context(numbers: list[int], length: int) -> list[int]:
    shown = set(range(1, length + 1) if length <= _SHORT_FILE else [])
    for number in numbers:
        shown.update([number], range(max(1, number - _CONTEXT), min(length, number + _CONTEXT) + 1))
    return sorted(shown)


def _row(number: int, line: Line, whole: float, text: str) -> str:
    entries = line.own + line.shared
    labels = " ".join(entry.label for entry in entries)
    chips = "".join(map(chip, entries[:_MOST_CHIPS])) + (" …" if entries[_MOST_CHIPS:] else "")
    return (
        (f'<tr data-in="{labels}">' if labels else "<tr>")
        + f"{_time(line.own, whole, '')}{_time(line.shared, whole, 'striped')}<td>{chips}</td>"
        f'<td class="number">{number}</td><td class="code">{text}</td></tr>'
    )


def _time(entries: list[Entry], whole: float, classes: str) -> str:
    if not entries:
        return "<td></td>"
    time = time_of(entries)
    share = time / whole if whole else 0
    title = escaped(_figures.percent(share)) if whole else ""
    return (
        f'<td class="time {color(entries[0])}" title="{title}">'
        f"{_figures.seconds(time)}{bar(share, classes)}</td>"
    )


def _marks(texts: Iterable[str]) -> dict[int, Marks]:
    """Of as much of the text as reads as Python."""
    marks: dict[int, Marks] = {}
    lines = (words.printable(text) + "\n" for text in texts)
    with contextlib.suppress(tokenize.TokenError, SyntaxError):
        for kind, text, (first, start), (last, end), _ in tokenize.generate_tokens(
            lambda: next(lines, "")
        ):
            if name := "keyword" if keyword.iskeyword(text) else _TOKEN_CLASSES.get(kind):
                for row in range(first, last + 1):
                    columns = (
                        start if row == first else 0,
                        end if row == last else 8 * _LONGEST_LINE,
                    )
                    marks.setdefault(row, []).append((*columns, name))
    return marks


def _c_marks(texts: Iterable[str]) -> dict[int, Marks]:
    marks: dict[int, Marks] = {}
    whole, row, done = "\n".join(map(words.printable, texts)), 1, 0
    for token in _C_TOKENS.finditer(whole):
        row += whole.count("\n", done, token.start())
        done = token.start()
        column = done - whole.rfind("\n", 0, done) - 1
        for step, part in enumerate(token[0].split("\n")):
            start = 0 if step else column
            marks.setdefault(row + step, []).append(
                (start, start + len(part), str(token.lastgroup))
            )
    return marks


def _colored(text: str, marks: Marks) -> str:
    out, done = [], 0
    for start, end, name in marks:
        out.append(
            f'{escaped(text[done:start])}<span class="{name}">{escaped(text[start:end])}</span>'
        )
        done = end
    return "".join(out) + escaped(text[done:])
