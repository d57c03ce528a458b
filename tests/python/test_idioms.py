"""Matrix products that are written as loops."""

import itertools
import os
import random

import numpy as np
import pytest
from oracle import agree, count, miniature_machine

import levada

RNG = np.random.default_rng(0)


def matrices(*shapes, dtype=np.float64):
    values = [RNG.uniform(-9, 9, shape) for shape in shapes]
    if np.dtype(dtype).kind == "c":
        values = [each + 1j * RNG.uniform(-9, 9, each.shape) for each in values]
    return [each.astype(dtype) for each in values]


def products_in(function, *arguments, **options):
    """Checks the function on panels of a few rows, and counts the sums that became products."""
    with miniature_machine():
        compiled = levada.jit(function, fallback="none", **options)
        agree(function, *arguments, compiled=compiled)
        return str(compiled.explain(*arguments)).count("computed as a matrix product")


def scaled_accumulator(c, a, b):
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            s = 0
            for k in range(a.shape[1]):
                s += 3 * a[i, k] * b[k, j]
            c[i, j] = 2 * s - c[i, j]


def dots(c, a, b):
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            c[i, j] = np.dot(a[i, :], b[:, j])


def columns(c, a, b):
    for j in range(b.shape[1]):
        c[:, j] = a @ b[:, j]


def outer_products(c, a, b):
    for k in range(a.shape[1]):
        c -= np.outer(a[:, k], b[k])


def broadcast(c, a, b):
    return (a[:, :, None] * b).sum(1)


@pytest.mark.parametrize(
    ("function", "dtype"),
    [
        (scaled_accumulator, np.float32),
        (dots, np.float32),
        (columns, np.float64),
        (outer_products, np.complex128),
        (broadcast, np.int64),
    ],
)
def test_spellings_of_a_product(function, dtype):
    assert products_in(function, *matrices((103, 9), (103, 7), (7, 9), dtype=dtype)) == 1


def covariance(c, a):
    for i in range(a.shape[1]):
        c[i:, i] = c[i, i:] = a[:, i] @ a[:, i:] / 3


def rank_two_update(c, a):
    for i in range(a.shape[0]):
        c[i, : i + 1] *= 0.5
        for k in range(a.shape[1] - 1):
            c[i, : i + 1] += a[: i + 1, k] * 1.5 * a[i, k + 1] + a[: i + 1, k + 1] * 1.5 * a[i, k]


def triangle_in_place(c, a):
    for i in range(c.shape[0]):
        for j in range(c.shape[1]):
            c[i, j] += np.dot(a[i + 1 :, i], c[i + 1 :, j])


@pytest.mark.parametrize("function", [covariance, rank_two_update, triangle_in_place])
def test_triangles_keep_nan_where_it_belongs(function):
    c, a = matrices((23, 23), (23, 23))
    c[9, 4] = a[3, 15] = np.nan
    assert products_in(function, c, a) == 1


def convolve(images, weights):
    size = weights.shape[0]
    height, width = images.shape[1] - size + 1, images.shape[2] - size + 1
    result = np.empty((images.shape[0], height, width, weights.shape[3]))
    for i in range(height):
        for j in range(width):
            window = images[:, i : i + size, j : j + size, :, None]
            result[:, i, j, :] = np.sum(window * weights, axis=(1, 2, 3))
    return result


def test_convolution():
    assert products_in(convolve, *matrices((5, 12, 9, 3), (2, 2, 3, 6))) == 1


def test_a_stack_of_rows_is_one_product():
    def transform(rows, matrix):
        return rows[:, :, None, :] @ matrix

    arguments = matrices((5, 6, 7), (7, 9))
    agree(transform, *arguments)
    assert count(transform, *arguments, line="product") == 1


def accumulate(c, a, b):
    for k in range(a.shape[1]):
        for i in range(a.shape[0]):
            for j in range(b.shape[1]):
                c[i, j] += a[i, k] * b[k, j]


def test_negative_zeros_survive():
    c, a, b = -np.zeros((9, 9)), np.zeros((9, 9)), -np.ones((9, 9))
    b[4, 2] = 1
    expected = c.copy()
    accumulate(expected, a, b)
    with miniature_machine():
        levada.jit(accumulate, fallback="none")(c, a, b)
    np.testing.assert_array_equal(np.signbit(c), np.signbit(expected))


