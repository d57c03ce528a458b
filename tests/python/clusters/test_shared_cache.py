"""Processes on one cache folder: one compiles, the others wait, and none waits for ever."""

import contextlib
import signal
from pathlib import Path

import psutil
import pytest
from preloading import preloading
from processes import finish, start, write_script
from watched_compiler import WatchedCompiler, wait_until

# Prints the result, and whether this process read the source itself.
STORED = """
    f = levada.jit(lambda x: (x * x).sum())
    try:
        print(f(np.ones(9)), "levada._reader.entry" in sys.modules)
    except KeyboardInterrupt:
        print("interrupted")
"""
# A call back into Python keeps the variant off the disk, so only its machine code is shared.
UNSTORED = """
    f = levada.jit(lambda x: print((x * x).sum()))
    try:
        f(np.ones(9))
    except KeyboardInterrupt:
        print("interrupted")
"""
# Stands in for a file system without locks, and for another machine's CPU.
SHIM = r"""
int fcntl(int file, int command, void* argument) {
  enum { SETLK = 6 };
  if (command == SETLK && getenv("NO_LOCKS")) return errno = ENOLCK, -1;
  return ((int (*)(int, int, ...))dlsym(RTLD_NEXT, "fcntl"))(file, command, argument);
}
void* fopen64(const char* path, const char* mode) {
  if (!strcmp(path, "/proc/cpuinfo") && getenv("CPUINFO")) path = getenv("CPUINFO");
  return ((void* (*)(const char*, const char*))dlsym(RTLD_NEXT, "fopen64"))(path, mode);
}
"""


@pytest.fixture
def compiler(tmp_path):
    return WatchedCompiler(tmp_path)


@pytest.fixture
def launch(tmp_path, compiler):
    with contextlib.ExitStack() as stack:

        def launch(text, **environment):
            script = tmp_path / "script.py"
            if not script.exists():
                write_script(tmp_path, text)
            process = stack.enter_context(start(script, **compiler.environment, **environment))
            stack.callback(process.kill)
            return process

        yield launch


@pytest.fixture
def shim(tmp_path):
    return preloading(tmp_path, SHIM)


def holder_and_waiters(launch, compiler, text, count):
    compiler.hold_next_build()
    holder = launch(text)
    compiler.wait_until_holding()
    waiters = [launch(text) for _ in range(count)]
    for waiter in waiters:
        wait_until(lambda pid=waiter.pid: has_a_claim_open(pid))
    return holder, waiters


def has_a_claim_open(pid):
    return any(file.path.endswith(".claim") for file in psutil.Process(pid).open_files())


def test_those_that_wait_neither_read_nor_build(launch, compiler):
    holder, waiters = holder_and_waiters(launch, compiler, STORED, 3)
    compiler.resume()
    assert [finish(each) for each in (holder, *waiters)] == ["9.0 True"] + ["9.0 False"] * 3
    assert (compiler.builds, compiler.claims) == ([holder.pid], [])


def test_one_waiter_takes_over_from_a_holder_that_is_killed(launch, compiler):
    holder, waiters = holder_and_waiters(launch, compiler, STORED, 2)
    holder.kill()
    assert sorted(map(finish, waiters)) == ["9.0 False", "9.0 True"]
    assert (len(compiler.builds), compiler.claims) == (2, [])


def test_ctrl_c_ends_a_wait(launch, compiler):
    holder, (waiter,) = holder_and_waiters(launch, compiler, STORED, 1)
    waiter.send_signal(signal.SIGINT)
    assert finish(waiter) == "interrupted"
    assert len(compiler.claims) == 2  # of the variant and of its machine code, both the holder's
    compiler.resume()
    assert finish(holder) == "9.0 True"
    assert compiler.builds == [holder.pid]


def test_machine_code_alone_is_built_once_too(launch, compiler):
    compiler.hold_next_build()
    holder = launch(UNSTORED)
    compiler.wait_until_holding()
    min(compiler.claims, key=lambda path: path.stat().st_mtime_ns).unlink()  # the variant's
    waiters = [launch(UNSTORED)]
    wait_until(lambda: len(psutil.Process(waiters[0].pid).open_files()) == 2)
    waiters[0].send_signal(signal.SIGINT)
    assert finish(waiters.pop()) == "interrupted"
    waiters += [launch(UNSTORED) for _ in range(2)]
    for waiter in waiters:
        wait_until(lambda pid=waiter.pid: has_a_claim_open(pid))
    compiler.resume()
    assert [finish(each) for each in (holder, *waiters)] == ["9.0"] * 3
    assert (compiler.builds, compiler.claims) == ([holder.pid], [])


def test_without_locks_nobody_waits(launch, compiler, shim):
    compiler.hold_next_build()
    first = launch(STORED, LD_PRELOAD=shim, NO_LOCKS="1")
    compiler.wait_until_holding()
    assert compiler.claims == []
    assert finish(launch(STORED, LD_PRELOAD=shim, NO_LOCKS="1")) == "9.0 True"
    compiler.resume()
    assert finish(first) == "9.0 True"
    assert finish(launch(STORED, LD_PRELOAD=shim, NO_LOCKS="1")) == "9.0 False"


def test_machines_with_different_cpus_keep_their_own_code(launch, compiler, shim, tmp_path):
    older = tmp_path / "cpuinfo"  # the same model, less one feature
    older.write_text(Path("/proc/cpuinfo").read_text().replace(" sse2", ""))
    machines = [{}, {"LD_PRELOAD": shim, "CPUINFO": str(older)}]
    for expected in ("9.0 True", "9.0 False"):
        assert [finish(launch(STORED, **machine)) for machine in machines] == [expected] * 2
        assert len(compiler.builds) == 2
