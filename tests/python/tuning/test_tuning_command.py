"""`levada tune` on databases, and on a real capture."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from simulation import entry, recipe_of, step

import levada
from levada import _core, _doctor
from levada._command import main
from levada._replay.entries import read_capture
from levada._tuning.command import _seconds

DEEP = recipe_of(step("tile time", 0, True, depth=16))
SHALLOW = recipe_of(step("tile time", 0, True, depth=2))


@pytest.fixture(autouse=True)
def database(tmp_path, monkeypatch):
    monkeypatch.setenv("LEVADA_TUNING_DB", str(tmp_path / "mes données" / "tuning.db"))
    monkeypatch.chdir(tmp_path)
    return _core.TuningDatabase()


@pytest.fixture
def tune(capsys):
    def run(*arguments, status=0):
        assert main(["tune", *map(str, arguments)]) == status
        output, errors = capsys.readouterr()
        return json.loads(output) if "--json" in arguments else output + errors

    return run


def edit(database, sql):
    with sqlite3.connect(database.path) as file:
        file.execute(sql)
    file.close()


def smooth(u, steps):
    for _ in range(steps):
        u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuning") / "capture"
    with levada.capture(folder):
        levada.jit(smooth)(np.random.default_rng(0).random((100, 120)), 10)
    return folder


@pytest.mark.parametrize(
    ("text", "seconds"), [("60s", 60), ("90", 90), ("1.5h", 5400), (" 2 MIN", 120), (".5m", 30)]
)
def test_budgets(text, seconds):
    assert _seconds(text) == seconds


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "is required"),
        (["here", "--list"], "not allowed with"),
        (["--list", "--budget", "5s"], "for tuning a capture"),
        (["here", "--target", "tpu"], "must be 'cpu'"),
        *((["here", "--budget", x], "is not a time") for x in ("0", "1,5m", "nan", "5ms", "999h")),
    ],
)
def test_usage(arguments, words, capsys):
    with pytest.raises(SystemExit) as caught:
        main(["tune", *arguments])
    assert caught.value.code == 2
    assert words in capsys.readouterr().err


def test_a_database_of_version_1_still_opens(tune, database):
    old = shutil.copy(Path(__file__).with_name("version1.db"), "old.db")
    assert tune("--merge", old, "--json")["added"] == 1
    [winner] = tune("--list", "--json")["winners"]
    assert winner == {
        "function": "smooth",
        "file": "/home/me/heat.py",
        "lines": [14, 17],
        "region": "a" * 32,
        "size_class": 20,
        "machine": "Some processor (1/2), 256-bit vectors, 8 threads",
        "default_seconds": 0.02,
        "speedup": 1.5,
        "date": "2023-11-14T22:13:20+00:00",
        "steps": ["tile time at loop 0: depth 16"],
        "recipe": json.loads(DEEP),
    }
    assert "smooth (heat.py:14-17), 1 MiB: 1.50x, 20.0 ms to 13.3 ms, 2023-11-14" in tune("--list")


def test_looking_creates_nothing(tune, tmp_path):
    assert "0 winners" in tune("--list")
    assert "0 winners" in tune("--forget", "*")
    assert _doctor._tuning().status == "ok"
    assert "no such file" in tune("--merge", "absent.db", status=2)
    assert "absent" in tune("absent", status=2)
    assert not list(tmp_path.iterdir())


def test_a_team_shares_through_one_file(tune, database):
    team = _core.TuningDatabase("file:team.db?mode=memory")  # a name, and no URI
    team.merge([entry(DEEP, 2), entry(DEEP, 1.1, size_class=21), entry(DEEP, size_class=22)])
    database.merge([entry(SHALLOW), entry(SHALLOW, size_class=21), entry(DEEP, region="b" * 32)])
    assert "1 added, 1 replaced, 1 kept" in tune("--export", team.path)
    assert "1 added, 1 replaced, 2 kept" in tune("--merge", team.path)
    assert "0 added, 0 replaced, 8 kept" in tune("--merge", team.path, database.path)
    for each in (team, database):
        assert [winner.recipe for winner in each.entries()] == [DEEP, SHALLOW, DEEP, DEEP]
    assert os.path.exists(team.path)
    assert tune("--export", "part.db", "--only", "bbbbbbbb", "--json")["added"] == 1


def test_a_bad_file_among_those_merged_leaves_all_as_it_was(tune, database):
    _core.TuningDatabase("good.db").store(entry(DEEP), None)
    Path("notes.txt").write_text("mine")
    assert "notes.txt: it is not an SQLite" in tune("--merge", "good.db", "notes.txt", status=2)
    assert not database.entries()
    assert "cannot write" in tune("--export", "notes.txt", status=2)
    assert Path("notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "left"),
    [("*", ""), ("step_*", "c"), ("step_b", "ac"), ("step_a:15", "bc"), ("step_a:18", "abc")]
    + [("cccccccc", "ab"), ("c", "abc"), ("[c", "ab")],
)
def test_forgetting(tune, database, name, left):
    functions = {"a": "step_a", "b": "step_b", "c": "[c"}
    database.merge([entry(DEEP, region=k * 32, function=f) for k, f in functions.items()])
    assert len(tune("--forget", name, "--json")["forgotten"]) == 3 - len(left)
    assert "".join(winner.region[0] for winner in database.entries()) == left


def test_a_strangers_text_stays_text(tune, database):
    text = "\x1b[2J\n\udcff'; DROP TABLE winners; --"
    database.store(entry(DEEP, region=text, machine=text, function=text, file=text), None)
    assert all(line.isprintable() for line in tune("--list").split("\n"))
    assert tune("--list", "--json")["winners"][0]["function"] == text


def test_an_unreadable_entry_is_named_and_not_passed_on(tune, database):
    database.merge([entry(DEEP), entry(SHALLOW, function="other", size_class=3)])
    edit(database, "UPDATE winners SET recipe = '{' WHERE size_class = 3")
    assert "other (heat.py:14-17): cannot be read" in tune("--list")
    assert _doctor._tuning().status == "warning"
    assert "ignoring aaaaaaaaaaaa other" in tune("--export", "team.db")
    assert len(_core.TuningDatabase("team.db").entries()) == 1
    tune("--forget", "other")
    assert "winners: 1, of which 1" in _doctor._tuning().detail


def test_a_newer_database_is_named_before_any_search(tune, database, capture):
    database.store(entry(DEEP), None)
    edit(database, "PRAGMA user_version = 2")
    before = Path(database.path).read_bytes()
    for arguments in ([capture], ["--list"], ["--forget", "*"]):
        assert "format version 2" in tune(*arguments, status=2)
    assert "format version 2" in _doctor._tuning().detail
    assert Path(database.path).read_bytes() == before


def test_clearing_the_cache_leaves_it(database, monkeypatch):
    monkeypatch.setenv("LEVADA_CACHE_DIR", os.path.dirname(database.path))
    assert main(["cache"]) == 0
    database.store(entry(DEEP), None)
    assert main(["cache", "clear"]) == 0
    assert len(database.entries()) == 1


def test_the_stamp_follows_the_winners_of_its_regions(database):
    def stamp():
        return _core.tuning_stamp(["a" * 32], "cpu")

    database.merge([entry(DEEP, region="b" * 32), entry(DEEP, machine="another")])
    stamps = [stamp()]
    for winner in (entry(DEEP), entry(SHALLOW, 2), entry(DEEP, size_class=5)):
        database.store(winner, None)
        stamps.append(stamp())
    assert (stamps[0], len(set(stamps)), stamps[-1]) == ("", 4, stamp())


def test_writers_and_readers_at_once_lose_nothing(database):
    def work(number):
        database.store(entry(DEEP, size_class=number), None)
        assert _core.tuning_stamp(["a" * 32], "cpu")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(12)))
    assert [winner.size_class for winner in database.entries()] == list(range(12))


def test_a_writer_that_is_killed_leaves_it_whole(database):
    database.store(entry(DEEP), None)
    script = """if True:
        import os, sqlite3, sys
        file = sqlite3.connect(sys.argv[1])
        file.execute("PRAGMA cache_size = 1")
        file.execute("UPDATE winners SET speedup = 9, file = hex(zeroblob(300000))")
        os._exit(0)"""
    subprocess.run([sys.executable, "-c", script, database.path], check=True)
    assert "cut short" in _doctor._tuning().detail
    database.prepare_to_write()
    assert [winner.speedup for winner in database.entries()] == [1.5]


def test_only_must_name_something(tune, capture):
    assert "which has smooth" in tune(capture, "--only", "smoth", status=2)


def test_a_budget_is_proposed_for_what_was_skipped(tune, capture, monkeypatch):
    monkeypatch.setattr("levada._tuning.session._Costs.least_share", 500)
    output = tune(capture, "--budget", "100s")
    assert "it needs some 500 s" in output
    assert 1000 < int(re.search(r"try --budget (\d+)s", output)[1]) <= 1100


def test_a_real_capture_is_searched(tune, database, capture):
    report = tune(capture, "--budget", "6s", "--only", "smooth", "--json")
    [region] = report["regions"]
    [recorded] = read_capture(capture)
    assert region["region"] == recorded.program.fingerprint()
    assert region["default_seconds"] > 0
    # What it finds, and whether a busy machine leaves time for that, is not for a test to say.
    assert region["outcome"] in ("tuned", "default") or "budget" in region["notes"][-1]
    assert not region["candidates"].keys() & {"wrong", "failed"}
    stored = [json.loads(winner.recipe) for winner in database.entries()]
    assert stored == [region["recipe"]] * (region["outcome"] == "tuned")


@pytest.mark.parametrize(("presses", "status"), [(1, 0), (2, 130)])
def test_ctrl_c(database, capture, presses, status):
    script = f"""if True:
        import os, signal, sys
        from levada._command import main
        from levada._tuning.search import Search
        signal.signal(signal.SIGINT, signal.default_int_handler)
        attempt = Search._try
        def interrupted(*arguments):
            for _ in range({presses}):
                os.killpg(0, signal.SIGINT)
            return attempt(*arguments)
        Search._try = interrupted
        sys.exit(main(["tune", sys.argv[1], "--budget", "1h", "--json"]))"""
    command = [sys.executable, "-c", script, capture]
    run = subprocess.run(
        command, capture_output=True, text=True, start_new_session=True, timeout=99
    )
    assert (run.returncode, "Ctrl-C again" in run.stderr) == (status, True), run.stderr
    if presses == 1:
        report = json.loads(run.stdout)
        assert report["interrupted"]
        assert sum(report["regions"][0]["candidates"].values()) == 1
    assert not any(winner.fault for winner in database.entries())
