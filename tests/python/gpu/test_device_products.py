"""Matrix products on a device, through the vendor's BLAS and through our own kernel."""

import numpy as np
import pytest
from devices import on_device
from schedules import dot, numbers

from levada import _core


def add_product(c, a, b):
    for i in range(c.shape[0]):
        for j in range(c.shape[1]):
            for k in range(a.shape[1]):
                c[i, j] += a[i, k] * b[k, j]


CASES = {
    "float32": (dot, numbers(70, 33, dtype="f"), numbers(33, 90, dtype="f")),
    "large tiles": (dot, numbers(130, 20), numbers(20, 260)),
    "large tiles, float32": (dot, numbers(20, 130, dtype="f").T, numbers(260, 20, dtype="f").T),
    "left transposed": (dot, numbers(33, 70).T, numbers(33, 20)),
    "right transposed": (dot, numbers(70, 33), numbers(20, 33).T),
    "parts of larger matrices": (dot, numbers(40, 50)[3:, 5:35], numbers(30, 60)[:, 7:29]),
    "gaps": (dot, numbers(40, 60)[::-1, ::2], numbers(30, 60)[:, ::3]),
    "complex64": (dot, numbers(20, 30, dtype="F"), numbers(30, 25, dtype="F")),
    "complex128": (dot, numbers(30, 20, dtype="D").T, numbers(30, 25, dtype="D")),
    "int32": (dot, numbers(20, 30, dtype="i") * 9999, numbers(30, 25, dtype="i") * 9999),
    "int64": (dot, numbers(20, 30, dtype="l"), numbers(30, 25, dtype="l")),
    "long sums": (dot, numbers(5, 3001, dtype="f"), numbers(3001, 6, dtype="f")),
    "batch": (dot, numbers(5, 20, 9), numbers(5, 9, 30)),
    "batch with a shared matrix": (dot, numbers(20, 9), numbers(5, 9, 30)),
    "batch of small matrices": (dot, numbers(50, 6, 7), numbers(50, 7, 6)),
    "as loops": (add_product, numbers(40, 50), numbers(40, 30), numbers(30, 50)),
    "into columns": (add_product, numbers(50, 40).T, numbers(40, 30), numbers(30, 50)),
}


@pytest.fixture(params=["the best at hand", "our own"])
def product(request):
    _core.use_vendor_blas(request.param != "our own")
    yield
    _core.use_vendor_blas(True)


@pytest.mark.parametrize("name", CASES)
def test_a_product_agrees_with_numpy(name, product):
    counts = on_device(*CASES[name])
    assert 1 <= counts["launches"] + counts["library_calls"] <= 2


@pytest.mark.parametrize("shapes", [((9, 0), (0, 8)), ((0, 9), (9, 8))])
def test_empty_products(shapes, product):
    on_device(dot, *map(np.ones, shapes))


def test_a_batch_is_one_call(product):
    counts = on_device(*CASES["batch"])
    assert counts["launches"] + counts["library_calls"] == 1
