"""What `levada tune` gains over the heuristics, measured again in a new process."""

import argparse
import copy
import json
import multiprocessing
import os
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import levada
from agreement import differences

ROOT = Path(__file__).parent.parent
FOLDERS = (ROOT / "benchmarks/programs", ROOT / "tests/python/cases/programs")
SECONDS_OF_RUNS = 6.0
FEWEST_PAIRS = 10
TUNE = "import sys; from levada._command import main; sys.exit(main(['tune', *sys.argv[1:]]))"


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def capture(path: Path, target: str, folder: Path) -> None:
    program = runpy.run_path(str(path))
    with levada.capture(folder):
        levada.jit(program["kernel"], target=target, fallback="none")(*program["inputs"]("large"))


def answer(kernel: Callable[..., Any], inputs: tuple[Any, ...]) -> dict[str, Any]:
    arguments = copy.deepcopy(inputs)
    return {"result": kernel(*arguments), "arguments": arguments}


def compare(path: Path, target: str, database: Path) -> tuple[float, float]:
    """The default's seconds, and the median over pairs of runs of the tuned code's speedup."""
    program = runpy.run_path(str(path))
    inputs = program["inputs"]("large")
    expected, kernels = answer(program["kernel"], inputs), []
    for name, file in (("default", database.with_name("none.db")), ("tuned", database)):
        os.environ["LEVADA_TUNING_DB"] = str(file)  # read when the first call compiles
        kernels.append(levada.jit(program["kernel"], target=target, fallback="none", cache=False))
        for problem in differences(expected, answer(kernels[-1], inputs), "", same_types=True):
            raise SystemExit(f"{path.stem}: the {name} code is wrong: {problem}")
    times: list[list[float]] = [[], []]
    end = time.monotonic() + SECONDS_OF_RUNS
    while len(times[0]) < FEWEST_PAIRS or time.monotonic() < end:
        for side in (0, 1) if len(times[0]) % 2 else (1, 0):
            arguments = copy.deepcopy(inputs)
            start = time.perf_counter()
            kernels[side](*arguments)
            times[side].append(time.perf_counter() - start)
    ratios = [old / new for old, new in zip(*times, strict=True)]
    return statistics.median(times[0]), statistics.median(ratios)


def benchmark(path: Path, target: str, budget: str) -> float:
    """Prints a program's row and its winners, and returns its speedup."""
    with tempfile.TemporaryDirectory() as name:
        folder, database = Path(name, "capture"), Path(name, "tuning.db")
        os.environ.update(LEVADA_TUNING_DB=str(database), LEVADA_CACHE_DIR=f"{name}/cache")
        in_new_process(capture, path, target, folder)
        command = [sys.executable, "-c", TUNE, str(folder), "--budget", budget, "--json"]
        start = time.monotonic()
        tuning = subprocess.run(command, stdout=subprocess.PIPE)
        spent = time.monotonic() - start
        if tuning.returncode:
            raise SystemExit(f"{path.stem}: levada tune failed\n{tuning.stdout.decode()}")
        seconds, speedup = in_new_process(compare, path, target, database)
    regions = json.loads(tuning.stdout)["regions"]
    tried = sum(sum(region["candidates"].values()) for region in regions)
    print(f"{path.stem:22}{spent:10.0f}{tried:12}{seconds * 1e3:14.2f}{speedup:9.2f}x")
    for region in regions:
        if region["outcome"] == "tuned":
            steps = "; ".join(region["steps"])
            print(f"    line {region['lines'][0]}, {region['speedup']:.2f}x alone: {steps}")
    sys.stdout.flush()
    return float(speedup)


def main() -> None:
    known = {path.stem: path for folder in FOLDERS for path in folder.glob("*.py")}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "programs",
        nargs="*",
        default=sorted(known),
        help="names, or files that define `kernel` and `inputs`; the default is all the names",
    )
    parser.add_argument("--budget", default="60s", help="for each program (default 60s)")
    parser.add_argument("--target", default="cpu")
    options = parser.parse_args()
    paths = [known.get(name, Path(name)) for name in options.programs]
    if unknown := [str(path) for path in paths if not path.is_file()]:
        parser.error(f"no program {', '.join(unknown)}; there are {', '.join(sorted(known))}")
    # These two force an older kernel on the BLAS, which would flatter the alternatives to it.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    print(f"{'program':22}{'tuning (s)':>10}{'candidates':>12}{'default (ms)':>14}{'speedup':>10}")
    speedups = [benchmark(path, options.target, options.budget) for path in paths]
    print(f"{'geometric mean':58}{statistics.geometric_mean(speedups):9.2f}x")


if __name__ == "__main__":
    main()
