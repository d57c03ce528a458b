"""Compares fused elementwise chains, on arrays larger than the caches, with a triad in C."""

import argparse
import ctypes
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import levada

# Compilers use ordinary stores for this, so each line of `out` is read before it is written.
TRIAD = """
void triad(double* restrict out, const double* restrict a, const double* restrict b, long n) {
#pragma omp parallel for simd schedule(static)
  for (long i = 0; i < n; ++i) out[i] = a[i] + 3.0 * b[i];
}
"""


def into_a_slice(out: Any, a: Any, b: Any) -> None:
    out[:] = (a - b) * (a + 2.0) + 0.5 * np.abs(b)


def with_temporaries(out: Any, a: Any, b: Any) -> None:
    mean = 0.5 * (a + b)
    spread = np.maximum(a, b) - mean
    np.multiply(np.where(spread > 0.1, mean, spread), 3.0, out=out)


def build_triad(folder: Path) -> Callable[..., None]:
    source, library = folder / "triad.c", folder / "triad.so"
    source.write_text(TRIAD)
    flags = ["-O3", "-march=native", "-fopenmp", "-fPIC", "-shared"]
    subprocess.run(["cc", *flags, source, "-o", library], check=True)
    triad = ctypes.CDLL(str(library)).triad
    triad.argtypes = [np.ctypeslib.ndpointer(np.float64)] * 3 + [ctypes.c_long]
    triad.restype = None
    return lambda out, a, b: triad(out, a, b, len(out))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--elements", type=int, default=1 << 25, help="in each of three arrays")
    count = parser.parse_args().elements
    a, b = np.random.default_rng(0).random((2, count))
    with tempfile.TemporaryDirectory() as folder:
        runs = {"triad in C": build_triad(Path(folder))}
    for chain in (into_a_slice, with_temporaries):
        runs[chain.__name__] = levada.jit(chain, fallback="none")
        out, expected = np.zeros(count), np.zeros(count)
        runs[chain.__name__](out, a, b)
        chain(expected, a, b)
        if not np.array_equal(out, expected):
            raise SystemExit(f"{chain.__name__} gave a wrong answer")

    results = levada.bench(runs, lambda: (out, a, b), name="fused chains", mode="cold", timeout=5)
    print(results)
    best = {state.axes["function"]: state.cold.min for state in results.states if state.cold}
    print(f"\nthe best of those runs, counting 24 bytes for each of {count:,} elements")
    for name, seconds in best.items():
        share = best["triad in C"] / seconds
        print(f"{name:<20}{3 * out.nbytes / seconds / 1e9:>8.1f} GB/s{share:>8.0%} of the triad")


if __name__ == "__main__":
    main()
