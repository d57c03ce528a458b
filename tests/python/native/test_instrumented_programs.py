"""Profiles, captures, replay and tuning of programs that `--levada-instrument` has built."""

import json
import shutil
import sys

import numpy as np
import pytest
from native_builds import build_both, needs_drivers, run

from levada import _core
from levada._planning import planned_for
from levada._replay.entries import read_capture

pytestmark = needs_drivers

N, STEPS = 200, 6
SOURCE = r"""#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#define APART __attribute__((noinline))
struct body { double x, v; };

APART void diffuse(long n, int steps, double* u, double* v) {
  for (int t = 0; t < steps; t++) {
    for (long i = 1; i < n - 1; i++)
      for (long j = 0; j < n; j++) v[i * n + j] = 0.3 * (u[(i - 1) * n + j] + u[(i + 1) * n + j]);
    for (long i = 1; i < n - 1; i++)
      for (long j = 0; j < n; j++) u[i * n + j] = 0.7 * (v[(i - 1) * n + j] + v[(i + 1) * n + j]);
  }
}

/* A difference in the last bit of a product, a sine or a sum grows past any tolerance. */
APART void scramble(int n, double* u, double* sums) {
  for (int i = 0; i < n; i++) {
    double sum = 0;
    for (int j = 0; j < n; j++) sum += u[i * n + j] * 1.1;
    for (int k = 0; k < 80; k++) sum = 3.9 * sin(3 * sum) + 0.1;
    sums[i] = sum;
  }
}

APART void push(long n, struct body* bodies) {
  for (long i = 0; i < n; i++) bodies[i].x += 0.5 * bodies[i].v;
}

APART void some(long n, const int* wanted, double* x) {
  for (long i = 0; i < n; i++)
    if (wanted[i]) x[i] = x[i] * 3 + 1;
}

int main(int argc, char** argv) {
  volatile int size = 200;
  const int n = size;
  double *u = calloc(n * n, 8), *v = calloc(n * n, 8), *sums = calloc(n, 8);
  int* wanted = calloc(n * n, 4);
  double* half = mmap(0, n * n * 8, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(half, 16384 * 8, PROT_READ | PROT_WRITE);
  for (volatile int k = 0; k < n * n; k++) u[k] = k % 17 / 7.0, wanted[k] = k < 16384 && k % 3;
  diffuse(n, 6, u, v);
  diffuse(n, 6, u, v);
  scramble(n, u, sums);
  push(n * n / 2, (struct body*)u);
  some(n * n, wanted, half);
  for (volatile int k = 0; k < n; k++) printf("%a %a %a\n", u[k * n + 2], sums[k], half[k]);
  return argc > 1 ? 3 : 0;
}
"""
LINES = {"diffuse": 9, "scramble": 19, "push": 28, "some": 32}
_MAIN = "import sys; from levada._command import main; sys.exit(main())"


def levada(*arguments, **options):
    return run([sys.executable, "-c", _MAIN, *arguments], **options)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("instrumented")
    return build_both(folder, SOURCE, "--levada-instrument", miniature=False)


@pytest.fixture(scope="module")
def capture(pair):
    folder = pair.program.with_name("capture")
    pair.agree(env={"LEVADA_CAPTURE": str(folder)})
    return folder


def entry_of(folder, function):
    (entry,) = (each for each in read_capture(folder) if each.function == function)
    return entry


def test_unwatched_it_loads_nothing_more(pair):
    assert pair.agree().count("ran", LINES["scramble"]) == 1
    loaded = run([pair.program], env={"LD_DEBUG": "libs"}).stderr
    assert "libm.so" in loaded and "liblevada-full" not in loaded


