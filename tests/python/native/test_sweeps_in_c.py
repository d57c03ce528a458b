"""Stencils, sweeps and tables in C get the passes that they get in Python, and keep every bit."""

import pytest
from native_builds import build_both, needs_drivers

pytestmark = needs_drivers

PROGRAM = """
#include <stdio.h>
#include <stdlib.h>
#define FOR(i, from, to) for (int i = from; i < to; i++)
static int clamp(int x, int last) { return x < 0 ? 0 : x > last ? last : x; }
static int most(int x, int y) { return x > y ? x : y; }
__attribute__((noinline)) void kernel(int n, int r, T a[n][n], T b[n][n]) {
  NEST
}
int main(int count, char** words) {
  int n = atoi(words[1]);
  T* a = malloc(2 * n * n * sizeof *a);
  FOR(i, 0, 2 * n * n) a[i] = (T)(rand() % 200 - 20) / 7;
  kernel(n, atoi(words[2]), (void*)a, (void*)(a + n * n));
  FOR(i, 0, 2 * n * n) printf("%a\\n", (double)a[i]);
}
"""

NESTS = {
    "4 iterations at a time": """FOR(t, 0, r) {
      FOR(i, 1, n - 1) FOR(j, 1, n) b[i][j] = .3 * a[i - 1][j] + .2 * a[i][j] + a[i + 1][j];
      FOR(i, 1, n - 1) FOR(j, 1, n) a[i][j] = b[i - 1][j] - b[i][j] * .7 + b[i + 1][j];
    }""",
    "several sweeps under way": """FOR(t, 0, r) FOR(i, 1, n - 1) FOR(j, 1, n - 1)
      a[i][j] = (a[i - 1][j + 1] * .3 + a[i][j - 1] + a[i][j] + a[i][j + 1] + a[i + 1][j]) / 5;""",
    "one row stands in": """FOR(t, 0, r) FOR(i, 0, n) {
      b[i][0] = 1;
      FOR(j, 1, n) b[i][j] = a[i][j] / (50 + .3 * b[i][j - 1]);
      for (int j = n - 2; j >= 0; j--) a[i][j] += b[i][j] * a[i][j + 1];
    }""",
    "no window crosses an edge": """FOR(i, 0, n) FOR(j, 0, n) {
      double sum = 0;
      FOR(d, -r, r + 1) sum += a[0][clamp(d + r, n - 1)] * a[i][clamp(j + d, n - 1)];
      b[i][j] = sum;
    }""",
    "around the one iteration": """FOR(k, 0, n) FOR(i, 0, n) FOR(j, 0, n)
      a[i][j] = most(a[i][j], (a[i][k] + a[k][j]) / 2 + 1);""",
    "given to all later cells": """for (int i = n - 1; i >= 0; i--) FOR(j, i + 1, n)
      FOR(k, i, j) a[i][j] = most(a[i][j], a[i][k] + a[k + 1][j] - 20);""",
}


@pytest.mark.parametrize("remark", NESTS)
def test_a_pass_fires_and_changes_no_bit(tmp_path, remark):
    element = "int" if "most(" in NESTS[remark] else "double"
    source = PROGRAM.replace("NEST", NESTS[remark])
    pair = build_both(tmp_path, source, f"-DT={element}", "-O3", "-march=native")
    assert pair.said(remark)
    assert pair.agree(75, 6).ran
    for size, reach in [(3, 5), (18, 9), (41, 1), (41, 0)]:
        pair.agree(size, reach)


def test_a_row_below_an_empty_loop_is_no_part_of_the_array(tmp_path):
    nest = """for (int i = n - 1; i >= 0; i--)
      FOR(j, i + 1, n) a[i][j] += a[i + 1][j] + b[0][j];"""
    pair = build_both(tmp_path, PROGRAM.replace("NEST", nest), "-DT=int")
    run = pair.agree(30, 0)
    assert run.ran and not run.count("overlap")
