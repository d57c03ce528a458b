"""Temporary arrays: fused away, cut to strips, kept in registers or written over."""

import os
import runpy
from random import Random

import numpy as np
import pytest
from oracle import agree, count, miniature_machine
from random_chains import write_chain

import levada

STRIPS = "computed in strips"
REGISTERS = "kept in registers"
FORWARDED = "with no copy"
REUSED = "no longer needed"


def grid(*shape):
    return np.random.default_rng(2).random(shape)


def remarks(function, *arguments, exact=True):
    with miniature_machine():
        return str(agree(function, *arguments, exact=exact).explain(*arguments))


def residual(u):
    r = np.zeros_like(u)
    r[1:-1, 1:-1] = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
    return r


def restricted(u):
    r = residual(u)
    return r[1:-2:2, 1:] + r[2:-1:2, :-1] + r[3::2, 1:]


def norm_of_differences(u):
    r = residual(residual(u))
    return ((r[1:] - r[:-1]) ** 2).sum()


def blurred_with_edges(u):
    p = np.pad(u, ((2, 2), (1, 1)), mode="edge")
    return p[4:, 1:-1] + p[:-4, 1:-1] + p[2:-2, 2:]


def components(u):
    f = np.empty((5, *u.shape))
    for q in range(5):
        f[q] = u * q
    return f / (1 + f.max(axis=0))


@pytest.mark.parametrize("chain", [restricted, norm_of_differences, blurred_with_edges, components])
def test_a_chain_runs_in_strips(chain):
    assert STRIPS in remarks(chain, grid(91, 70), exact=chain is not norm_of_differences)


def test_batched_products_run_in_strips():
    def attention(q, k):
        scores = np.exp(q @ k.transpose(0, 2, 1))
        return (scores / scores.sum(axis=-1, keepdims=True)) @ k

    assert STRIPS in remarks(attention, grid(7, 40, 18), grid(7, 40, 18), exact=False)


def updates_its_input(u):
    u += residual(u)


def repeats_a_math_function(u):
    t = np.exp(u)
    return t[1:] - t[:-1]


def wraps_around(u):
    r = residual(u)
    r[0] = r[-2]
    return r[1:] - r[:-1]


@pytest.mark.parametrize("chain", [updates_its_input, repeats_a_math_function, wraps_around])
def test_strips_that_would_need_each_other_are_not_made(chain):
    assert STRIPS not in remarks(chain, grid(91, 70), exact=chain is not repeats_a_math_function)


def test_strips_respect_overlap_and_failure():
    def chain(u, out, divisor):
        r = residual(u)
        out[0] = 7.0
        out[1:] = (r[1:] - r[:-1]) * (1 / divisor)

    whole = grid(90, 9)
    with miniature_machine():
        compiled = agree(chain, whole[:60], whole[30:], 2.0, exact=True)
        for divisor in (2.0, 0.0):
            agree(chain, grid(60, 9), grid(60, 9), divisor, exact=True, compiled=compiled)
        agree(chain, grid(60, 0), grid(60, 0), 2.0, exact=True, compiled=compiled)


def test_loops_fuse_across_a_shift_and_past_a_dependent_loop():
    def shifted(x):
        t = np.empty_like(x)
        for i in range(1, len(x)):
            t[i] = np.sqrt(x[i])
            t[i] += x[i - 1]
        return t[1:] * 2

    def moments(x, y):
        a = (x * y).sum()
        b = a * 2 + y[1:].max()
        return a, b, (x * x).sum()

    agree(shifted, grid(50), exact=True)
    assert count(shifted, grid(50), line="allocate") == 1
    agree(moments, grid(50), grid(50))
    assert count(moments, grid(50), grid(50), line="reduce") == 2


def test_short_vectors_live_in_registers():
    def torque(r, f):
        total = np.zeros(3)
        for i in range(len(r)):
            arm = np.array([r[i, 0], r[i, 1], 1.0])
            total += np.cross(arm, f[i])
        return total[0], total[1], total[2]

    def picked(x, k):
        v = np.array([x[0], x[1], x[2]])
        v[k] = 5.0
        return v.sum()

    assert REGISTERS in remarks(torque, grid(40, 3), grid(40, 3), exact=False)
    assert count(torque, grid(40, 3), grid(40, 3), line="allocate") == 0
    assert REGISTERS not in remarks(picked, grid(9), 1, exact=False)