def test_a_profile_names_regions_by_file_and_line_and_counts_their_work(pair, tmp_path):
    trace = tmp_path / "trace.json"
    done = levada("profile", "--json", "-o", trace, "-e", "task-clock", pair.program)
    regions = json.loads(done.stdout)["regions"]
    assert done.stderr == run([pair.reference]).stdout
    assert {region["file"] for region in regions} == {str(pair.program.with_name("source.c"))}
    assert {(r["function"], r["line"]) for r in regions} >= set(LINES.items())
    flops = sum(region["flops"] for region in regions if region["function"] == "diffuse")
    assert flops == 2 * STEPS * 2 * 2 * (N - 2) * N
    (push,) = (region for region in regions if region["function"] == "push")
    assert (push["calls"], push["flops"], push["bytes"]) == (1, N * N, 3 * 8 * N * N // 2)
    assert push["bandwidth_utilization"] > 0
    assert push["counters"]["task-clock"] or push["unavailable"]["task-clock"]


def test_the_variable_writes_a_trace_that_a_report_shows_by_line(pair, tmp_path):
    trace, page = tmp_path / "trace.json", tmp_path / "page.html"
    pair.agree(env={"LEVADA_PROFILE": str(trace)})
    assert any("source.c:28" in e["name"] for e in json.loads(trace.read_text())["traceEvents"])
    assert "bodies[i].x += 0.5 * bodies[i].v;" in levada("report", trace, "-o", page).stdout
    assert '<span class="keyword">for</span> (long i' in page.read_text()


def test_profile_gives_the_program_s_status_and_says_when_there_is_no_trace(pair, tmp_path):
    def profile(*command):
        return levada("profile", *command, cwd=tmp_path, check=False)

    assert profile(pair.program, "fail").returncode == 3
    done = profile(pair.reference)
    assert done.returncode == 2 and "--levada-instrument" in done.stderr


@pytest.mark.parametrize(
    ("variable", "value", "words"),
    [
        ("LEVADA_PROFILE", "/nowhere/trace.json", "there will be no profile"),
        ("LEVADA_EVENTS", "cycels", "there will be no profile"),
        ("LEVADA_CAPTURE", "hot,calls=some", '"calls=some" is no option'),
        ("LEVADA_CAPTURE", "hot,max_bytes=100", "is not captured"),
        ("LEVADA_CAPTURE", "hot,calls=7", "nothing is captured"),
    ],
)
def test_a_bad_setting_costs_a_warning_and_no_result(pair, tmp_path, variable, value, words):
    environment = {"LEVADA_PROFILE": "trace.json", variable: value}
    done = run([pair.program], env=environment, cwd=tmp_path)
    assert words in done.stderr and done.stdout == run([pair.reference]).stdout


def test_a_replay_agrees_even_where_the_last_bit_matters(capture):
    entries = json.loads(levada("replay", capture, "--json").stdout)["entries"]
    assert [entry["verdict"] for entry in entries] == ["agrees"] * len(LINES)


def test_a_capture_keeps_the_rules_of_c(capture):
    assert {(e.function, e.lines[0]) for e in read_capture(capture)} == set(LINES.items())
    assert entry_of(capture, "scramble").processor == (16, False, False, False)
    entry = entry_of(capture, "some")
    assert " as written" in str(entry.program)
    (output,) = (each for each in entry.outputs if each.stored.shape == [N * N])
    at = np.arange(N * N)
    np.testing.assert_array_equal(
        np.load(capture / output.stored.file), (at < 16384) & (at % 3 > 0)
    )


@pytest.mark.skipif(not _core.has_vector_math(), reason="there is no libmvec")
def test_a_replay_with_vector_math_would_differ(capture, tmp_path):
    shutil.copytree(capture, tmp_path / "loose")
    index = tmp_path / "loose/index.json"
    index.write_text(index.read_text().replace('"vector_math":false', '"vector_math":true'))
    done = levada("replay", tmp_path / "loose", "--only", "scramble", check=False)
    assert done.returncode == 1 and "differs" in done.stdout


def test_calls_are_chosen_by_number(pair, tmp_path):
    pair.agree(env={"LEVADA_CAPTURE": f"{tmp_path}/hot,scope=function,calls=1"})
    assert [(e.function, e.call, e.scope) for e in read_capture(tmp_path / "hot")] == [
        ("diffuse", 1, "function")
    ]


def test_tuning_tries_candidates_and_none_is_wrong(capture, tmp_path):
    done = levada(
        *("tune", capture, "--only", "scramble", "--budget", "5s", "--json"),
        env={"LEVADA_TUNING_DB": str(tmp_path / "tuning.db")},
    )
    (region,) = json.loads(done.stdout)["regions"]
    assert region["function"] == "scramble" and "wrong" not in json.dumps(region)


def store_winner(entry, database, size_class, *steps):
    with planned_for(entry.processor):
        machine = _core.machine_key("cpu")
    winner = _core.TuningEntry(
        region=entry.program.fingerprint(),
        machine=machine,
        size_class=size_class,
        recipe=json.dumps({"format": "levada-recipe", "version": 1, "steps": steps}),
        speedup=1.5,
        default_seconds=1.0,
        features="",
        function=entry.function,
        file=entry.file,
        first_line=1,
        last_line=1,
        date=0,
    )
    assert _core.TuningDatabase(str(database)).store(winner, None)


@pytest.mark.parametrize(("classes_off", "threads"), [(0, 1), (2, 3)])
def test_a_rebuild_follows_the_winner_at_its_size(
    capture, tmp_path, monkeypatch, classes_off, threads
):
    entry, database = entry_of(capture, "scramble"), tmp_path / "tuning.db"
    step = {"transformation": "use threads", "applies": False}
    store_winner(entry, database, _core.size_class(entry.bytes) + classes_off, step)
    monkeypatch.setenv("LEVADA_TUNING_DB", str(database))
    rebuilt = build_both(tmp_path, SOURCE, "--levada-instrument", miniature=False)
    assert rebuilt.said("tuned by a recipe from the tuning database", LINES["scramble"])
    assert rebuilt.agree().count("ran", LINES["scramble"]) == 1

    rebuilt.agree(env={"LEVADA_PROFILE": str(tmp_path / "trace.json")})
    recording = json.loads((tmp_path / "trace.json").read_text())["levada"]
    assert threads == max(
        load["threads"]
        for tally in recording["tallies"]
        for load in tally["sums"]["loads"]
        if json.loads(recording["programs"][tally["program"]])["name"] == "scramble"
    )


def test_a_plain_rebuild_follows_it_too(capture, tmp_path, monkeypatch):
    entry, database = entry_of(capture, "push"), tmp_path / "tuning.db"
    step = {"transformation": "vectorize", "applies": False}
    store_winner(entry, database, _core.size_class(entry.bytes), step)
    monkeypatch.setenv("LEVADA_TUNING_DB", str(database))
    rebuilt = build_both(tmp_path, SOURCE, miniature=False)
    assert rebuilt.said("tuned by a recipe from the tuning database", LINES["push"])
    assert rebuilt.agree(threads=1).count("ran", LINES["push"]) == 1


def test_a_static_program_runs_unrecorded(tmp_path):
    static = build_both(tmp_path, SOURCE, "--levada-instrument", "-static", miniature=False)
    assert static.agree(env={"LEVADA_PROFILE": str(tmp_path / "trace.json")}).ran > 0
