"""The host's side of reading a GPU's counters, against a double of CUPTI's range profiler."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from test_doubles import LIBRARIES

from levada import _core

HERE = Path(__file__).parent
DOUBLES = HERE.parents[1] / "doubles"
HEADERS = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "include"


def real_cupti():
    try:
        _core.known_chips()
    except _core.Refusal as reason:
        pytest.skip(str(reason))
    if not (HEADERS / "cupti_range_profiler.h").exists():
        pytest.skip(f"cupti_range_profiler.h is not in {HEADERS}")
    mapped = Path("/proc/self/maps").read_text().split()
    return next(path for path in mapped if "libcupti.so.13" in path)


def test_counters_against_their_double(tmp_path):
    environment = {"REAL_CUPTI": real_cupti(), "LEVADA_TEST_TARGET": "cuda"}
    environment["LD_LIBRARY_PATH"] = f"{tmp_path}:{Path(environment['REAL_CUPTI']).parent}"
    build = ["g++", "-std=c++20", "-fPIC", "-shared", "-Wl,--no-as-needed", "-I", HEADERS]
    vendor, cupti = tmp_path / "vendor.so", tmp_path / "cupti.so"
    subprocess.run([*build, DOUBLES / "vendor_double.cpp", "-o", vendor], check=True)
    subprocess.run([*build, DOUBLES / "cupti_double.cpp", vendor, "-o", cupti], check=True)
    for name in [*LIBRARIES, "cupti.so.13"]:
        (tmp_path / f"lib{name}").symlink_to(cupti)
    options = ["-q", "--tb=short", "-p", "no:cacheprovider", HERE / "doubled_counters.py"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-8000:] + done.stderr[-2000:]
