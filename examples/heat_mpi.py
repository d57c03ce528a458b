"""Heat spreads through a plate that is cut into strips, one for each MPI rank.

    mpiexec -n 4 python examples/heat_mpi.py

The stencil is plain NumPy under `levada.jit`, and the exchange of halos is plain mpi4py.
"""

import argparse
import sys
import time

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

import levada

Grid = NDArray[np.float64]
RATE = 0.2


@levada.jit(fallback="none")
def diffuse(old: Grid, new: Grid) -> None:
    """One step for all but the frame, which holds the halos and the plate's cold edge."""
    middle = old[1:-1, 1:-1]
    neighbors = old[:-2, 1:-1] + old[2:, 1:-1] + old[1:-1, :-2] + old[1:-1, 2:]
    new[1:-1, 1:-1] = middle + RATE * (neighbors - 4 * middle)


def initial_strip(size: int, first: int, end: int) -> Grid:
    """Rows `first` to `end` of a plate with a hot disk, in a frame of zeros."""
    y, x = np.ogrid[first:end, :size]
    return np.pad(100.0 * (np.hypot(x - 0.5 * size, y - 0.4 * size) < 0.3 * size), 1)


def exchange_halos(world: MPI.Comm, strip: Grid) -> None:
    above = world.rank - 1 if world.rank > 0 else MPI.PROC_NULL
    below = world.rank + 1 if world.rank < world.size - 1 else MPI.PROC_NULL
    world.Sendrecv(strip[1], dest=above, recvbuf=strip[-1], source=below)
    world.Sendrecv(strip[-2], dest=below, recvbuf=strip[0], source=above)


def simulate(world: MPI.Comm, size: int, steps: int) -> Grid:
    """This rank's rows at the end."""
    first, end = (size * rank // world.size for rank in (world.rank, world.rank + 1))
    old = initial_strip(size, first, end)
    new = np.zeros_like(old)
    for _ in range(steps):
        exchange_halos(world, old)
        diffuse(old, new)
        old, new = new, old
    return old[1:-1, 1:-1]


def simulate_in_numpy(size: int, steps: int) -> Grid:
    old = initial_strip(size, 0, size)
    new = np.zeros_like(old)
    for _ in range(steps):
        diffuse.py_func(old, new)
        old, new = new, old
    return old[1:-1, 1:-1]


def main() -> int:
    world = MPI.COMM_WORLD
    parser = argparse.ArgumentParser(description="Heat in a plate, over MPI ranks.")
    parser.add_argument("--size", type=int, default=1000, help="cells along a side of the plate")
    parser.add_argument("--steps", type=int, default=200, help="time steps")
    options = parser.parse_args()
    if options.size < world.size:
        parser.error(f"--size must be at least the number of ranks, {world.size}")

    start = time.perf_counter()
    strip = simulate(world, options.size, options.steps)
    seconds = time.perf_counter() - start
    strips = world.gather(strip)
    if strips is None:
        return 0
    agrees = np.array_equal(np.vstack(strips), simulate_in_numpy(options.size, options.steps))
    print(f"A plate of {options.size} x {options.size}, {options.steps} steps, {world.size} ranks")
    print(f"Time         {seconds:.2f} s, with the first call")
    print(f"Agreement    {'yes' if agrees else 'NO'}: bit for bit, with NumPy on the whole plate")
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
