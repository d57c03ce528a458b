"""`levada.bench`: states, samples and inputs. Nothing here depends on how long a call takes."""

import dataclasses
import gc
import itertools
import os
import threading
import unittest

import numpy as np
import pytest
import scipy.sparse

import levada
from levada._measure.bench import caches, sampling, threads
from levada._measure.bench.axes import Override
from levada._measure.bench.stopping import Series, Settings

QUICK = {"min_samples": 3, "min_time": 0, "max_noise": 1e9, "profile": False}


@pytest.fixture(autouse=True)
def flushes(monkeypatch):
    made = []
    monkeypatch.setattr(caches.HostFlusher, "flush", lambda self: made.append("flush"))
    monkeypatch.setattr(caches, "_OVERSHOOT", 0)
    monkeypatch.setattr(sampling, "_BATCH_SECONDS", 1e-4)
    return made


def bench(*arguments, **options):
    return levada.bench(*arguments, **QUICK | options).states


def test_every_state_runs_with_its_own_arguments():
    seen = set()
    states = bench(
        lambda a: seen.add((a.size, a.dtype.name)),
        lambda n, dtype: np.ones(n, dtype),
        {"n": np.array([2, 3]), "dtype": [np.float32, np.dtype("i2")]},
    )
    expected = list(itertools.product([2, 3], ["float32", "int16"]))
    assert seen == set(expected)
    assert [tuple(state.axes.values()) for state in states] == expected
    assert [state.elements for state in states] == [2, 2, 3, 3]
    assert states[0].cold.elements_per_second == 2 / states[0].cold.time


def test_keywords_no_arguments_and_a_count_of_elements():
    [state] = bench(lambda *, x: x, lambda n: {"x": n}, {"n": [7]}, elements=lambda n: n * n)
    assert state.elements == 49
    [state] = bench(list)
    assert (state.benchmark, state.axes, state.elements) == ("list", {}, None)


def test_a_state_can_be_skipped():
    def setup(n):
        if n == 2:
            raise unittest.SkipTest("too even")
        return None if n == 1 else n

    states = bench(abs, setup, {"n": [0, 1, 2]})
    assert [state.skipped for state in states] == [None, "setup returned None.", "too even"]
    assert [state.cold is None for state in states] == [False, True, True]


def test_each_cold_call_follows_a_flush_and_no_batch_does(flushes):
    [state] = bench(lambda: flushes.append("call"))
    assert flushes[:8] == ["call", "flush"] + ["flush", "call"] * 3
    assert set(flushes[8:]) == {"call"}
    assert (state.cold.samples, state.batch.samples) == (3, 3)


