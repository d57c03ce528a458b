"""NumPy as users have it: another release, or outside of site-packages."""

from pathlib import Path

import numpy as np
import pytest
from oracle import agree
from processes import run_script
from tables import check

import levada

DRAW = """
    def draw(rng):
        return rng.integers(0, 9, 5, np.int8) * np.iinfo(np.int8).bits

    got = levada.jit(draw, fallback="none", cache=False)(np.random.default_rng(0))
    print(np.array_equal(got, draw(np.random.default_rng(0))))
"""


def test_without_the_functions_that_came_after_2_0(tmp_path):
    removal = """
    for name in ("cumulative_prod", "cumulative_sum", "matvec", "unstack", "vecmat"):
        vars(np).pop(name, None)
    """
    assert run_script(tmp_path, removal + DRAW) == "True"


def test_in_a_folder_of_any_name(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vendored")
    (folder / "numpy").symlink_to(Path(np.__file__).parent)
    (folder / "numpy.libs").symlink_to(Path(np.__file__).parent.with_name("numpy.libs"))
    place = (
        f"\n    assert np.__file__.startswith({str(folder)!r})"  # a script's own folder is first
    )
    assert run_script(folder, place + DRAW) == "True"


# The cases below hold whichever release is installed. See levada/_library/releases.py.
ARRAYS = {
    "a": np.array([-1, 0.5, 2, 3, 7]),
    "f": np.array([0.1, 0.7, 2.3, 5.9, 6.1], np.float32),
    "m": np.array([[1.0, 2, 3], [4, 6, 5]]),
    "small": np.array([0, 100, -100, 20, 3], np.int8),
    "large": 2**60 + np.array([0, 1, 3, 2, 9]),
    "gaps": np.array([[np.nan] * 3, [1, 2, 4]], np.float32),
}


def test_types_that_have_changed():
    cases = """
        np.floor(small), np.ceil(small[0]), np.trunc(a > 0), np.fix(large), np.round(small)
        np.count_nonzero(a), np.meshgrid(a, f, sparse=True, copy=False)
        np.nanquantile(gaps, [0.5], 1), np.nanquantile(gaps[0], np.float64(0.5))
        np.percentile(f, small[3:]), np.quantile(f, 0.7), np.quantile(a / (a < 7), 1)
        np.linalg.pinv(small[None, :0])
    """
    check(cases, ARRAYS)


def test_values_and_errors_that_have_changed():
    cases = """
        np.digitize(a, [0, 1, np.nan])
        np.digitize(large, large[2::-1])
        np.where(a > 0, small, 1000)
        np.where(a > 0, small, 30 * len(a))
        np.insert(a, [-6, 1], 9)
        np.insert(a, a > 0, 9)
        np.cross(a[:2], m)
        m.any(0, None, False)
        np.linspace(a[0] * np.inf, -np.inf, 3), np.ptp(m, 0, m[0])
        np.gradient(a, large), np.unwrap(small), np.i0(np.array([712, np.inf]))
        np.linalg.cond(m * np.nan)
        np.linalg.cond(0 * m[:, :2], "nuc")
    """
    check(cases, ARRAYS, ulps=None)


@pytest.mark.filterwarnings("ignore::levada.FallbackWarning")
def test_an_intersection_of_integers_that_have_no_common_type():
    def common(a):
        return np.intersect1d(a, a[:2].astype(np.uint64))

    agree(common, ARRAYS["large"], compiled=levada.jit(common, fallback="python"))


def test_what_only_later_releases_compute():
    @levada.jit
    def later(a, empty):
        halves, picked = np.split([1, 2], 2), np.take_along_axis(a, [1], 0)
        return np.size(empty, (1, -1)), np.median(empty, (1, 2)).shape, halves[1][0], picked[0]

    assert later(ARRAYS["a"], np.zeros((0, 2, 3))) == (6, (0,), 2, 0.5)


def test_a_sum_of_floats_in_the_written_order_is_this_pythons():
    """From 3.12 on it is compensated, until something comes that is no float or int of Python's."""

    def sums(a, big):
        items = a.tolist()
        mixed = sum((big, 1.0, 2, -big)), sum((big, 1.0, -big, a[0], 0.1)), sum(items, big)
        return sum(items), sum(x * x for x in items), sum(a), sum(range(len(a))), mixed

    compiled = levada.jit(sums, reorder=False)
    for a, big in [([0.1] * 10, 1e100), ([1e100, 1, -1e100, 0.3, 1e-9], 1e16), ([1.0] * 5, np.inf)]:
        agree(sums, np.array(a), big, exact=True, compiled=compiled)
