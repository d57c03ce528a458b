"""Focuses a pulse of sound through a lens, in plain NumPy and then compiled by Levada."""

import math
import statistics
import sys
import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

import levada

Grid = NDArray[np.float64]
COURANT = 0.5


def pulse(step: int) -> float:
    return math.sin(0.15 * step) * math.exp(-(((step - 60) / 25) ** 2))


def peak_pressure(speed: Grid, steps: int) -> Grid:
    """The highest pressure that each cell sees, once a plane wave sets out from the left."""
    rows, columns = speed.shape
    stiffness = COURANT * speed * speed
    pressure = np.zeros((rows, columns))
    down = np.zeros((rows + 1, columns))
    across = np.zeros((rows, columns + 1))
    peak = np.zeros((rows, columns))
    for step in range(steps):
        pressure[:, 0] += pulse(step)
        down[1:-1] -= COURANT * (pressure[1:] - pressure[:-1])
        across[:, 1:-1] -= COURANT * (pressure[:, 1:] - pressure[:, :-1])
        pressure -= stiffness * (down[1:] - down[:-1] + across[:, 1:] - across[:, :-1])
        peak = np.maximum(peak, np.abs(pressure))
    return peak


def timed(function: Callable[[Grid, int], Grid], speed: Grid, steps: int) -> tuple[float, Grid]:
    start = time.perf_counter()
    result = function(speed, steps)
    return time.perf_counter() - start, result


def main() -> int:
    y, x = np.ogrid[:301, :400]
    speed = np.where(np.hypot(y - 150, x - 130) < 90, 0.7, 1.0)  # A disc in which sound is slower.
    steps = 1000

    compiled = levada.jit(peak_pressure, fallback="none", cache=False)
    first, _ = timed(compiled, speed, 1)
    numpy_times, expected = zip(
        *(timed(peak_pressure, speed, steps) for _ in range(3)), strict=True
    )
    levada_times, actual = zip(*(timed(compiled, speed, steps) for _ in range(3)), strict=True)
    numpy_time, levada_time = statistics.median(numpy_times), statistics.median(levada_times)

    error = np.abs(actual[0] - expected[0]).max() / expected[0].max()
    agrees = error <= 1e-9
    row, column = np.unravel_index(actual[0].argmax(), speed.shape)
    print(f"Sound through a lens: {speed.shape[0]} x {speed.shape[1]} cells, {steps} steps")
    print(f"Focus        row {row}, column {column}")
    print(f"Agreement    {'yes' if agrees else 'NO'}: off by {error:.1g} of the largest value")
    print(f"First call   {first:.2f} s to compile and run one step")
    print(f"NumPy        {numpy_time:.3f} s")
    print(f"Levada       {levada_time:.3f} s")
    print(f"Speed-up     {numpy_time / levada_time:.1f}x")
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
