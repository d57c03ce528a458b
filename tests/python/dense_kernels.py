"""Dense linear algebra as loops. Each function takes three square matrices of one size."""

import numpy as np


def product(a, b, c):
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            for k in range(a.shape[1]):
                c[i, j] += a[i, k] * b[k, j]


def scaled_product(a, b, c):
    scale = a[0, 0]
    for i in range(len(c)):
        c[i] *= 0.75
        for k in range(3, len(b)):
            t = scale * a[i, k]
            for j in range(len(c) - 2):
                c[i, j] -= t * b[k, j]


def sum_in_a_variable(a, b, c):
    for i in range(len(a)):
        for j in range(len(a)):
            total = 0.0
            for k in range(len(a)):
                total += a[k, i] * b[j, k]
            c[j, i] = 0.5 * c[j, i] + total


def outer_products(a, b, c):
    for k in range(len(a)):
        c += np.outer(a[:, k], b[k])


def rank_two_update(a, b, c):
    for i in range(len(a)):
        for k in range(len(a)):
            for j in range(i + 1):
                c[i, j] += a[j, k] * 1.5 * b[i, k] + b[j, k] * 1.5 * a[i, k]


def mirrored_triangle(a, b, c):
    for i in range(len(a)):
        for j in range(i, len(a)):
            c[i, j] = 0.0
            for k in range(len(a)):
                c[i, j] += a[k, i] * a[k, j]
            c[i, j] /= 3.0
            c[j, i] = c[i, j]


def triangle_in_place(a, b, c):
    for i in range(len(a)):
        for j in range(len(a)):
            for k in range(i + 1, len(a)):
                b[i, j] += a[k, i] * b[k, j]
            b[i, j] *= 1.5


def two_triangles(a, b, c):
    for i in range(len(a)):
        for j in range(i, len(a)):
            for k in range(i, j + 1):
                c[i, j] += a[i, k] * b[k, j]


def symmetric_product(a, b, c):
    for i in range(len(a)):
        for j in range(len(a)):
            below = 0.0
            for k in range(i):
                c[k, j] += b[i, j] * a[i, k]
                below += b[k, j] * a[i, k]
            c[i, j] = 0.5 * c[i, j] + b[i, j] * a[i, i] + below


def rows_in_place(a, b, c):
    row = np.empty(len(a))
    for i in range(len(a)):
        for j in range(len(a)):
            row[j] = 0.0
            for k in range(len(a)):
                row[j] += a[i, k] * b[k, j]
        a[i] = row
    return row


def batched(a, b, c):
    out = np.ones((5, len(a), len(a)))
    for n in range(len(out)):
        for i in range(len(a)):
            for j in range(len(a)):
                for k in range(n, len(a)):
                    out[n, i, j] += a[i, k] * b[k, j]
    return out


def shortest_paths(a, b, c):
    for i in range(len(a)):
        for j in range(len(a)):
            for k in range(len(a)):
                c[i, j] = np.minimum(c[i, j], a[i, k] + b[k, j])


def lu_by_rows(a, b, c):
    for i in range(len(a)):
        for j in range(i):
            for k in range(j):
                a[i, j] -= a[i, k] * a[k, j]
            a[i, j] /= a[j, j]
        for j in range(i, len(a)):
            w = a[i, j]
            for k in range(i):
                w -= a[i, k] * a[k, j]
            a[i, j] = w


def elimination(a, b, c):
    for k in range(len(a)):
        for i in range(k + 1, len(a)):
            a[i, k] /= a[k, k]
            for j in range(k + 1, len(a)):
                a[i, j] -= a[i, k] * a[k, j]


def elimination_by_slices(a, b, c):
    for k in range(len(a) - 1):
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= a[k + 1 :, k, None] * a[k, k + 1 :]


def cholesky_in_place(a, b, c):
    for i in range(len(a)):
        for j in range(i):
            for k in range(j):
                a[i, j] -= a[i, k] * a[j, k]
            a[i, j] /= a[j, j]
        for k in range(i):
            a[i, i] -= a[i, k] * a[i, k]
        a[i, i] = np.sqrt(a[i, i])


