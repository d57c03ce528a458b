"""The full runtime beside forks, the program's own threads, and libraries that are unloaded."""

import json
import os

import pytest
from native_builds import CC, build_both, execute, needs_drivers, run

from levada._replay.entries import read_capture

pytestmark = needs_drivers

TARGET = os.environ.get("LEVADA_TEST_TARGET", "opencl")
NEST = r"""#include <stdio.h>
#include <stdlib.h>
__attribute__((noinline)) void square(long n, double* c, const double* a) {
  for (long i = 0; i < n; i++)
    for (long k = 0; k < n; k++)
      for (long j = 0; j < n; j++) c[i * n + j] += a[i * n + k] * a[k * n + j];
}
double work(void) {
  volatile long n = 80;
  double *a = calloc(n * n, 8), *c = calloc(n * n, 8);
  for (volatile long k = 0; k < n * n; k++) a[k] = k % 17 / 7.0;
  square(n, c, a);
  return c[0] + c[n * n - 1];
}
"""
FORKS = r"""#include <sys/wait.h>
#include <unistd.h>
int main(void) {
  printf("%a\n", work());
  fflush(stdout);
  int status = 0;
  if (fork()) wait(&status);
  printf("%a %a %d\n", work(), work(), status);
}
"""
THREADS = r"""int main(void) {
  double found[8];
#pragma omp parallel for num_threads(4)
  for (int k = 0; k < 8; k++) found[k] = work();
  printf("%a %a %a\n", found[0], found[7], work());
}
"""
UNLOADS = r"""#include <dlfcn.h>
#include <stdio.h>
int main(int argc, char** argv) {
  for (int round = 0; round < 2; round++) {
    void* library = dlopen(argv[1], RTLD_NOW);
    printf("%a\n", ((double (*)(void))dlsym(library, "work"))());
    dlclose(library);
  }
}
"""


def calls_in(trace, kind="host"):
    tallies = json.loads(trace.read_text())["levada"]["tallies"]
    return sum(each["sums"]["calls"] for each in tallies if each["site"]["kind"] == kind)


@pytest.fixture(scope="module")
def forking(tmp_path_factory):
    flags = ["--levada-instrument", f"--levada-target={TARGET}"]
    return build_both(tmp_path_factory.mktemp("forks"), NEST + FORKS, *flags, miniature=False)


def test_a_child_has_its_own_trace_and_adds_to_the_capture(forking, tmp_path):
    on_cpu = {"_LEVADA_OFFLOAD_THRESHOLD": "1e30"}
    forking.agree(env=on_cpu | {"LEVADA_PROFILE": str(tmp_path / "trace.json")})
    (of_child,) = tmp_path.glob("trace.*.json")
    assert (calls_in(tmp_path / "trace.json", "call"), calls_in(of_child, "call")) == (3, 2)
    forking.agree(env=on_cpu | {"LEVADA_CAPTURE": f"{tmp_path}/hot,calls=all"})
    assert sorted(entry.call for entry in read_capture(tmp_path / "hot")) == [0, 1, 1, 2, 2]


def test_a_child_leaves_its_parent_s_device_alone(forking):
    found = execute(forking.program)
    assert found.output == execute(forking.reference).output
    (warning,) = found.errors.splitlines()
    assert warning.endswith(f"not on {TARGET}: the process was forked after it used a device")


def test_without_the_full_runtime_it_warns_and_runs(forking, tmp_path):
    moved = tmp_path / "moved"
    moved.write_bytes(forking.program.read_bytes().replace(b"/liblevada-full", b"/liblevada-gone"))
    moved.chmod(0o755)
    found = execute(moved)
    assert found.output == execute(forking.reference).output
    assert found.errors.count("liblevada-full.so.1 cannot be loaded") == 1


@pytest.mark.parametrize(("target", "kind"), [("cpu", "host"), (TARGET, "device")])
def test_the_program_s_own_threads_are_all_recorded(tmp_path, target, kind):
    flags = ["--levada-instrument", f"--levada-target={target}", "-fopenmp", "-flto"]
    pair = build_both(tmp_path, NEST + THREADS, *flags, miniature=False)
    pair.agree(env={"LEVADA_PROFILE": str(tmp_path / "trace.json")})
    assert calls_in(tmp_path / "trace.json", "call") == 9 <= calls_in(tmp_path / "trace.json", kind)


def test_a_library_that_is_unloaded_stays_in_the_profile(tmp_path):
    (tmp_path / "nest.c").write_text(NEST)
    (tmp_path / "main.c").write_text(UNLOADS)
    building = [CC, "-O2", "--levada-instrument", "-fPIC", "-shared", "nest.c", "-o", "nest.so"]
    run(building, cwd=tmp_path)
    run(["cc", "main.c", "-o", "main", "-ldl"], cwd=tmp_path)
    done = run(["./main", "./nest.so"], cwd=tmp_path, env={"LEVADA_PROFILE": "trace.json"})
    assert done.stdout == run(["./main", "./nest.so"], cwd=tmp_path).stdout
    assert calls_in(tmp_path / "trace.json", "call") == 2
