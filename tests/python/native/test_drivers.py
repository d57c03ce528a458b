"""levada-cc and levada-c++ stand in for clang."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from native_builds import CC, CLANG, CLANGXX, CXX, execute, needs_drivers, remarks_in, run

pytestmark = needs_drivers

# Its nest is on line 2, and goes down the columns.
KERNEL = """void scale(int n, double a[n][n]) {
  for (int j = 0; j < n; ++j)
    for (int i = 0; i < n; ++i) a[i][j] = a[i][j] * 1.5 + i - j;
}
"""
MAIN = """#include <stdio.h>
void scale(int n, double a[n][n]);
int main(void) {
  static double a[300][300] = {{1, 2}};
  scale(300, a);
  printf("%a %a %a\\n", a[0][1], a[150][7], a[299][298]);
}
"""
OUTPUT = "0x1p+1 0x1.1ep+7 0x1p+0\n"


@pytest.fixture(autouse=True)
def _sources(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("kernel.c").write_text(KERNEL)
    Path("main.c").write_text(MAIN)
    Path("whole.c").write_text(KERNEL + MAIN)
    Path("warns.c").write_text("int f(void) { int unused; return 1; }\n")
    Path("wrong.c").write_text("int f(void) { return missing; }\n")
    Path("header.h").write_text("int f(void);\n")


def nests_run(program="./a.out"):
    done = execute(program)
    assert (done.status, done.output) == (0, OUTPUT)
    return done.ran


def outcome(compiler, arguments):
    """All that a run leaves: its status, what it prints, and the files that it writes."""
    before = set(Path().iterdir())
    done = subprocess.run([compiler, *arguments.split()], capture_output=True, input=MAIN.encode())
    files = {file.name: file.read_bytes() for file in set(Path().iterdir()) - before}
    for name in files:
        os.remove(name)
    return done.returncode, done.stdout, done.stderr, files


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "--version",
        "-v",
        "-O2 -dumpmachine",
        "-O2 -print-search-dirs",
        "-print-prog-name=ld",
        "-O2 -c main.c -o",
        "-O2 -c missing.c",
        "-O2 -c main.c --no-such-option",
        "-O2 -Wall -c warns.c",
        "-O2 -Wall -Werror -c warns.c",
        "-O2 -c wrong.c",
        "-O2 -Werror -c main.c -lm",
        "-O2 -E kernel.c",
        "-O2 -MM kernel.c",
        "-O2 -fsyntax-only kernel.c",
        "-O2 -g -fPIC -MD -MT target -MF main.d -c main.c",
        "-O2 -S main.c -o -",
        "-O2 -S -emit-llvm main.c",
        "-O2 -flto=thin -c main.c",
        "-O2 -x c -c - -o input.o",
        "-O2 -c -- main.c",
        "-O2 -c @missing",
        "-O2 header.h",
        "-O2 -shared -fPIC warns.c",
        "-O2 -r warns.c",
        "kernel.c main.c",
        "-Os -c kernel.c",
        "-O2 -fsanitize=address -c kernel.c",
        "-O2 -ffreestanding -c kernel.c",
        "-O2 -m32 -c kernel.c",
        "-O2 --target=aarch64-linux-gnu -c kernel.c",
    ],
)
def test_without_a_lifted_loop_all_is_as_with_clang(arguments):
    assert outcome(CC, arguments) == outcome(CLANG, arguments)


def test_a_failed_link_is_reported_as_clang_does():
    run([CLANG, "-c", "main.c"])
    assert outcome(CC, "main.o") == outcome(CLANG, "main.o")
    assert outcome(CXX, "main.o") == outcome(CLANGXX, "main.o")


@pytest.mark.parametrize(
    "flags",
    [
        "-O1",
        "-O3 -g -march=native -Wall -Wextra -Werror",
        "-O2 -static",
        "-O2 -static-pie",
        "-O2 -fno-pic -no-pie",
        "-O2 -fopenmp",
        "-O2 -flto",
        "-O2 -flto=thin",
        "-O2 -fuse-ld=gold",
        "-O2 -ffunction-sections -Wl,--gc-sections,--as-needed,-z,defs",
        "-O2 -nodefaultlibs -lc -lgcc",
        "-O2 -save-temps",
    ],
)
def test_a_lifted_loop_runs_however_it_is_built(flags):
    done = run([CC, *flags.split(), "kernel.c", "main.c"])
    assert (done.stdout, done.stderr) == ("", "")
    assert nests_run() == 1


def test_objects_archives_and_assembly():
    run([CC, "-O2", "-S", "kernel.c"])
    run([CC, "-c", "kernel.s", "main.c"])
    run([CC, "-r", "kernel.o", "-o", "part.o"])
    run(["ar", "rcs", "libkernel.a", "part.o"])
    run([CXX, "main.o", "-L.", "-lkernel"])
    assert nests_run() == 1


def test_the_c_library_named_as_libtool_does():
    run([CC, "-O2", "-nodefaultlibs", "kernel.c", "main.c", "-lc", "-lgcc"])
    assert nests_run() == 1


def test_an_object_works_without_the_runtime():
    run([CC, "-O2", "-fPIC", "-c", "kernel.c", "main.c"])
    run([CLANG, "kernel.o", "main.o"])
    assert nests_run() == 0
    run([CLANG, "-shared", "-Wl,-z,defs", "kernel.o", "-o", "libkernel.so"])
    run([CC, "-O2", "main.c", "./libkernel.so"])
    assert nests_run() == 0
    run([CC, "-O2", "whole.c", "-Wl,--no-as-needed", "./libkernel.so"])
    assert nests_run() == 1


def test_a_shared_library_shows_only_its_own_symbols():
    run([CC, "-O2", "-fPIC", "-shared", "kernel.c", "-o", "libkernel.so"])
    shown = run(["nm", "--dynamic", "--defined-only", "--just-symbols", "libkernel.so"]).stdout
    assert shown.split() == ["scale"]
    run([CLANG, "main.c", "./libkernel.so"])
    assert nests_run() == 1


def test_a_library_can_be_unloaded():
    Path("loads.c").write_text("""#include <dlfcn.h>