def test_an_element_that_one_iteration_of_a_parallel_loop_writes():
    def gauss_seidel(a, x):
        diagonal = np.empty(len(a))
        for i in range(len(a)):
            total = 0.0
            for j in range(a.shape[1]):
                if j == i:
                    diagonal[i] = a[i, j]
                else:
                    total += a[i, j] * x[j]
            x[i] = (1 - total) / (diagonal[i] + 50)

    with miniature_machine():
        agree(gauss_seidel, grid(50, 50), grid(50))


def test_fusion_sees_through_reshapes():
    def reshaped(x):
        n, m = x.shape
        return (x * x).reshape(n // 2, 2, m // 2, 2).max(axis=(1, 3)), (x + 1).ravel().max()

    def transposed(x):
        return (x + 1).reshape(x.shape[::-1]) * 2, (x * 2).ravel()[1::3] + 1

    agree(reshaped, grid(12, 10), exact=True)
    assert count(reshaped, grid(12, 10), line="allocate") == 1
    agree(transposed, grid(12, 10), exact=True)


def test_a_result_is_computed_where_it_is_copied_to():
    def stored(a, b, out):
        out[1, 2:] = a @ b

    def over_an_operand(a, b):
        a[:] = a @ b

    def interrupted(x, out, divisor):
        t = np.cumsum(x)
        t[0] = 1 / divisor
        out[:] = t

    assert FORWARDED in remarks(stored, grid(30, 20), grid(20, 25), grid(5, 32, 25), exact=False)
    assert FORWARDED not in remarks(over_an_operand, grid(30, 20), grid(20, 20), exact=False)
    agree(interrupted, grid(30), grid(30), 0.0)


def test_a_dead_array_is_written_over():
    def biased(a, b):
        return np.maximum(a @ b + a[:, :1], 0.5)

    def renewed(p, steps):
        x = p * 2
        for _ in range(steps):
            x = x + p / x.max()
        return x

    def remembered(p, steps):
        first = x = previous = p * 2
        y = p
        for _ in range(steps):
            previous = x
            x = x + p / x.max()
            y = y - x / y.max()
        return first, previous, x, y

    assert REUSED in remarks(biased, grid(30, 20), grid(20, 25), exact=False)
    assert REUSED in remarks(renewed, grid(30), 5)
    assert REUSED not in remarks(remembered, grid(30), 5)


def test_an_array_is_on_the_stack_only_while_it_is_small():
    def growing(x):
        total = 0.0
        for n in range(1, len(x), 17):
            t = np.cumsum(x[:n])
            total = 0.5 * total + (t[::-1] * t).max()
        return total

    assert "room" in agree(growing, grid(600), exact=True).generated_code(grid(600))


SHAPES = {1: [(700,), (5,), (41,)], 2: [(61, 55), (5, 6), (130, 7)], 3: [(40, 37, 6), (6, 7, 5)]}


@pytest.mark.parametrize("seed", range(int(os.environ.get("LEVADA_TEST_PROGRAMS", "6"))))
def test_a_random_chain_agrees_with_numpy(seed, tmp_path):
    random = Random(seed)
    source, rank = write_chain(random)
    print(source)
    (tmp_path / "chain.py").write_text(source)
    kernel = runpy.run_path(str(tmp_path / "chain.py"))["kernel"]
    order = random.choice("CCF")
    with miniature_machine():
        compiled = levada.jit(kernel, fallback="none", cache=False)
        for shape in SHAPES[rank]:
            fields = [np.array(field, order=order) for field in grid(2, *shape)]
            agree(kernel, *fields, compiled=compiled)


def test_the_parts_of_a_complex_temporary_need_no_memory():
    def power(a, b):
        z = a * b
        return (z.real**2 + z.imag**2).sum()

    def changed(a, b):
        z = a * b
        part = z.imag
        part[1:] += z.real[:-1]
        z[0] = 3j
        return part + z.real

    a, b = grid(50) + 1j, grid(50) - 2j
    agree(power, a, b)
    agree(changed, a, b)
    assert count(power, a, b, line="allocate") == 0


def test_an_array_is_borrowed_unless_it_outlives_its_variable():
    def appended(a):
        kept = [0.0]
        for value in a:
            if value > kept[-1] / 2:
                kept.append(value)
        return np.array(kept)

    def outlived(a):
        x, total = a + 1, 0.0
        for _ in range(5):
            old = x
            x = np.append(x, 1.0)
            total += (np.sort(x)[1:] * old).sum()
        return total

    agree(appended, grid(500))
    agree(outlived, grid(500))
    assert count(appended, grid(500), line=r"    open .* from c\d+$") == 0
