"""What is shipped: the CMake package, the sdist, and what a build says when it cannot start."""

import json
import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest

import levada

ROOT = Path(__file__).parents[2]
BUILD = ROOT / os.environ.get("LEVADA_TEST_BUILD", "build")

pytestmark = pytest.mark.skipif(not (ROOT / "src").exists(), reason="this is not a source tree")


def run(*command, status=0, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def blend(out, a, weight, shift):
    out[:] = a * weight + shift
    return out[1:], out.sum()


def assorted(x, count):
    rows = []
    for n in range(count):
        rows.append(x + n)
    return x[::-1], rows, "é", None, count > 1, x.sum()


def numbers(a, b, c, d, e, f):
    return a + a, b + b, c + c, d + d, e + e, f + f


def pick(x, n):
    if n == 0:
        return None
    return x[n * n]


def save_programs(folder):
    def save(name, function, *arguments, **options):
        levada.jit(function, **options).program(*arguments).save(folder / f"{name}.json")

    for target in ("cpu", "opencl"):
        save(f"blend-{target}", blend, np.ones((6, 7)), np.ones((6, 7)), 0.5, 3, target=target)
    save("assorted", assorted, np.ones(8), 3, reorder=False)
    kinds = np.int8, np.uint8, np.uint64, np.float16, np.float32, np.complex64
    save("numbers", numbers, *(kind(1) for kind in kinds))
    # A call that is out of bounds leaves the check in the code.
    save("pick", pick, np.ones(8), 5)
    for dtype in ("float64", "complex128"):
        save(f"product-{dtype}", lambda a, b: a @ b, *(np.ones((99, 99), dtype) for _ in "ab"))
    save("sorts", lambda x: np.linalg.eigvalsh(x), np.eye(8))
    (folder / "damaged.json").write_text((folder / "pick.json").read_text()[:100])


def test_an_outside_project_uses_the_installed_library(tmp_path):
    first, prefix, build = tmp_path / "first", tmp_path / "moved prefix", tmp_path / "build"
    run("cmake", "--install", BUILD, "--component", "library", "--prefix", first)
    first.rename(prefix)
    assert not [file for file in prefix.rglob("*.cmake") if str(ROOT) in file.read_text()]
    assert (prefix / "share/doc/Levada/licenses/README.md").exists()
    shown = run("nm", "--dynamic", "--defined-only", "--demangle", *prefix.rglob("liblevada.so"))
    assert set(re.findall(r"^\w+ \w (\w+::\w+)", shown, re.M)) == {
        f"levada::{name}" for name in ("Array", "Program", "CompiledProgram", "sparse")
    }
    run("cmake", "-S", ROOT / "tests/package", "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", build)
    save_programs(tmp_path)
    offloading = os.environ | {"_LEVADA_OFFLOAD_THRESHOLD": "0"}
    assert "[  PASSED  ]" in run(build / "uses_levada", cwd=tmp_path, env=offloading)


def test_a_project_may_have_it_as_a_subdirectory(tmp_path):
    (tmp_path / "user.cpp").write_text("#include <levada/program.hpp>\nint main() {}\n")
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.25)
        project(User CXX)
        add_subdirectory("{ROOT}" levada)
        add_custom_target(native)
        add_library(user OBJECT user.cpp)
        target_link_libraries(user PRIVATE Levada::levada)
    """)
    run("cmake", "-S", tmp_path, "-B", tmp_path / "build", "-G", "Unix Makefiles")
    run("cmake", "--build", tmp_path / "build", "--target", "user/fast")


def test_the_sdist_holds_what_git_tracks(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a clone")
    script = "import sys, scikit_build_core.build as b; b.build_sdist(sys.argv[1])"
    run(sys.executable, "-c", script, tmp_path, cwd=ROOT)
    with tarfile.open(*tmp_path.iterdir()) as sdist:
        held = {name.partition("/")[2] for name in sdist.getnames()}
    # New files count, so that this passes before a commit.
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    tracked = {name for name in listed.split("\0") if (ROOT / name).is_file()}
    assert held == tracked - {".ci/run"} | {"PKG-INFO"}


def test_a_build_names_all_the_packages_that_it_lacks(tmp_path):
    command = "cmake", "-S", ROOT, "-B", tmp_path, "-DCMAKE_DISABLE_FIND_PACKAGE_fmt=ON"
    said = run(*command, status=1, env=os.environ | {"PKG_CONFIG_LIBDIR": str(tmp_path)})
    assert "apt-get install libfmt-dev libgmp-dev libisl-dev libsqlite3-dev libxxhash-dev\n" in said


def test_a_user_who_is_not_root_is_told_one_command():
    script = (ROOT / "scripts/install-packages").read_text()
    command = "sh", "-c", script, "install-packages", "dpkg"
    user = {"user": 65534, "cwd": "/"} if os.getuid() == 0 else {}
    assert run(*command, **user) == ""
    said = run(*command, "levada-lacks-this", status=1, **user)
    assert said.count("sudo") == 1 and "--no-install-recommends levada-lacks-this'" in said


def test_nothing_needs_the_processor_that_built_it():
    """Only the kernels that are picked at run time may have more than x86-64's instructions."""
    special = [
        entry
        for entry in json.loads((BUILD / "compile_commands.json").read_text())
        if re.search(r" -m(arch|avx|fma|sse|bmi)", entry["command"])
    ]
    assert {Path(entry["file"]).name for entry in special} == {"avx2.cpp", "avx512.cpp"}
    for entry in special:
        # The linker could pick such a copy of an inline function for every caller.
        symbols = run(
            "nm", "--defined-only", re.search(r" -o (\S+)", entry["command"])[1], cwd=BUILD
        )
        assert not re.findall(r"^\w+ [WT] .*|_GLOBAL__sub_I.*", symbols, re.M)
