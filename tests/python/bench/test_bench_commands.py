"""`levada bench`, `levada compare`, and their files."""

import csv
import dataclasses
import io
import json
import sys
from pathlib import Path

import pytest
from processes import write_script

from levada._command import main
from levada._measure.bench.records import State
from levada._measure.bench.results import Results, load

FIXTURE = Path(__file__).with_name("version1.json")
QUICK = ["--mode=batch", "--min-samples=2", "--min-time=0", "--no-profile"]
SCRIPT = """
    print("from the script")
    if __name__ == "__main__":
        levada.bench(np.sum, lambda N, T: np.ones(N, T), {"N": [4], "T": [np.int8]})
        levada.bench(np.sum, lambda: [1])
    """


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    """Gives stdout, or the one line of an error."""
    monkeypatch.chdir(tmp_path)
    write_script(tmp_path, SCRIPT)

    def run(*arguments, status=0):
        assert main(list(map(str, arguments))) == status
        run.out, run.err = capfd.readouterr()
        assert "Traceback" not in run.err
        return run.out if status < 2 else run.err.splitlines()[-1]

    return run


def test_a_script_is_run_with_overrides_and_reported_in_each_format(run):
    outputs = ["-o", "r.json", "-o", "r.csv", "-o", "r.md"]
    printed = run("bench", "script.py", "-a", "N[pow2]=[10:12:2]", "-a", "T=f4", *QUICK, *outputs)
    assert run.err == "from the script\n"  # and no progress bar
    results = load("r.json")
    assert [(state.benchmark, state.axes) for state in results.states] == [
        ("sum", {"N": 1024, "T": "float32"}),
        ("sum", {"N": 4096, "T": "float32"}),
        ("sum (2)", {}),
    ]
    assert printed == Path("r.md").read_text() == results._repr_markdown_() + "\n"
    assert "| 2^12 | float32 |" in printed
    row = list(csv.DictReader(Path("r.csv").read_text().splitlines()))[1]
    assert (row["N"], row["cold_time"]) == ("4096", "")
    assert float(row["batch_time"]) == results.states[1].batch.time


def test_listing_and_choosing(run):
    listed = json.loads(run("bench", "script.py", "--list", "--json"))
    assert listed == {"sum": {"N": [4], "T": ["int8"]}, "sum (2)": {}}
    [state] = json.loads(run("bench", "script.py", "-b", "sum (2)", "--json", *QUICK))["states"]
    assert state["benchmark"] == "sum (2)" and state["batch"]["samples"] == 2


def test_a_terminal_gets_a_progress_bar(run, monkeypatch):
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda self: True})()
    monkeypatch.setattr(sys, "stderr", terminal)
    assert "0/2" not in run("bench", "script.py", "-a", "N=[1,2]", *QUICK)
    assert "0/2" in terminal.getvalue()


def test_each_process_keeps_its_own_figures(run):
    printed = run("bench", "script.py", "--processes=2", "-a", "N=9", "--json", *QUICK)
    state = json.loads(printed)["states"][0]
    assert state["axes"]["N"] == 9 and len({one["process"] for one in state["runs"]}) == 2


@pytest.mark.parametrize("processes", [[], ["--processes=2"]])
def test_a_failure_loses_no_earlier_state(run, tmp_path, processes):
    write_script(tmp_path, "levada.bench(lambda n: 1 / n, lambda n: n, {'n': [1, 0]}, name='f')")
    error = run("bench", "script.py", "-o", "r.json", *QUICK, *processes, status=2)
    cause = "ZeroDivisionError: division by zero (in the benchmark f, at n=0)"
    assert error == f"levada: script.py:4: {cause}"
    assert [state.axes for state in load("r.json").states] == [{"n": 1}]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.py"], "missing.py: No such file"),
        (["empty.py"], "never calls levada.bench"),
        (["broken.py"], "SyntaxError"),
        (["dies.py", "--processes=1"], "ended early (status 0)"),
        (["script.py", "-a", "M=1"], "no axis 'M', only ['N', 'T']"),
        (["script.py", "-a", "N=x"], "cannot take 'x'"),
        (["script.py", "-a", "N=1", "-a", "N=2"], "given twice"),
        (["script.py", "-b", "other"], "no benchmark 'other'"),
        (["script.py", "-o", "r.txt"], "must end in .json"),
        (["script.py", "-o", "nowhere/r.json"], "cannot be written"),
        (["script.py", "--timeout=-1"], "timeout must be"),
        (["script.py", "--processes=0"], "1 or more"),
    ],
)
def test_bad_input_to_bench(run, arguments, cause):
    for name, text in {"empty": "", "broken": "(", "dies": "import os; os._exit(0)"}.items():
        Path(f"{name}.py").write_text(text)
    assert cause in run("bench", *arguments, *QUICK, status=2)


