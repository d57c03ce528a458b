"""Runs loops on arrays whose untouched pages are unmapped or read-only. A fault ends the process.

The arguments are the names of the cases to run.
"""

import ctypes
import faulthandler
import json
import mmap
import sys
from unittest import mock

import numpy as np
from oracle import assert_same, miniature_machine

import levada
from levada import _core
from levada._specialize import Specializer

PAGE = mmap.PAGESIZE // 8  # in elements
PROTECTION = {"as_written": 0, "readable": mmap.PROT_READ}
CASES = {}


def fenced(values, pages, reach, offset=0):
    """A copy that starts `offset` elements into its first page, between two unmapped pages."""
    count = -(-(values.size + offset) // PAGE)
    memory = np.frombuffer(mmap.mmap(-1, (count + 2) * mmap.PAGESIZE), values.dtype)
    array = memory[PAGE + offset :][: values.size].reshape(values.shape)
    array[...] = values
    protect = ctypes.CDLL(None).mprotect
    protect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]

    def set_protection(numbers, protection):
        for number in numbers:
            address = memory.ctypes.data + (number + 1) * mmap.PAGESIZE
            assert protect(address, mmap.PAGESIZE, protection) == 0

    set_protection([-1, count], 0)
    set_protection(pages, PROTECTION[reach])
    return array, lambda: set_protection(pages, mmap.PROT_READ)


def case(*arguments, reach="as_written", offset=0):
    """An argument that is a pair is an array and those of its pages that are out of reach."""
    return lambda function: CASES.setdefault(
        function.__name__, (function, arguments, reach, offset)
    )


def run(function, arguments, reach, offset):
    def optimize(specializer, reading, **_):
        stored = json.loads(reading.program.to_json())
        for parameter in stored["functions"][0]["parameters"]:
            if parameter["kind"] == "array":
                parameter["reach"] = reach
        program = _core.Program.from_json(json.dumps(stored).encode())
        return program.optimized(), reading.blueprint

    pairs = [one if isinstance(one, tuple) else (one, None) for one in arguments]
    plain = [np.copy(one) if isinstance(one, np.ndarray) else one for one, _ in pairs]
    given = [
        (one, None) if pages is None else fenced(one, pages, reach, offset) for one, pages in pairs
    ]
    with mock.patch.object(Specializer, "_optimize", optimize), miniature_machine():
        result = levada.jit(function, fallback="none", cache=False)(*[one for one, _ in given])
    for _, unlock in given:
        if unlock:
            unlock()
    assert_same(result, function(*plain))
    assert_same([one for one, _ in given], plain)


def numbers(*shape):
    return np.random.default_rng(1).random(shape)


def off_the_second_page(*shape):
    mask = numbers(*shape)
    mask.flat[PAGE - 3 : 2 * PAGE + 3] = 0.0
    return mask


ROW = (numbers(3 * PAGE), [1])
GRID = (numbers(3 * PAGE // 32, 32), [1])


@case(off_the_second_page(3 * PAGE), ROW, ROW)
def conditional_load(mask, a, out):
    for i in range(len(mask)):
        if mask[i] > 0.5:
            out[i] = 2 * a[i]


@case(off_the_second_page(3 * PAGE), ROW, reach="readable")
def conditional_store(mask, a):
    for i in range(len(mask)):
        if mask[i] > 0.5:
            a[i] = 2 * a[i] + 1


@case(off_the_second_page(3 * PAGE), ROW)
def conditional_sum(mask, a):
    total = 0.0
    for i in range(len(a)):
        if mask[i] > 0.5:
            total += a[i]
    return total


@case((np.where(np.arange(3 * PAGE) == PAGE - 1, -1.0, 1.0), [1, 2]))
def sentinel_search(a):
    for i in range(len(a)):
        if a[i] < 0:
            return i
    return -1


@case((np.where(np.arange(3 * PAGE) == PAGE - 1, -1.0, 0.5), [1, 2]), numbers(3 * PAGE))
def copy_to_a_sentinel(a, out):
    count = 0
    for i in range(len(a)):
        if a[i] != 0.5:
            out[count] = a[i]
            count += 1
            if a[i] < 0:
                break


@case(off_the_second_page(3 * PAGE), ROW, numbers(3 * PAGE))
def recurrence(mask, a, out):
    for i in range(1, len(a)):
        if mask[i] > 0.5:
            out[i] = 0.5 * out[i - 1] + a[i]
        else:
            out[i] = out[i - 1]


@case(off_the_second_page(*GRID[0].shape), GRID, numbers(*GRID[0].shape))
def wavefront(mask, source, u):
    for i in range(1, u.shape[0]):
        for j in range(1, u.shape[1]):
            value = u[i - 1, j] + u[i, j - 1]
            if mask[i, j] > 0.5:
                value += source[i, j]
            u[i, j] = value / 2.1


@case(off_the_second_page(3 * PAGE), ROW, numbers(3 * PAGE))
def lanes(mask, a, out):
    for i in range(len(out)):
        x = mask[i]
        while 0.1 < x < 50.0:
            x = x * x * 0.25 + 1.5 * x + a[i]
        out[i] = x


@case(numbers(100), ROW, PAGE + 7)
def element_never_updated(x, totals, place):
    for i in range(len(x)):
        if x[i] > 2.0:
            totals[place] += x[i]


@case(
    (np.arange(200 * PAGE) % PAGE) + 2 * PAGE * (np.arange(200 * PAGE) % 2), ROW, reach="readable"
)
def histogram(bins, counts):
    for i in range(len(bins)):
        counts[bins[i]] += 1.5


@case((numbers(6, PAGE), [0, 5]), 3, reach="readable")
def copy_back(u, steps):
    for _ in range(steps):
        u[1:-1, 1:-1] = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]


@case(numbers(20, 41), (numbers(41), [0]), offset=PAGE - 1)
def work_array_with_a_margin(a, work):
    for i in range(len(a)):
        for j in range(1, len(work)):
            work[j] = 2 * a[i, j]
        for j in range(1, len(work)):
            if a[i, j] > 2.0 or j > 1:
                a[i, j] = work[j - 1]


@case((numbers(2 * PAGE + 5), []), (numbers(2 * PAGE + 5), []), 9, offset=PAGE - 5)
def time_tiles_up_to_the_edge(a, b, steps):
    for _ in range(steps):
        for i in range(1, len(a) - 1):
            b[i] = (a[i - 1] + a[i] + a[i + 1]) / 3
        for i in range(1, len(a) - 1):
            a[i] = (b[i - 1] + b[i] + b[i + 1]) / 3


@case((numbers(12, PAGE), [0]), numbers(12, PAGE), numbers(12, 12))
def product_below_the_diagonal(a, b, out):
    for i in range(len(a)):
        for j in range(i):
            for k in range(a.shape[1]):
                out[i, j] += a[i, k] * b[j, k]


if __name__ == "__main__":
    faulthandler.enable()
    for name in sys.argv[1:]:
        print(name, flush=True)
        run(*CASES[name])
