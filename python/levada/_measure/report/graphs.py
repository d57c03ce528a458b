"""The page's dataflow graphs, with the regions marked."""

import re

from levada import _core, _figures, _graphviz
from levada._measure.records import CompiledProgram, Trace
from levada._measure.report import words
from levada._measure.report.lines import Entry, time_of
from levada._measure.report.markup import MOST_ROWS, color, note
from levada._measure.report.words import escaped

_MOST_GRAPHS = 6
_MOST_LINKS = 20
_NODE_IDS = range(1 << 32)


def draw(trace: Trace, entries: list[Entry]) -> str:
    if not trace.programs:
        return note("The trace holds no program.")
    regions: list[list[Entry]] = [[] for _ in trace.programs]
    for entry in entries[: len(trace.regions)]:
        if entry.region.program is not None and (entry.region.node or 0) in _NODE_IDS:
            regions[entry.region.program].append(entry)
    longest = sorted(range(len(regions)), key=lambda number: -time_of(regions[number]))
    out = [
        note(
            "Control runs from the top down. Boxes are loops and branches, blue ones parallel. "
            "Arrays are blue, operations green and library calls violet. An arrow says which "
            "elements move."
        )
    ]
    for number in longest[:_MOST_GRAPHS]:
        program = trace.programs[number]
        try:
            body = _graph(program, regions[number], f"graph{number}-")
        except _graphviz.LayoutError as error:
            body = note(f"The graph is not drawn: {error}")
        except _core.Refusal as refusal:
            body = note(f"The graph is not drawn, since its program cannot be read: {refusal}")
        out.append(
            f"<details{' open' if number == longest[0] else ''}><summary>"
            f"<b>{escaped(program.function)}</b> for {escaped(program.target)}, "
            f"{_figures.seconds(time_of(regions[number]))} in its regions</summary>{body}</details>"
        )
    if rest := len(longest[_MOST_GRAPHS:]):
        out.append(note(f"Not drawn: {_figures.counted(rest, 'more program')}, with less time."))
    return "".join(out)


def _graph(program: CompiledProgram, regions: list[Entry], prefix: str) -> str:
    captions = [
        (
            region.node,
            words.printable(
                f"{label}: {_figures.seconds(region.time.total)} "
                f"in {_figures.counted(region.calls, 'call')}"
            ),
        )
        for label, region in regions[:MOST_ROWS]
        if region.node is not None
    ]
    stored = _core.Program.from_json(program.stored.encode(errors="replace"))
    svg = _graphviz.to_svg(_core.to_dot(stored, captions))
    # Graphviz escapes all text, so these patterns meet only its own markup.
    svg = re.sub(r"<!--.*?-->\n|<title>.*?</title>\n", "", svg)
    svg = re.sub(r'<g id="(?!node\d+_)[^"]*"', "<g", svg)
    links = []
    for entry in regions[:MOST_ROWS]:
        node = f"node{entry.region.node}_"
        svg = re.sub(
            rf'<g id="({node}\d+)" class="', rf'<g id="{prefix}\1" class="{color(entry)} ', svg
        )
        if f'<g id="{prefix}{node}0"' in svg:
            links.append(
                f'<a class="chip {color(entry)}" href="#{prefix}{node}0">{entry.label}</a>'
            )
    jumps = f'<p class="aside">Go to {" ".join(links[:_MOST_LINKS])}</p>' if links else ""
    return f'{jumps}<div class="scroll drawing" tabindex="0">{svg}</div>'
