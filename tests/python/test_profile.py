"""What a profile records, and the ways to start one."""

import json
import subprocess
import sys
import threading
import time
import types

import numpy as np
import pytest
from processes import run_script

import levada
from levada import _core
from levada._measure import ceilings, trace_file


def two_passes(a):
    b = a - a.mean()
    return b @ b.T


def line_of(function, offset):
    return function.__code__.co_firstlineno + offset


def by_kind(regions, kind):
    return [region for region in regions if region.kind == kind]


def test_a_region_says_where_it_is_and_how_often_it_ran():
    compiled, a = levada.jit(two_passes), np.ones((300, 200))
    with levada.profile() as p:
        for _ in range(3):
            compiled(a)
    [product] = (region for region in p.regions if region.name == "matrix product")
    assert (product.file, product.line) == (__file__, line_of(two_passes, 2))
    assert (product.function, product.kind, product.target) == ("two_passes", "host", "cpu")
    assert (product.calls, product.flops) == (3, 3 * 300 * 301 * 200)  # one triangle
    assert 0 < product.time.min <= product.time.mean <= product.time.max < product.time.total
    assert product.bound in ("compute", "neither", product.level)
    assert product.flops_utilization > 0 and product.bandwidth_utilization > 0
    assert len({region.node for region in p.regions}) == len(p.regions) == 3
    assert [region.time.total for region in p.regions] == sorted(
        (region.time.total for region in p.regions), reverse=True
    )
    assert "matrix product" in str(p)


def test_code_outside_a_profile_has_no_probes_and_is_not_recorded():
    compiled, a = levada.jit(two_passes), np.ones((30, 20))
    with levada.profile() as p:
        compiled(a)
        assert "->enter_region" not in compiled.generated_code(a)
    compiled(a)
    assert {region.calls for region in p.regions} == {1}
    assert (compiled._specializer.count, compiled._profiling_specializer.count) == (1, 1)


def test_large_nests_in_a_loop_have_regions_of_their_own_and_small_ones_do_not():
    def steps(a, count):
        for _ in range(count):
            a -= a.mean()

    compiled = levada.jit(steps)
    for size, calls in ((100, [1]), (100_000, [1, 5, 5])):
        with levada.profile() as p:
            compiled(np.ones(size), 5)
        assert sorted(region.calls for region in p.regions) == calls
        assert sum(region.flops for region in p.regions) == pytest.approx(5 * 2 * size, abs=20)


def test_a_region_has_the_lines_that_were_fused_into_it_and_not_those_of_its_parts():
    def steps(a, count):
        for _ in range(count):
            b = a * a
            a -= b.sum()

    with levada.profile() as p:
        levada.jit(steps)(np.zeros(100_000), 2)
    found = sorted([line - line_of(steps, 0) for _, line in region.lines] for region in p.regions)
    assert found == [[1], [2, 3], [2, 3]]


def test_the_nests_of_a_function_that_recurses_have_regions():
    def halve(a):
        return a.sum() if len(a) < 100_000 else halve(a[::2] + a[1::2])

    with levada.profile() as p:
        levada.jit(halve, fallback="none")(np.ones(1 << 19))
    assert sum(region.flops or 0 for region in p.regions) >= (1 << 18) + (1 << 17)


@pytest.mark.filterwarnings("ignore::levada.FallbackWarning")
def test_fallback_and_compilation_show_and_no_time_counts_twice():
    def partly(a):
        b = np.sqrt(a) * 2 + a
        time.sleep(len({0.01}) * 0.01)
        return b.sum()

    with levada.profile() as p:
        levada.jit(partly, fallback="python", cache=False)(np.ones(100_000))
    [python] = by_kind(p.overheads, "python")
    assert python.lines == ((__file__, line_of(partly, 2)),)
    assert "sets are not supported" in python.notes[0]
    assert python.time.total >= 0.01
    assert by_kind(p.overheads, "compilation") and p.regions
    assert sum(region.time.total for region in p.regions + p.overheads) <= p._trace.seconds


def test_a_region_that_raises_is_timed_and_has_no_counts():
    def gather(a, places):
        for i in range(len(places)):
            a[i] = a[places[i]]

    with levada.profile() as p, pytest.raises(IndexError):
        levada.jit(gather)(np.ones(9), np.array([1, 2, 30, 4, 5]))
    assert [(region.calls, region.bytes, region.flops) for region in p.regions] == [(1, None, None)]
    assert "raised" in p.regions[0].notes[0]


