"""np.einsum, and the other products of tensors."""

import numpy as np
import pytest
from expression_table import agree_on, sample
from oracle import count

KINDS = [("C", float), ("F", np.complex64), ("strided", bool)]


def operands(layout, dtype):
    shapes = {"a": (5, 6), "b": (6, 7), "s": (6, 6), "t": (8, 5, 6), "v": (6,)}
    return {name: sample(*shape, dtype=dtype, layout=layout) for name, shape in shapes.items()}


@pytest.mark.parametrize("layout, dtype", KINDS)
def test_einsum(layout, dtype):
    table = """
        np.einsum("ij", a), np.einsum("ji", a), np.einsum("ii->i", s), np.einsum("...k->k...", t)
        np.einsum("ii", s), np.einsum("bij->jb", t), np.einsum("i,i", v, v)
        np.einsum(",i", v[0], v)
        np.einsum("ij,jk", a, b), np.einsum("ij, jk -> ki", a, b), np.einsum("i,j", v, v)
        np.einsum("bij,bkj->bik", t, t), np.einsum("...j,jk", t, b), np.einsum("bij,jk->kb", t, b)
        np.einsum("ij,jk,kl->il", a, s, b), np.einsum("i,ij,j", v, s, v)
        np.einsum("ij,jk,k", a, s, v)
        np.einsum("ij,jk", a[:, :1], b), np.einsum(a, [0, 1], v, [1], [0])
        np.einsum("ij,j->ij", a, v, order="F"), np.einsum("ij->i", a, dtype=complex)
        np.einsum("ij,ik", a, a, out=s)
        !np.einsum("ij,jk", a, a)
        !np.einsum("ii", a)
        !np.einsum("i", a)
        !np.einsum("ij->k", a)
        !np.einsum("ij->ii", a)
        !np.einsum("...i->i", a)
        !np.einsum("i1", a)
        !np.einsum("i,i", v)
    """
    agree_on(table, **operands(layout, dtype))


@pytest.mark.parametrize("layout, dtype", KINDS[:2])
def test_products(layout, dtype):
    table = """
        np.inner(t, a), np.inner(v, v), np.inner(2, a), np.kron(a, b), np.kron(v, a), np.kron(a, 2)
        np.tensordot(t, a), np.tensordot(a, t, (0, 1)), np.tensordot(v, v, 0), np.tensordot(a, a)
        np.cross(a[:, :3], v[:3]), np.cross(a[:3], s[:3], axis=0), np.cross(v[:3], (1, 2, 3))
        np.linalg.multi_dot([a, s, b]), np.linalg.multi_dot([v, s, s, v])
        np.linalg.multi_dot((a, v))
        np.linalg.matrix_power(s, 0), np.linalg.matrix_power(s, 1), np.linalg.matrix_power(s, 2)
        np.linalg.matrix_power(s, n)
        !np.tensordot(a, b, 2)
        !np.cross(v, v)
        !np.linalg.multi_dot([a, v, b])
        !np.linalg.matrix_power(a, 2)
        !np.linalg.matrix_power(s, 2.0)
    """
    agree_on(table, {"n": 3}, {"n": 4}, {"n": 13}, **operands(layout, dtype), n=6)


def test_a_chain_goes_by_matrix_products():
    def chain(a, b, c):
        return np.einsum("ij,jk,kl->il", a, b, c)

    assert count(chain, sample(50, 60), sample(60, 70), sample(70, 80), line="product") == 2


def test_a_sum_of_products_needs_no_temporary():
    def rows(a, b):
        return np.einsum("ij,ij->i", a, b)

    assert count(rows, sample(50, 60), sample(50, 60), line="allocate") == 1
