"""Small functions that between them take every kind of schedule, with arguments for each."""

import math

import numpy as np

rng = np.random.default_rng(5)


def numbers(*shape, dtype=np.float64):
    values = rng.normal(size=shape) * 4
    if np.dtype(dtype).kind == "c":
        values = values + 1j * rng.normal(size=shape)
    return values.astype(dtype)


def chain(a, b):
    return np.sqrt(a * a + 1) * b - a


def moments(a):
    return a.sum(), (a * a).max(), (a > 0).sum()


def total(a):
    return a.sum()


def dot(a, b):
    return a @ b


def row_sums(a):
    return a.sum(axis=1)


def column_sums(a):
    return a.sum(axis=0)


def softmax(a):
    e = np.exp(a - a.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def five_points(u):
    return u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]


def transpose(a):
    return np.ascontiguousarray(a.T)


def five_axes(a):
    return a[:, :, :, :, 1:] * 2 + a[::-1, :, ::-1, :, :-1]


def lower_triangle(a):
    for i in range(len(a)):
        for j in range(i):
            a[i, j] *= i + j


def running(a):
    return np.cumsum(a)


def running_peak(a):
    peak, out = a[0], np.empty_like(a)
    for i in range(len(a)):
        peak = max(peak, a[i])
        out[i] = peak - a[i]
    return out, peak


def select(a):
    return a[a > 1]


def positions(a):
    return np.nonzero(a > 1)


def scatter(out, where, weights):
    for i in range(len(where)):
        out[where[i]] += weights[i]


def scatter_maximum(where, values):
    out = np.zeros(20, values.dtype)
    np.maximum.at(out, where, values)
    return out


def gather(a, where):
    return a[where] * 2


def ragged_sums(starts, columns, x):
    out = np.zeros(len(starts) - 1)
    for row in range(len(out)):
        for k in range(starts[row], starts[row + 1]):
            out[row] += x[columns[k]]
    return out


def equal(a, b):
    return np.array_equal(a, b)


def first_above(a, limit):
    for i in range(len(a)):
        if a[i] > limit:
            return i
    return -1


def work_array(a):
    out = np.empty(len(a))
    for i in range(len(a)):
        smooth = np.empty(a.shape[1])
        smooth[0] = a[i, 0]
        for j in range(1, a.shape[1]):
            smooth[j] = 0.5 * smooth[j - 1] + a[i, j]
        out[i] = smooth[::-1] @ a[i]
    return out


def collatz(starts):
    steps = np.zeros_like(starts)
    for i in range(len(starts)):
        n = starts[i]
        while n != 1:
            if n > 10**6:
                break
            n = 3 * n + 1 if n % 2 else n // 2
            steps[i] += 1
    return steps


def integers(a, b):
    return a * b + a, -a, abs(a), a // b, a % b, a << (b & 7), a >> 3, a**3, np.gcd(a, b)


def floats(a, b):
    exact = a // b, a % b, np.rint(a), np.copysign(a, b), np.minimum(a, b), a.astype(np.float16)
    return exact, a.astype(np.int32), np.tanh(a), np.arctan2(a, b), np.log1p(b * b), abs(b) ** a


def complexes(z, w):
    return z * w / (w + 3), abs(z), np.exp(z), z**5, (z * w).sum()


def python_integers(a):
    out = np.empty_like(a)
    for i in range(len(a)):
        out[i] = int(a[i]) * 2**40 + math.floor(i / 3)
    return out


def time_loop(u, steps):
    v = u.copy()
    for step in range(steps):
        u[0, :] = 1.0
        u[5, 5] += 0.1 * step
        v[1:-1, 1:-1] = u[1:-1, 1:-1] + 0.1 * five_points(u)
        u, v = v, u
    return u


def indices(count, limit):
    return rng.integers(-limit, limit, count)


def with_one_bad(where, *places):
    where = where.copy()
    where[list(places)] = 1000 + np.arange(len(places))
    return where


_starts = np.cumsum([0, *rng.integers(0, 90, 70)])
_same = numbers(9001)
_extremes = np.array([-(2**31), 2**31 - 1, -1, 0, 1, 7, -9, 46341], np.int32)

CASES = {
    "chain": (chain, numbers(1001), numbers(1001)),
    "chain, float32": (chain, numbers(1003, dtype="f"), numbers(1003, dtype="f")),
    "chain, misaligned": (chain, numbers(1002)[1:], numbers(1001)),
    "chain, strided": (chain, numbers(30, 50)[::-1, ::2], numbers(25)),
    "moments": (moments, numbers(20_001)),
    "total of a matrix with gaps": (total, numbers(70, 90)[:, 1:]),
    "dot": (dot, numbers(3000), numbers(6000)[::2]),
    "short rows": (row_sums, numbers(900, 11)),
    "rows": (row_sums, numbers(37, 301, dtype="f")),
    "few long rows": (row_sums, numbers(5, 17_000)),
    "columns": (column_sums, numbers(20, 300)),
    "few long columns": (column_sums, numbers(1000, 7)),
    "softmax of short rows": (softmax, numbers(700, 10, dtype="f")),
    "softmax": (softmax, numbers(6, 9, 200, dtype="f")),
    "softmax of long rows": (softmax, numbers(6, 9000)),
    "stencil": (five_points, numbers(70, 45)),
    "narrow stencil": (five_points, numbers(70, 9)),
    "transpose": (transpose, numbers(33, 70, dtype="f")),
    "five axes": (five_axes, numbers(5, 6, 7, 5, 9)),
    "triangle": (lower_triangle, numbers(40, 40)),
    "scan": (running, numbers(4500)),
    "scan of integers": (running, indices(2049, 50).astype(np.int8)),
    "running maximum": (running_peak, indices(4100, 10**6)),
    "mask": (select, numbers(5000)),
    "positions": (positions, numbers(70, 50)),
    "scatter": (scatter, numbers(20), indices(3000, 20), numbers(3000)),
    "scatter of complex": (
        scatter,
        numbers(20, dtype="F"),
        indices(300, 20),
        numbers(300, dtype="F"),
    ),
    "scatter, bad index": (
        scatter,
        numbers(20),
        with_one_bad(indices(3000, 20), 1700),
        numbers(3000),
    ),
    "scatter of maxima": (scatter_maximum, indices(3000, 20), indices(3000, 99).astype("i")),
    "gather": (gather, numbers(50), indices(700, 50)),
    "gather, bad index": (gather, numbers(50), with_one_bad(indices(700, 50), 650)),
    "ragged rows": (ragged_sums, _starts, indices(_starts[-1], 50), numbers(50)),
    "ragged rows, bad index": (
        ragged_sums,
        _starts,
        with_one_bad(indices(_starts[-1], 50), 900),
        numbers(50),
    ),
    "equal": (equal, _same, _same.copy()),
    "unequal at the end": (equal, _same, np.append(_same[:-1], 0.5)),
    "first match": (first_above, numbers(9000), 11.0),
    "no match": (first_above, numbers(9000), 1e9),
    "work array": (work_array, numbers(30, 70)),
    "collatz": (collatz, np.arange(1, 500)),
    "integers": (integers, *(side.ravel() for side in np.meshgrid(_extremes, _extremes))),
    "floats": (floats, numbers(300), numbers(300)),
    "floats, float32": (floats, numbers(300, dtype="f"), numbers(300, dtype="f")),
    "complex numbers": (complexes, numbers(300, dtype="D"), numbers(300, dtype="D")),
    "time loop": (time_loop, numbers(40, 37), 5),
}
