"""The subprocess that compiles, runs and times an entry."""

import contextlib
import json
import os
import select
import signal
import time

import numpy as np
import pytest
from edited_captures import capture_of, editing_entry, editing_program, first_entry
from processes import start, write_script

from levada import _core
from levada._replay import timing
from levada._replay.comparison import Raised, Returned, differences
from levada._replay.entries import read_capture
from levada._replay.memory import Inputs
from levada._replay.worker import Refused, TimeLimit, Worker, WorkerFailure

LIMIT = 120


def count_down(left, a):
    """It ends only if its first input has been restored."""
    while left[0] != 1:
        left[0] -= 2
        a += 1
    left[0] = 0


@pytest.fixture
def folder(tmp_path):
    return capture_of(tmp_path / "capture", count_down, np.full(8, 9), np.zeros(50))


def child_of(worker):
    return worker._process._popen.pid


@contextlib.contextmanager
def expecting_the_end_of(process):
    handle = os.pidfd_open(process)
    try:
        yield
        assert select.select([handle], [], [], LIMIT)[0]
    finally:
        os.close(handle)


def test_it_compiles_checks_and_times_on_restored_inputs(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("LEVADA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.chdir(folder)
    (folder / "numpy.py").write_text("raise SystemExit('a module of the capture was imported')")
    with Worker(folder, 0, "cpu") as worker:
        first = worker.prepare(None, limit=LIMIT)
        second = worker.prepare(first.recorded, limit=LIMIT)
        assert first.key != second.key and first.code_digest == second.code_digest
        assert json.loads(first.recorded)["format"] == "levada-recipe" and not second.objections
        samples = worker.time([first.key, second.key], rounds=3, limit=LIMIT)
        assert np.shape(samples) == (2, 3) and np.min(samples) > 0
        worker.forget(first.key)
        assert worker.check(second.key, limit=LIMIT) == []
        with pytest.raises(Refused, match="cannot load the recipe"):
            worker.prepare("{", limit=LIMIT)
        scratch = worker._scratch.name
    assert not os.path.exists(scratch) and not (tmp_path / "cache").exists()


def test_keys_outlive_a_time_limit_and_a_crash(folder):
    left = folder / first_entry(folder)["inputs"][0]["file"]
    np.save(left, np.full(8, 0))
    with Worker(folder, 0, "cpu") as worker:
        key = worker.prepare(None, limit=LIMIT).key
        with expecting_the_end_of(child_of(worker)), pytest.raises(TimeLimit):
            worker.check(key, limit=0.2)
        np.save(left, np.full(8, 9))
        assert worker.check(key, limit=LIMIT) == []
        os.kill(child_of(worker), signal.SIGINT)
        assert worker.check(key, limit=LIMIT) == []
        with expecting_the_end_of(child_of(worker)):
            os.kill(child_of(worker), signal.SIGSEGV)
        with pytest.raises(WorkerFailure, match="crashed .Segmentation fault"):
            worker.check(key, limit=LIMIT)
        assert worker.check(key, limit=LIMIT) == []


def test_it_dies_with_its_parent_even_while_it_runs(folder, tmp_path):
    np.save(folder / first_entry(folder)["inputs"][0]["file"], np.full(8, 0))
    script = f"""
        from levada._replay.worker import Worker

        with Worker({str(folder)!r}, 0, "cpu") as worker:
            key = worker.prepare(None, limit=120).key
            print(worker._process._popen.pid, worker._scratch.name, flush=True)
            worker.check(key, limit=120)
        """
    with start(write_script(tmp_path, script)) as parent:
        child, scratch = parent.stdout.readline().split()
        time.sleep(0.1)
        with expecting_the_end_of(int(child)):
            parent.kill()
    assert not os.path.exists(scratch)


def test_inputs_that_the_program_does_not_assume_are_refused(folder):
    with editing_entry(folder) as entry:
        entry["inputs"][1]["strides"] = [16]
    with Worker(folder, 0, "cpu") as worker:
        with pytest.raises(Refused, match=r"a\.strides\[0\] is 2"):
            worker.prepare(None, limit=LIMIT)


def test_a_program_without_forms_is_refused(folder):
    with editing_program(folder) as program:
        program["forms"] = []
    with editing_entry(folder) as entry:
        del entry["outputs"]
        entry["raises"] = "IndexError"
    with Worker(folder, 0, "cpu") as worker, pytest.raises(Refused, match="put together"):
        worker.prepare(None, limit=LIMIT)


def test_inputs_get_their_strides_and_their_overlap(tmp_path):
    def add(a, b, c, d, e):
        a += b.T + c + d.sum() + e[1]

    grid = np.arange(144.0).reshape(12, 12)
    given = (
        grid[::-2, 1:7],
        grid[2:8, 3:9],
        np.broadcast_to(np.arange(6.0), (6, 6)),
        np.ones((0, 5)),
        grid.reshape(-1).view(np.uint8)[3:90],
    )
    expected = [each.copy() for each in given]
    inputs = Inputs(*read_capture(capture_of(tmp_path, add, *given)))
    inputs.save([0])
    inputs.values[0][...] = -1
    assert (inputs.values[1] == -1).any()
    inputs.restore()
    for rebuilt, original, before in zip(inputs.values, given, expected, strict=True):
        assert rebuilt.strides == original.strides and rebuilt.flags.aligned
        assert np.array_equal(rebuilt, before)


def test_gaps_cost_nothing_and_absurd_sizes_are_refused(folder, monkeypatch):
    with editing_entry(folder) as entry:
        entry["inputs"][1]["strides"] = [1 << 30]
    assert Inputs(*read_capture(folder)).values[1].tolist() == [0] * 50
    with editing_entry(folder) as entry:
        entry["inputs"][1].update(shape=[1 << 14], strides=[1 << 20])
        del entry["inputs"][1]["file"]
    monkeypatch.setattr(os, "sysconf", lambda _: 1 << 13)  # pages
    with pytest.raises(_core.Refusal, match="need 0.1 GiB of memory"):
        Inputs(*read_capture(folder))


def test_an_array_without_a_file_is_marked_as_unwritten(folder):
    with editing_entry(folder) as entry:
        del entry["inputs"][1]["file"]
    assert Inputs(*read_capture(folder)).values[1].tobytes() == b"\xa5" * 400


def test_outputs_agree_by_the_rule_of_verify(tmp_path):
    def partly(z):
        result = np.empty(4, np.complex128)
        result[:2] = z[:2]
        result.real[2] = 5
        return result, 7 * len(z)

    [entry] = read_capture(capture_of(tmp_path, partly, np.full(9, 10 + 0j)))

    def compare(*result, count=63):
        return differences(entry, Returned(0, [np.array(result, complex), np.int64(count)]))

    assert compare(10, 10 + 9e-9, 5 + 3j, np.nan) == []
    [problem] = compare(10, 10 + 2e-8, 5, 0)
    assert "differs in 1 of 4 elements; [1]" in problem and "off by 2e-08 where 1e-08" in problem
    assert "[2] is (6+0j) in the replay" in compare(10, 10, 6, 0)[0]
    assert "shape (3,) in the replay" in compare(10, 10, 5)[0]
    assert compare(10, 10, 5, 0, count=64) == [
        "`result[1]` is 64 in the replay and 63 in the capture"
    ]
    assert "took return 1" in differences(entry, Returned(1, []))[0]
    assert "raised KeyError (k), but" in differences(entry, Raised("KeyError", "k"))[0]


def test_runs_take_turns_and_short_ones_are_repeated(monkeypatch):
    now, log = [0.0], []

    def taking(name, *seconds):
        def run():
            now[0] += seconds[min(log.count(name), len(seconds) - 1)]
            log.append(name)

        return run

    monkeypatch.setattr(timing.time, "perf_counter", lambda: now[0])
    runs = [taking("L", 1.0), taking("s", 9e-4, 2e-4)]
    long, short = timing.interleaved(runs, taking("-", 2e-4), rounds=2)
    assert long == pytest.approx([1, 1]) and short == pytest.approx([2e-4, 2e-4])
    assert "".join(log).startswith("-L-s-s-s-s-s") and "".join(log).endswith("-s-L")
