"""The host's side of CUDA and HIP, against a double of the vendors' libraries."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from processes import run_script

HERE = Path(__file__).parent
LIBRARIES = "cuda.so.1 nvrtc.so.13 cublas.so.13 amdhip64.so.7 hiprtc.so.7 rocblas.so.5".split()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Has the double under the names of the newest releases, and an empty library."""
    made = tmp_path_factory.mktemp("double")
    source = HERE.parents[1] / "doubles" / "vendor_double.cpp"
    command = ["g++", "-std=c++20", "-O1", "-fPIC", "-shared", source, "-o", made / "double.so"]
    subprocess.run(command, check=True)
    subprocess.run(["gcc", "-shared", "-xc", os.devnull, "-o", made / "empty.so"], check=True)
    for name in LIBRARIES:
        (made / f"lib{name}").symlink_to("double.so")
    return made


@pytest.fixture
def run_with_the_double(folder):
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


PRODUCT = """
    def square(a):
        return a @ a + 1

    try:
        print(levada.jit(square, target=os.environ["DEVICE"])(np.ones((20, 20))).sum())
    except levada.DeviceError as error:
        print(error)
"""


@pytest.fixture
def outcome(folder, tmp_path):
    """Runs a script with further names for the double, and empty libraries that no call survives.
    So an error tells which of those was chosen."""

    def run(device, script=PRODUCT, doubled=(), empty=(), **settings):
        for names, file in ((doubled, "double.so"), (empty, "empty.so")):
            for name in names:
                (tmp_path / name).symlink_to(folder / file)
        settings = {f"DOUBLE_{name.upper()}": str(value) for name, value in settings.items()}
        settings |= {"LD_LIBRARY_PATH": f"{tmp_path}:{folder}", "_LEVADA_OFFLOAD_THRESHOLD": "0"}
        settings |= {"DEVICE": device, "LEVADA_CACHE_DIR": str(tmp_path / "cache")}
        return run_script(tmp_path, script, **settings)

    return run


@pytest.mark.parametrize(
    ("device", "settings", "wanted"),
    [
        ("cuda", {"release": 12}, "libnvrtc.so.12"),
        ("cuda", {"generations": "70 70"}, "libnvrtc.so.12"),
        ("cuda", {"release": 12, "doubled": ["libnvrtc.so.12"]}, "libcublas.so.12"),
        ("hip", {"release": 6}, "libhiprtc.so.6"),
        ("hip", {"release": 6, "doubled": ["libhiprtc.so.6"]}, "librocblas.so.4"),
    ],
)
def test_no_library_is_newer_than_the_driver_or_the_device_allows(
    device, settings, wanted, outcome
):
    assert outcome(device, empty=[wanted], **settings).startswith(f"{wanted} is too old")


def test_a_driver_or_a_chip_that_is_too_old_is_named(outcome):
    assert "that of CUDA 11, and Levada needs 12" in outcome("cuda", release=11)
    said = outcome("cuda", doubled=["libnvrtc.so.12"], generations="35 35")
    assert "does not compile for compute capability 3.5" in said


def test_a_chip_that_is_newer_than_the_compiler_gets_ptx(outcome, tmp_path):
    assert outcome("cuda", generations="120 120", log=tmp_path / "calls") == "8400.0"
    assert "nvrtcGetPTX" in (tmp_path / "calls").read_text().split()


def test_rocblas_is_told_to_keep_the_order_of_its_sums(outcome, tmp_path):
    assert outcome("hip", log=tmp_path / "calls") == "8400.0"
    calls = (tmp_path / "calls").read_text().split()
    assert calls.index("rocblas_set_atomics_mode") < calls.index("rocblas_dgemm_strided_batched")


def test_a_fork_after_another_library_started_the_driver_is_named(outcome):
    script = """
    import ctypes

    ctypes.CDLL("libcuda.so.1").cuInit(0)
    if os.fork():
        sys.exit(os.wait()[1])
    """
    assert "a fork after another library" in outcome("cuda", script + PRODUCT)
