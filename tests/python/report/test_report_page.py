"""The page, in Chromium."""

import dataclasses
import json
import random

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from traces import HOSTILE, VERSION_1, region, sample

import levada
from levada._measure import trace_file
from levada._measure.records import Ceiling, CompiledProgram, Span
from levada._measure.report import page


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path="/usr/bin/chromium")


@pytest.fixture
def visit(browser, tmp_path):
    """Opens some HTML, which must load nothing else and cause no error."""
    complaints, requests, file = [], [], tmp_path / "page.html"

    def open_tab(text, **options):
        file.write_text(text, encoding="utf-8")
        tab = browser.new_page(offline=True, **options)
        tab.on("pageerror", complaints.append)
        tab.on("console", lambda message: complaints.append(message.text))
        tab.on("request", lambda request: requests.append(request.url))
        tab.goto(file.as_uri())
        return tab

    yield open_tab
    for context in browser.contexts:
        context.close()
    assert (complaints, set(requests)) == ([], {file.as_uri()})


def test_unknown_figures_say_why_and_none_is_clamped(visit):
    tab = visit(page.render(sample()), java_script_enabled=False)
    assert "133% of memory" in tab.inner_text("#R1")
    assert "cycles is unavailable: there is no PMU" in tab.inner_text("#regions")
    assert tab.locator('#R2 .unknown[title="they are hidden"]').count() == 5
    assert "the flops are unknown: R2 R3" in tab.inner_text("#roofline")
    assert "Python fallback" in tab.inner_text("#overheads")


def test_pointing_at_a_region_marks_the_lines_that_share_it(visit):
    tab = visit(page.render(sample()))
    colors = "rows => rows.map(row => getComputedStyle(row).backgroundColor)"
    before = tab.eval_on_selector_all(".listing tbody tr", colors)
    tab.hover('#source [data-chip="R1"]')
    after = tab.eval_on_selector_all(".listing tbody tr", colors)
    assert [n for n in range(1, 6) if before[n - 1] != after[n - 1]] == [2, 3]


def test_a_region_at_its_ceiling_lies_on_that_line(visit):
    at_ceiling = region(1.0, 2, flops=10**10, bytes=10**10)
    below = region(2.0, 3, flops=10**10, bytes=10**10)
    tab = visit(page.render(sample(regions=(at_ceiling, below), spans=())))
    touches = """dots => dots.map(dot => [...document.querySelectorAll('.roof')].some(roof =>
        roof.isPointInStroke(new DOMPoint(dot.cx.baseVal.value, dot.cy.baseVal.value))))"""
    assert tab.eval_on_selector_all(".dot circle", touches) == [True, False]


def test_the_timeline_shows_each_regions_own_time_and_zooms(visit):
    tab = visit(page.render(sample()))
    stretches = """rows => rows.flatMap(row => { const box = row.getBBox();
        return [box.x, box.x + box.width].map(x => 2 * x / row.viewBox.baseVal.width) })"""
    assert tab.eval_on_selector_all(".canvas svg", stretches) == pytest.approx(
        [1.0, 1.6, 1.6, 1.8, 1.8, 1.9, 0.0, 0.9, 1.9, 2.0], abs=1e-3
    )
    width = tab.locator(".canvas").bounding_box()["width"]
    tab.check("#zoom16")
    assert tab.locator(".canvas").bounding_box()["width"] == pytest.approx(16 * width, abs=1)


def test_a_long_run_gives_a_small_page():
    chance = random.Random(0)
    regions = tuple(region(1.0, 2, calls=10**6) for _ in range(30))
    spans = tuple(
        Span(chance.randrange(30), "thread", n * 1e-5, chance.random() * 1e-5)
        for n in range(100_000)
    )
    text = page.render(sample(regions=regions, overheads=(), spans=spans))
    assert len(text) < 300_000
    assert "first 100,000 of 30,000,000 calls" in text and "all others" in text


def test_names_and_source_stay_text(visit):
    stored = json.loads(trace_file.load(VERSION_1).programs[0].stored)
    stored["functions"][0]["name"] = HOSTILE[-45:]
    odd = dataclasses.replace(
        region(1.0, 1, file=HOSTILE, name=HOSTILE, flops=1, bytes=1, notes=(HOSTILE,)),
        **dict.fromkeys(["function", "kind", "target", "level", "bound"], HOSTILE),
        bandwidth_utilization=0.5,
        counters={HOSTILE: None},
        unavailable={HOSTILE: HOSTILE},
    )
    trace = sample(
        machine=HOSTILE,
        regions=(odd,),
        overheads=(odd,),
        spans=(Span(0, HOSTILE, 0.0, 1.0),),
        ceilings=(Ceiling(HOSTILE, 0, HOSTILE, 0, 1e9), Ceiling(HOSTILE, 0, HOSTILE, 8, 1e9)),
        programs=(CompiledProgram(HOSTILE, HOSTILE, json.dumps(stored), ((HOSTILE, 1, HOSTILE),)),),
        sources={HOSTILE: HOSTILE},
    )
    tab = visit(page.render(trace), bypass_csp=True)
    assert tab.locator("script, img").count() == 0 and tab.evaluate("window.ran") is None
    assert tab.title() == f"Profile of {HOSTILE}"
    assert tab.text_content(".listing .code") == HOSTILE
    assert tab.get_attribute("#R1 .details .unknown", "title") == HOSTILE
    assert f"function f0: {HOSTILE[-45:]}" in tab.text_content(".drawing")
    assert all(HOSTILE in text for text in tab.locator("section").all_text_contents())


def test_a_real_profile_fits_a_phone_in_both_schemes_and_its_links_lead_somewhere(visit):
    tab = visit(page.render(trace_file.load(VERSION_1)), viewport={"width": 360, "height": 700})
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    ids = tab.eval_on_selector_all("[id]", "all => all.map(one => '#' + one.id)")
    links = tab.eval_on_selector_all("a[href]", "all => all.map(a => a.getAttribute('href'))")
    assert len(ids) == len(set(ids)) and set(links) <= set(ids)
    assert "R1: " in "".join(tab.locator(".drawing .region").all_text_contents())
    for scheme, paper in [("light", "rgb(255, 255, 255)"), ("dark", "rgb(20, 23, 28)")]:
        tab.emulate_media(color_scheme=scheme)
        expect(tab.locator("body")).to_have_css("background-color", paper)


def test_a_profile_shows_in_a_notebook_and_leaves_its_styles_alone(visit):
    with levada.profile() as profile:
        levada.jit(lambda x: (x * x).sum())(np.ones(1000))
    tab = visit(f"<!DOCTYPE html><meta charset=utf-8><h1>Notes</h1>{profile._repr_html_()}")
    expect(tab.locator("h1")).to_have_css("font-size", "32px")
    frame = tab.frame_locator("iframe")
    expect(frame.locator("#source")).to_contain_text("(x * x).sum()")
    frame.locator('nav a[href="#dataflow"]').click()
    expect(frame.locator("#dataflow h2")).to_be_in_viewport()


def test_the_page_survives_without_graphviz_or_with_a_broken_program(monkeypatch):
    monkeypatch.setenv("PATH", "")
    text = page.render(trace_file.load(VERSION_1))
    assert "apt install graphviz" in text and "Roofline plot" in text
    broken = sample(programs=(CompiledProgram("f", "cpu", "{", ()),))
    assert "its program cannot be read" in page.render(broken)