#include <unistd.h>
int main(void) {
  for (int turn = 0; turn < 3; ++turn) {
    static double a[600][600];
    void* library = dlopen("./libkernel.so", RTLD_NOW);
    ((void (*)(int, void*))dlsym(library, "scale"))(600, a);
    dlclose(library);
    usleep(2000);
  }
}""")
    run([CC, "-O2", "-fPIC", "-shared", "kernel.c", "-o", "libkernel.so"])
    run([CC, "loads.c"])
    done = execute("./a.out")
    assert (done.status, done.ran) == (0, 3)


def test_standard_input_and_a_language():
    run([CC, "-O2", "-x", "c", "-"], input=KERNEL + MAIN)
    assert nests_run() == 1


def test_response_files():
    os.rename("kernel.c", "my 'kernel'.c")
    Path("outer").write_text("-O2\r\n@inner main.c")
    Path("inner").write_text("\"my 'kernel'.c\" -o a\\ b")
    assert run([CC, "@outer"]).stderr == ""
    assert nests_run("./a b") == 1
    Path("own").write_text("@outer --levada-explain")
    assert remarks_in(run([CC, "@own"]).stderr)
    Path("endless").write_text("@endless")
    assert outcome(CC, "@endless") == outcome(CLANG, "@endless")


def test_the_same_command_gives_the_same_object():
    assert outcome(CC, "-O2 -g -c kernel.c") == outcome(CC, "-O2 -g -c kernel.c")


@pytest.mark.parametrize(
    ("flags", "register", "fuses"),
    [
        ("-march=x86-64", "xmm", False),
        ("-march=x86-64-v3", "ymm", True),
        ("-march=x86-64-v3 -ffp-contract=off", "ymm", False),
        ("-march=x86-64-v4", "zmm", True),
        ("-march=x86-64-v4 -mprefer-vector-width=256", "ymm", True),
    ],
)
def test_code_follows_the_users_processor(flags, register, fuses):
    text = run([CC, "-O2", *flags.split(), "-S", "kernel.c", "-o", "-"]).stdout
    ours = text[text.index("\nscale.levada.") :]
    assert max(name for name in ("xmm", "ymm", "zmm") if f"%{name}" in ours) == register
    assert ("vfmadd" in ours) == fuses


def test_a_file_keeps_the_small_gains_that_it_has_time_for():
    lines = [
        f"void f{k}(long n, double* a) {{ for (long i = 0; i < n; ++i) a[i] += {k}; }}"
        for k in range(1, 13)
    ]
    lines.append("void large(double* a) { for (long i = 0; i < 9000000; ++i) a[i] *= 3; }")

    def kept(*flags):
        command = [CC, "-O2", "--levada-explain", *flags, "-x", "c", "-"]
        said = run(command, input="\n".join(lines)).stderr
        return {line for line, remark in remarks_in(said) if remark == "loop nest optimized"}

    few = kept("-c")
    assert 13 in few and len(few) < 4
    assert len(kept("-shared", "-fPIC")) == 13


def test_remarks_need_no_debug_information_and_leave_the_users_own():
    said = run([CC, "-O2", "-Rpass=inline", "--levada-explain", "-c", "whole.c"]).stderr
    assert 2 in dict(remarks_in(said))
    assert "[-Rpass=levada]" in said and "[-Rpass=inline]" in said
    assert ".debug_" not in run(["readelf", "--sections", "whole.o"]).stdout
    assert "add -O2" in run([CC, "--levada-explain", "-c", "kernel.c"]).stderr


def test_each_remark_is_made_once():
    product = """void f(int n, double a[n][n], double b[n][n], double c[n][n]) {
  for (int i = 0; i < n; ++i)
    for (int j = 0; j < n; ++j)
      for (int k = 0; k < n; ++k) c[i][j] += a[i][k] * b[k][j];
}"""
    said = remarks_in(run([CC, "-O2", "--levada-explain", "-xc", "-c", "-"], input=product).stderr)
    assert len(said) == len(set(said)) > 2


@pytest.mark.parametrize(
    ("option", "complaint"),
    [("--levada-fast", "unknown argument"), ("--levada-target=tpu", "invalid value 'tpu'")],
)
def test_a_wrong_option_of_ours(option, complaint):
    done = run([CC, option, "-c", "main.c"], check=False)
    assert done.returncode == 1 and done.stderr.startswith(f"levada-cc: error: {complaint}")


def test_the_help_has_clangs_options_and_then_ours():
    of_clang, ours = run([CC, "--help"]).stdout.split("LEVADA OPTIONS")
    assert "-ffast-math" in of_clang
    complaint = run([CC, "--levada-none"], check=False).stderr
    assert set(re.findall(r"--levada-\w+", ours)) == set(
        re.findall(r"--levada-\w+", complaint.partition(";")[2])
    )


def test_a_cmake_project():
    Path("CMakeLists.txt").write_text("""cmake_minimum_required(VERSION 3.25)
