"""The columns of `zip(*rows)`, heaps and deques."""

import heapq
from collections import deque

import numpy as np
import pytest
from oracle import agree

import levada

X = np.array([3.0, -1.0, 4.0, 1.0, -5.0, 9.0, 2.0, 6.0, 5.0, 3.0])
KEYS = np.random.default_rng(1).integers(0, 6, 200)


def refused(function, *arguments):
    with pytest.raises(levada.CompileError):
        levada.jit(function, fallback="none")(*arguments)


def columns(x):
    return zip(*[(k, v, x[:2] * v) for k, v in enumerate(x) if v > 0])


def test_columns_are_tuples():
    def f(x):
        at, values, rows = columns(x)
        facts = isinstance(at, tuple), isinstance(at, list), hasattr(at, "append"), bool(at)
        arrays = np.array(rows), np.concatenate(rows), np.mean(values), x[0:1] * values
        return at, values[1:], at[-1], len(at), max(values), at.index(2), 5 in at, facts, arrays

    compiled = agree(f, X)
    agree(f, -np.abs(X), compiled=compiled)  # no rows, so nothing to unpack


def test_no_rows_give_no_columns():
    def f(x):
        return list(zip(*((v, 2 * v) for v in x if v > 0)))

    agree(f, -np.abs(X), compiled=agree(f, X))


@pytest.mark.parametrize(
    "use",
    [
        lambda x, c: x[c],
        lambda x, c: c == [0, 2],
        lambda x, c: c + [1],  # noqa: RUF005
        lambda x, c: c[:] is c,
        lambda x, c: x.sum(axis=c),
    ],
)
def test_a_column_is_never_taken_for_a_list(use):
    def f(x):
        at, _, _ = columns(x)
        return use(x, at)

    refused(f, X)


def test_heaps_place_ties_as_python_does():
    def f(keys):
        # An int and a float may be equal, and yet can be told apart.
        heap = [int(k) if i % 2 else float(k) for i, k in enumerate(keys)]
        heapq.heapify(heap)
        built, out = list(heap), []
        for k in keys:
            out.append(heapq.heappushpop(heap, int(k)))
            out.append(heapq.heapreplace(heap, float(k)))
        return built, out, heap

    compiled = agree(f, KEYS)
    agree(f, KEYS[:1], compiled=compiled)


def test_a_heap_of_tuples():
    def f(keys, pops):
        heap = []
        for i, k in enumerate(keys):
            heapq.heappush(heap, (k, -i))
        return [heapq.heappop(heap) for _ in range(pops)], heap

    agree(f, KEYS, 201, compiled=agree(f, KEYS, 150))


@pytest.mark.parametrize("maxlen", [None, 5])
def test_a_deque_at_both_ends(maxlen):
    def f(keys, maxlen):
        queue, seen = deque(maxlen=maxlen), []
        for i, k in enumerate(keys):
            if k < 2:
                queue.append(i)
            elif k < 4:
                queue.appendleft(i)
            elif queue:
                queue[len(queue) // 2] += 1000
                seen.append(queue[-1] + (queue.pop() if k == 4 else queue.popleft()))
            seen.append(sum(queue))
        return seen, queue, queue.maxlen, list(reversed(queue)), np.array(queue)

    compiled = agree(f, KEYS, maxlen)
    agree(f, KEYS, maxlen and 0, compiled=compiled)


def test_a_deque_raises_as_python_does():
    def f(x, at, pops):
        queue = deque(x, 4)
        for _ in range(pops):
            queue.popleft()
        return queue[at]

    compiled = levada.jit(f, fallback="none")
    for at, pops in (-3, 1), (3, 1), (0, 5):
        agree(f, X, at, pops, compiled=compiled)


def test_what_a_deque_cannot_do_is_refused():
    def turned_while_iterated(x):
        queue = deque(x)
        for _ in queue:
            queue.append(queue.popleft())

    def added_to(x):
        queue = deque(x)
        queue += x
        return queue

    refused(turned_while_iterated, X)
    refused(added_to, X)
    refused(lambda queue: queue.pop(), deque([1]))
