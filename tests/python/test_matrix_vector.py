"""Matrices times vectors: one pass for siblings, several rows at a time, blocked substitution."""

import os
import runpy
from random import Random

import numpy as np
import pytest
import threadpoolctl
from oracle import agree, assert_same, clone, miniature_machine

import levada

SHARED = "one pass over the matrix"
BY_ROWS = "column sums shared out by rows"
JAMMED = "several rows at a time"
BLOCKED = "substitution done in blocks"
SHAPES = [(131, 37), (50, 300), (7, 9), (300, 5)]


def operands(rows, columns, dtype=np.float64):
    rng = np.random.default_rng(rows)
    shapes = (rows, columns), columns, rows
    return tuple((rng.standard_normal(shape) * 3).astype(dtype) for shape in shapes)


def remarks(compiled, *arguments):
    said = str(compiled.explain(*arguments))
    return {one for one in (SHARED, BY_ROWS, JAMMED, BLOCKED) if one in said}


def normal_equations(a, x, y):
    return (a @ x) @ a


def updates(a, x, y):
    z = x.copy()
    z += y @ a
    y += a @ x
    return z


def loss_and_gradient(a, x, y):
    error = np.tanh(a @ x) - y
    return error @ error, a.T @ error / len(y), a.sum(axis=0)


def rank_one_first(a, x, y):
    a += np.outer(y, x)
    return y @ a


def needs_the_whole_sum(a, x, y):
    return a @ (y @ a)


def needs_every_row(a, x, y):
    z = a @ x
    return (z / np.abs(z).max()) @ a


def needs_other_rows(a, x, y):
    return (a @ x)[::-1] @ a


def raises_between(a, x, y):
    y += a @ x
    if x[0] > 0:
        raise ValueError
    return y @ a


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (normal_equations, {SHARED, JAMMED}),
        (updates, {SHARED, JAMMED}),
        (loss_and_gradient, {SHARED, JAMMED}),
        (rank_one_first, {SHARED}),
        (needs_the_whole_sum, {BY_ROWS, JAMMED}),
        (needs_every_row, {BY_ROWS, JAMMED}),
        (needs_other_rows, {BY_ROWS, JAMMED}),
        (raises_between, {BY_ROWS, JAMMED}),
    ],
)
def test_which_products_share_a_pass(function, expected):
    with miniature_machine():
        compiled = levada.jit(function, cache=False)
        assert remarks(compiled, *operands(*SHAPES[0])) == expected
        for shape in SHAPES:
            a, x, y = operands(*shape)
            agree(function, a, x, y, compiled=compiled)
            agree(function, a, -x, y, compiled=compiled)


def test_a_vector_that_overlaps_an_updated_matrix_waits_for_it():
    a, x, _ = operands(60, 60)
    with miniature_machine():
        compiled = agree(rank_one_first, a, x, a[3])
        assert SHARED not in remarks(compiled, a, x, a[3])


def test_the_written_order_is_kept_if_asked():
    compiled = levada.jit(normal_equations, reorder=False)
    assert not remarks(compiled, *operands(60, 60))


def test_special_values_and_threads_change_nothing():
    a, x, y = operands(131, 37, np.float32)
    a[130, 2], a[:, 5] = np.inf, -0.0
    with miniature_machine():
        compiled = agree(updates, a, x, y)
        results = []
        for threads in (1, 2, 5):
            with threadpoolctl.threadpool_limits(threads, "openmp"):
                arguments = clone((a, x, y), {})
                results.append((compiled(*arguments), arguments))
    assert_same(results[1:], results[:-1], exact=True)


def test_a_few_columns_are_reduced_in_registers():
    def describe(points, x, weights):
        error = points @ x - weights
        return error @ points, points.sum(axis=0), points.min(axis=0), points[9:].sum(axis=0)

    with miniature_machine():
        compiled = levada.jit(describe, cache=False)
        for rows in (7, 203):
            points, x, weights = operands(rows, 3)
            points[5, 1] = np.nan if rows == 7 else 0
            agree(describe, points, x, weights, compiled=compiled)
        assert "reduced in a register" in str(compiled.explain(points, x, weights))


def forward(a, b):
    x = np.zeros_like(b)
    for i in range(len(b)):
        x[i] = (b[i] - a[i, :i] @ x[:i]) / a[i, i]
    return x


def backward(a, b):
    for i in range(len(b) - 1, -1, -1):
        b[i] = (b[i] - np.dot(a[i, i + 1 :], b[i + 1 :])) / a[i, i]


def rewrites_known_terms(a, b):
    for i in range(1, len(b)):
        b[i - 1] = a[i, :i] @ b[:i] / 100


@pytest.mark.parametrize(
    ("function", "is_blocked"), [(forward, True), (backward, True), (rewrites_known_terms, False)]
)
def test_substitution(function, is_blocked):
    with miniature_machine():
        compiled = levada.jit(function, cache=False)
        for order in (61, 8, 5):
            a, b, _ = operands(order, order)
            agree(function, a + 50 * np.eye(order), b, compiled=compiled)
        assert (BLOCKED in remarks(compiled, a, b)) == is_blocked


STATEMENTS = [
    "p = a @ x",
    "p = np.tanh(a @ q) + p",
    "y -= 0.1 * (a @ x)",
    "p = p[::-1] + a.sum(axis=1)",
    "p[1:] = a[:-1] @ q",
    "q = p @ a",
    "q = q + a.T @ (y * p)",
    "x += 0.01 * (y @ a)",
    "q[1:] += y[1:] @ a[1:, :-1]",
    "q = a.sum(axis=0) * s",
    "a += 0.01 * np.outer(p, x)",
    "a[0] = x",
    "s = np.sum((a @ x - y) ** 2) / 1e4",
    "if s > 3: raise ValueError",
]


def test_random_programs(tmp_path):
    seen = set()
    for seed in range(int(os.environ.get("LEVADA_TEST_PROGRAMS", "4"))):
        lines = ["p, q, s = y + 1, x + 1, 0.5", *Random(seed).sample(STATEMENTS, 4)]
        body = "".join(f"    {line}\n" for line in [*lines, "return p, q, s"])
        path = tmp_path / f"program{seed}.py"
        path.write_text(f"import numpy as np\ndef f(a, x, y):\n{body}")
        function = runpy.run_path(str(path))["f"]
        with miniature_machine():
            compiled = levada.jit(function, fallback="none", cache=False)
            for shape in SHAPES + [(70, 3)] * (seed % 2):
                agree(function, *operands(*shape), compiled=compiled)
            seen |= remarks(compiled, *operands(*SHAPES[0]))
    assert {SHARED, JAMMED} <= seen


def test_long_rows_of_a_literal_length_are_jammed():
    def by_literals(a, x):
        y = np.zeros(300)
        for i in range(300):
            for j in range(301):
                y[i] += a[i, j] * x[j]
        return y

    a, x = np.random.default_rng(1).random((300, 301)), np.arange(301.0)
    assert "several rows at a time" in str(agree(by_literals, a, x).explain(a, x))


def test_a_dot_sees_what_its_row_has_written():
    def scaled_first(a, x, y):
        for i in range(len(a)):
            a[i, 0] *= 3.0
            y[i] = a[i] @ x
            a[i, 1] = y[i]

    def marked_later(a, x, y):
        for i in range(len(a)):
            y[i] = a[i] @ x
            a[i, 1] = y[i]

    arguments = np.random.default_rng(1).random((37, 41)), np.arange(41.0), np.zeros(37)
    agree(scaled_first, *arguments)
    assert "several rows at a time" in str(agree(marked_later, *arguments).explain(*arguments))
