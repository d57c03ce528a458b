"""Times benchmarks/programs under NumPy, Numba and Levada, and checks the answers."""

import argparse
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agreement import differences

HERE = Path(__file__).parent
ROW = "{:<16}" + "{:>10}" * 7
HEADING = f"""\
{"":16}{"first call (s)":>20}{"median (ms)":>30}{"Levada's speed-up":>20}
{ROW.format("program", "Numba", "Levada", "NumPy", "Numba", "Levada", "on NumPy", "on Numba")}"""
LEGEND = """
The first call is on a small input with an empty cache. Medians are on a large input,
from the batch runs of levada.bench. Numba gets the same source, with njit on each function;
"-" means that it refused it."""


class Failure(Exception):
    """An engine crashed, or gave a wrong answer."""


@dataclass(frozen=True)
class Measurement:
    first: float
    median: float
    answers: Any


def measure(program: str, engine: str) -> Measurement | None:
    """Runs measure.py in a fresh process. Returns None if the engine refuses the program."""
    # These two force an older kernel on NumPy's BLAS, which would flatter the others.
    forcing = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    environment = {name: value for name, value in os.environ.items() if name not in forcing}
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "measurement")
        environment["LEVADA_CACHE_DIR"] = str(Path(folder, "cache"))
        command = [sys.executable, str(HERE / "measure.py"), program, engine, str(output)]
        if status := subprocess.run(command, env=environment).returncode:
            raise Failure(f"{engine} ended with status {status}")
        fields = pickle.loads(output.read_bytes())
    return None if fields is None else Measurement(**fields)


def measure_and_check(program: str, engine: str, numpy: Measurement) -> Measurement | None:
    measured = measure(program, engine)
    if measured:
        # Numba has its own rules for types, so it answers for values alone.
        found = differences(numpy.answers, measured.answers, "", same_types=engine == "Levada")
        if problem := next(found, None):
            raise Failure(f"{engine} is wrong: {problem}")
    return measured


def benchmark(program: str) -> tuple[float, float | None]:
    """Prints a program's row, and returns Levada's speed-ups on NumPy and on Numba."""
    numpy = measure(program, "NumPy")
    assert numpy
    numba = measure_and_check(program, "Numba", numpy)
    levada = measure_and_check(program, "Levada", numpy)
    assert levada
    speedups = numpy.median / levada.median, numba.median / levada.median if numba else None
    cells = [f"{m.first:.2f}" if m else "-" for m in (numba, levada)]
    cells += [f"{m.median * 1e3:.2f}" if m else "-" for m in (numpy, numba, levada)]
    cells += [f"{speedup:.2f}x" if speedup else "-" for speedup in speedups]
    print(ROW.format(program, *cells), flush=True)
    return speedups


def geometric_mean(speedups: tuple[float | None, ...]) -> str:
    known = [speedup for speedup in speedups if speedup]
    return f"{statistics.geometric_mean(known):.2f}x" if known else "-"


def main() -> int:
    known = sorted(path.stem for path in HERE.glob("programs/*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", default=known, help="the default is all of them")
    programs = parser.parse_args().programs
    if unknown := sorted(set(programs) - set(known)):
        parser.error(f"no program {', '.join(unknown)}; there are {', '.join(known)}")

    print(HEADING, flush=True)
    rows = []
    for program in programs:
        try:
            rows.append(benchmark(program))
        except Failure as failure:
            print(f"{program:<16}FAILED: {failure}", flush=True)
    if len(rows) < len(programs):
        return 1
    means = [geometric_mean(column) for column in zip(*rows, strict=True)]
    print(ROW.format("geometric mean", *[""] * 5, *means))
    print(LEGEND)
    return 0


if __name__ == "__main__":
    sys.exit(main())