def test_a_batch_gives_the_time_of_one_call(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(sampling.time, "perf_counter", lambda: now[0])
    [state] = bench(lambda: now.append(now.pop() + 2**-20))
    assert state.runs[0].batch.calls >= 50
    assert state.batch.time == state.cold.time == 2**-20


def test_functions_take_turns_on_the_same_inputs(monkeypatch):
    now, order = [0.0], []
    monkeypatch.setattr(sampling.time, "perf_counter", lambda: now[0])

    def call(name, a):
        order.append((name, a[0]))
        a += name == "writer"
        now[0] += 1

    functions = {name: lambda a, name=name: call(name, a) for name in ("writer", "reader")}
    states = bench(functions, lambda: np.zeros(1), mode="cold")
    assert order == [("writer", 0), ("reader", 0)] * 4
    assert [state.axes for state in states] == [{"function": "writer"}, {"function": "reader"}]


@dataclasses.dataclass
class Particles:
    x: np.ndarray
    steps: int = 0


def test_inputs_are_put_back_in_place():
    def summary(whole, view, nested, particles, random, matrix):
        assert np.shares_memory(whole, view) and nested["all"][0] is whole
        return repr((whole, view, nested, particles, random.bit_generator.state, matrix.data))

    def spoil(whole, view, nested, particles, random, matrix):
        seen.add(summary(whole, view, nested, particles, random, matrix))
        view += 1
        whole.shape = (2, 4)
        nested["all"].append(1)
        nested["more"] = random.random()
        particles.x, particles.steps = particles.x * 2, 1
        matrix.data *= 2

    whole, seen = np.arange(8.0), set()
    given = whole, whole[::-2], {"all": [whole]}, Particles(np.ones(2, complex)[::-1])
    given += np.random.default_rng(0), scipy.sparse.csr_array(np.eye(2))
    before, setups = summary(*given), []
    [state] = bench(spoil, lambda: setups.append(1) or given)
    assert seen == {before} and summary(*given) == before and len(setups) == 1
    assert state.runs[0].batch.calls == 1


@pytest.mark.parametrize(
    ("make", "change"),
    [
        (lambda: np.array([2.0, 1.0]), np.ndarray.sort),  # a second sort would change nothing
        (lambda: np.zeros(1), lambda a: np.negative(a, out=a)),
        (lambda: np.zeros(()), lambda a: a.fill(1)),
        (lambda: np.zeros(2, "i1,f8"), lambda a: a.fill(1)),
        (lambda: np.ma.array([1, 2], mask=[0, 1]), lambda a: a.mask.fill(False)),
        (lambda: [2, 1], list.sort),
        (lambda: {1, 2}, set.pop),
        (lambda: memoryview(bytearray(2)), lambda m: m.__setitem__(0, 1)),
        (lambda: np.random.RandomState(0), lambda random: random.rand()),
    ],
)
def test_a_change_is_noticed(make, change):
    [state] = bench(change, make, mode="batch")
    assert "It changes argument 1" in state.notes[0]


def test_what_stays_the_same_is_not_taken_for_a_change():
    frozen = np.broadcast_to(1.0, (3, 3))
    given = np.full(3, np.nan), [float("nan")], frozen, np.ones(0), np.random.RandomState(0), np.sin
    [state] = bench(lambda *_: np.random.rand(), lambda: given)
    assert state.notes == ("No bytes: profiling is off.",)


def test_a_late_change_voids_the_samples():
    seen = []

    def late(a):
        seen.append(a[0])
        a += len(seen) > 1

    [state] = bench(late, lambda: np.zeros(1), mode="cold")
    assert seen == [0, 0, 1, 2, 0, 0, 0] and state.cold.samples == 3


def test_what_cannot_be_restored_is_set_up_again():
    totals = set()
    [state] = bench(lambda items: totals.add(sum(items)), lambda: iter([1, 2]))
    assert totals == {3} and "argument 1 is a list_iterator" in state.notes[0]


def test_an_exception_names_its_state():
    with pytest.raises(ZeroDivisionError) as caught:
        bench(lambda n: 1 / n, lambda n: n, {"n": [1, 0]}, name="inverse")
    assert caught.value.__notes__ == ["in the benchmark inverse, at n=0"] and gc.isenabled()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"axes": {"n": 5}}, "must be a list of values"),
        ({"axes": {"n": "abc"}}, "must be a list of values"),
        ({"axes": [1]}, "must be a dict"),
        ({"axes": {"n": []}}, "has no values"),
        ({"axes": {"n": [1, 1]}}, "has 1 twice"),
        ({"axes": {"n": [object()]}}, "no name to show"),
        ({"axes": {"n": itertools.count()}}, "limit of 10,000"),
        ({"axes": {"n": range(1000), "m": range(1000)}}, "1,000,000 states"),
        ({"mode": "hot"}, "mode must be"),
        ({"timeout": float("nan")}, "timeout must be"),
        ({"min_samples": 0}, "min_samples must be"),
        ({"elements": 5}, "must be callable"),
    ],
)
def test_bad_arguments(options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        bench(abs, lambda **_: 1, **options)


@pytest.mark.parametrize(
    ("text", "had", "expected"),
    [
        ("N[pow2]=[16:28:4]", (1,), (2**16, 2**20, 2**24, 2**28)),
        ("N[pow2]=3", (1,), (8,)),
        ("N = [3, 1]", (1,), (3, 1)),
        ("N=[3:1:-1]", (1,), (3, 2, 1)),
        ("x=[0:0.3:0.1]", (0, 0.5), (0.0, 0.1, 0.2, 0.3)),
        ("T=[int8,float32]", (np.float32,), (np.int8, np.float32)),
        ("f=cos", (np.sin, np.cos), (np.cos,)),
        ("on=false", (True,), (False,)),
        ("target=cuda:1", ("cpu",), ("cuda:1",)),
        ("shape=[(3,4)]", ((1, 2), (3, 4)), ((3, 4),)),
    ],
)
def test_overrides(text, had, expected):
    assert Override.parse(text).applied_to(had) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("N", "must look like"),
        ("N[log]=1", "must look like"),
        ("N=[1,2", "brackets"),
        ("N=", "missing"),
        ("N=[1:5:0]", "no step is 0"),
        ("N=[5:1]", "empty"),
        ("N=[0:1e30]", "limit"),
        ("N[pow2]=999999999999", "exponent"),
        ("N=1.5", "cannot take '1.5'"),
    ],
)
def test_bad_overrides(text, cause):
    with pytest.raises(ValueError, match=cause):
        Override.parse(text).applied_to((1,))


