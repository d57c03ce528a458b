"""Times block-sparse products on the CPU, beside SciPy and Intel MKL, and checks the answers.

Each matrix couples a point of a 3-D grid to its 27 neighbors, and has about 200 MB of values.
"""

import argparse
import statistics
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse

import levada
from mkl_sparse import MklProduct

BLOCKS = ("2", "3", "4", "8", "16")
COLUMNS = (1, 4, 16, 64)


def grid_matrix(height: int, width: int, megabytes: float) -> Any:
    side = max(round((megabytes * 1e6 / (27 * 8 * height * width)) ** (1 / 3) + 2 / 3), 2)
    line = scipy.sparse.diags_array([1.0] * 3, offsets=[-1, 0, 1], shape=(side, side))
    points = scipy.sparse.kron(scipy.sparse.kron(line, line, "csr"), line, "csr")
    values = np.random.default_rng(0).random((points.nnz, height, width))
    shape = side**3 * height, side**3 * width
    return scipy.sparse.bsr_array((values, points.indices, points.indptr), shape)


def median_seconds(functions: dict[str, Any], x: Any) -> dict[str, float]:
    results = levada.bench(
        functions, lambda: x, mode="batch", min_samples=3, min_time=0.25, profile=False
    )
    return {
        str(state.axes["function"]): state.batch.time for state in results.states if state.batch
    }


def seconds_at_the_roofline(plan: Any, x: Any) -> float:
    """The longer of the times that the product's bytes and its flops take at their ceilings."""
    with levada.profile() as p:
        plan @ x
    [region] = p.regions
    return max(region.bandwidth_utilization or 0, region.flops_utilization or 0) * region.time.total


def rows_for(block: str, counts: list[int], megabytes: float) -> Iterator[tuple[float, ...]]:
    """For each count of columns: Levada's time, its speed-ups, and its share of the bound."""
    height, width = (int(side) for side in (2 * block.split("x"))[:2])
    matrix = grid_matrix(height, width, megabytes)
    plan = levada.sparse.plan(matrix)
    for count in counts:
        x = np.random.default_rng(1).random((matrix.shape[1], count))
        x.flags.writeable = False  # so that no copy is kept for restoring it
        out = np.empty((matrix.shape[0], count))
        functions = {"Levada": plan.__matmul__, "SciPy": matrix.__matmul__}
        if height == width:  # MKL has no other blocks
            functions |= {f"MKL {hints}": MklProduct(matrix, out, hints) for hints in (False, True)}
        expected = matrix @ x
        for name, function in functions.items():
            out.fill(np.nan)
            if name != "SciPy" and not np.allclose(function(x), expected, rtol=1e-12, atol=0):
                raise SystemExit(f"{name} is wrong for blocks of {block} and {count} columns")
        times = median_seconds({name: lambda x, f=f: f(x) for name, f in functions.items()}, x)
        ours, scipys = times.pop("Levada"), times.pop("SciPy")
        mkls = min(times.values(), default=np.nan)
        yield ours, scipys / ours, mkls / ours, seconds_at_the_roofline(plan, x) / ours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blocks", nargs="+", default=BLOCKS, help="such as 5, or 2x7")
    parser.add_argument("--columns", nargs="+", type=int, default=COLUMNS)
    parser.add_argument("--megabytes", type=float, default=200)
    options = parser.parse_args()
    print(f"{'block':>6}{'columns':>9}{'ms':>9}{'on SciPy':>10}{'on MKL':>9}{'of its bound':>14}")
    rows = []
    for block in options.blocks:
        found = rows_for(block, options.columns, options.megabytes)
        for count, (seconds, *row) in zip(options.columns, found, strict=True):
            rows.append(row)
            print(f"{block:>6}{count:9}{seconds * 1e3:9.1f}{_cells(row)}", flush=True)
    means = [
        statistics.geometric_mean([n for n in c if not np.isnan(n)] or [np.nan])
        for c in zip(*rows, strict=True)
    ]
    print(f"{'geometric mean':24}{_cells(means)}")


def _cells(row: list[float]) -> str:
    return f"{row[0]:9.1f}x{row[1]:8.2f}x{row[2]:14.0%}".replace("nanx", "   -")


if __name__ == "__main__":
    main()
