"""Times one computation written in several ways, beside NumPy's best way of doing it."""

import os

# These two force an older kernel on NumPy's BLAS, which would flatter Levada.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

import itertools
import runpy
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import levada
from agreement import array_difference

Kernel = Callable[..., Any]

FEWEST_RUNS = 5


def stencil_as_slices(u: Any, steps: int) -> Any:
    for _ in range(steps):
        u[1:-1, 1:-1] = 0.2 * (
            u[1:-1, 1:-1] + u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        )
    return u


def stencil_as_loops(u: Any, steps: int) -> Any:
    rows, columns = u.shape
    v = np.empty_like(u)
    for _ in range(steps):
        for i in range(1, rows - 1):
            for j in range(1, columns - 1):
                v[i, j] = 0.2 * (u[i, j] + u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])
        for i in range(1, rows - 1):
            for j in range(1, columns - 1):
                u[i, j] = v[i, j]
    return u


def stencil_with_a_swap(u: Any, steps: int) -> Any:
    v = u.copy()
    for _ in range(steps):
        v[1:-1, 1:-1] = 0.2 * (
            u[1:-1, 1:-1] + u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        )
        u, v = v, u
    return u


PRODUCT_AS_LOOPS = """\
import numpy as np

def product(a, b):
    n = len(a)
    c = np.zeros((n, n))
    for {} in range(n):
        for {} in range(n):
            for {} in range(n):
                c[i, j] += a[i, k] * b[k, j]
    return c
"""


def products_as_loops(folder: Path) -> Iterator[tuple[str, Kernel]]:
    for order in itertools.permutations("ijk"):
        path = folder / f"{''.join(order)}.py"
        path.write_text(PRODUCT_AS_LOOPS.format(*order))
        yield f"loops in the order {', '.join(order)}", runpy.run_path(str(path))["product"]


def compare(title: str, numpy: Kernel, spellings: dict[str, Kernel], *arguments: Any) -> bool:
    """Prints the best of some interleaved runs, and returns whether all answers were right."""

    def copies() -> tuple[Any, ...]:
        return tuple(one.copy() if isinstance(one, np.ndarray) else one for one in arguments)

    compiled = {name: levada.jit(kernel, fallback="none") for name, kernel in spellings.items()}
    expected = numpy(*copies())
    for name, kernel in compiled.items():
        if problem := array_difference(expected, kernel(*copies()), same_types=True):
            print(f"{name}: the result {problem}")
            return False
    results = levada.bench(
        {"NumPy": numpy, **compiled},
        copies,
        name=title,
        mode="batch",
        min_samples=FEWEST_RUNS,
        profile=False,
    )
    best = {state.axes["function"]: state.batch.min for state in results.states if state.batch}
    print(f"{title}, best of {FEWEST_RUNS} or more")
    for label, seconds in best.items():
        print(f"  {label:<28}{seconds * 1e3:9.1f} ms{best['NumPy'] / seconds:8.2f}x", flush=True)
    return True


def main() -> int:
    random = np.random.default_rng(0)
    stencils: dict[str, Kernel] = {
        "slices": stencil_as_slices,
        "loops": stencil_as_loops,
        "a buffer swap": stencil_with_a_swap,
    }
    grid = random.random((2800, 2800))
    is_right = compare(
        "Five-point stencil, 2800 x 2800, 32 steps", stencil_as_slices, stencils, grid, 32
    )
    with tempfile.TemporaryDirectory() as folder:
        products = dict(products_as_loops(Path(folder)))
        is_right &= compare(
            "Matrix product, n = 1000", np.matmul, products, *random.random((2, 1000, 1000))
        )
    return 0 if is_right else 1


if __name__ == "__main__":
    sys.exit(main())
