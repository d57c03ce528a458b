"""Dense linear algebra in C gets generated kernels, and keeps clang's bits."""

import pytest
from native_builds import build_both, execute, needs_drivers

pytestmark = needs_drivers

PROGRAM = """
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

__attribute__((noinline)) void kernel(int n, double a[n][n], double b[n][n], double c[n][n]) {
  %s
}

/* With `missing`, that many of the last elements lie in a page that cannot be touched. */
static void *matrix(int n, int missing, unsigned state) {
  size_t size = 1 << 20, count = n * n - missing;
  char *pages = mmap(0, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages + size, size, PROT_NONE);
  double *data = (double *)(pages + size) - count;
  for (size_t at = 0; at < count; ++at) {
    state = state * 1664525u + 1013904223u;
    data[at] = (state >> 8) / 16777216.0 - 0.5 + (at %% (n + 1) ? 0 : n);
  }
  return data;
}

int main(int argc, char **argv) {
  int n = atoi(argv[1]), missing = atoi(argv[2]);
  double *all[] = {matrix(n, missing, 1), matrix(n, 0, 2), matrix(n, missing, 3)};
  kernel(n, (void *)all[0], (void *)all[1], (void *)all[2]);
  for (int which = 0; which < 3; ++which)
    for (int at = 0; at < n * n - missing; ++at) printf("%%a\\n", all[which][at]);
}
"""

TILED = "computed in tiles"
PANELS = "a few columns at a time"
ROWS = "rows taken in blocks"
KERNELS = {
    "scaled product": (TILED, """
  double scale = b[0][0];
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < n; j++) c[i][j] *= 0.3;
    for (int k = 0; k < n; k++)
      for (int j = 0; j < n; j++) c[i][j] += scale * a[i][k] * b[k][j];
  }"""),
    "sum in a variable": (TILED, """
  for (int j = 0; j < n; j++)
    for (int i = 0; i <= j; i++) {
      double sum = 0;
      for (int k = 0; k < n; k++) sum += a[i][k] * b[j][k];
      c[j][i] = 0.7 * sum + c[j][i];
    }"""),
    "two scaled products": (TILED, """
  for (int i = 0; i < n; i++)
    for (int k = 0; k < n; k++)
      for (int j = 0; j <= i; j++) c[i][j] -= 0.3 * (a[i][k] * b[j][k] + b[i][k] * a[j][k]);"""),
    "elimination": (TILED, """
  for (int k = 0; k < n; k++)
    for (int i = k + 1; i < n; i++) {
      double factor = a[i][k] / a[k][k];
      a[i][k] = factor;
      for (int j = k + 1; j < n; j++) a[i][j] -= factor * a[k][j];
    }"""),
    "lower and upper apart": (TILED, """
  for (int i = 0; i < n; i++) {
    for (int j = i; j < n; j++) {
      double sum = 0;
      for (int k = 0; k < i; k++) sum += b[i][k] * c[k][j];
      c[i][j] = a[i][j] - sum;
    }
    for (int j = i + 1; j < n; j++) {
      double sum = 0;
      for (int k = 0; k < i; k++) sum += b[j][k] * c[k][i];
      b[j][i] = (a[j][i] - sum) / c[i][i];
    }
  }"""),
    "square root by columns": (TILED, """
  for (int j = 0; j < n; j++) {
    double d = a[j][j];
    for (int k = 0; k < j; k++) d -= c[j][k] * c[j][k];
    c[j][j] = sqrt(d);
    for (int i = j + 1; i < n; i++) {
      double s = a[i][j];
      for (int k = 0; k < j; k++) s -= c[i][k] * c[j][k];
      c[i][j] = s / c[j][j];
    }
  }"""),
    "reflections": (PANELS, """
  for (int k = 0; k < n; k++)
    for (int j = 0; j < n; j++) {
      double dot = 0;
      for (int i = 0; i < n; i++) dot += a[i][k] * b[i][j];
      for (int i = 0; i < n; i++) b[i][j] -= 1e-3 * dot * a[i][k];
    }"""),
    "substitution": (ROWS, """
  for (int i = 0; i < n; i++) {
    double rest = b[0][i];
    for (int j = 0; j < i; j++) rest -= a[i][j] * c[0][j];
    c[0][i] = rest / a[i][i];
  }"""),
}  # fmt: skip


@pytest.mark.parametrize("name", KERNELS)
def test_kernels_keep_every_bit(name, tmp_path):
    remark, loops = KERNELS[name]
    pair = build_both(tmp_path, PROGRAM % loops, "-O3", "-march=native")
    assert pair.said(remark)
    for size in (43, 32, 9):
        assert pair.agree(size, 0).ran


@pytest.mark.parametrize("name", ["two scaled products", "elimination", "substitution"])
def test_kernels_that_may_reorder_stay_close(name, tmp_path):
    remark, loops = KERNELS[name]
    pair = build_both(tmp_path, PROGRAM % loops, "-O3", "-march=native", "-ffast-math")
    assert pair.said(remark)
    wanted, found = (execute(each, 43, 0) for each in (pair.reference, pair.program))
    assert found.ran
    numbers = [[float.fromhex(word) for word in run.output.split()] for run in (found, wanted)]
    assert numbers[0] == pytest.approx(numbers[1], rel=1e-11, abs=1e-11)


def test_a_tile_touches_nothing_beyond_its_triangle(tmp_path):
    loops = """
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n - i; j++)
      for (int k = 0; k < n - i; k++) c[i][j] += a[i][k] * b[k][j];"""
    pair = build_both(tmp_path, PROGRAM % loops, "-O3", "-march=native")
    assert pair.said(TILED)
    assert pair.agree(43, 42).ran
