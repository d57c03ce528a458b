"""Checks that a process does not grow over a million calls and a thousand compilations.

Each phase runs a tenth more as a warm-up, and is then sampled ten times, with the reader's bounded
caches of syntax emptied. It fails if descriptors, mappings, threads, buffers, temporary files or
memory end above where they began, or if the disk cache passes its limit.
"""

import argparse
import contextlib
import ctypes
import gc
import linecache
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

import levada
from levada import _core
from levada._cache import variants
from levada._reader import scopes, source

SAMPLES = 10
CACHE_KIB = 1024
SLACK_KIB = 1024  # the allocators' own unevenness
SLACK_MAPPINGS = 8  # Python maps its arenas one at a time
PROGRAMS = (
    "def f(x): return np.sin(x[{n} :] * {k}.5).sum()",
    "def f(x): return x[{n} : {n} + 50] - x[:50] * {k}.5",
    "def f(x): return x[x > 0.{k}1].size + np.argmax(x[{n} :])",
    "def f(x):\n    t = {k}.5\n    for i in range({n}, len(x)):\n        t = t / 2 + x[i - {n}]\n"
    "    return t",
)
X = np.random.default_rng(0).random(5000)


class Usage(NamedTuple):
    resident_kib: int
    descriptors: int
    mappings: int
    threads: int
    buffers: int
    temporary_files: int
    cache_kib: int


def usage() -> Usage:
    for bounded in (
        source._find,
        source.module_of,
        source._codes_in,
        scopes.scope_of,
        variants._last_line,
    ):
        bounded.cache_clear()
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    cache = Path(os.environ["LEVADA_CACHE_DIR"])
    return Usage(
        pages * os.sysconf("SC_PAGESIZE") // 1024,
        len(os.listdir("/proc/self/fd")),
        len(Path("/proc/self/maps").read_text().splitlines()),
        len(os.listdir("/proc/self/task")),
        _core.live_buffers(),
        len(os.listdir(os.environ["TMPDIR"])) + len(list(cache.glob("*.levada.*"))),
        sum(file.stat().st_size for file in cache.glob("*")) // 1024,
    )


def mixed(x: Any, k: int) -> Any:
    """Allocates, grows a list, returns a view and a tuple, and raises for one `k` in a hundred."""
    parts = [x[i:] * 2 for i in range(k % 3)]
    return x[1:], np.cumsum(x), parts, x[k % 100]


def calls() -> Callable[[int], None]:
    compiled, x = levada.jit(mixed, fallback="none"), X[:99]

    def call(k: int) -> None:
        with contextlib.suppress(IndexError):
            if compiled(x, k=k)[3] != x[k % 100]:
                raise SystemExit("a call gave a wrong answer")

    return call


def tasks() -> Callable[[int], None]:
    data = cloudpickle.dumps(levada.jit(mixed, fallback="none"))

    def task(k: int) -> None:
        if cloudpickle.loads(data)(X, k)[3] != X[k % 100]:
            raise SystemExit("a task gave a wrong answer")

    return task


def compile_one(k: int) -> None:
    """A function with new constants, in its subscripts too, from a cell that is then dropped."""
    text, file = PROGRAMS[k % len(PROGRAMS)].format(k=k, n=100 + k % 4000), f"<cell {k}>"
    linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
    scope: dict[str, Any] = {"np": np}
    exec(compile(text, file, "exec"), scope)
    np.testing.assert_allclose(levada.jit(scope["f"], fallback="none")(X), scope["f"](X))
    del linecache.cache[file]


def soak(name: str, step: Callable[[int], None], count: int) -> list[str]:
    """Prints the samples, and gives what has grown."""
    print(f"\n{name:>12}", *(f"{field:>15}" for field in Usage._fields))
    warm_up, done, samples = count // 10, 0, []
    for end in (warm_up + count * sample // SAMPLES for sample in range(SAMPLES + 1)):
        for k in range(done, end):
            step(k)
        done = end
        samples.append(usage())
        print(f"{done - warm_up:12,}", *(f"{value:15,}" for value in samples[-1]), flush=True)
    first = samples[0]
    bounds = first._replace(
        resident_kib=first.resident_kib + SLACK_KIB,
        mappings=first.mappings + SLACK_MAPPINGS,
        cache_kib=CACHE_KIB,
    )
    return [
        f"{name}: {field} is {value:,}, above {bound:,}"
        for field, value, bound in zip(Usage._fields, samples[-1], bounds, strict=True)
        if value > bound
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=1_000_000, help="of one compiled function")
    parser.add_argument("--tasks", type=int, default=10_000, help="copies to unpickle and call")
    parser.add_argument("--compilations", type=int, default=1000, help="of different functions")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryDirectory() as scratch:
        os.environ.update(LEVADA_CACHE_DIR=cache, LEVADA_CACHE_SIZE=f"{CACHE_KIB}K", TMPDIR=scratch)
        grown = soak("calls", calls(), options.calls)
        grown += soak("tasks", tasks(), options.tasks)
        grown += soak("compilations", compile_one, options.compilations)
    print("", *(grown or ["All is within its bounds."]), sep="\n")
    return 1 if grown else 0


if __name__ == "__main__":
    sys.exit(main())
