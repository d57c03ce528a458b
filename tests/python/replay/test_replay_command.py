"""`levada replay`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from edited_captures import capture_of, editing_entry, editing_program, first_entry

import levada
from levada._command import main

VERSION_1 = Path(__file__).with_name("version1")


@pytest.fixture
def replay(capsys, monkeypatch):
    monkeypatch.delenv("LEVADA_TARGET", raising=False)

    def run(*arguments, status=0):
        found = main(["replay", *map(str, arguments)])
        output = "".join(capsys.readouterr())
        assert found == status, output
        return json.loads(output) if "--json" in arguments else output

    return run


def smooth(u, steps):
    for _ in range(steps):
        u[1:-1] = (u[:-2] + u[2:]) / 2


def pick(a, where):
    return a[where]


@pytest.fixture
def folder(tmp_path):
    return capture_of(tmp_path / "my capture", smooth, np.arange(40.0) ** 2, 5)


@pytest.mark.parametrize("target", ["cpu", "opencl"])
def test_version_one_still_replays(replay, monkeypatch, target):
    monkeypatch.setenv("_LEVADA_OFFLOAD_THRESHOLD", "0")
    found = replay(VERSION_1, "--target", target, "--json")
    assert found["agrees"] and {entry["function"] for entry in found["entries"]} == {
        "relax",
        "pick",
    }
    for entry in found["entries"]:
        assert (entry["verdict"], entry["target"]) == ("agrees", target) and entry["seconds"] > 0


def test_a_moved_capture_agrees(replay, folder, tmp_path):
    first, last = replay(shutil.move(folder, tmp_path / "ailleurs é")).splitlines()
    assert "0  smooth test_replay_command.py:" in first and "cpu  agrees" in first
    assert first.endswith("s") and last == "1 of 1 agree with the capture."


def test_a_difference_says_where_and_how_large(replay, folder):
    path = folder / first_entry(folder)["outputs"][0]["file"]
    edited = np.load(path)
    edited[7] += 0.25
    np.save(path, edited)
    output = replay(folder, status=1)
    assert "`u` differs in 1 of 40 elements; [7] is 54.0 in the replay and 54.25 in the" in output
    assert "off by 0.25" in output


def test_an_exception_is_replayed(replay, tmp_path):
    with pytest.raises(IndexError):
        capture_of(tmp_path, pick, np.ones(9), np.arange(10))
    replay(tmp_path)
    with editing_entry(tmp_path) as entry:
        entry["raises"] = "KeyError"
    assert "raised IndexError (index 9 is out" in replay(tmp_path, status=1)
    np.save(tmp_path / entry["inputs"][1]["file"], np.zeros(10, int))
    assert "the replay returned, but the capture raised KeyError" in replay(tmp_path, status=1)


def without_checks(part):
    if isinstance(part, list):
        kept = [item for item in part if not (isinstance(item, dict) and "failure" in item)]
        return list(map(without_checks, kept))
    return {k: without_checks(item) for k, item in part.items()} if isinstance(part, dict) else part


def test_a_crash_is_reported_and_the_other_entries_run(replay, tmp_path):
    def look_up(a, where):
        return a[where[0]]

    with levada.capture(tmp_path, scope="function"):
        levada.jit(look_up)(np.ones(9), np.arange(9))
        levada.jit(smooth)(np.ones(9), 5)
    with editing_program(tmp_path) as program:
        program.update(without_checks(program))
    np.save(tmp_path / first_entry(tmp_path)["inputs"][1]["file"], np.full(9, 1 << 55))
    crashed, other = replay(tmp_path, "--json", status=1)["entries"]
    assert (crashed["verdict"], other["verdict"]) == ("fails", "agrees")
    assert "crashed (Segmentation fault)" in crashed["error"]
    assert [e["number"] for e in replay(tmp_path, "--only", "smooth", "--json")["entries"]] == [1]
    assert "choose one with --only" in replay(tmp_path, "--save-recipe", tmp_path / "r", status=2)


def test_a_run_that_does_not_end_is_stopped(replay, folder):
    with editing_entry(folder) as entry:
        entry["inputs"][1]["value"] = 2**31 - 1
    assert "stopped at the time limit of 1 s" in replay(folder, "--timeout", 1, status=1)


def test_a_recipe_is_saved_and_played(replay, folder, tmp_path):
    path = tmp_path / "recipe.json"
    replay(folder, "--save-recipe", path)
    assert "not followed" not in replay(folder, "--recipe", path)
    recipe = json.loads(path.read_text())
    recipe["steps"].append({"transformation": "go faster"})
    path.write_text(json.dumps(recipe, indent=1), encoding="utf-8-sig", newline="\r\n")
    [objection] = replay(folder, "--recipe", path, "--json")["entries"][0]["objections"]
    assert "go faster" in objection


def test_what_cannot_be_read_exits_with_two(replay, folder, tmp_path):
    index = folder / "index.json"
    before = index.read_bytes()
    for arguments, cause in [
        ([tmp_path / "nothing"], "cannot open the capture"),
        ([folder, "--target", "gpu"], "target must be 'cpu'"),
        ([folder, "--target", "opencl:99"], "refused"),
        ([folder, "--only", "7"], "--only 7 names no entry: the capture has 1"),
        ([folder, "--timeout", "nan"], "--timeout must be"),
        ([folder, "--recipe", tmp_path / "nothing"], "No such file"),
        ([folder, "--recipe", index], 'must be "levada-recipe"'),
        ([folder, "--save-recipe", index], "a part of the capture"),
        ([folder, "--save-recipe", tmp_path / "no" / "r.json"], "a folder that exists"),
    ]:
        assert cause in replay(*arguments, status=2)
    assert index.read_bytes() == before


def test_control_characters_do_not_reach_the_terminal(replay, folder):
    with editing_entry(folder) as entry:
        entry.update(function="f\x1b[2J\n", file="\x9b\u202e.py")
        entry["outputs"][0]["name"] = "\x07"
    np.save(folder / entry["outputs"][0]["file"], np.zeros(40))
    output = replay(folder, status=1) + replay(folder, "--only", "g", status=2)
    assert r"f\x1b[2J\n \x9b\u202e.py" in output and r"`\x07` differs" in output
    assert output.replace("\n", "").isprintable()