def test_overlap_order_and_exceptions_are_kept():
    c, a, b = matrices((9, 9), (9, 9), (9, 9))
    assert products_in(accumulate, c, a, b, reorder=False) == 0
    small = c / 99
    assert products_in(accumulate, small, small, b / 99) == 0
    products_in(accumulate, c[:7], a, b)


def test_a_factor_that_lives_in_a_register():
    def shifted(c, a, b, shift):
        weights = np.array([shift, shift + 1.0])
        for i in range(a.shape[0]):
            for j in range(b.shape[1]):
                for k in range(a.shape[1]):
                    c[i, j] += a[i, k] * b[k, j] + weights[1] * a[i, k]

    assert products_in(shifted, *matrices((9, 7), (9, 8), (8, 7)), 3.0) == 1


def test_float32_products_are_rounded_before_they_join_a_float64_sum():
    (c,), (a, b) = matrices((9, 9)), matrices((9, 9), (9, 9), dtype=np.float32)
    assert products_in(accumulate, c, a, b) == 0
    assert products_in(lambda a, b: (a[:, :, None] * b).sum(1, np.float64), a, b) == 0
    assert products_in(broadcast, c, a, b) == 1


def scaled_afterwards(c, a, b):
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            for k in range(a.shape[1]):
                c[i, j] += a[i, k] * b[k, j] * 0.1


def overwritten(c, a, b):
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            start = c[i, j]
            for k in range(a.shape[1]):
                c[i, j] = start + a[i, k] * b[k, j]


def recurrence(c, a, b):
    for i in range(1, a.shape[0]):
        c[i] = np.tanh(c[i - 1] @ b / 99)


@pytest.mark.parametrize("function", [scaled_afterwards, overwritten, recurrence])
def test_near_misses(function):
    assert products_in(function, *matrices((9, 9), (9, 9), (9, 9))) == 0


def softmax(x):
    powers = np.exp(x - np.max(x, axis=-1, keepdims=True))
    return powers / np.sum(powers, axis=-1, keepdims=True)


def test_softmax_allocates_one_matrix():
    lines = str(levada.jit(softmax).program(*matrices((9, 9)))).splitlines()
    assert sum(line.startswith("  allocate") for line in lines) == 1


def random_product(seed):
    """Three loops in any order, over a box or a triangle, around some spelling of an update."""
    pick = random.Random(seed).choice
    order = pick(list(itertools.permutations("ijk")))
    ranges = {name: pick(["n", "n", "1, n", "n - 1", "0, n, 2"]) for name in order}
    outer, inner = pick([order[:2], order[::2]])
    triangles = [outer, f"{outer} + 1", f"{outer}, n", f"{outer} + 1, n", f"n - {outer}"]
    ranges[inner] = pick([ranges[inner], pick(triangles)])
    left = pick(["a[i, k]", "a[k, i]", "1.5 * a[i, k]", "a[n - 1 - i, k]", "(a[i, k] + b[0, k])"])
    right = pick(["b[k, j]", "b[j, k]", "a[j, k]", "abs(b[k, j])", "b[k, j]", "c[k, j]"])
    target = pick(["c[i, j]", "c[j, i]"])
    update = pick(["{0} += {1}", "{0} -= {1}", "{0} = {1} + {0}"])
    lines = ["def program(c, a, b):", " n = len(c)"]
    lines += [f"{' ' * (depth + 1)}for {x} in range({ranges[x]}):" for depth, x in enumerate(order)]
    lines.append("    " + update.format(target, f"{left} * {right}"))
    lines.append(pick(["", "", "", f"  c[{outer}, 0] *= 0.5", f"  b[{outer}, 1] += 0.5"]))
    return "\n".join(lines) + "\n"


def test_random_products(tmp_path):
    wanted = os.environ.get("LEVADA_TEST_PROGRAMS")
    first = random.randrange(10**6) if wanted else 0
    recognized = 0
    for seed in range(first, first + int(wanted or 8)):
        path = tmp_path / f"program{seed}.py"
        path.write_text(random_product(seed))
        print(seed, path.read_text())
        names = {}
        exec(compile(path.read_text(), path, "exec"), names)
        arguments = [each / 50 for each in matrices(*[(19, 19)] * 3)]
        recognized += products_in(names["program"], *arguments)
    assert recognized >= 2
