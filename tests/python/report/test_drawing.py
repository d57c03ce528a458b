"""Pictures of programs, and `levada show`."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import levada
from levada import _core, _doctor, _graphviz
from levada._command import main

EVERY_NODE = Path(__file__).parents[2] / "ir/version1.json"


def texts(svg):
    return [one.text.strip() for one in ElementTree.fromstring(svg).findall(".//{*}text")]


@pytest.fixture(scope="module")
def program():
    return levada.jit(lambda a, b: np.sqrt(a[1:] - b[:-1])).program(np.ones(100), np.ones(100))


def test_arrays_flow_through_tasklets_in_a_loop_with_its_schedule(program):
    dot = _core.to_dot(program._program, [])
    labels = dict(re.findall(r'^(n\d+) \[label="(?:c\d+: )?(.*?)\\n"', dot, re.M))
    flows = re.findall(r'^(n\d+) -> (n\d+)(?: \[label=" (.*)"\])?$', dot, re.M)
    found = {(labels[a], labels[b], re.sub(r"s\d+", "i", memlet)) for a, b, memlet in flows}
    minus = "subtract(a, b)"
    assert {("a", minus, "a [i + 1]"), ("b", minus, "b [i]"), (minus, "sqrt", "")} < found
    assert any(
        re.fullmatch(r"#\d+ · test_drawing.py:\d+ · vector threads", text)
        for text in texts(program._repr_svg_())
    )


def test_a_long_program_is_summarized_but_keeps_its_regions(program):
    stored = json.loads(program._program.to_json())
    nodes = stored["functions"][0]["body"]["nodes"]
    place = next(n for n, node in enumerate(nodes) if node["kind"] == "map")
    nodes[place:place] = [nodes[place] | {"id": 1000 + n} for n in range(3000)]
    stored["next_node"] = 4000
    long = _core.Program.from_json(json.dumps(stored).encode())
    dot = _core.to_dot(long, [(3500, "the slow one")])
    assert 450 < dot.count("class=") <= 500
    drawn = texts(_graphviz.to_svg(dot))
    assert "the slow one" in drawn and "sqrt" in drawn
    summarized = sum(int(n) for n in re.findall(r"statements?, (\d+) loop", dot))
    assert summarized + sum(text.startswith("map ") for text in drawn) == 3001


def test_show_prints_and_draws_every_kind_of_node(tmp_path, capsys):
    assert main(["show", str(EVERY_NODE)]) == 0
    assert capsys.readouterr().out == EVERY_NODE.with_suffix(".txt").read_text()
    assert main(["show", str(EVERY_NODE), "--json"]) == 0
    again = _core.Program.from_json(capsys.readouterr().out.encode())
    assert str(again) == EVERY_NODE.with_suffix(".txt").read_text()
    for name in ("a.svg", "a.dot"):
        assert main(["show", str(EVERY_NODE), "--output", str(tmp_path / name)]) == 0
    assert (tmp_path / "a.dot").read_text().startswith("digraph")
    words = {text.split()[0] for text in texts((tmp_path / "a.svg").read_text())}
    assert {"map", "reduce", "for", "while", "if", "break", "return", "matrix", "call"} <= words


def test_show_says_what_is_wrong(tmp_path, capsys):
    (tmp_path / "other.json").write_text('{"traceEvents": []}')
    for arguments, cause in [
        ([tmp_path / "none.json"], "No such file"),
        ([tmp_path / "other.json"], "other.json: "),
        ([EVERY_NODE, "-o", tmp_path / "a.png"], "must end in .svg or .dot"),
    ]:
        assert main(["show", *map(str, arguments)]) == 1
        error = capsys.readouterr().err
        assert cause in error and error.count("\n") == 1


def test_without_graphviz_all_say_how_to_get_it(program, tmp_path, monkeypatch, capsys):
    assert _doctor._drawing().status == "ok"
    monkeypatch.setenv("PATH", "")
    assert "apt install graphviz" in _doctor._drawing().remedy
    with pytest.warns(UserWarning, match="apt install graphviz"):
        assert program._repr_svg_() is None
    assert main(["show", str(EVERY_NODE), "-o", str(tmp_path / "a.svg")]) == 1
    assert "apt install graphviz" in capsys.readouterr().err
    assert not (tmp_path / "a.svg").exists()
