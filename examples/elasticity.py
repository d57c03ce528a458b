"""A cantilever under several loads: 3-D linear elasticity, solved by conjugate gradients.

The solver is plain NumPy and SciPy. It runs as it is, and then compiled.
"""

import argparse
import itertools
import sys
import time
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

import levada

Numbers = NDArray[np.float64]
CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))
POISSON = 0.3
TOLERANCE = 1e-8


def element_stiffness() -> Numbers:
    """A 3 x 3 block for each pair of corners of a unit cube whose Young's modulus is 1."""
    shear = 1 / (2 + 2 * POISSON)
    lame = 2 * shear * POISSON / (1 - 2 * POISSON)
    stiffness = np.zeros((8, 8, 3, 3))
    for point in 0.5 + (CORNERS - 0.5) / np.sqrt(3):  # Gauss's rule
        hats = np.where(CORNERS, point, 1 - point)
        gradients = (2 * CORNERS - 1) * hats.prod(axis=1, keepdims=True) / hats
        outer = np.einsum("ai,bj->abij", gradients, gradients)
        inner = np.einsum("ab,ij->abij", gradients @ gradients.T, np.eye(3))
        stiffness += (lame * outer + shear * (outer.swapaxes(2, 3) + inner)) / 8
    return stiffness


def assemble(cells: tuple[int, int, int]) -> Any:
    """The stiffness of a beam. Its nodes at x = 0 are held, and so are left out."""
    points = tuple(count + 1 for count in cells)
    origins = np.indices(cells).reshape(3, -1, 1)
    held = points[1] * points[2]
    nodes = np.ravel_multi_index(tuple(origins + CORNERS.T[:, None]), points) - held
    free = held * cells[0]

    rows, columns = np.broadcast_arrays(nodes[:, :, None], nodes[:, None, :])
    is_kept = (rows >= 0) & (columns >= 0)
    places, entries = np.unique((rows * free + columns)[is_kept], return_inverse=True)
    _, first, second = np.nonzero(is_kept)
    blocks = np.zeros((len(places), 3, 3))
    np.add.at(blocks, entries, element_stiffness()[first, second])
    starts = np.searchsorted(places, np.arange(free + 1) * free)
    pattern = (places % free).astype(np.int32), starts.astype(np.int32)
    return scipy.sparse.bsr_array((blocks, *pattern), shape=(3 * free, 3 * free))


def load_cases(cells: tuple[int, int, int]) -> Numbers:
    """A column each for a unit force at the tip along x, y and z, and for a twist."""
    forces = np.zeros((cells[0], cells[1] + 1, cells[2] + 1, 3, 4))
    tip = forces[-1]
    tip[..., :3] = np.eye(3)
    y, z = np.indices(tip.shape[:2])
    tip[..., 1, 3], tip[..., 2, 3] = cells[2] / 2 - z, y - cells[1] / 2
    tip /= y.size
    return forces.reshape(-1, 4)


def solve(stiffness: Any, loads: Numbers, most_steps: int) -> tuple[Numbers, int]:
    """Conjugate gradients with Jacobi's preconditioner, on all columns at once."""
    scale = 1 / stiffness.diagonal()[:, None]
    goal = TOLERANCE**2 * (loads * loads).sum(axis=0)
    displacement, residual = np.zeros_like(loads), loads.copy()
    direction = scale * residual
    rho = (residual * direction).sum(axis=0)
    steps = 0
    while steps < most_steps and ((residual * residual).sum(axis=0) > goal).any():
        force = stiffness @ direction
        alpha = rho / (direction * force).sum(axis=0)
        displacement += alpha * direction
        residual -= alpha * force
        rho, previous = (scale * residual * residual).sum(axis=0), rho
        direction = scale * residual + rho / previous * direction
        steps += 1
    return displacement, steps


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=16, help="cells across the beam")
    side = parser.parse_args().side
    if side < 2:
        parser.error("--side must be at least 2")
    cells = 6 * side, side, side
    stiffness, loads = assemble(cells), load_cases(cells)
    print(f"A cantilever: {len(loads):,} unknowns, {stiffness.nnz:,} values, 4 load cases")

    compiled = levada.jit(solve, fallback="none", cache=False)
    start = time.perf_counter()
    compiled(stiffness, loads, 1)
    print(f"First call   {time.perf_counter() - start:.2f} s to compile and run one step")

    seconds, answers = [], []
    for name, solver in (("SciPy", solve), ("Levada", compiled)):
        start = time.perf_counter()
        answer, steps = solver(stiffness, loads, len(loads))
        seconds.append(time.perf_counter() - start)
        answers.append(answer)
        print(f"{name:12} {seconds[-1]:.3f} s for {steps} steps")
    print(f"Speed-up     {seconds[0] / seconds[1]:.1f}x")

    expected, actual = answers
    norms = np.linalg.norm(stiffness @ actual - loads, axis=0) / np.linalg.norm(loads, axis=0)
    error = (np.abs(actual - expected).max(axis=0) / np.abs(expected).max(axis=0)).max()
    agrees = norms.max() <= 10 * TOLERANCE and error <= 100 * TOLERANCE
    print(
        f"Agreement    {'yes' if agrees else 'NO'}: off by {error:.1g}, residual {norms.max():.1g}"
    )
    bending = (6 * side) ** 3 / (3 * side**4 / 12)
    print(f"Deflection   {loads[:, 2] @ actual[:, 2] / bending:.3f} of that of a slender beam")
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
