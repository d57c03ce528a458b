"""Branches, loops, jumps and variables.

PYTEST_DONT_REWRITE, since a function must match its source to be compiled.
"""

import itertools

import numpy as np
from language import agrees
from oracle import count

SIZES = (6, 0, 1, 2, 17, -3)
VECTORS = [np.cos(np.arange(n) * 1.7) for n in (9, 0, 1, 6, 40)]


class Diverged(ArithmeticError):
    def __init__(self, step, *, size):
        super().__init__(f"step {step} of {size}")


@agrees(*SIZES)
def test_break_continue_and_else(n):
    total, exits = 0, 0
    for i in range(n):
        if i % 3 == 1:
            continue
        for j in range(i):
            if i * j > 20:
                break
            total += j
        else:
            exits += 1
            if i > 4:
                break
            continue
        total += 100
    else:
        total = -total
    k = n
    while k > 0:
        k -= 2
        if k == 3:
            break
    else:
        k = 1000
    return total, exits, k


@agrees(*SIZES)
def test_break_in_the_else_of_a_while_leaves_the_outer_loop(n):
    seen = 0
    for i in range(n):
        j = i
        while j < 4:
            j += 1
            if j == 2:
                break
        else:
            if i == 5:
                break
            continue
        seen += j
    return seen


def first_above(a, limit):
    for i in range(len(a)):
        for j in range(i):
            if a[i] + a[j] > limit:
                return i, j
    return None


@agrees(*VECTORS)
def test_early_return(a):
    for limit in (5.0, 1.5):
        if (found := first_above(a, limit)) is not None:
            return found
    while True:
        if len(a) < 2:
            return a
        if a[0] < 0:
            return float(a[0])
        a = a[1:]


@agrees(*itertools.product((2, -7, 9), (9, 2, -8), (3, 1, -1, -4, 0)))
def test_ranges(start, stop, step):
    span = range(start, stop, step)
    forwards = backwards = 0
    for i in span:
        forwards = 3 * forwards + i
    for k, i in enumerate(reversed(span), start=2):
        backwards = 3 * backwards + i * k
    down = [i for i in range(start, stop, -2)]
    return forwards, backwards, down, len(span), 5 in span, bool(span), span, span[-1]


@agrees(*[(a, b) for a, b in zip(VECTORS, reversed(VECTORS))])
def test_zip_and_enumerate(a, b):
    total = 0
    for i, (x, y, k) in enumerate(zip(a, reversed(b), range(3, 30))):
        total += i * x - k * y
    return total, [x * y for x in a if x > 0 for y in b[:3] if y < x], list(map(max, a, b))


@agrees(*VECTORS)
def test_a_loop_sees_writes_to_its_array(a):
    for i, x in enumerate(a):
        a[(i + 1) % len(a)] += x


@agrees(*SIZES)
def test_the_loop_variable_outlives_the_loop(n):
    for i in range(n):
        i = i * 2
    return i


@agrees(*SIZES)
def test_unbound_on_a_path(n):
    if n > 1:
        x = np.ones(n)
    for i in range(n):
        if i == 2:
            y = i + x
        if i > 7:
            del y
    return y


@agrees(1, 0)
def test_deleting_an_unbound_variable(n):
    if n:
        x = n
    del x


@agrees(*VECTORS)
def test_types_follow_the_path(a):
    total, best, kind, count = 0, None, "none", False
    for x in a:
        total += x
        count += 1
        if best is None or x > best:
            best, kind = x, "some"
    half = total if total > 1 else 0.5
    return total, best, kind, count, half, half * 2, isinstance(half, np.floating)


@agrees(*SIZES)
def test_a_number_that_becomes_an_array(n):
    x = 1
    for i in range(n):
        x = x / 2 if i < 1 else x + np.arange(3)
    return x


@agrees(*SIZES)
def test_arrays_rotate(n):
    a, b, c = np.zeros(5), np.ones(5), np.arange(5.0)
    first = a
    for i in range(n):
        a += b * i
        a, b, c = b, c, a
    first[0] = -1
    return a, b, c


