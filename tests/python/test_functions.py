"""Calls, closures, globals and recursion."""

import functools
import math
import sys

import numpy as np
import pytest
from language import agrees
from oracle import agree

import levada

SIZES = (6, 0, 1, 2, 11)
VECTORS = [np.cos(np.arange(n) * 1.7) for n in (9, 0, 1, 6, 40)]
GAIN = 2.0
TABLE = np.arange(6.0)


def affine(x, /, scale=2, *more, shift=0.5, **named):
    return x * scale + shift + sum(more) + named.get("extra", 0), len(more), named


@agrees(*SIZES)
def test_arguments(n):
    options = {"shift": n, "extra": 1}
    if n == 1:
        affine(n, 1, scale=2)
    if n == 2:
        affine(x=n)
    return affine(n), affine(n, shift=1, scale=n), affine(*(n, 1, 2, 3), **options), affine(1, x=n)


def traced(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs) + 1

    return wrapper


@traced
def cube(x):
    return x**3


def twice(function, x):
    return function(function(x))


@agrees((math.sin, 0.5), (cube, 2), (functools.partial(max, 3), 2), (levada.jit(lambda x: -x), 1.5))
def test_functions_as_arguments(function, x):
    return twice(function, x), twice(lambda v: v * x, 3), twice(abs if x > 1 else cube, -x)


def test_globals_are_read_at_each_call(monkeypatch):
    def kernel(x):
        return cube(x * GAIN) + TABLE[-1] + abs(x)

    compiled = agree(kernel, 1.0)
    changes = {"GAIN": 3.0, "TABLE": np.ones(9), "cube": math.cos, "abs": math.exp}
    for name, value in changes.items():
        monkeypatch.setattr(sys.modules[__name__], name, value, raising=False)
        agree(kernel, 1.0, compiled=compiled)
    monkeypatch.delattr(sys.modules[__name__], "GAIN")
    agree(kernel, 1.0, compiled=compiled)


def counter(start):
    def step(by=1):
        nonlocal start
        start += by
        return start

    return step


@agrees(*SIZES)
def test_closures(n):
    first, second = counter(n), counter(0.5)
    for i in range(n):
        if first() % 2:
            second(i)
    late = [lambda: k for k in range(3)]  # noqa: B023
    early = [lambda k=k: k + n for k in range(3)]
    n += 1
    return first(), second(), [f() for f in late], [f() for f in early]


@agrees(*SIZES)
def test_a_function_defined_in_a_loop(n):
    total = 0
    for i in range(n):

        def term(x):
            return x * i  # noqa: B023

        total += sum(term(j) for j in range(i))
    return total


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def is_even(n):
    return True if n == 0 else is_odd(n - 1)


def is_odd(n):
    return False if n == 0 else is_even(n - 1)


def halved(n):
    return 1 if n == 0 else halved(n - 1) / GAIN + TABLE[n % 6]


@agrees(*SIZES)
def test_recursion(n):
    return fibonacci(n), fibonacci(22), is_even(n), halved(n)


def quicksort(a, low, high):
    if low >= high:
        return
    i = low
    for j in range(low, high + 1):
        if a[j] <= a[high]:
            a[i], a[j] = a[j], a[i]
            i += 1
    quicksort(a, low, i - 2)
    quicksort(a, i, high)


def folded(a):
    if len(a) <= 1:
        return a
    if len(a) == 5:
        raise ValueError(len(a))
    return np.concatenate((folded(a[1::2]) * 2, folded(a[::2])))


@agrees(*VECTORS)
def test_recursion_on_arrays(a):
    quicksort(a, 0, len(a) - 1)
    return folded(a)


def depth(n):
    return 0 if n == 0 else 1 + depth(n - 1) + int(np.ones(n % 3).sum())


@agrees(5, -1, 200)
def test_endless_recursion(n):
    return depth(n)


def bisect(function, low, high):
    middle = (low + high) / 2
    if high - low < 1e-6:
        return middle
    return bisect(function, *((middle, high) if function(middle) < 0 else (low, middle)))


@agrees(*SIZES)
def test_recursion_that_takes_a_closure(n):
    def square(x):
        return x * x

    return bisect(lambda x: square(x) - n, 0.0, 20.0)


@agrees(*SIZES)
def test_nested_recursion_with_nonlocal(n):
    calls, best, marks = 0, None, np.zeros(n + 1)

    def note(k):
        nonlocal best
        if best is None or k > best:
            best = k

    def visit(k):
        nonlocal calls
        calls += 1
        marks[k] += 1
        if k > 1:
            note(k)
            visit(k - 1)
            visit(k // 2)

    visit(n)
    return calls, best, marks


def test_an_error_in_a_helper_shows_its_line():
    def helper(a, i):
        return a[i]

    with pytest.raises(IndexError) as caught:
        levada.jit(lambda a, i: helper(a, i))(np.ones(5), 9)
    assert caught.traceback[-1].lineno + 1 == helper.__code__.co_firstlineno + 1
