"""The host's side of CUDA and HIP, against a double of the vendors' libraries."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
LIBRARIES = "cuda.so.1 nvrtc.so.13 cublas.so.13 amdhip64.so.7 hiprtc.so.7 rocblas.so.5".split()


@pytest.fixture(scope="module")
def run_with_the_double(tmp_path_factory):
    folder = tmp_path_factory.mktemp("double")
    source = HERE.parents[1] / "doubles" / "vendor_double.cpp"
    command = ["g++", "-std=c++20", "-O1", "-fPIC", "-shared", source, "-o", folder / "double.so"]
    subprocess.run(command, check=True)
    for name in LIBRARIES:
        (folder / f"lib{name}").symlink_to("double.so")

    def run(file, **variables):
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", file],
            env=os.environ | {"LD_LIBRARY_PATH": str(folder)} | variables,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout[-8000:] + done.stderr[-2000:]

    return run


@pytest.mark.parametrize("target", ["cuda", "hip"])
def test_the_adapter_against_its_double(target, run_with_the_double):
    run_with_the_double(HERE / "doubled.py", LEVADA_TEST_TARGET=target)


def test_the_sparse_kernels_on_emulated_warps(run_with_the_double):
    variables = {"LEVADA_TEST_TARGET": "cuda", "DOUBLE_GENERATIONS": "90 80"}
    run_with_the_double(HERE / "doubled_sparse.py", **variables)