@agrees(*VECTORS)
def test_arrays_change_size(a):
    grown = np.zeros(1)
    while len(a) > 1:
        a = a[a > a.min()][::-1]
        grown = np.concatenate((grown, a[:2]))
    return a, grown


@agrees(*VECTORS)
def test_what_is_written_before_an_exception(a):
    scratch = np.ones(len(a))
    for i in range(len(a)):
        scratch = scratch + a
        a[i] = scratch[i]
        if i == 7:
            raise Diverged(i, size=len(a))
        a[2 * i] += 1


@agrees(*SIZES)
def test_assert(n):
    assert n != 1
    assert 0 <= n < 10, f"{n} is out of range"
    if n == 2:
        raise KeyError
    return n


@agrees(*itertools.product((3, 0, -1), (0.0, 2.5)))
def test_and_or_give_their_operands(n, x):
    chain = -1 < n <= x != 2 // (n + 1)
    return n and x, n or x, (n and None) or (x, n), not x, chain, n and 6 // n, x if n else None


@agrees(*VECTORS)
def test_walrus(a):
    i = 0
    while (i := i + 2) < len(a) and (x := a[i]) < 0.9:
        a[i] = x * x
    return i, [last for v in a if (last := v * 2) > 0], last


@agrees(*SIZES)
def test_unpacking(n):
    (a, b), [c, *rest], d = (n, 2.5), (1, n, 3), np.arange(3) * n
    *most, z = d
    a, b = b, a
    p, q = np.arange(n)
    return a, b, c, rest, most, z, p, q, (*rest, *most)


@agrees(*SIZES)
def test_targets_are_assigned_from_left_to_right(n):
    a, i = np.zeros(4, int), 0
    i, a[i] = n, 7
    a[0] = i = a[1] = i + 1
    return a, i


@agrees(*SIZES)
def test_a_loop_over_mixed_items(n):
    total = 0
    for item in (n, None, 2.5, (1, 2), np.ones(2), "x"):
        if item is None or isinstance(item, str):
            continue
        total = total + (item[1] if isinstance(item, tuple) else item)
        if n == 2:
            break
    return total


@agrees(*SIZES)
def test_errors_of_type_come_only_where_they_are_reached(n):
    x = None if n < 2 else n
    if n == 0:
        return missing  # noqa: F821
    if n == 17:
        return n()
    if n == 2:
        return n @ n
    return x + 1


@agrees(*SIZES)
def test_match(n):
    found = []
    for subject in (n, (n, 1), None if n > 2 else [0.5] * n):
        match subject:
            case 0 | 1 as small:
                found.append(small)
            case int() if subject > 10:
                break
            case (2, y) | (y, 0.5):
                found.append(-y)
            case [x, _]:
                found.append(x + 100)
            case None:
                continue
            case other:
                found.append(isinstance(other, list))
    return found


@agrees(*VECTORS)
def test_errstate(a):
    with np.errstate(divide="ignore", invalid="warn"):
        for i in range(len(a)):
            with np.errstate(all="ignore"):
                if i == 4:
                    break
            a[i] /= i
    return a


@agrees(*itertools.product((2**62, 3, -1), (0, 1, 9)))
def test_a_later_part_of_a_test_fails_only_if_it_is_reached(n, k):
    a = np.arange(5)
    first = 1 if n < 10 and n * 4 > k else 2
    second = 1 if k >= len(a) or a[k] > 0 or n > 5 else 2
    return first, second, 1 if k > 5 and missing > 0 else 2  # noqa: F821


def test_each_part_of_a_test_removes_checks():
    def guarded(a, picks):
        for k in picks:
            if k < 0 or k >= len(a) or a[k] < 0:
                continue
            a[k] += 1
        for k in picks:
            if k > 0 and k < len(a):
                a[k] *= 2
            else:
                a[0] = 0

    assert count(guarded, np.ones(9), np.arange(7), line="check") == 0
