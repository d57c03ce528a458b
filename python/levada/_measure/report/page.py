"""A trace as one HTML page, which has no scripts and loads nothing."""

import html
from importlib import resources

from levada._measure.records import Trace
from levada._measure.report import graphs, listing, roofline, summary, timeline
from levada._measure.report.lines import entries_of
from levada._measure.report.words import escaped

# How every page starts, so that one can be told from a file of the user's.
OPENING = '<!DOCTYPE html>\n<html lang="en" class="levada-report">'


def render(trace: Trace) -> str:
    return _page(trace, head="")


def for_notebook(trace: Trace) -> str:
    """In a frame, which keeps its styles and the notebook's apart."""
    # Without a base of its own, a frame's links to its parts would lead to the notebook's address.
    page = _page(trace, head='<base href="about:srcdoc">')
    return (
        '<div style="height:40em;resize:vertical;overflow:hidden;padding-bottom:10px">'
        '<iframe sandbox="" title="Levada profile" style="width:100%;height:100%;border:0" '
        f'srcdoc="{html.escape(page)}"></iframe></div>'
    )


def _page(trace: Trace, head: str) -> str:
    entries = entries_of(trace)
    sections = {
        "Regions": summary.regions(trace, entries),
        "Overheads": summary.overheads(trace, entries),
        "Source": listing.source(trace, entries),
        "Roofline": roofline.plots(trace, entries),
        "Timeline": timeline.draw(trace, entries),
        "Remarks": listing.remarks(trace),
        "Dataflow": graphs.draw(trace, entries),
    }
    functions = list(dict.fromkeys(filter(None, (entry.region.function for entry in entries))))
    subject = ", ".join(functions[:3]) + (
        f" and {len(functions) - 3} more" if functions[3:] else ""
    )
    title = escaped(f"Profile of {subject}" if subject else "Profile")
    style = resources.files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    links = "".join(f'<a href="#{name.lower()}">{name}</a>' for name in sections)
    body = "\n".join(
        f'<section id="{name.lower()}"><h2>{name}</h2>{content}</section>'
        for name, content in sections.items()
    )
    return f"""{OPENING}
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>{head}
<style>{style}{listing.highlighting(entries)}</style>
</head>
<body>
<nav><div><b>Levada</b>{links}</div></nav>
<main>
<header><h1>{title}</h1><p class="machine">{escaped(trace.machine)}</p>
{summary.overview(trace, entries)}</header>
{body}
</main>
</body>
</html>
"""