def cholesky_with_a_branch(a, b, c):
    for i in range(len(a)):
        for j in range(i + 1):
            total = 0.0
            for k in range(j):
                total += c[i, k] * c[j, k]
            if i == j:
                c[i, j] = np.sqrt(a[i, i] - total)
            else:
                c[i, j] = (a[i, j] - total) / c[j, j]


def many_substitutions(a, b, c):
    for j in range(len(a)):
        for i in range(len(a)):
            for k in range(i):
                b[i, j] -= a[i, k] * b[k, j]
            b[i, j] /= a[i, i]


def substitutions_upwards(a, b, c):
    for k in range(len(a) - 1, -1, -1):
        for j in range(len(a)):
            b[k, j] /= a[k, k]
            for i in range(k):
                b[i, j] -= a[i, k] * b[k, j]


def gram_schmidt(a, q, r):
    for k in range(len(a)):
        square = 0.0
        for i in range(len(a)):
            square += a[i, k] * a[i, k]
        r[k, k] = np.sqrt(square)
        for i in range(len(a)):
            q[i, k] = a[i, k] / r[k, k]
        for j in range(k + 1, len(a)):
            r[k, j] = 0.0
            for i in range(len(a)):
                r[k, j] += q[i, k] * a[i, j]
            for i in range(len(a)):
                a[i, j] -= q[i, k] * r[k, j]


def orthogonal_rows(a, b, c):
    for j in range(len(a)):
        for p in range(j):
            dot = 0.0
            for i in range(len(a)):
                dot += a[p, i] * a[j, i]
            for i in range(len(a)):
                a[j, i] -= dot * a[p, i]
        square = 0.0
        for i in range(len(a)):
            square += a[j, i] * a[j, i]
        for i in range(len(a)):
            a[j, i] /= np.sqrt(square)


def substitution(a, b, c):
    x = c[0]
    for i in range(len(a)):
        x[i] = b[0, i]
        for j in range(i):
            x[i] -= a[i, j] * x[j]
        x[i] /= a[i, i]


def there_and_back(a, b, c):
    y = np.zeros(len(a))
    for i in range(len(a)):
        total = 0.0
        for j in range(len(a)):
            total += a[i, j] * b[0, j]
        for j in range(len(a)):
            y[j] += a[i, j] * total
    return y


def both_sides(a, b, c):
    left, right = np.zeros(len(a)), np.zeros(len(a))
    for i in range(len(a)):
        for j in range(len(a)):
            left[j] += b[0, i] * a[i, j]
            right[i] += a[i, j] * b[1, j]
    return left, right


def latest_term_first(a, b, c):
    for i in range(len(a) - 1, -1, -1):
        for j in range(len(a)):
            for k in range(i + 1, len(a)):
                b[i, j] -= a[i, k] * b[k, j]
            b[i, j] /= a[i, i]


def reads_its_own_sums(a, b, c):
    for i in range(len(a)):
        for j in range(len(a)):
            for k in range(len(a)):
                c[i, j] += c[i, k] * b[k, j] / 64


def closure(a, b, c):
    for k in range(len(a)):
        for i in range(len(a)):
            for j in range(len(a)):
                c[i, j] = np.minimum(c[i, j], c[i, k] + c[k, j])


PRODUCTS = [
    product,
    scaled_product,
    sum_in_a_variable,
    outer_products,
    rank_two_update,
    mirrored_triangle,
    triangle_in_place,
    two_triangles,
    symmetric_product,
    rows_in_place,
    batched,
    shortest_paths,
]
BY_PIVOTS = [
    lu_by_rows,
    elimination,
    elimination_by_slices,
    cholesky_in_place,
    cholesky_with_a_branch,
    many_substitutions,
    substitutions_upwards,
]
BY_ROWS = [substitution, there_and_back, both_sides]
BY_PANELS = [gram_schmidt, orthogonal_rows, latest_term_first, reads_its_own_sums]
