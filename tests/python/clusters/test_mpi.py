"""Ranks under Open MPI's launcher, which talk through shared memory."""

import os
import subprocess
import sys
from pathlib import Path

from preloading import preloading
from processes import run_script, write_script
from watched_compiler import WatchedCompiler

EXAMPLE = Path(__file__).parents[3] / "examples" / "heat_mpi.py"
LAUNCHER = ["mpiexec.openmpi", "--allow-run-as-root", "--oversubscribe", "--timeout", "100"]
LOCAL = {
    "oob_tcp_if_include": "lo",
    "oob_tcp_disable_ipv6_family": "1",
    "plm": "isolated",
    "pml": "ob1",
    "btl": "self,vader",
    "osc": "sm",
}
# The launcher listens on every interface, and has no option against it.
ON_LOOPBACK = """
int bind(int socket, const struct sockaddr* address, socklen_t length) {
  struct sockaddr_in local;
  if (address->sa_family == AF_INET6) return errno = EAFNOSUPPORT, -1;
  if (address->sa_family == AF_INET) {
    memcpy(&local, address, sizeof local);
    local.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    address = (const struct sockaddr*)&local;
  }
  return ((__typeof__(bind)*)dlsym(RTLD_NEXT, "bind"))(socket, address, length);
}
"""


def mpiexec(ranks, compiler, *arguments):
    settings = {f"OMPI_MCA_{name}": value for name, value in LOCAL.items()}
    environment = os.environ | compiler.environment | settings
    environment["LD_PRELOAD"] = preloading(compiler.folder, ON_LOOPBACK)
    environment.pop("OMP_NUM_THREADS", None)
    command = [*LAUNCHER, "-n", str(ranks), sys.executable, *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_example_agrees_with_numpy_and_is_built_once(tmp_path):
    compiler = WatchedCompiler(tmp_path)
    output = mpiexec(4, compiler, EXAMPLE, "--size", "203", "--steps", "40")
    assert "4 ranks" in output
    assert "Agreement    yes" in output
    assert (len(compiler.builds), compiler.claims) == (1, [])


def test_ranks_that_start_together_compile_each_function_once_and_share_the_cores(tmp_path):
    script = """
        import psutil
        from mpi4py import MPI
        from levada._reader import entry

        world, readings, read = MPI.COMM_WORLD, [], entry.read
        entry.read = lambda *arguments: readings.append(None) or read(*arguments)
        functions = [lambda x: x.sum(), lambda x: x.max(), lambda x: (x * x).min()]
        sockets = psutil.Process().net_connections() + psutil.Process().parent().net_connections()
        assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}, sockets
        world.Barrier()
        for k in range(3):  # each rank in an order of its own
            f, x = functions[(k + world.rank) % 3], np.arange(10.0 + world.rank)
            assert levada.jit(f)(x) == f(x)
        totals = world.reduce(len(readings)), world.reduce(levada._core.thread_count())
        if world.rank == 0:
            print(*totals)
    """
    compiler = WatchedCompiler(tmp_path)
    readings, threads = map(int, mpiexec(6, compiler, write_script(tmp_path, script)).split())
    assert readings == len(compiler.builds) == 3
    assert threads <= max(6, os.cpu_count())


def test_a_rank_starts_no_more_threads_than_its_share(tmp_path):
    script = """
        import threadpoolctl

        @levada.jit
        def f(x):
            for _ in range(8):
                x = np.sin(x[::-1])
            return x

        os.cpu_count = lambda: 12
        x = np.ones(400_000)
        f(x[:10])
        count = lambda: len(os.listdir("/proc/self/task"))
        with threadpoolctl.threadpool_limits(7, "openmp"):
            before = count()
            np.testing.assert_allclose(f(x), f.py_func(x))
            print(1 + count() - before)
    """
    assert run_script(tmp_path, script, MPI_LOCALNRANKS="4", OMP_NUM_THREADS="7") == "7"
    unset = "\n        os.environ.pop('OMP_NUM_THREADS', None)"
    assert run_script(tmp_path, unset + script, MPI_LOCALNRANKS="4") == "3"
