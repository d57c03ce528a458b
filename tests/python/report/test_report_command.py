"""`levada report`, and the files that it reads."""

import csv
import dataclasses
import io
import json
import math
import random
import shutil

import pytest
from traces import HOSTILE, SOURCE, VERSION_1, region, sample

from levada import _figures
from levada._command import main
from levada._measure import trace_file
from levada._measure.records import Span
from levada._measure.report import page, tables


@pytest.fixture
def path(tmp_path):
    trace_file.save(sample(), tmp_path / "run.json")
    return tmp_path / "run.json"


def test_it_prints_lines_and_writes_the_page_beside_the_trace(path, capsys):
    for _ in range(2):
        assert main(["report", str(path)]) == 0
    out, err = capsys.readouterr()
    rows = [" ".join(line.split()) for line in out.splitlines()]
    assert "2 600 ms 60% R1 b = a + 1" in rows
    assert "3 100 ms 10% 600 ms 60% R3 R1 c = b * b" in rows
    assert "R1 600 ms 60% 1 loop nest f.py:2–3" in rows
    assert "O1 900 ms 1 compilation f.py:1" in rows
    assert "run.html" in err
    assert "<h1>Profile of f</h1>" in path.with_suffix(".html").read_text()


def test_a_fused_region_is_never_split(path, capsys):
    assert main(["report", str(path), "--json", "--no-page"]) == 0
    report = json.loads(capsys.readouterr().out)
    times = {row["line"]: (row["own_seconds"], row["shared_seconds"]) for row in report["lines"]}
    assert times == {2: (0, 0.6), 3: (0.1, 0.6), 4: (0.2, 0), 5: (0.1, 0)}
    assert report["regions"][1]["bytes"] is None
    assert report["regions"][0]["bandwidth_utilization"] == 1.33
    assert not path.with_suffix(".html").exists()


def test_text_stays_text_in_each_table():
    lines = ['=cmd|"a,b"', "    -x", "@jit", "\x1b[2J\udc80\f" + HOSTILE]
    trace = sample(
        regions=(region(1.0, 1, 2, 3, 4, file="+f"),), sources={"+f": "\r\n".join(lines)}
    )
    rows = list(csv.DictReader(io.StringIO(tables.as_csv(trace))))
    assert {row["file"] for row in rows} == {"'+f", "f.py", ""}
    assert [row["source"] for row in rows[:4]] == [
        "'" + lines[0],
        "'-x",
        "'@jit",
        "�[2J��" + HOSTILE,
    ]
    assert [row["source"] for row in json.loads(tables.as_json(trace))["lines"][:4]] == lines
    assert b"\x1b" not in tables.as_text(trace).encode()


@pytest.mark.parametrize(
    ("time", "text"), [(0, "0 s"), (0.00099996, "1 ms"), (2.5e-8, "25 ns"), (4321.0, "4321 s")]
)
def test_times_are_rounded_before_their_unit_is_picked(time, text):
    assert _figures.seconds(time) == text


def test_it_replaces_no_file_of_the_users(path, capsys):
    path.with_suffix(".html").write_text("my notes")
    before = path.read_bytes()
    for extra, cause in [
        ([], "is not a report"),
        (["--output", str(path)], "would replace the trace"),
        (["--output", str(path.parent / "no" / "page.html")], "cannot be written"),
    ]:
        assert main(["report", str(path), *extra]) == 1
        assert cause in capsys.readouterr().err
    assert (path.read_bytes(), path.with_suffix(".html").read_text()) == (before, "my notes")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: "", "not whole JSON"),
        (lambda text: text[:-40], "not whole JSON"),
        (lambda text: "\udc89PNG", "not whole JSON"),
        (lambda text: "[" * 100_000, "recursion"),
        (lambda text: '{"traceEvents": []}', "not written by a profile"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "version 2"),
        (lambda text: text.replace('"calls": 1', '"calls": "1"'), "'calls' cannot be '1'"),
        (lambda text: text.replace('"seconds": 2.0', '"seconds": NaN'), "'seconds' cannot be nan"),
        (lambda text: text.replace('"flops": 1', '"flops": -1'), "negative"),
        (lambda text: text.replace('"flops": 1', '"flops": 1' + "0" * 400), "'flops' cannot be"),
        (lambda text: text.replace('"region": 3', '"region": 5'), "region that is not there"),
        (lambda text: text.replace('"program": null', '"program": 0'), "program that is not there"),
    ],
)
def test_a_damaged_or_foreign_file_gets_one_line(damage, cause, path, capsys):
    path.write_text(damage(path.read_text()), errors="surrogateescape")
    assert main(["report", str(path)]) == 1
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert cause in err and str(path) in err
    assert not path.with_suffix(".html").exists()


