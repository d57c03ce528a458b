"""Times one program under one engine. run.py starts this in a fresh process for each pair."""

import importlib
import pickle
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

Kernel = Callable[..., Any]

SECONDS_OF_RUNS = 1.0
FEWEST_RUNS = 3
MOST_RUNS = 25


def prepare(engine: str, program: ModuleType) -> tuple[Kernel, tuple[type[Exception], ...]]:
    """The function to call, and the exceptions with which a peer declines a program."""
    if engine == "Levada":
        import levada

        return levada.jit(program.kernel, fallback="none"), ()
    if engine == "Numba":
        import numba

        # Numba compiles only the helpers that are decorated too.
        for name, value in list(vars(program).items()):
            if isinstance(value, FunctionType) and name != "inputs":
                setattr(program, name, numba.njit(value))
        return program.kernel, (numba.NumbaError, numba.core.errors.UnsupportedBytecodeError)
    return program.kernel, ()


def timed(kernel: Kernel, arguments: tuple[Any, ...]) -> tuple[float, dict[str, Any]]:
    start = time.perf_counter()
    result = kernel(*arguments)
    return time.perf_counter() - start, {"result": result, "arguments": arguments}


def measure(name: str, engine: str) -> dict[str, Any] | None:
    program = importlib.import_module(f"programs.{name}")
    kernel, refusals = prepare(engine, program)
    try:
        first, small = timed(kernel, program.inputs("small"))
    except refusals:
        return None
    _, large = timed(kernel, program.inputs("large"))
    times: list[float] = []
    while len(times) < FEWEST_RUNS or (sum(times) < SECONDS_OF_RUNS and len(times) < MOST_RUNS):
        times.append(timed(kernel, program.inputs("large"))[0])
    answers = {"small": small, "large": large}
    return {"first": first, "median": statistics.median(times), "answers": answers}


if __name__ == "__main__":
    name, engine, output = sys.argv[1:]
    Path(output).write_bytes(pickle.dumps(measure(name, engine)))
