"""Time loops over grids: tiled, with copies turned into swaps, and still exact."""

import math
import os
import runpy
from random import Random

import numpy as np
import pytest
from oracle import agree, miniature_machine
from random_stencils import write_stencil

import levada

TILED = "time loop tiled"
SWAPPED = "copy replaced by a swap"
TRIMMED = "overwritten later"


def grid(*shape):
    return np.random.default_rng(1).random(shape)


def average(u):
    return 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])


def in_place(u, steps):
    for _ in range(steps):
        u[1:-1, 1:-1] = average(u)


def with_loops(u, steps):
    n, m = u.shape
    v = np.zeros_like(u)
    for _ in range(steps):
        for i in range(1, n - 1):
            for j in range(1, m - 1):
                v[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])
        u[1:-1, 1:-1] = v[1:-1, 1:-1]
    return v


def with_a_swap(u, steps):
    v = u.copy()
    for _ in range(steps):
        v[1:-1, 1:-1] = average(u)
        u, v = v, u
    return u, v


def saving_first(u, steps):
    for _ in range(steps):
        old = u.copy()
        u[1:-1, 1:-1] = average(old)
        u[1:-1, 0] = old[1:-1, -2]
        u[-1] = u[-2]


def renewed(u, steps):
    for _ in range(steps):
        new = np.zeros_like(u)
        new[1:-1, 1:-1] = average(u)
        u = new
    return u


def periodic_wave(u, steps):
    before, probe, clock = u.copy(), np.zeros(steps), 0.0
    for t in range(steps):
        new = u - 0.5 * before + 0.25 * (np.roll(u, 1, 0) + np.roll(u, -1, 1))
        clock += 0.1
        new[len(u) // 2, 3] += clock
        probe[t] = new[5, 5]
        before, u = u, new
    return u, before, probe


def until_a_time(u, steps):
    clock, count = 0.0, 0
    while clock < 0.1 * steps:
        u[1:-1, 1:-1] = average(u)
        u[0] = math.sqrt(6.5 - clock)  # It raises in a long run, half way through a step.
        u[-1] += 1
        clock += 0.1
        count += 1
    return count


def with_a_far_element(u, steps):
    for _ in range(steps):
        u[1:-1, 1:-1] = average(u) - u[3, 3]


def until_settled(u, steps):
    while steps > 0:
        old = u.copy()
        u[1:-1, 1:-1] = average(old)
        if np.abs(u - old).max() < 0.2:
            break
        steps -= 1
    return steps


@pytest.mark.parametrize(
    ("function", "remarks"),
    [
        (in_place, {TILED, SWAPPED}),
        (with_loops, {TILED, SWAPPED}),
        (with_a_swap, {TILED}),
        (saving_first, {TILED, SWAPPED}),
        (renewed, {TILED, TRIMMED}),
        (periodic_wave, {TILED}),
        (until_a_time, {TILED, SWAPPED}),
        (with_a_far_element, {SWAPPED}),
        (until_settled, {SWAPPED}),
    ],
)
def test_a_time_loop_is_optimized_where_it_can_be(function, remarks):
    with miniature_machine():
        compiled = levada.jit(function, cache=False)
        said = str(compiled.explain(grid(40, 60), 7))
        assert {one for one in (TILED, SWAPPED, TRIMMED) if one in said} == remarks
        for shape, steps in [((40, 60), 7), ((150, 9), 70), ((6, 6), 2), ((9, 70), 1), ((9, 9), 0)]:
            agree(function, grid(*shape), steps, exact=True, compiled=compiled)


def test_python_arithmetic_on_parameters_does_not_stand_in_the_way():
    def diffuse(u, steps, dt, length):
        dx = length / (len(u) - 1)
        for _ in range(steps):
            u[0] += 1
            u[1:-1] += dt / dx**2 * math.exp(-dt) * (u[2:] - 2 * u[1:-1] + u[:-2])

    compiled = agree(diffuse, grid(50), 9, 1e-4, 1.0)
    assert TILED in str(compiled.explain(grid(50), 9, 1e-4, 1.0))
    for steps, dt, length in [(9, 1e-4, 0.0), (0, 1e-4, 0.0), (9, 1e-4, 1e200), (9, -1e3, 1.0)]:
        agree(diffuse, grid(50), steps, dt, length, compiled=compiled)


def test_overlapping_grids_are_not_tiled():
    def smooth(u, v, steps):
        for _ in range(steps):
            v[1:-1, 1:-1] = average(u)
            u[1:-1, 1:-1] = average(v)

    whole = grid(50, 40)
    with miniature_machine():
        compiled = agree(smooth, whole[:30], whole[20:], 5, exact=True)
        assert TILED not in str(compiled.explain(whole[:30], whole[20:], 5))
        assert TILED in str(compiled.explain(whole[:30], whole[20:].copy(), 5))


SHAPES = {
    1: [(300,), (7,), (41,)],
    2: [(60, 55), (7, 6), (23, 8), (130, 7)],
    3: [(20, 21, 6), (6, 7, 6), (45, 9, 7)],
}


@pytest.mark.parametrize("seed", range(int(os.environ.get("LEVADA_TEST_PROGRAMS", "8"))))
def test_a_random_time_loop_agrees_with_numpy(seed, tmp_path):
    random = Random(seed)
    source, rank = write_stencil(random)
    print(source)
    (tmp_path / "stencil.py").write_text(source)
    kernel = runpy.run_path(str(tmp_path / "stencil.py"))["kernel"]
    order = random.choice("CCF")
    with miniature_machine():
        compiled = levada.jit(kernel, cache=False)
        for shape in SHAPES[rank]:
            for steps in (random.randint(4, 11), random.choice([0, 1, 2, 3, 70])):
                fields = [np.array(field, order=order) for field in grid(3, *shape)]
                agree(kernel, *fields, steps, exact=True, compiled=compiled)
