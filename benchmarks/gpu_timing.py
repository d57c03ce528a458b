"""What the benchmarks for GPUs share: arrays on the device, timing, and a line for each result.

With CUDA, the data starts and ends on the device, and the peer is CuPy. Any other target only
rehearses: NumPy stands in for CuPy, so the times include the transfers.
"""

import ctypes
import importlib
import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import levada
from agreement import differences
from levada import _core

SECONDS_OF_RUNS = 0.3
FEWEST_RUNS = 3
LONG_CALL_SECONDS = 1.0


class Device:
    def __init__(self, target: str) -> None:
        self.target = target
        self.is_rehearsal = not target.startswith("cuda")
        self.xp: Any = np if self.is_rehearsal else importlib.import_module("cupy")
        if not self.is_rehearsal:
            self.xp.cuda.Device(int(target.partition(":")[2] or 0)).use()

    def compile(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return levada.jit(function, target=self.target, fallback="none")

    def wait(self) -> None:
        if not self.is_rehearsal:
            self.xp.cuda.Device().synchronize()

    def seconds(
        self,
        function: Callable[..., Any],
        arguments: Callable[[], Any],
        at_least: float = SECONDS_OF_RUNS,
    ) -> float:
        """The median wall time of a call and the wait for its end, after one call to warm up.

        A long call is timed once.
        """

        def call_and_wait(*given: Any) -> None:
            function(*given)
            self.wait()

        for _ in range(2):
            given, start = arguments(), time.perf_counter()
            call_and_wait(*given)
            if (seconds := time.perf_counter() - start) < LONG_CALL_SECONDS:
                break
        else:
            return seconds
        del given
        [state] = levada.bench(
            call_and_wait,
            arguments,
            mode="batch",
            min_samples=FEWEST_RUNS,
            min_time=at_least,
            profile=False,
        ).states
        assert state.batch
        return state.batch.time

    def checked_seconds(self, function: Callable[..., Any], *arguments: Any) -> tuple[float, float]:
        """Levada's time and the peer's, for a function that leaves its arguments alone."""
        compiled, before = self.compile(function), work_done()
        require_same(*(converted(run(*arguments), sampled) for run in (function, compiled)))
        if work_done() == before:
            raise AssertionError("nothing ran on the device")
        return self.seconds(compiled, lambda: arguments), self.seconds(function, lambda: arguments)


def built_with_nvcc(name: str, *options: str) -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_name(name), f"{folder}/peer.so"
        flags = "-O3", "-arch=native", "-shared", "-Xcompiler=-fPIC"
        subprocess.run(["nvcc", *flags, source, *options, "-o", library], check=True)
        return ctypes.CDLL(library)


def sampled(array: Any) -> Any:
    """A few million of its elements at most, since comparing gigabytes on the host is slow."""
    return array.ravel()[:: array.size >> 22 | 1]


def work_done() -> int:
    counts = _core.device_traffic()
    return counts["launches"] + counts["library_calls"]


def converted(value: Any, convert: Callable[[Any], Any]) -> Any:
    """`value` with each array in it converted."""
    if type(value) in (tuple, list):
        return type(value)(converted(item, convert) for item in value)
    if type(value) is dict:
        return {key: converted(item, convert) for key, item in value.items()}
    return convert(value) if hasattr(value, "__dlpack__") else value


def require_same(expected: Any, actual: Any) -> None:
    def on_host(value: Any) -> Any:
        return converted(
            value, lambda array: np.asarray(array.get() if hasattr(array, "get") else array)
        )

    for problem in differences(on_host(expected), on_host(actual), "the answer", same_types=False):
        raise AssertionError(problem)


def report(name: str, measure: Callable[[], dict[str, Any]]) -> None:
    """Prints one line of JSON. A failure is a result too, so that the rest still runs."""
    try:
        figures = measure()
    except Exception as error:
        figures = {"error": f"{type(error).__name__}: {error}"[:2000]}
    print(json.dumps({"name": name, **figures}), flush=True)