def doubled(a):
    return a * 2


def test_a_long_run_keeps_all_its_sums_and_only_its_first_spans():
    compiled, a = levada.jit(doubled), np.ones(9)
    with levada.profile() as p:
        for _ in range(5000):
            compiled(a)
    [region] = p.regions
    assert (region.calls, region.flops) == (5000, 45_000)
    assert sum(span.region == 0 for span in p._trace.spans) == 1000


def test_the_calls_of_all_threads_are_recorded():
    compiled, a = levada.jit(doubled), np.ones(50_000)
    threads = [threading.Thread(target=lambda: [compiled(a) for _ in range(50)]) for _ in range(4)]
    with levada.profile() as p:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert [(region.calls, region.flops) for region in p.regions] == [(200, 200 * 50_000)]
    assert len({span.track for span in p._trace.spans}) == 4


def test_an_outer_profile_has_the_calls_of_an_inner_one():
    compiled, a = levada.jit(doubled), np.ones(9)
    with levada.profile() as outer:
        compiled(a)
        with levada.profile() as inner:
            compiled(a)
            assert outer.regions[0].calls == 2
        compiled(a)
    assert (outer.regions[0].calls, inner.regions[0].calls) == (3, 1)
    assert not _core.is_profiling()
    with pytest.raises(RuntimeError, match="only once"), inner:
        pass


