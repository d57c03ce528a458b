"""Times what Levada and Numba cost apart from the work: a call, the import and a cached start."""

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np

ENGINES = ("numba", "levada")
PROCESSES = 7
ROWS = {
    "call": ("a call with three small arrays (ns)", 1e9),
    "keyword_call": ("from a lambda, with a keyword and a default (ns)", 1e9),
    "import": ("the import, after NumPy's (ms)", 1e3),
    "first_call": ("decorating and a first call, from the cache (ms)", 1e3),
}


def add(a: Any, b: Any, out: Any) -> None:
    for i in range(len(out)):
        out[i] = a[i] + b[i]


def add_scaled(a: Any, b: Any, out: Any, scale: float = 2.0) -> None:
    for i in range(len(out)):
        out[i] = a[i] + scale * b[i]


def per_call(function: Callable[..., None], *arguments: Any) -> float:
    import levada  # not earlier, since its import is timed

    function(*arguments)  # with the answer in place, further calls change nothing
    [state] = levada.bench(
        function, lambda: arguments, mode="batch", min_time=0.1, profile=False
    ).states
    assert state.batch
    return state.batch.min


def measure(engine: str) -> dict[str, float]:
    """Seconds, in a process that has not imported the engine yet."""
    a, b, out = np.ones(8), np.ones(8), np.zeros(8)
    start = time.perf_counter()
    module = importlib.import_module(engine)
    imported = time.perf_counter()
    jit = module.njit(cache=True) if engine == "numba" else module.jit(fallback="none")
    compiled = jit(add)
    compiled(a, b, out)
    called = time.perf_counter()
    if not np.array_equal(out, a + b):
        raise SystemExit(f"{engine} gave a wrong answer")
    scaled = jit(add_scaled)
    return {
        "call": per_call(compiled, a, b, out),
        "keyword_call": per_call(lambda a, b, out: scaled(a, b, out=out), a, b, out),
        "import": imported - start,
        "first_call": called - imported,
    }


def medians(engine: str) -> dict[str, float]:
    command = [sys.executable, __file__, "--engine", engine]
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"LEVADA_CACHE_DIR": folder, "NUMBA_CACHE_DIR": folder}
        runs = [subprocess.check_output(command, env=environment) for _ in range(1 + PROCESSES)]
    # The first process fills the cache.
    return {row: statistics.median(json.loads(run)[row] for run in runs[1:]) for row in ROWS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", choices=ENGINES, help="measure one in this process, as JSON")
    if engine := parser.parse_args().engine:
        print(json.dumps(measure(engine)))
        return
    results = [medians(engine) for engine in ENGINES]
    print(f"{f'median of {PROCESSES} processes':<50}{'Numba':>10}{'Levada':>10}")
    for row, (label, scale) in ROWS.items():
        print(f"{label:<50}" + "".join(f"{result[row] * scale:>10.1f}" for result in results))


if __name__ == "__main__":
    main()
