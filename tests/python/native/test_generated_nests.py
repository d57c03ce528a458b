"""Random loop nests give clang's bits. LEVADA_TEST_PROGRAMS=N tries N new programs."""

import os
import random

import generated_nests
import pytest
from native_builds import build_both, needs_drivers

pytestmark = needs_drivers

_COUNT = int(os.environ.get("LEVADA_TEST_PROGRAMS", 0))
# The workers of one parallel run must collect the same tests.
_FIRST = random.Random(os.environ.get("PYTEST_XDIST_TESTRUNUID")).randrange(10**9)
SEEDS = range(_FIRST, _FIRST + _COUNT) if _COUNT else range(8)


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_nests_agree(tmp_path, seed):
    pair = build_both(tmp_path, generated_nests.program(seed), *generated_nests.flags(seed))
    assert pair.agree().ran > 0