def test_names_stay_text(tmp_path):
    axes = {"=cmd": "@a|b\n[x](y)", "n": -1, "bytes": "_a_b"}
    results = Results("m", (State("<b>*x*", axes, skipped="-1+$2$"),))
    heading, _, titles, _, row, _, note, *_ = str(results).splitlines()
    assert heading == r"## \<b\>\*x\*" and note == r"1. Skipped: -1+\$2\$"
    assert r"| @a\|b\\n[x\](y) |" in row and r"\_a_b" in row
    results.save(tmp_path / "r.csv")
    with open(tmp_path / "r.csv", newline="") as file:
        titles, row = csv.reader(file)
    assert titles[1:4] == ["'=cmd", "n", "axis bytes"]
    assert (row[1], row[2], row[-2]) == ("'@a|b\n[x](y)", "-1", "'-1+$2$")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_version_1_opens(tmp_path, encoding):
    (tmp_path / "r.json").write_text(FIXTURE.read_text(), encoding, newline="\r\n")
    timed, skipped = load(tmp_path / "r.json").states
    assert (timed.benchmark, timed.axes, timed.bytes) == ("triad", {"N": 1000}, 24000)
    assert timed.cold == pytest.approx((2e-5, 1.8e-5, 0.005, 30, 5e7, 1.2e9, 0.05))
    assert skipped.skipped == "too large"


def stored(path, scale=1.0, machine=None, processes=slice(None), **changes):
    """The fixture's timed state, with other times."""
    results = load(FIXTURE)
    state, runs = results.states[0], []
    for one in state.runs[processes]:
        times = {name: scale * getattr(one.cold, name) for name in one.cold._fields[2:8]}
        runs.append(one._replace(cold=one.cold._replace(**times)))
    state = dataclasses.replace(state, runs=tuple(runs), **changes)
    Results(machine or results.machine, (state,)).save(path)
    return path


@pytest.mark.parametrize(
    ("scale", "verdict", "status"), [(1, "same", 0), (1.2, "slower", 1), (0.8, "faster", 0)]
)
def test_stored_results_are_compared(run, scale, verdict, status):
    assert f"1 {verdict}" in run("compare", FIXTURE, stored("new.json", scale), status=status)
    parts = [stored(f"{n}.json", scale, processes=slice(n, n + 1)) for n in range(3)]
    found = json.loads(run("compare", FIXTURE, "--to", *parts, "--json", status=status))
    assert found["verdict"] == verdict and found["rows"][0]["ratio"] == pytest.approx(scale)


def test_the_threshold_and_states_on_one_side(run):
    new = [stored("a.json", 1.2), stored("b.json", axes={"N": 5})]
    printed = run("compare", FIXTURE, "--to", *new, "--threshold=25")
    assert "1 same" in printed and "Only the new side has cold runs of triad (N=5)" in printed


def test_mismatched_results(run):
    def error(*arguments):
        return run("compare", FIXTURE, *arguments, status=2)

    assert "nothing in common" in error(stored("a.json", benchmark="other"))
    assert "--processes 5" in error(stored("a.json", processes=slice(1)))
    assert "--any-machine" in error(stored("a.json", machine="other"))
    assert "1 same" in run("compare", FIXTURE, "a.json", "--any-machine")
    assert "cannot be pooled" in error("a.json", "--to", FIXTURE)
    assert "given twice" in error(FIXTURE, "--to", FIXTURE)
    assert "one other script" in error("script.py")
    assert "for scripts" in error(FIXTURE, "-a", "N=1")
    assert "give two files" in error()
    assert "No such file" in error("missing.json")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:200], "not valid JSON"),
        (lambda text: "[" * 100_000, "nested too deeply"),
        (lambda text: '{"benchmarks": []}', "not written by `levada bench`"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "version 2"),
        (lambda text: text.replace('"median": 2e-05', '"median": NaN'), "'median' cannot be nan"),
        (lambda text: text.replace('"median": 2e-05', '"median": -1'), "impossible"),
        (lambda text: text.replace('"median"', '"middle"'), "median"),
        (lambda text: text.replace('"N": 1000', '"N": []'), "cannot be"),
    ],
)
def test_damaged_results(run, damage, cause):
    Path("bad.json").write_text(damage(FIXTURE.read_text()))
    error = run("compare", FIXTURE, "bad.json", status=2)
    assert error.startswith("levada: bad.json has no benchmark results") and cause in error


def test_two_scripts_run_in_interleaved_processes(run, tmp_path):
    for name, cost in {"old": 1, "new": 1.25}.items():
        script = f"""
            import time
            now = [0.0]
            time.perf_counter = lambda: now[0]  # so the verdict is certain
            print("{name}")
            levada.bench(lambda: now.append(now.pop() + {cost}))
            """
        write_script(tmp_path, script, f"{name}.py")
    printed = run("compare", "old.py", "new.py", "--processes=3", *QUICK, status=1)
    assert run.err.split() == ["old", "new", "new", "old", "old", "new"]
    assert "+25.0%" in printed and "3 + 3" in printed
