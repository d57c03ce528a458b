"""What the OpenCL specification lets a driver do, and PoCL does not do by itself."""

import ctypes
import subprocess
from pathlib import Path

import pytest
from devices import TARGET
from processes import run_script

from levada import _core

ROOT = Path(__file__).parents[3]

pytestmark = pytest.mark.skipif(TARGET != "opencl", reason="LEVADA_TEST_TARGET is not opencl")


def totals(*lengths):
    return f"""
        total = levada.jit(lambda a: a.sum(), target="opencl")
        try:
            for length in {lengths}:
                print(total(np.zeros(length)))
        except levada.DeviceError as error:
            print(error)
    """


@pytest.fixture(autouse=True)
def every_loop_on_the_device(monkeypatch):
    monkeypatch.setenv("_LEVADA_OFFLOAD_THRESHOLD", "0")


@pytest.fixture
def pocl():
    if not _core.open_device("opencl").startswith(("pthread", "cpu")):
        pytest.skip("the first OpenCL device is not PoCL's")


def test_the_pool_gives_way_where_buffers_get_their_room_late(tmp_path):
    ctypes.CDLL("libOpenCL.so.1")
    real = next(it for it in Path("/proc/self/maps").read_text().split() if "libOpenCL.so" in it)
    build = ["g++", "-std=c++20", "-fPIC", "-shared", "-I", ROOT / "src"]
    source = ROOT / "tests" / "doubles" / "lazy_opencl.cpp"
    subprocess.run([*build, source, "-o", tmp_path / "libOpenCL.so.1"], check=True)
    settings = {"LD_LIBRARY_PATH": str(tmp_path), "REAL_OPENCL": real, "LAZY_BYTES": "10000000"}
    said = run_script(tmp_path, totals(1_000_000, 900_000, 2_000_000), **settings).splitlines()
    assert said[:2] == ["0.0", "0.0"] and "out of memory: it cannot supply 16000" in said[2]


def test_small_work_groups_are_named(tmp_path, pocl):
    said = run_script(tmp_path, totals(1000), POCL_MAX_WORK_GROUP_SIZE="64")
    assert "allows 64 threads in a work group, and Levada needs 256" in said


def test_the_limit_on_one_buffer_is_named(tmp_path, pocl):
    said = run_script(tmp_path, totals(100_000_000), POCL_MEMORY_LIMIT="1")
    assert "bytes in one buffer" in said
