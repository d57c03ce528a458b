"""The host's side of CUDA and HIP, against a double of the vendors' libraries."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
LIBRARIES = "cuda.so.1 nvrtc.so.13 cublas.so.13 amdhip64.so.7 hiprtc.so.7 rocblas.so.5".split()


@pytest.mark.parametrize("target", ["cuda", "hip"])
def test_the_adapter_against_its_double(target, tmp_path):
    source = HERE.parents[1] / "doubles" / "vendor_double.cpp"
    command = ["g++", "-std=c++20", "-O1", "-fPIC", "-shared", source, "-o", tmp_path / "double.so"]
    subprocess.run(command, check=True)
    for name in LIBRARIES:
        (tmp_path / f"lib{name}").symlink_to("double.so")
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "--tb=short",
            "-p",
            "no:cacheprovider",
            HERE / "doubled.py",
        ],
        env=os.environ | {"LD_LIBRARY_PATH": str(tmp_path), "LEVADA_TEST_TARGET": target},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-8000:] + done.stderr[-2000:]