project(user C)
if(NOT CMAKE_C_COMPILER_ID STREQUAL Clang OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  message(FATAL_ERROR "not taken for clang")
endif()
add_library(kernel SHARED kernel.c)
add_executable(main main.c)
target_link_libraries(main kernel)
""")
    run(["cmake", "-B", "build", "-G", "Ninja", "-DCMAKE_BUILD_TYPE=Release"], env={"CC": CC})
    run(["cmake", "--build", "build"])
    assert nests_run("build/main") == 1


@pytest.fixture
def installation(tmp_path):
    """A copy of the driver, and the folder of its parts, which a test may replace."""
    parts = tmp_path / "copy/lib/levada"
    parts.mkdir(parents=True)
    (tmp_path / "copy/bin").mkdir()
    for part in (Path(CC).resolve().parents[1] / "lib/levada").iterdir():
        (parts / part.name).symlink_to(part)
    return shutil.copy(CC, tmp_path / "copy/bin"), parts


@pytest.mark.parametrize("fault", ["kill -SEGV $$", "exit 1", "exit 0", 'echo 7 > "$1/answers"'])
def test_a_failing_back_end_leaves_the_loops(installation, fault):
    driver, parts = installation
    (parts / "backend").unlink()
    (parts / "backend").write_text(f"#!/bin/sh\n{fault}\n")
    (parts / "backend").chmod(0o755)
    assert "back end failed" in run([driver, "-O2", "--levada-explain", "whole.c"]).stderr
    assert nests_run() == 0
    assert outcome(driver, "-O2 -c kernel.c") == outcome(CLANG, "-O2 -c kernel.c")


@pytest.mark.parametrize("fault", ["abort()", "raise(SIGSEGV)", None])
def test_a_failing_plugin_gives_what_clang_does(installation, fault):
    driver, parts = installation
    (parts / "plugin.so").unlink()
    if fault:
        text = "#include <signal.h>\n#include <stdlib.h>\n"
        text += f"__attribute__((constructor)) static void fail(void) {{ {fault}; }}"
        run([CLANG, "-shared", "-x", "c", "-", "-o", parts / "plugin.so"], input=text)
    for arguments in ("-O2 -Wall -c warns.c kernel.c", "-O2 -S -x c - -o -"):
        assert outcome(driver, arguments) == outcome(CLANG, arguments)


def test_a_missing_runtime_does_not_fail_the_link(installation):
    driver, parts = installation
    (parts / "liblevada-rt.a").unlink()
    assert run([driver, "-O2", "whole.c"]).stderr == ""
    assert nests_run() == 0


def test_an_optimizer_that_hangs_is_stopped(installation):
    driver, parts = installation
    real = (parts / "backend").resolve()
    # It spins where the process for one nest would end.
    spins = "void _exit(int status) { for (volatile int n = 0;; n = 1) {} }"
    run([CLANG, "-shared", "-w", "-x", "c", "-", "-o", "spins.so"], input=spins)
    (parts / "backend").unlink()
    (parts / "backend").write_text(f'#!/bin/sh\nLD_PRELOAD=./spins.so exec "{real}" "$1"\n')
    (parts / "backend").chmod(0o755)
    command = [driver, "-O2", "--levada-explain", "kernel.c", "main.c"]
    assert "the optimizer took too long" in run(command, env={"_LEVADA_TIME_LIMIT": "1"}).stderr
    assert nests_run() == 0


def test_a_plugin_that_hangs_is_stopped(monkeypatch):
    # It spins where the plugin would make a folder for the back end.
    spins = "char* mkdtemp(char* name) { for (volatile int n = 0;; n = 1) {} }"
    run([CLANG, "-shared", "-x", "c", "-", "-o", "spins.so"], input=spins)
    monkeypatch.setenv("LD_PRELOAD", "./spins.so")
    monkeypatch.setenv("_LEVADA_TIME_LIMIT", "1")
    assert outcome(CC, "-O2 -c kernel.c") == outcome(CLANG, "-O2 -c kernel.c")


def test_the_plugin_calls_no_isl():
    plugin = Path(CC).resolve().parents[1] / "lib/levada/plugin.so"
    symbols = run(["nm", "--dynamic", "--just-symbols", plugin]).stdout.split()
    assert "llvmGetPassPluginInfo" in symbols
    assert not [symbol for symbol in symbols if symbol.startswith("isl_")]
