"""The docs' links, figures and generated parts. test_examples.py runs their code."""

import csv
import re
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def spans_of(page):
    return [span for token in tokens_of(page) for span in token.children or ()]


def links_of(page):
    addresses = (span.attrs.get("href") or span.attrs.get("src") for span in spans_of(page))
    return [address for address in addresses if address and "://" not in address]


def anchors_of(page):
    """As GitHub makes them."""
    tokens = tokens_of(page)
    titles = [
        "".join(span.content for span in title.children)
        for opening, title in zip(tokens, tokens[1:])
        if opening.type == "heading_open"
    ]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def is_sound(link, page):
    file, _, anchor = link.partition("#")
    target = page.parent / file if file else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


@each_page
def test_links_lead_somewhere(page):
    assert [link for link in links_of(page) if not is_sound(link, page)] == []


def test_a_broken_link_would_be_noticed():
    assert is_sound("docs/usage.md#looking-inside", PAGES[0])
    assert not any(is_sound(link, PAGES[0]) for link in ("docs/use.md", "docs/usage.md#x", "#x"))


@each_page
def test_paths_into_the_source_exist(page):
    code = [span.content for span in spans_of(page) if span.type == "code_inline"]
    pattern = r"(?<![\w/])(?:src|python|tests|benchmarks|examples|scripts|include|docs)/[\w./-]+"
    paths = re.findall(pattern, " ".join(code))
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_readme_leads_to_every_page():
    linked = {ROOT / link.partition("#")[0] for link in links_of(PAGES[0])}
    assert set(PAGES[1:]) - linked == set()


def test_the_chart_has_the_figures_of_the_pages():
    chart = (ROOT / "docs/headlines.svg").read_text()
    with open(ROOT / "docs/headlines.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == len(re.findall(r">[\d.]+x \w", chart)), "run `make docs`"
    for row in rows:
        figure = rf"(?<![\d.]){re.escape(row['speedup'])}(x|\*\*)"
        assert re.search(figure, (ROOT / "docs" / row["page"]).read_text()), row
        assert f">{row['speedup']}x {row['peer']}<" in chart, "run `make docs`"


def test_the_list_of_supported_functions_is_current():
    script = ROOT / "scripts/list_supported.py"
    page = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert page.stdout == (ROOT / "docs/supported.md").read_text(), "run `make docs`"
