"""A device that is missing or exhausted says so, and the process goes on."""

import numpy as np
import pytest
from devices import TARGET, offload_threshold, on_device
from processes import run_script
from schedules import CASES, total

import levada
from levada import _core


def absent_targets():
    for target in ("cuda", "hip", "opencl:99"):
        try:
            _core.open_device(target)
        except levada.DeviceError:
            yield target


def uncompilable(a):
    return sorted({str(x) for x in a})


@pytest.mark.filterwarnings("ignore::levada.FallbackWarning")
@pytest.mark.parametrize("function", [total, uncompilable])
def test_a_missing_device_is_never_replaced_by_the_cpu(function):
    for target in absent_targets():
        with pytest.raises(levada.DeviceError, match="CUDA|HIP|no OpenCL device 99"):
            levada.jit(function, target=target, fallback="python")(np.ones(3))


@pytest.mark.parametrize("target", ["cuda:", "cuda:-1", "cuda:x", "CUDA", "cpu:0", "cuda\n"])
def test_a_malformed_target_is_refused(target):
    with pytest.raises(ValueError, match="such as 'cuda:1'"):
        levada.jit(total, target=target)


def test_a_program_can_be_inspected_without_its_device():
    assert "kernel_main" in levada.jit(total, target="hip:7").generated_code(np.ones(9))


def test_exhausted_memory_raises_and_the_process_goes_on():
    def rows_of_scratch(a, n):
        out = np.empty(len(a))
        for i in range(len(a)):
            row = np.empty(n)
            for j in range(len(a)):
                row[j * j] = a[j] * row[(j - 1) ** 2] if j else a[i]
            out[i] = row[(len(a) - 1) ** 2]
        return out

    with offload_threshold(0), pytest.raises(levada.DeviceError, match="out of memory"):
        levada.jit(rows_of_scratch, target=TARGET)(np.ones(9), 2**30)
    on_device(*CASES["chain"])


def test_the_loader_without_a_driver_names_the_remedy(tmp_path):
    script = """
        try:
            levada.jit(lambda a: a + 1, target="opencl")(np.ones(3))
        except levada.DeviceError as error:
            print(error)
    """
    (tmp_path / "none").mkdir()
    said = run_script(tmp_path, script, OCL_ICD_VENDORS=str(tmp_path / "none"))
    assert "finds no device" in said or "cannot load the OpenCL loader" in said
    assert "pocl-opencl-icd" in said


def test_a_second_process_takes_the_kernels_from_the_cache(tmp_path):
    script = """
        def triple(a):
            return (3 * a).sum()

        print(levada.jit(triple)(np.ones(1000)), levada._core.device_traffic()["kernels_built"])
    """
    settings = {"LEVADA_TARGET": TARGET, "_LEVADA_OFFLOAD_THRESHOLD": "0"}
    settings["LEVADA_CACHE_DIR"] = str(tmp_path / "cache")
    assert run_script(tmp_path, script, **settings) == "3000.0 1"
    assert run_script(tmp_path, script, **settings) == "3000.0 0"
