"""Compiled functions among threads, forks, signals and limits."""

import concurrent.futures
import gc
import os
import pickle
import signal
import threading
import types

import numpy as np
import pytest
import threadpoolctl
from processes import run_script

import levada
from levada import _core

LARGE = np.linspace(0.0, 1.0, 1_000_003)


@pytest.fixture(autouse=True)
def _no_buffer_leaks():
    gc.collect()
    before = _core.live_buffers()
    yield
    gc.collect()
    assert _core.live_buffers() == before


@levada.jit
def energy(x):
    return np.sum(np.sin(x) ** 2)


def test_many_threads_may_make_the_first_call_at_once():
    compiled, barrier = levada.jit(energy, cache=False), threading.Barrier(8)

    def work(k):
        barrier.wait()
        return [compiled(LARGE[: 100_000 + k]) for _ in range(5)]

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        results = list(pool.map(work, range(8)))
    assert results == [[compiled(LARGE[: 100_000 + k])] * 5 for k in range(8)]
    assert results[0][0] == pytest.approx(energy.py_func(LARGE[:100_000]))
    assert compiled._specializer.count == 1


def plain(x):
    return x + 1


class Scaler:
    by = 3

    @levada.jit
    def scale(self, x):
        return x * self.by


def test_functions_and_methods_pickle():
    def round_trip(value):
        return pickle.loads(pickle.dumps(value))

    assert round_trip(energy) is energy
    assert round_trip(levada.jit(plain))(1) == 2
    assert round_trip(Scaler().scale)(2) == 6


def test_forked_spawned_and_joblib_workers_run_after_a_parallel_call(tmp_path):
    script = """
        import multiprocessing
        import pickle
        import joblib

        @levada.jit
        def f(n):
            x = np.arange(n * 300.0).reshape(-1, 300) / n
            return np.sin(x).sum() + (x.T @ x).sum()

        if __name__ == "__main__":
            assert pickle.loads(pickle.dumps(f)) is f
            expected = [f(1000), f(2000)]
            for method in ("fork", "spawn"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    assert pool.map(f, [1000, 2000]) == expected, method
            assert joblib.Parallel(2)(joblib.delayed(f)(n) for n in (1000, 2000)) == expected
            assert f(1000) == expected[0]
    """
    run_script(tmp_path, script, OMP_NUM_THREADS="2")


def scalar_loop(n):
    x = 0.3
    for _ in range(n):
        x = 3.9 * x * (1 - x)
    return x


def endless_loop(n):
    while n > 0:
        n = n % 7 + 1
    return n


def long_sum(n):
    total = 0.0
    for i in range(n):
        total += np.sin(i)
    return total


def threaded_nest(n):
    out = np.empty(64)
    for k in range(64):
        x = k / 100
        for _ in range(n):
            x = 3.9 * x * (1 - x)
        out[k] = x
    return out