def stopped(samples, watches_noise=True, spent=0.01):
    series = Series(Settings("both", 10, 0.5, 0.005, 15, True), watches_noise)
    while not series.stopped:
        series.add(next(samples), spent)
    return series.timing()


def test_the_stopping_rule():
    noisy = np.random.default_rng(0).normal(1, 0.1, 2000)
    quiet = stopped(itertools.cycle([1, 1.001]), spent=1 / 64)
    assert (quiet.stopped, quiet.samples) == ("quiet", 32)
    assert stopped(itertools.repeat(1), spent=1).samples == 10
    settled = stopped(iter(noisy))
    assert settled.stopped == "settled" and settled.samples > 64 and settled.samples % 16 == 0
    taken = noisy[: settled.samples]
    assert settled.noise == pytest.approx(taken.std(ddof=1) / taken.mean())
    assert (settled.median, settled.max) == pytest.approx((np.median(taken), taken.max()))
    late = stopped(iter(noisy), spent=0.5)
    assert (late.stopped, late.samples) == ("timeout", 30)
    assert stopped(iter(noisy), watches_noise=False, spent=1 / 64).samples == 32
    assert stopped(iter(noisy), spent=20)[-2:] == (None, "timeout")


def test_every_cache_is_swept(tmp_path, monkeypatch):
    monkeypatch.undo()
    for cpu in range(4):
        levels = [("Data", 32, cpu), ("Instruction", 32, cpu), ("Unified", 1024, cpu // 2)]
        for index, (kind, size, group) in enumerate(levels):
            folder = tmp_path / f"cpu{cpu}/cache/index{index}"
            folder.mkdir(parents=True)
            for name, text in {"type": kind, "size": f"{size}K", "shared_cpu_list": group}.items():
                (folder / name).write_text(f"{text}\n")
    parts = caches.sweeps({cpu: caches.caches_of(cpu, tmp_path) for cpu in (0, 1, 2)})
    half, whole = 3 * (32 + 512) << 10, 3 * (32 + 1024) << 10
    assert parts == {0: slice(0, half), 1: slice(half, 2 * half), 2: slice(0, whole)}


def test_a_flush_visits_each_core_and_leaves_the_caller_unbound(monkeypatch):
    monkeypatch.undo()
    allowed, visited, sweep = os.sched_getaffinity(0), set(), caches.HostFlusher._sweep

    def watched(self, processor):
        sweep(self, processor)
        visited.add(*os.sched_getaffinity(0))

    monkeypatch.setattr(caches.HostFlusher, "_sweep", watched)
    bench(list, mode="cold")
    assert visited >= allowed == os.sched_getaffinity(0)


def test_spinning_threads_are_waited_for_unless_they_never_stop(monkeypatch):
    me = threading.get_native_id()
    assert me in threads._running()
    polls = iter([{me, -1}, {me, -1}, {me}, {-2}, {-2}])
    monkeypatch.setattr(threads, "_running", lambda: next(polls))
    monkeypatch.setattr(threads, "_PATIENCE_SECONDS", 1e9)
    sleepers = threads.Sleepers()
    sleepers.wait()
    monkeypatch.setattr(threads, "_PATIENCE_SECONDS", -1)
    sleepers.wait()
    monkeypatch.setattr(threads, "_PATIENCE_SECONDS", 1e9)
    sleepers.wait()
    assert list(polls) == []
