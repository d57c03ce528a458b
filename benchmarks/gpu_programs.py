"""Times the array-style programs on a GPU, beside CuPy and JAX on the same source."""

import argparse
import contextlib
import importlib
import multiprocessing
import os
import statistics
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path
from typing import Any

from gpu_timing import Device, converted, report, require_same

ROOT = Path(__file__).parent.parent
FOLDERS = (ROOT / "benchmarks/programs", ROOT / "tests/python/cases/programs")
# Those with no loop over single elements.
PROGRAMS = """causal_attention dense_network fem_triangles gray_scott heat_plate implied_volatility
    kmeans_lloyd lbm_channel lens_warp logistic_minibatch pic_two_stream rolling_signals row_softmax
    seawater_stability wave_packet""".split()
GOAL = 3.0
LONGEST_WAIT_SECONDS = 60


def load(name: str, numpy: str) -> dict[str, Any]:
    """The program's globals, with the module `numpy` as its NumPy."""
    [path] = (path for folder in FOLDERS if (path := folder / f"{name}.py").exists())
    source = path.read_text().replace("import numpy as np", f"import {numpy} as np")
    names: dict[str, Any] = {"__name__": name}
    exec(compile(source, path, "exec"), names)
    return names


def jax_version(name: str, inputs: tuple[Any, ...]) -> tuple[Any, Any]:
    """Its arrays are traced, and its other arguments are constants."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = importlib.import_module("jax")
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_matmul_precision", "highest")
    constants = [k for k, value in enumerate(inputs) if isinstance(value, (int, float, str))]
    traced = jax.jit(load(name, "jax.numpy")["kernel"], static_argnums=constants)
    return lambda *given: jax.block_until_ready(traced(*given)), jax.numpy.array


def prepare(device: Device, name: str) -> Callable[[], dict[str, Any]]:
    """Compiles and checks each version of a program. Gives what then times them."""
    size = "small" if device.is_rehearsal else "large"
    program = load(name, "numpy")
    inputs = program["inputs"](size)
    changed = program["inputs"](size)
    expected = program["kernel"](*changed), changed

    def checked(kernel: Any, put: Any) -> Callable[[], float]:
        given = converted(inputs, put)
        require_same(expected, (kernel(*given), given))
        return lambda: device.seconds(kernel, lambda: converted(inputs, put))

    timers = {"levada_s": checked(device.compile(program["kernel"]), device.xp.array)}
    peers: dict[str, Callable[[], tuple[Any, Any]]] = {
        "peer": lambda: (load(name, device.xp.__name__)["kernel"], device.xp.array),
        "jax": lambda: jax_version(name, inputs),
    }
    refusals: dict[str, Any] = {}
    for peer, make in peers.items():
        try:
            timers[f"{peer}_s"] = checked(*make())
        except Exception as error:  # JAX cannot write to an array, and CuPy lacks some functions
            refusals[f"{peer}_refused"] = f"{type(error).__name__}: {error}"[:200]
    return lambda: {figure: timer() for figure, timer in timers.items()} | refusals


def measure(target: str, all_ready: Any, turn: Any, name: str) -> dict[str, Any]:
    """In a process of its own. All compile together, and then each has the machine to itself."""
    warnings.simplefilter("ignore")
    try:
        timed = prepare(Device(target), name)
    finally:
        with contextlib.suppress(threading.BrokenBarrierError):
            all_ready.wait(LONGEST_WAIT_SECONDS)
    with turn:
        figures = timed()
    if "peer_s" in figures:
        figures["ratio"] = figures["peer_s"] / figures["levada_s"]
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=PROGRAMS)
    parser.add_argument("--target", default="cuda")
    options = parser.parse_args()
    context, count = multiprocessing.get_context("spawn"), len(options.names)
    with context.Manager() as manager, ProcessPoolExecutor(count, context) as pool:
        shared = options.target, manager.Barrier(count), manager.Lock()
        jobs = {pool.submit(measure, *shared, name): name for name in options.names}
        for job in as_completed(jobs):
            report(jobs[job], job.result)
    results = [job.result() for job in jobs if not job.exception()]
    ratios = [figures["ratio"] for figures in results if "ratio" in figures]
    report(
        "geometric mean",
        lambda: {"programs": len(ratios), "ratio": statistics.geometric_mean(ratios), "goal": GOAL},
    )


if __name__ == "__main__":
    main()
