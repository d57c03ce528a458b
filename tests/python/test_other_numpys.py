"""NumPy as users have it: an earlier release, or outside of site-packages."""

from pathlib import Path

import numpy as np
from processes import run_script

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
