"""Generators, iterators and `itertools`."""

import functools
import itertools
import operator

import numpy as np
from language import agrees

SIZES = (6, 0, 1, 2, 23)
VECTORS = [np.cos(np.arange(n) * 1.7) for n in (9, 0, 1, 6, 40)]


def collatz(n):
    while n != 1:
        if n <= 0:
            return
        yield n
        n = 3 * n + 1 if n % 2 else n // 2
    yield 1


def doubled(items):
    for item in items:
        yield 2 * item


@agrees(*SIZES)
def test_generator_functions(n):
    total = 0
    for i, x in enumerate(collatz(n)):
        if x == 5:
            continue
        for y in collatz(x):
            if y > 50:
                break
            total += i * y
        if total > 2000:
            break
    else:
        total = -total
    return total, list(doubled(doubled(collatz(n)))), next((x for x in collatz(n) if x > 9), None)


def marking(a):
    for i in itertools.count():
        a[i] += 1
        yield i


@agrees(*SIZES)
def test_a_generator_runs_no_further_than_it_is_asked(n):
    a = np.zeros(24, int)
    first = list(zip(range(n), marking(a)))
    second = list(zip(marking(a), range(n)))
    return a, first, second, list(itertools.islice(marking(a), 1, n, 2))


@agrees(*VECTORS)
def test_next(a):
    items = iter(a)
    first, total = next(items), 0
    while (x := next(items, None)) is not None and x < 0.5:
        total += x
    return first, total, list(items)


@agrees(*VECTORS)
def test_itertools(a):
    positive = filter(lambda x: x > 0, a)
    return (
        [y - x for x, y in itertools.pairwise(positive)],
        list(itertools.accumulate(itertools.chain(a, [1, 2]), max)),
        sum(x * y for x, y in itertools.combinations(a, 2)),
        list(itertools.combinations_with_replacement(range(len(a) // 3), 3)),
        [i * j for i, j in itertools.product(range(len(a) // 4), repeat=2)],
        list(map(functools.partial(operator.mul, 2), itertools.takewhile(lambda x: x > -0.5, a))),
        list(map(operator.add, itertools.repeat(1.5), (x for x in a))),
        functools.reduce(operator.mul, a),
    )


@agrees(*SIZES)
def test_strict_zip_raises_after_the_common_items(n):
    a = np.zeros(6)
    for i, x in zip(range(n), a, strict=True):
        a[i] = x + 1
    return a
