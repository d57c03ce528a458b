"""What the optimizer makes of common code, and the answers that it must not change."""

import numpy as np
import pytest
from oracle import agree, count

import levada


def vectors(number, size=100):
    return [np.arange(size) + float(k) for k in range(number)]


def test_a_chain_of_expressions_is_one_map():
    def chain(a, b, out):
        t = a * b + 1
        out[:] = np.sqrt(np.abs(t - a)) / 2

    assert count(chain, *vectors(3), line="map") == 1
    assert count(chain, *vectors(3), line="allocate") == 0


def test_a_stencil_with_a_swap_has_no_temporary():
    def smooth(u, v, steps):
        for _ in range(steps):
            v[1:-1] = (u[:-2] + u[1:-1] + u[2:]) / 4
            u, v = v, u

    assert count(smooth, *vectors(2), 9, line=r"allocate c\d+: float64") == 0
    agree(smooth, *vectors(2), 9, exact=True)


def test_only_an_overlapping_assignment_keeps_a_temporary():
    def shift(a, b):
        a[1:] = b[:-1] * 2

    a, b = vectors(2)
    assert count(shift, a, b, line="allocate") == 0
    assert count(shift, a, a, line="allocate") == 1
    agree(shift, a, a, exact=True)


def test_an_update_in_place_has_no_temporary():
    def update(a, b):
        a[:] = a * b + a

    assert count(update, *vectors(2), line="allocate") == 0


def test_a_scalar_loop_is_a_vector_map():
    def axpy(x, y):
        for i in range(len(x)):
            y[i] += 2 * x[i]

    assert count(axpy, *vectors(2), line="map.*vector") == 1
    assert count(axpy, *vectors(2), line="for|check") == 0


def test_a_sum_is_a_reduction():
    def total(x):
        s = 0.0
        for i in range(len(x)):
            if x[i] > 3:
                s += x[i]
        return s

    assert count(total, *vectors(1), line="reduce.*vector") == 1
    assert count(total, *vectors(1), line="for") == 0


def test_a_recurrence_stays_in_order():
    def decay(x):
        for i in range(1, len(x)):
            x[i] += x[i - 1] / 2

    assert count(decay, *vectors(1), line="for") == 1
    assert count(decay, *vectors(1), line="map|reduce") == 0


def test_checks_stay_only_in_the_slow_version():
    def fill(a, limits):
        for i in range(limits[0]):
            a[i] = i

    arguments = np.zeros(50), np.array([60, 0, 0, 0, 0])
    fast, checked = str(levada.jit(fill).program(*arguments)).split("else:")
    assert "map" in fast and "IndexError" not in fast
    assert "for" in checked and "IndexError" in checked
    compiled = agree(fill, *arguments)
    agree(fill, np.zeros(60), arguments[1], compiled=compiled)


@pytest.mark.parametrize(("size", "calls"), [(3, 0), (100, 1)])
def test_only_a_large_product_goes_to_blas(size, calls):
    def square(a):
        return a @ a

    assert count(square, np.ones((size, size)), line="product") == calls


def test_kahans_sum_survives():
    def kahan(x):
        total = lost = 0.0
        for value in x:
            term = value - lost
            grown = total + term
            lost = (grown - total) - term
            total = grown
        return total, lost

    agree(kahan, np.array([1.0] + [1e-17] * 1000), exact=True)


def test_a_running_product_keeps_its_order():
    def product(x):
        p = 1.0
        for value in x:
            p *= value
        return p

    agree(product, np.array([1e200, 1e-200] * 100), exact=True)


def test_a_reordered_sum_keeps_the_sign_of_zero():
    def sums(x):
        added, subtracted, mixed = -0.0, -0.0, -0.0
        for value in x:
            added += -value
            subtracted -= value
            mixed += value
        return np.signbit(added), np.signbit(subtracted), np.signbit(mixed)

    agree(sums, np.zeros(100))


def test_every_reader_of_a_temporary_sees_the_same_rounding():
    def matches(x):
        t = np.exp(x)
        copy = np.zeros_like(x)
        for i in range(1, len(x)):
            copy[i] = t[i] + 0 * copy[i - 1]
        return (copy == t).sum()

    agree(matches, np.linspace(0, 1, 1003))
