"""The bytes, utilization and device times of benchmarks."""

import functools

import numpy as np
import pytest

import levada
from levada import _core
from levada._measure import ceilings
from levada._measure.bench.traffic import traffic_of
from levada._measure.records import Region, Times

QUICK = {"min_samples": 2, "min_time": 0, "max_noise": 1e9}


@pytest.fixture(autouse=True)
def known_ceilings(monkeypatch):
    """So slow that any real call passes them, which must then show."""
    monkeypatch.setattr(ceilings, "_rate", lambda *_: 1e3)


def region(kind="host", seconds=1.0, **figures):
    time = Times(seconds, seconds, seconds, seconds, 0)
    return Region("loop nest", "f", kind, "cpu", "f.py", 3, (), 1, time, threads=2, **figures)


def traffic(*regions, ran_python=False):
    return traffic_of(
        regions, ran_python, lambda target, threads, reads: {2: 10.0, 0: 100.0}[threads]
    )


def test_a_cold_pass_is_held_against_memory_and_further_passes_against_their_cache():
    once = region(bytes=100, working_set=100, bandwidth_utilization=0.5)
    assert traffic(once) == ((100, 10, 0.5, False), [])
    often = region(bytes=1000, working_set=100, bandwidth_utilization=0.5, seconds=10)
    assert traffic(often)[0] == (1000, 10 + 4.5, 5, False)
    assert traffic(once, once)[0] == (200, 10.5, 1, False)


def test_a_device_is_held_against_its_own_memory_without_the_transfers():
    kernel = region("cuda", bytes=100, working_set=100, bandwidth_utilization=0.5)
    assert traffic(kernel, region("transfer", bytes=999)) == ((100, 1, 0.5, True), [])
    assert "leave out the loops on the host" in traffic(kernel, region(bytes=8))[1][0]


def test_what_is_unknown_has_a_reason_and_no_figure():
    known = region(bytes=8, bandwidth_utilization=1.0)
    found, [note] = traffic(known, region(notes=("it is opaque",)))
    assert found.bytes is None and note == "No bytes: in the loop nest at line 3, it is opaque."
    found, [note] = traffic(region(bytes=8, notes=("no ceiling",)))
    assert found[:3] == (8, None, None) and note.startswith("No utilization")
    assert traffic(known, ran_python=True)[1] == ["The bytes leave out what ran in Python."]


def triad(out, a, b):
    out[:] = a + 3 * b


def arrays(n):
    return np.zeros(n), np.ones(n), np.ones(n)


def test_counted_bytes_give_the_bandwidth_and_nothing_is_clamped():
    functions = {"jit": functools.partial(levada.jit(triad)), "plain": triad}
    compiled, plain = levada.bench(functions, arrays, {"n": [5000]}, **QUICK).states
    assert compiled.bytes == 24 * 5000
    for figures in (compiled.cold, compiled.batch):
        assert figures.bandwidth == 24 * 5000 / figures.time
        assert figures.utilization == pytest.approx(figures.bandwidth / 1e3)
    assert compiled.device is None and "over 100%" in compiled.notes[-1]
    assert (plain.bytes, plain.cold.bandwidth, plain.cold.utilization) == (None, None, None)
    assert "No bytes: only compiled code is counted." in plain.notes


def test_the_bytes_of_an_early_exit_follow_its_work():
    def setup(prefix):
        a, b = np.ones((2, 1 << 20), np.int32)
        b[int(prefix * len(b)) :] = 2
        return a.copy(), b.copy()

    equal = levada.jit(lambda a, b: np.array_equal(a, b))
    states = levada.bench(equal, setup, {"prefix": [0, 0.5, 1]}, mode="batch", **QUICK).states
    none, half, whole = (state.bytes / (8 << 20) for state in states)
    assert none < 0.5 <= half <= whole == 1


def test_a_device_has_its_own_time():
    previous = _core.set_offload_threshold(0)
    try:
        results = levada.bench(levada.jit(triad, target="opencl"), arrays, {"n": [5000]}, **QUICK)
    finally:
        _core.set_offload_threshold(previous)
    [state] = results.states
    assert state.bytes == 24 * 5000 and state.device.samples == 2
    assert state.device.bandwidth == state.bytes / state.device.time
    assert state.cold.bandwidth is None and " Device |" in str(results)
