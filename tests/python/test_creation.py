"""Making arrays. Ranges are exact to the last bit."""

import numpy as np
import pytest
from tables import check, in_layout

RANGES = """
    np.arange(a, b, c), np.signbit(np.arange(a, b, c))
    np.arange(a, b, None), np.arange(stop=b)
    np.arange(a, b, c, dtype=np.float32), np.arange(a, b, c, dtype=np.float16)
    np.arange(a, b, c, dtype=np.uint8)
    np.linspace(a, b, n), np.linspace(a, b, n, False, True), np.linspace(a, b, n, dtype=int)
    np.linspace([a, c], b, n, axis=1)
    np.full((n, 2), a), np.array([[a], [c]], np.float32, order='F'), np.eye(n, n + 1, -1)
    """
BOUNDS = {
    float: [
        (0.1, 7.3, 0.1, 11),
        (-0.0, 1, 0.3, 1),
        (5, -1, -0.7, 0),
        (0, 5, 0, -1),
        (0, 5, np.inf, 3),
        (0, np.nan, 1, 3),
        (0, 5e-324, 1, 4),
        (0, np.inf, 1, 1),
    ],
    int: [(1, 7, 2, 11), (5, -9, -3, 1), (3, 3, 1, 0), (0, 5, 0, 2), (250, 300, 10, 7)],
    np.float32: [(1.1, 17, 1.3, 5)],
    np.uint8: [(100, 120, 50, 5), (9, 2, 1, 5)],
}


@pytest.mark.parametrize("kind", BOUNDS)
def test_ranges(kind):
    calls = [
        {"a": kind(a), "b": kind(b), "c": kind(c), "n": np.int32(n)} for a, b, c, n in BOUNDS[kind]
    ]
    check(RANGES, *calls)


@pytest.mark.parametrize("layout", ["F", "permuted", "broadcast"])
def test_arrays_like_another(layout):
    check(
        """
        np.zeros_like(a), np.ones_like(a, int, 'A'), np.full_like(a, 2.5, shape=(2, 3, 4))
        a.copy(), np.array(a), np.asarray(a), np.ascontiguousarray(a), np.asfortranarray(a)
        """,
        {"a": in_layout(layout, (5, 6, 7))},
    )
