"""CUPTI 13.2, which PyTorch brings, crashes in every call on a machine with no driver."""

import subprocess

from processes import run_script

STAND_IN = """
int cuDriverGetVersion(int* version) { return 34; } /* as the toolkit's stub does */
int cuptiProfilerHostGetSinglePassSets(void* parameters) { __builtin_trap(); }
int cuptiProfilerHostGetSupportedChips(void* parameters) { __builtin_trap(); }
"""


def test_it_is_not_called_without_a_driver(tmp_path):
    build = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libcupti.so.13"]
    subprocess.run(build, input=STAND_IN, text=True, check=True)
    (tmp_path / "libcuda.so.1").symlink_to("libcupti.so.13")
    script = """
        try:
            levada._core.known_chips()
        except levada._core.Refusal as reason:
            print(reason)
    """
    assert "needs NVIDIA's driver" in run_script(tmp_path, script, LD_LIBRARY_PATH=str(tmp_path))
