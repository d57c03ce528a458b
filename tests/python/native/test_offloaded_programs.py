"""`--levada-target`. The kernels run on PoCL, unless LEVADA_TEST_TARGET says otherwise."""

import json
import os
import re
import sys
from pathlib import Path

import pytest
from native_builds import build_both, execute, needs_drivers

sys.path.append(str(Path(__file__).parents[1] / "gpu"))
import toolchains

pytestmark = needs_drivers

TARGET = os.environ.get("LEVADA_TEST_TARGET", "opencl")
EVERYTHING = {"_LEVADA_OFFLOAD_THRESHOLD": "0"}
SOURCE = r"""#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <xmmintrin.h>
#include <sys/mman.h>
#define APART __attribute__((noinline))
struct body { double x, v; };
APART void multiply(int n, double* c, const double* a, const double* b) {
  for (int i = 0; i < n; i++)
    for (int k = 0; k < n; k++)
      for (int j = 0; j < n; j++) c[i * n + j] += a[i * n + k] * b[k * n + j];
}

APART void diffuse(int n, int steps, float* u, float* v) {
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++) v[i] = (u[i - 1] + 1.1f * u[i + 1]) / 2.3f;
    for (int i = 1; i < n - 1; i++) u[i] = (v[i - 1] + 1.1f * v[i + 1]) / 2.3f;
  }
}

APART void some(long n, const int* wanted, double* x) {
  for (long i = 0; i < n; i++)
    if (wanted[i]) x[i] = x[i] * 3 + 1.1;
}

APART void push(long n, struct body* bodies) {
  for (long i = 0; i < n; i++) bodies[i].x += 0.3 * bodies[i].v;
}

APART void wave(long n, double* x) {
  for (long i = 0; i < n; i++) x[i] = sin(x[i]);
}

APART double total(long n, const double* x) {
  double sum = 0;
  for (long i = 0; i < n; i++) sum += x[i];
  return sum;
}

int main(int argc, char** argv) {
  volatile int size = 96;
  const int n = size, all = n * n;
  double *a = calloc(all, 8), *b = calloc(all, 8), *c = calloc(all, 8);
  float *u = calloc(all, 4), *v = calloc(all, 4);
  int* wanted = calloc(all, 4);
  double* half = mmap(0, all * 8, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(half, 4096 * 8, PROT_READ | PROT_WRITE);
  mprotect(half + 4096, 1024 * 8, PROT_READ);
  for (volatile int k = 0; k < all; k++)
    a[k] = k % 17 / 7.0, b[k] = k % 13 / 3.0, u[k] = a[k], wanted[k] = k < 4096 && k % 3;
  if (argc > 1) argv[1][0] == 'u' ? fesetround(FE_UPWARD) : (_mm_setcsr(_mm_getcsr() | 0x8040), 0);
  multiply(n, c, a, b);
  diffuse(all, 5, u, v);
  some(all, wanted, half);
  push(all / 2, (struct body*)b);
  wave(all, a);
  printf("%a\n", total(all, c));
  for (volatile int k = 0; k < all; k++)
    printf("%a %a %a %a %a\n", a[k], b[k], c[k], u[k], half[k % 5120]);
}
"""
OFFLOADED = {"multiply": 10, "diffuse": 16, "some": 23, "push": 28}


@pytest.fixture(scope="module", params=["-march=x86-64", "-march=native"])
def pair(request, tmp_path_factory):
    flags = [f"--levada-target={TARGET}", "--levada-instrument", request.param, "-fno-math-errno"]
    return build_both(tmp_path_factory.mktemp("offloaded"), SOURCE, *flags, miniature=False)


def on_device(pair, folder, *arguments, env=EVERYTHING):
    """The functions that have launched a kernel, in a run that agrees with clang's."""
    trace = folder / "trace.json"
    pair.agree(*arguments, env=env | {"LEVADA_PROFILE": str(trace)})
    return with_kernels(trace)


def with_kernels(trace):
    recording = json.loads(trace.read_text())["levada"]
    return {
        json.loads(recording["programs"][tally["program"]])["name"]
        for tally in recording["tallies"]
        if tally["site"]["kind"] == "device"
    }


def test_kernels_give_clang_s_bits_and_touch_nothing_else(pair, tmp_path):
    assert pair.agree(env=EVERYTHING).ran >= len(OFFLOADED)
    assert on_device(pair, tmp_path) == set(OFFLOADED)


def test_little_work_stays_on_the_cpu(pair, tmp_path):
    launched = on_device(pair, tmp_path, env={})
    assert "multiply" in launched and "push" not in launched


@pytest.mark.parametrize("mode", ["upward", "flushing"])
def test_so_does_a_call_in_another_floating_point_mode(pair, tmp_path, mode):
    assert on_device(pair, tmp_path, mode) == set()


def test_remarks_say_what_is_offloaded_and_why_not(pair):
    for line in OFFLOADED.values():
        assert pair.said(f"loop offloaded to {TARGET}", line)
    assert pair.said("a device's sin differs from libm's", 32)
    assert pair.said("is not offloaded: none of its loops can be a kernel", 37)


def test_fast_math_lets_functions_and_sums_go(tmp_path):
    flags = [f"--levada-target={TARGET}", "--levada-instrument", "-ffast-math"]
    fast = build_both(tmp_path, SOURCE, *flags, miniature=False)
    assert fast.said("loop offloaded", 32) and fast.said("loop offloaded", 37)
    trace = tmp_path / "trace.json"
    wanted = execute(fast.reference)
    found = execute(fast.program, env=EVERYTHING | {"LEVADA_PROFILE": str(trace)})
    assert found.errors == "" and with_kernels(trace) == {*OFFLOADED, "wave", "total"}
    assert [*map(float.fromhex, found.output.split())] == pytest.approx(
        [*map(float.fromhex, wanted.output.split())], rel=1e-5
    )


@pytest.fixture(scope="module")
def absent(tmp_path_factory):
    folder = tmp_path_factory.mktemp("absent")
    return build_both(folder, SOURCE, "--levada-target=cuda:99", miniature=False)


def test_without_the_device_the_answer_is_the_same(absent):
    found = execute(absent.program, env=EVERYTHING)
    assert (found.status, found.output) == (0, execute(absent.reference).output)
    (warning,) = found.errors.splitlines()
    assert warning.startswith("levada: warning: loops run on the CPU, and not on cuda:99: ")


def kernels_in(code):
    """Each is a row of string literals."""
    found = re.findall(r'levada_kernel \w+ = \{\n((?: *".*\\n",?\n)+)', code)
    return ["".join(map(json.loads, re.findall(r'".*"', text))) for text in found]


@pytest.mark.parametrize("dialect", ["cuda", "hip"])
def test_the_kernels_compile_for_cuda_and_hip(absent, dialect):
    if why := toolchains.why_no_cuda() if dialect == "cuda" else toolchains.why_no_hip():
        pytest.skip(why)
    kernels = [text for file in absent.kept.glob("*.c") for text in kernels_in(file.read_text())]
    assert len(kernels) >= len(OFFLOADED)
    source = toolchains.together(dialect, kernels, 1, 4096)
    if dialect == "cuda":
        assert toolchains.compile_for_cuda(source, "sm_80")
    else:
        assert "kernel0" in toolchains.compile_for_hip(source)
