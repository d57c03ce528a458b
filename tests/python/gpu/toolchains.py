"""Compiles kernels for NVIDIA's and AMD's GPUs, without one."""

import re
import shutil
import subprocess
from pathlib import Path

import levada
from levada import _core

CLANG = shutil.which("clang-19")
PTXAS = shutil.which("ptxas")
ROCM_BITCODE = Path("/usr/lib/x86_64-linux-gnu/amdgcn/bitcode")


def why_no_cuda():
    try:
        _core.compile_kernel("cuda", 'extern "C" __global__ void f() {}', "sm_80")
    except levada.DeviceError as error:
        return str(error)
    return None


def why_no_hip():
    if CLANG and ROCM_BITCODE.exists() and Path("/usr/include/hip/hip_runtime.h").exists():
        return None
    return "HIP needs clang-19, libamdhip64-dev and rocm-device-libs"


def shapes_of(has_teams, has_scratch):
    """The smallest and the largest team, with scratch in global and in shared memory."""
    return [(1, 0), (8, 4096 * has_scratch), (256, 4096 * has_scratch)] if has_teams else [(1, 0)]


def together(dialect, kernels, team, shared_scratch):
    """One source for many kernels, since a compiler takes longer to start than to compile one."""
    parts = [
        f"namespace k{n} {{\n{text.replace('kernel_main', f'kernel{n}')}}}\n"
        for n, text in enumerate(kernels)
    ]
    return _core.kernel_source(dialect, "".join(parts), team, shared_scratch)


def compile_for_cuda(source, architecture):
    return _core.compile_kernel("cuda", source, architecture)


def compile_for_hip(source):
    """Gives the assembly for gfx90a."""
    command = [
        CLANG,
        "-x",
        "hip",
        "--offload-arch=gfx90a",
        "--cuda-device-only",
        "--rocm-path=/usr",
    ]
    command += [f"--rocm-device-lib-path={ROCM_BITCODE}", "-include", "hip/hip_runtime.h"]
    command += [*_core.kernel_options("hip"), "-S", "-o", "-", "-"]
    done = subprocess.run(command, input=source, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[:4000]
    return done.stdout


def registers_and_spills(ptx, architecture, folder):
    """What `ptxas -v` says of each kernel."""
    (folder / "kernel.ptx").write_bytes(ptx.rstrip(b"\0"))
    command = [
        PTXAS,
        "-v",
        f"-arch={architecture}",
        "--fmad=false",
        "kernel.ptx",
        "-o",
        "kernel.cubin",
    ]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found = re.findall(r"(\d+) bytes spill stores.*\n.*Used (\d+) registers", done.stderr)
    return [(int(registers), int(spilled)) for spilled, registers in found]
