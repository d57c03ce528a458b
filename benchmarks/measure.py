"""Times one program under one engine. run.py starts this in a fresh process for each pair."""

import importlib
import pickle
import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import levada

Kernel = Callable[..., Any]

SECONDS_OF_RUNS = 1.0
FEWEST_RUNS = 3


def prepare(engine: str, program: ModuleType) -> tuple[Kernel, tuple[type[Exception], ...]]:
    """The function to call, and the exceptions with which a peer declines a program."""
    if engine == "Levada":
        return levada.jit(program.kernel, fallback="none"), ()
    if engine == "Numba":
        import numba

        # Numba compiles only the helpers that are decorated too.
        for name, value in list(vars(program).items()):
            if isinstance(value, FunctionType) and name != "inputs":
                setattr(program, name, numba.njit(value))
        return program.kernel, (numba.NumbaError, numba.core.errors.UnsupportedBytecodeError)
    return program.kernel, ()


def answer(kernel: Kernel, arguments: tuple[Any, ...]) -> dict[str, Any]:
    return {"result": kernel(*arguments), "arguments": arguments}


def measure(name: str, engine: str) -> dict[str, Any] | None:
    program = importlib.import_module(f"programs.{name}")
    kernel, refusals = prepare(engine, program)
    arguments = program.inputs("small")
    start = time.perf_counter()
    try:
        small = answer(kernel, arguments)
    except refusals:
        return None
    first = time.perf_counter() - start
    answers = {"small": small, "large": answer(kernel, program.inputs("large"))}
    [state] = levada.bench(
        kernel,
        lambda: program.inputs("large"),
        mode="batch",
        min_samples=FEWEST_RUNS,
        min_time=SECONDS_OF_RUNS,
        profile=False,
    ).states
    assert state.batch
    return {"first": first, "median": state.batch.time, "answers": answers}


if __name__ == "__main__":
    name, engine, output = sys.argv[1:]
    Path(output).write_bytes(pickle.dumps(measure(name, engine)))