def test_a_working_set_is_held_against_the_level_that_it_fits():
    first, second, _ = _core.cache_shares()
    compiled = levada.jit(doubled)
    for size, level in ((first // 4, "L1"), (second // 2, "L2")):
        with levada.profile() as p:
            compiled(np.ones(size // 16))
        [region] = p.regions
        level = "L1" if size <= first * region.threads else level  # each thread brings its own
        assert (region.level, region.working_set) == (level, size // 16 * 16)
        [ceiling] = (ceiling for ceiling in p._trace.ceilings if ceiling.name == level)
        needed = region.bytes / ceiling.rate
        assert region.bandwidth_utilization == pytest.approx(needed / region.time.total)


def test_a_region_that_only_reads_is_held_against_the_best_read():
    def total(a):
        return a.sum()

    with levada.profile() as p:
        levada.jit(total)(np.ones(1000))
    [ceiling] = (ceiling for ceiling in p._trace.ceilings if ceiling.working_set)
    assert ceiling.is_for_reads and p.regions[0].read_bytes == 8000


def test_a_ceiling_is_measured_once_and_a_share_is_never_clamped(tmp_path, monkeypatch):
    measured = []

    def host_bandwidth(*arguments):
        measured.append(arguments)
        return types.SimpleNamespace(value=1000.0, is_undisturbed=True)

    monkeypatch.setenv("LEVADA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(_core, "host_bandwidth", host_bandwidth)
    for _ in range(2):
        monkeypatch.setattr(ceilings, "_known", {})  # as in a new process
        assert ceilings.bandwidth("cpu", 1, 1 << 14).rate == 1000
    assert len(measured) == 1
    with levada.profile() as p:
        levada.jit(doubled)(np.ones(1 << 10))
    assert p.regions[0].bandwidth_utilization == pytest.approx(16.384 / p.regions[0].time.total)
    assert len(measured) == 3  # it seemed to be passed, and so was tried again


def test_a_ceiling_from_a_busy_machine_is_flagged_and_not_kept(tmp_path, monkeypatch):
    def host_bandwidth(*_):
        return types.SimpleNamespace(value=1e15, is_undisturbed=False)

    monkeypatch.setenv("LEVADA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(_core, "host_bandwidth", host_bandwidth)
    monkeypatch.setattr(ceilings, "_known", {})
    assert ceilings.is_disturbed(ceilings.bandwidth("cpu", 1, 1 << 14))
    assert _core.DiskCache.from_environment().entry_sizes() == []
    with levada.profile() as p:
        levada.jit(doubled)(np.ones(1 << 10))
    assert "the machine was busy" in p.regions[0].notes[0]


def test_a_bad_event_is_refused_before_anything_runs():
    with pytest.raises(ValueError, match="page-faults"):
        levada.profile(events=["page-fualts"])
    with pytest.raises(TypeError, match="string"):
        levada.profile(events=[3])


SCRIPT = """
import sys, levada, numpy as np

@levada.jit
def scale(a):
    return a * 2

print(__name__, sys.argv[1:], scale(np.ones(9)).sum())
"""


def levada_command(folder, *arguments):
    command = [
        sys.executable,
        "-c",
        "import sys; from levada._command import main; sys.exit(main())",
    ]
    return subprocess.run([*command, *arguments], cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("ending", "status", "said"),
    [
        ("", 0, ""),
        ("sys.exit(7)", 7, ""),
        ("raise KeyError('late')", 1, "KeyError: 'late'"),
        ("import os; os.kill(os.getpid(), 15); input()", 143, ""),
    ],
)
def test_the_command_profiles_a_script_however_it_ends(tmp_path, ending, status, said):
    (tmp_path / "job.py").write_text(SCRIPT + ending, encoding="utf-8-sig", newline="\r\n")
    done = levada_command(tmp_path, "profile", "job.py", "-o", "x")
    assert done.returncode == status and said in done.stderr and "runpy" not in done.stderr
    assert "__main__ ['-o', 'x'] 18.0" in done.stdout and "job.py:6 " in done.stdout
    trace = trace_file.load(tmp_path / "levada-trace.json")
    assert [region.flops for region in trace.regions] == [9]
    assert "a * 2" in trace.sources[str(tmp_path / "job.py")]


def test_the_command_prints_nothing_but_json_if_asked(tmp_path):
    (tmp_path / "job.py").write_text(SCRIPT + "import os; os.system('echo child')")
    done = levada_command(tmp_path, "profile", "--json", "job.py")
    assert [region["bytes"] for region in json.loads(done.stdout)["regions"]] == [144]
    assert "18.0" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["none.py"], "No such file"),
        (["-o", "none/trace.json", "job.py"], "there is no folder"),
        (["-o", "job.py", "job.py"], "would overwrite the script"),
        (["-e", "cycels", "job.py"], "cycles"),
    ],
)
def test_the_command_refuses_bad_input_before_the_script_runs(tmp_path, arguments, cause):
    (tmp_path / "job.py").write_text(SCRIPT)
    done = levada_command(tmp_path, "profile", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr and "Traceback" not in done.stderr


def test_the_variable_profiles_a_process_and_its_children(tmp_path):
    script = """
        import subprocess, sys

        def scale(a):
            return a * 2

        levada.jit(scale)(np.ones(9 + len(sys.argv)))
        if len(sys.argv) == 1:
            subprocess.run([sys.executable, __file__, "child"], check=True)
    """
    run_script(tmp_path, script, LEVADA_PROFILE=str(tmp_path / "trace.json"))
    [child] = tmp_path.glob("trace.*.json")
    for path, flops in ((tmp_path / "trace.json", 10), (child, 11)):
        assert [region.flops for region in trace_file.load(path).regions] == [flops]


def test_the_command_waits_for_the_scripts_threads(tmp_path):
    late = "import threading; threading.Timer(0.2, scale, [np.ones(9)]).start()"
    (tmp_path / "job.py").write_text(SCRIPT + late)
    done = levada_command(tmp_path, "profile", "--json", "job.py")
    assert [region["calls"] for region in json.loads(done.stdout)["regions"]] == [2]


def test_the_command_leaves_alone_the_trace_that_the_variable_names(tmp_path, monkeypatch):
    (tmp_path / "trace.json").write_text("precious")
    monkeypatch.setenv("LEVADA_PROFILE", "trace.json")
    assert levada_command(tmp_path, "cache").returncode == 0
    assert (tmp_path / "trace.json").read_text() == "precious"


def test_a_capture_within_a_profile(tmp_path):
    doubled, x = levada.jit(lambda x: 2 * x), np.ones(50)
    with levada.profile() as found, levada.capture(tmp_path / "hot"):
        assert [doubled(x).sum() for _ in range(3)] == [100] * 3
    assert (tmp_path / "hot/index.json").exists()
    assert [region.calls for region in found.regions] == [2]  # it does not see the recorded one
