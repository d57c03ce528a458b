"""`@`, `dot` and their relatives."""

import pytest
from tables import check, in_layout, sample

OPERANDS = [
    [("C", (3, 3), "int8"), ("F", (3, 3), "uint8")],
    [("strided", (70, 90), "float32"), ("reversed", (90, 50), "float32")],
    [("F", (70, 90), "int64"), ("C", (90, 50), "int64")],
    [("permuted", (5, 6, 7), "complex128"), ("broadcast", (7, 8), "float64")],
    [("C", (5, 1, 6, 7), "float64"), ("F", (6, 7, 8), "float64")],
    [("strided", (7,), "bool"), ("C", (5, 7, 6), "bool")],
    [("F", (6, 7), "float16"), ("reversed", (7,), "float16")],
    [("C", (5, 0), "float64"), ("C", (0, 6), "float64")],
    [("C", (6, 7), "float64"), ("C", (8, 7), "float64")],
    [("C", (), "float64"), ("F", (6, 7), "float32")],
]


@pytest.mark.parametrize(("left", "right"), OPERANDS, ids=str)
def test_matrix_products(left, right):
    check(["a @ b", "np.dot(a, b)"], {"a": in_layout(*left), "b": in_layout(*right, seed=1)})


def test_products_of_vectors():
    check(
        """
        np.vecdot(a, b), np.vecdot(a[0], b[0]), np.vecdot(a, b[:, 0], axis=0, keepdims=True)
        np.vecdot(a, b[:, :1])
        np.matvec(a, b), np.vecmat(a, b.T), np.vdot(a, b), np.outer(a[0], b), a.trace(1)
        np.matvec(a[0], b[0])
        a[:, :5] @= b[:, :5]; a
        np.dot(b, b.T, out=a)
        """,
        {"a": sample((5, 6), "complex128"), "b": sample((5, 6), seed=1)},
    )
