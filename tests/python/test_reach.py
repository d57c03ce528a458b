"""Optimized code touches no more of an array than its reach allows, with either C compiler."""

import os
import shutil
import subprocess
import sys

import pytest
import reach_cases


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_no_loop_touches_a_page_that_is_out_of_reach(compiler):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    done = subprocess.run(
        [sys.executable, reach_cases.__file__, *reach_cases.CASES],
        env=os.environ | {"LEVADA_CC": compiler},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.split() == list(reach_cases.CASES)
