"""Times the array-style programs on a GPU, beside CuPy and JAX on the same source."""

import argparse
import functools
import importlib
import os
import statistics
import warnings
from collections.abc import Callable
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


def measure(device: Device, name: str, size: str, ratios: list[float]) -> dict[str, Any]:
    program = load(name, "numpy")
    inputs = program["inputs"](size)
    changed = program["inputs"](size)
    expected = program["kernel"](*changed), changed

    def timed(kernel: Any, put: Any) -> float:
        given = converted(inputs, put)
        require_same(expected, (kernel(*given), given))
        return device.seconds(kernel, lambda: converted(inputs, put))

    figures: dict[str, Any] = {
        "levada_s": timed(device.compile(program["kernel"]), device.xp.array)
    }
    peers: dict[str, Callable[[], tuple[Any, Any]]] = {
        "peer": lambda: (load(name, device.xp.__name__)["kernel"], device.xp.array),
        "jax": lambda: jax_version(name, inputs),
    }
    for peer, prepare in peers.items():
        try:
            figures[f"{peer}_s"] = timed(*prepare())
        except Exception as error:  # JAX cannot write to an array, and CuPy lacks some functions
            figures[f"{peer}_refused"] = f"{type(error).__name__}: {error}"[:200]
    if "peer_s" in figures:
        figures["ratio"] = figures["peer_s"] / figures["levada_s"]
        ratios.append(figures["ratio"])
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=PROGRAMS)
    parser.add_argument("--target", default="cuda")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    device, ratios = Device(options.target), list[float]()
    size = "small" if device.is_rehearsal else "large"
    for name in options.names:
        report(name, functools.partial(measure, device, name, size, ratios))
    report(
        "geometric mean",
        lambda: {"programs": len(ratios), "ratio": statistics.geometric_mean(ratios), "goal": GOAL},
    )


if __name__ == "__main__":
    main()