def test_a_missing_or_huge_file_is_refused(tmp_path, capsys):
    assert main(["report", str(tmp_path / "run.json")]) == 1
    assert "No such file" in capsys.readouterr().err
    with open(tmp_path / "run.json", "wb") as file:
        file.truncate(trace_file.MAX_BYTES + 1)
    assert main(["report", str(tmp_path / "run.json")]) == 1
    assert "limit of 1 GiB" in capsys.readouterr().err


def test_any_value_anywhere_is_refused_or_shown(path):
    def slots(value):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            if isinstance(value[key], (dict, list)):
                yield from slots(value[key])

    text, chance, shown = path.read_text(), random.Random(0), 0
    for _ in range(400):
        document = json.loads(text)
        holder, key = chance.choice(list(slots(document)))
        holder[key] = chance.choice([None, 0, -1, 1e-320, 9e29, 10**20, "", "\udc80", [], {}])
        path.write_text(json.dumps(document))
        try:
            trace = trace_file.load(path)
        except ValueError:
            continue
        for form in (tables.as_text, tables.as_csv, tables.as_json, page.render):
            assert form(trace).encode()
        shown += 1
    assert shown > 40


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_trace_comes_back_however_an_editor_saved_it(encoding, path):
    text = json.dumps(json.loads(path.read_text()), indent=1)
    path.write_text(text, encoding=encoding, newline="\r\n")
    assert trace_file.load(path) == sample()


def test_a_source_with_a_byte_order_mark_and_crlf_keeps_its_lines():
    saved = sample(sources={"f.py": "\ufeff" + SOURCE.replace("\n", "\r\n")})
    assert page.render(saved) == page.render(sample())


def test_events_still_nest_after_rounding(path):
    spans = (Span(0, "t", 0.4e-9, 2.4e-9), Span(1, "t", 0.6e-9, 1.6e-9))
    trace_file.save(sample(spans=spans), path)
    outer, inner = (e for e in json.loads(path.read_text())["traceEvents"] if e["ph"] == "X")
    assert outer["ts"] <= inner["ts"] and inner["ts"] + inner["dur"] <= outer["ts"] + outer["dur"]


def test_a_counter_that_is_not_a_number_is_saved_as_unknown(path):
    odd = dataclasses.replace(region(1.0, 1), counters={"ratio": math.nan})
    trace_file.save(sample(regions=(odd,), spans=()), path)
    assert trace_file.load(path).regions[0].counters == {"ratio": None}


def test_the_first_version_opens(tmp_path, capsys):
    trace = trace_file.load(VERSION_1)
    assert {one.kind for one in trace.regions} == {"host", "opencl", "transfer"}
    assert len(trace.spans) == sum(one.calls for one in trace.regions + trace.overheads)
    shutil.copy(VERSION_1, tmp_path / "old.json")
    assert main(["report", str(tmp_path / "old.json")]) == 0
    assert "gram = v @ v.T" in capsys.readouterr().out
    assert (tmp_path / "old.html").read_text().count('class="scroll drawing"') == len(
        trace.programs
    )
