"""A real cluster of worker processes on loopback, whose clients' source no worker can read."""

import os
import subprocess
import sys
import textwrap
import types

import psutil
import pytest
from processes import finish, start, write_script
from watched_compiler import WatchedCompiler

# In a process of its own, since a nanny changes the environment of the one that it is in. It would
# also set OMP_NUM_THREADS, which a worker without a nanny lacks.
CLUSTER = """
import sys, dask, distributed
dask.config.set({"distributed.nanny.pre-spawn-environ.OMP_NUM_THREADS": None})
with distributed.LocalCluster(
    n_workers=2,
    threads_per_worker=2,
    host="127.0.0.1",
    dashboard_address="127.0.0.1:0",
    worker_dashboard_address="127.0.0.1:0",
    scheduler_kwargs={"dashboard": False},
) as cluster:
    print(cluster.scheduler_address, flush=True)
    sys.stdin.read()
"""
CONNECT = """
import dask, dask.array as da, distributed
from numpy.testing import assert_allclose, assert_array_equal
dask.config.set({"tokenize.ensure-deterministic": True})
client = distributed.Client(os.environ["SCHEDULER"])
client.wait_for_workers(2)
data = np.random.default_rng(0).random((240, 50))
blocks, meta = da.from_array(data, chunks=(10, 50)), np.empty((0, 0))
"""
VANISH = "import linecache\nlinecache.getlines(__file__)\nos.remove(__file__)\n"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    compiler = WatchedCompiler(tmp_path_factory.mktemp("cluster"))
    environment = os.environ | compiler.environment
    environment["DASK_TEMPORARY_DIRECTORY"] = str(compiler.folder)
    environment.pop("OMP_NUM_THREADS", None)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", CLUSTER], env=environment, **pipes) as process:
        address = process.stdout.readline().strip()
        head = psutil.Process(process.pid)
        sockets = [each for member in (head, *head.children()) for each in member.net_connections()]
        assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
        yield types.SimpleNamespace(address=address, compiler=compiler)


@pytest.fixture
def run(cluster, tmp_path):
    """Runs a client. Gives its output, and the builds of the workers meanwhile."""

    def run(text):
        before = len(cluster.compiler.builds)
        path = write_script(tmp_path, VANISH + CONNECT + textwrap.dedent(text) + "client.close()")
        output = finish(start(path, SCHEDULER=cluster.address, IPYTHONDIR=str(tmp_path)))
        return output, cluster.compiler.builds[before:]

    return run


def test_blocks_overlaps_and_xarray_from_a_script(run):
    script = """
        import xarray as xr

        WEIGHTS = np.linspace(1, 2, 50)

        def helper(x):
            return np.sqrt(x) * WEIGHTS

        def scaled_by(gain):
            return levada.jit(lambda x: gain * helper(x))

        @levada.jit
        def smooth(x):
            out = x.copy()
            out[1:-1] = (x[:-2] + x[1:-1] + x[2:]) / 3
            return out

        @levada.jit
        def spread(x):
            return helper(x).max(axis=-1) - x.min(axis=-1)

        for gain in (2.0, 3.0):
            WEIGHTS += 1
            f = scaled_by(gain)
            assert_array_equal(blocks.map_blocks(f, meta=meta).compute(), f.py_func(data))
        smoothed = blocks.map_overlap(smooth, depth={0: 1}, boundary="periodic", meta=meta)
        wrapped = np.pad(data, ((1, 1), (0, 0)), "wrap")
        assert_array_equal(smoothed.compute(), smooth.py_func(wrapped)[1:-1])
        spreads = xr.apply_ufunc(
            spread,
            xr.DataArray(blocks, dims=("place", "time")),
            input_core_dims=[["time"]],
            dask="parallelized",
            dask_gufunc_kwargs={"meta": np.empty(0)},
        )
        assert_array_equal(spreads.compute(), spread.py_func(data))
        sent = client.scatter([data[k:].copy() for k in range(8)])  # some land at odd addresses
        assert_array_equal(client.gather(client.map(spread, sent))[7], spreads[7:])
        assert_array_equal(blocks.map_blocks(spread, drop_axis=1).compute(), spreads)
    """
    _, builds = run(script)
    assert len(builds) == 3


def test_cells_of_a_notebook(run):
    script = r"""
        from IPython.core.interactiveshell import InteractiveShell

        shell = InteractiveShell.instance()
        shell.push(dict(blocks=blocks, data=data, meta=meta, same=assert_array_equal))
        for cell in [
            "import levada, numpy as np",
            "def helper(x):\n    return np.abs(x - 0.5)",
            "def passed(x):\n    return x * x",
            "%who_ls\n@levada.jit\ndef f(x, then):\n    return then(helper(x)) + 1",
            "same(blocks.map_blocks(f, passed, meta=meta).compute(), f.py_func(data, passed))",
            "def helper(x):\n    return np.abs(x - 0.25)",
            "same(blocks.map_blocks(f, passed, meta=meta).compute(), f.py_func(data, passed))",
        ]:
            shell.run_cell(cell, store_history=True).raise_error()
    """
    _, builds = run(script)
    assert len(builds) == 2


def test_a_worker_compiles_once_without_the_disk_and_keeps_each_task_to_a_thread(run):
    script = """
        class Model:
            gain = 3.0

            def apply(self, x):
                return np.sin(x) * self.gain

        @levada.jit(cache=False)
        def f(x, model):
            return model.apply(x).sum()

        def task(k):
            total = f(np.full(300_000, float(k)), Model())
            return total, os.getpid(), levada._core.thread_count()

        totals, workers, threads = zip(*client.gather(client.map(task, range(40))))
        assert_allclose(totals, 900_000 * np.sin(np.arange(40)))
        assert set(threads) == {1}
        print(*set(workers))
    """
    workers, builds = run(script)
    assert sorted(builds) == sorted(map(int, workers.split()))


def test_a_worker_that_is_killed_as_it_compiles_or_runs_loses_nothing(run, cluster, tmp_path):
    (tmp_path / "once").touch()
    script = """
        import contextlib, signal

        @levada.jit
        def f(x):
            return np.cumsum(x, axis=1) - 7

        def dying(x, marker):
            result = f(x)
            with contextlib.suppress(FileNotFoundError):
                os.remove(marker)
                os.kill(os.getpid(), signal.SIGKILL)
            return result

        assert_allclose(blocks.map_blocks(f, meta=meta).compute(), f.py_func(data))
        marker = os.path.join(os.path.dirname(__file__), "once")
        assert_allclose(blocks.map_blocks(dying, marker, meta=meta).compute(), f.py_func(data))
    """
    cluster.compiler.kill_next_caller()
    _, builds = run(script)
    assert len(builds) == len(set(builds)) == 2
    assert not (tmp_path / "once").exists()
    assert cluster.compiler.claims == []
