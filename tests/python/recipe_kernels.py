"""For each transformation, a function of two matrices of one shape to which it can be applied."""

import numpy as np


def product(a, b):
    return a @ b.T


def product_in_loops(a, b):
    c = np.zeros((len(a), len(b)))
    for i in range(len(a)):
        for j in range(len(b)):
            for k in range(a.shape[1]):
                c[i, j] += a[i, k] * b[j, k]
    return c


def shortest_paths(a, b):
    t = b.T.copy()
    c = np.full((len(a), len(b)), 99.0)
    for i in range(len(a)):
        for k in range(a.shape[1]):
            for j in range(len(b)):
                c[i, j] = min(c[i, j], a[i, k] + t[k, j])
    return c


def two_results(a, b):
    return a + b, a * b


def rows_and_a_column(a, b):
    return a.sum(axis=1), a[:, 0] + b[:, 0]


def normal_equations(a, b):
    return (a @ b[0]) @ a


def substitution(a, b):
    x = np.zeros(min(a.shape))
    for i in range(len(x)):
        x[i] = (b[i, 0] - a[i, :i] @ x[:i]) / 300
    return x


def substitution_in_loops(a, b):
    for i in range(min(a.shape)):
        for j in range(i):
            b[0, i] -= a[i, j] * b[0, j] / 300


def many_substitutions(a, b):
    for i in range(min(a.shape)):
        for k in range(i):
            for j in range(b.shape[1]):
                b[i, j] -= a[i, k] / 300 * b[k, j]


def diffusion(a, b):
    for _ in range(11):
        b[1:-1, 1:-1] = 0.25 * (a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:])
        a[1:-1, 1:-1] = b[1:-1, 1:-1] * 0.9


def sweep(a, b):
    for i in range(1, a.shape[0]):
        for j in range(1, a.shape[1]):
            a[i, j] = (a[i - 1, j] + a[i, j - 1]) / 3 + b[i, j]


def histogram(a, b):
    totals = np.zeros(8)
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            totals[int(a[i, j]) % 8] += b[i, j]
    return totals


def smoothed_twice(a, b):
    t = np.exp(a[:-1] - b[1:])
    u = np.sqrt(t + b[1:]) / (t + 1)
    return u[1:] + u[:-1]


def column_recurrence(a, b):
    for j in range(a.shape[1]):
        state = 0.0
        for i in range(a.shape[0]):
            state = 0.5 * state + a[i, j]
            b[i, j] = state


def driven_decay(a, b):
    state = 0.0
    for i in range(len(a)):
        state = 0.5 * state + np.sin(a[i, 0])
        b[i, 0] = state


def running_rows(a, b):
    for i in range(1, len(a)):
        a[i] = a[i - 1] * 0.5 + b[i]


def transposed(a, b):
    c = np.empty((a.shape[1], a.shape[0]))
    c[:] = a.T
    return c


def distances(a, b):
    return np.abs(a[:, None, :] - b[None, :, :]).sum(axis=2)


def rolled(a, b):
    return np.roll(a, 1, axis=1) + b


def window(a, b):
    for i in range(a.shape[0]):
        for j in range(a.shape[1] - 4):
            total = 0.0
            for k in range(5):
                total += a[i, j + k]
            b[i, j] = total


def matrix_by_vector(a, b):
    return a @ b[0]


def vector_by_matrix(a, b):
    return b[:, 0] @ a


def long_series(a, b):
    for i in range(len(a)):
        total = 0.0
        for k in range(12):
            total = total * 0.5 + a[i, 0] * k
        b[i, 0] = total


def escape_times(a, b):
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            x = a[i, j]
            while x < 50:
                x = np.sqrt(x) * 3 + x / 7 + 1.5 * x
            b[i, j] = x


def branches(a, b):
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            if a[i, j] > 4:
                b[i, j] = a[i, j] * 2


def positions(a, b):
    found = 0
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            if a[i, j] > 6:
                found = (3 * found + j) % 1009
    return found


def scattered_sines(a, b):
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            b[i, int(a[i, j]) % a.shape[1]] = np.sin(a[i, j])


def sum_of_products(a, b):
    return (a * b).sum(), a - b


def row_extremes(a, b):
    return a.max(axis=1) + (a * b).sum(axis=1)


def five_points(a, b):
    b[1:-1, 1:-1] = a[1:-1, 1:-1] + a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:]


def interval_table(a, b):
    n = min(a.shape)
    table = a[:n, :n].astype(np.int64)
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            for k in range(i, j):
                table[i, j] = min(table[i, j], table[i, k] + table[k + 1, j] - 2)
    return table


def repeated_lines(a, b):
    work = np.zeros_like(a)
    for _ in range(6):
        for i in range(a.shape[0]):
            work[i, 0] = 1.0
            for j in range(1, a.shape[1]):
                work[i, j] = 0.5 * work[i, j - 1] + a[i, j]
            for j in range(a.shape[1] - 2, -1, -1):
                a[i, j] = 0.25 * a[i, j + 1] + 0.25 * work[i, j]
    return work


def repeated_sweep(a, b):
    for _ in range(6):
        for i in range(1, a.shape[0] - 1):
            for j in range(1, a.shape[1]):
                a[i, j] = (a[i - 1, j] + a[i + 1, j] + a[i, j - 1]) / 3


ON_THE_CPU = {
    "recognize products": product_in_loops,
    "expand product": product,
    "use own kernels": product,
    "use library": product,
    "fuse loops": two_results,
    "fuse unlike loops": rows_and_a_column,
    "privatize rows": repeated_lines,
    "share matrix passes": normal_equations,
    "block substitutions": substitution,
    "push terms": interval_table,
    "tile time": diffusion,
    "pipeline sweeps": repeated_sweep,
    "skew sweeps": sweep,
    "split scatters": histogram,
    "fuse in strips": smoothed_twice,
    "sink in strips": column_recurrence,
    "free parallel statements": driven_decay,
    "move maps outwards": running_rows,
    "distribute": two_results,
    "interchange": shortest_paths,
    "tile loops": shortest_paths,
    "tile transposes": transposed,
    "jam pairs": distances,
    "collapse nests": two_results,
    "split ranges": rolled,
    "write out windows": window,
    "unroll and jam": shortest_paths,
    "jam dots": matrix_by_vector,
    "jam updates": vector_by_matrix,
    "write out loop": long_series,
    "run in lanes": escape_times,
    "use masks": branches,
    "walk over selected": positions,
    "compute math ahead": scattered_sines,
    "unroll": sweep,
    "vectorize": sum_of_products,
    "use threads": row_extremes,
    "thread inner loops": row_extremes,
}

IN_WRITTEN_ORDER = {
    "tile sums": product_in_loops,
    "block pivots": many_substitutions,
    "block rows": substitution_in_loops,
}

ON_A_DEVICE = {"offload": two_results, "stage tiles": five_points, "split sums": row_extremes}
