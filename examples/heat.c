// Heat spreads through a plate whose top edge is hot. Plain C, for clang or levada-cc.
#include <stdio.h>
#include <stdlib.h>

static void diffuse(int n, int steps, double* u, double* next) {
  for (int step = 0; step < steps; step++) {
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        next[i * n + j] =
            0.25 * (u[(i - 1) * n + j] + u[(i + 1) * n + j] + u[i * n + j - 1] + u[i * n + j + 1]);
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) u[i * n + j] = next[i * n + j];
  }
}

int main(void) {
  const int n = 1000;
  double* u = calloc(n * n, sizeof *u);
  double* next = calloc(n * n, sizeof *next);
  if (!u || !next) return 1;
  for (int j = 0; j < n; j++) u[j] = 100;
  for (int round = 1; round <= 3; round++) {
    diffuse(n, 100, u, next);
    printf("after %d steps: %.17g\n", 100 * round, u[10 * n + n / 2]);
  }
  free(u);
  free(next);
}