def branching_recursion(n):
    return 1.0 if n < 2 else branching_recursion(n // 2) + branching_recursion(n // 2 + n % 2) / 2


@pytest.mark.parametrize(
    "function", [scalar_loop, endless_loop, long_sum, threaded_nest, branching_recursion]
)
def test_ctrl_c_stops_a_long_run(function):
    compiled = levada.jit(function)
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    # The timer starts when the code is there, so that the signal comes while it runs.
    compiled._add(compiled._specializer.variant((10**15,)))
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
        with pytest.raises(KeyboardInterrupt):
            compiled(10**15)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


@pytest.mark.parametrize("function", [scalar_loop, long_sum])
def test_a_loop_in_blocks_runs_each_iteration_once(function):
    compiled = levada.jit(function)
    for n in (2**16, 2**16 + 1, 2**17 + 5):
        with threadpoolctl.threadpool_limits(1):
            assert compiled(n) == pytest.approx(function(n), abs=1e-9)


def test_deep_recursion_raises_on_any_thread():
    def depth(n):
        return np.ones(3) if n == 0 else np.sin(depth(n - 1))

    compiled = levada.jit(depth)
    with pytest.raises(RecursionError):
        compiled(10**9)
    with concurrent.futures.ThreadPoolExecutor(1) as pool, pytest.raises(RecursionError):
        pool.submit(compiled, 10**9).result()
    np.testing.assert_allclose(compiled(20), depth(20))


def test_exhausted_memory_raises_and_frees_the_rest():
    compiled = levada.jit(lambda x, n: (np.cumsum(x), np.ones((n, n))))
    with pytest.raises(MemoryError):
        compiled(LARGE, 10**9)
    assert compiled(LARGE, 5)[1].sum() == 25


def test_an_exception_in_a_threaded_loop_leaks_nothing():
    def f(x, picks):
        sums, out = np.cumsum(x), np.empty(len(picks))
        for k in range(len(picks)):
            out[k] = np.cumsum(sums[: 2000 + k])[picks[k]]
        return out

    with pytest.raises(IndexError):
        levada.jit(f)(LARGE, np.arange(500) ** 2)


def test_results_have_the_same_bits_at_any_thread_count():
    def f(x, a):
        single = x.astype(np.float32)
        return x.sum(), single.sum(), x @ x, np.exp(x), np.sin(single), a @ a, a.sum(0), a @ a[0]

    compiled, a = levada.jit(f), np.random.default_rng(0).normal(size=(501, 501))
    results = set()
    for threads in (1, 2, 3, 7):
        with threadpoolctl.threadpool_limits(threads):
            assert _core.thread_count() == threads
            results.add(b"".join(result.tobytes() for result in compiled(LARGE, a)))
    assert len(results) == 1


def test_thread_limits_hold_from_the_first_call_and_the_exit_is_quiet(tmp_path):
    script = """
        import threading
        import threadpoolctl

        f = levada.jit(lambda x: np.sin(x))
        x = np.ones(1_000_000)
        f(x[:10])
        count = lambda: len(os.listdir("/proc/self/task"))
        before = count()
        with threadpoolctl.threadpool_limits(1):
            f(x)
            limited = count()
        kept = f(x)
        print(limited - before, count() - before)

        @levada.jit
        def spin(n):
            while n > 0:
                n = n % 7 + 1
            return n

        spin(0)
        threading.Thread(target=spin, args=(1,), daemon=True).start()
    """
    assert run_script(tmp_path, script, OMP_NUM_THREADS="5") == "0 4"


def test_functions_that_are_dropped_leave_no_code_descriptor_or_file(tmp_path):
    script = """
        import gc

        def usage():
            gc.collect()
            with open("/proc/self/maps") as maps:
                libraries = {line.split()[4] for line in maps if "levada-program" in line}
            return len(libraries), os.listdir("/proc/self/fd"), os.listdir(os.environ["TMPDIR"])

        def make(folded):
            return levada.jit(lambda x: x * folded[0])

        make((0.5,))(1)
        before, functions = usage(), [make((k + 1.5,)) for k in range(3)]
        assert [f(2) for f in functions] == [3, 5, 7]
        assert usage() == (3, *before[1:])
        del functions
        assert usage() == before
    """
    (tmp_path / "scratch").mkdir()
    run_script(
        tmp_path, script, TMPDIR=str(tmp_path / "scratch"), LEVADA_CACHE_DIR=str(tmp_path / "cache")
    )


def test_a_compilation_removes_the_folders_of_killed_ones(tmp_path):
    scratch = tmp_path / "scratch"
    kept = {"levada-compiling-living", "levada-compiling-notes.d", "levada-backup"}
    for name in kept | {"levada-compiling-killed"}:
        (scratch / name).mkdir(parents=True)
        (scratch / name / "program.c").touch()
        if not name.endswith("living"):
            os.utime(scratch / name, (0, 0))
    run_script(tmp_path, "levada.jit(lambda x: x + 1, cache=False)(1)", TMPDIR=str(scratch))
    assert {folder.name for folder in scratch.iterdir()} == kept


def test_no_name_or_string_of_the_user_reaches_the_c():
    def hostile_function(hostile_array, hostile_table, hostile_object):
        hostile_é = hostile_table['*/ hostile"\n#error\\'] + hostile_object.hostile_attribute
        if hostile_é > 5:
            raise ValueError('hostile */ "\n#error %s {} \0')
        return hostile_array[hostile_é], "hostile result"

    arguments = LARGE, {'*/ hostile"\n#error\\': 1}, types.SimpleNamespace(hostile_attribute=2)
    compiled = levada.jit(hostile_function)
    code = compiled.generated_code(*arguments)
    assert "hostile" not in code
    assert "test_process" not in code
    assert compiled(*arguments) == hostile_function(*arguments)
    arguments[2].hostile_attribute = 9
    with pytest.raises(ValueError, match="hostile") as caught:
        compiled(*arguments)
    assert caught.value.args == ('hostile */ "\n#error %s {} \0',)
