typedef struct { double x, y; float weight; int kind; char is_live; } Particle;
typedef struct { int rows, columns; double scale; double* data; int* counts; } Grid;

KERNEL void variable_lengths(int n, int m, int l, double a[n][m][l], double b[n][m][l]) {
  for (int i = 1; i < n - 1; i++) // runs
    for (int j = 1; j < m - 1; j++)
      for (int k = 1; k < l - 1; k++)
        a[i][j][k] = b[i - 1][j][k] + b[i][j + 1][k] + b[i][j][k - 1] - b[i + 1][j][k + 1];
}

KERNEL void records(Particle* p, int n) {
  for (int i = 0; i < n; i++) // runs
    if (p[i].is_live) {
      p[i].x += p[i].y * p[i].weight;
      p[i].kind ^= i;
    }
}

typedef struct { float x, y; } Pair;

KERNEL void pairs(Pair* to, Pair* from, int n) {
  for (int i = 0; i < n; i++) { // runs
    to[i] = from[n - 1 - i];
    memset(&from[n + i], 0, sizeof(Pair));
    if (to[i].x > from[i].y) to[i].y += 1;
  }
}

KERNEL void through_a_struct(Grid* g) {
  for (int i = 0; i < g->rows; i++) // runs
    for (int j = 0; j < g->columns; j++) {
      g->data[i * g->columns + j] *= g->scale;
      g->counts[i * g->columns + j] += j;
    }
}

KERNEL void row_stencil(double** to, double** from, int n, int m) {
  for (int j = 0; j < m; j++) to[0][j] = from[0][j]; // runs
  for (int i = 1; i < n - 1; i++) // runs
    for (int j = 1; j < m - 1; j++)
      to[i][j] = from[i - 1][j] + from[i + 1][j] + from[i][j - 1] + from[i][j + 1];
}

KERNEL void row_elimination(double** a, int n) {
  for (int k = 0; k < n; k++) // runs
    for (int i = k + 1; i < n; i++) {
      const double factor = a[i][k] / (a[k][k] + 9);
      for (int j = k; j < n; j++) a[i][j] -= factor * a[k][j];
    }
}

KERNEL void from_the_first_row(double** a, int n, int m) {
  for (int i = 1; i < n; i++) // runs
    for (int j = 0; j < m; j++) a[i][j] -= a[0][j];
}

KERNEL void sparse_product(double* y, const int* starts, const int* columns, const double* values,
                           const double* x, int n) {
  for (int i = 0; i < n; i++) { // runs
    y[i] = 0;
    for (int k = starts[i]; k < starts[i + 1]; k++) y[i] += values[k] * x[columns[k]];
  }
}

KERNEL void count_entries(short* counts, const int* starts, const int* columns, int n) {
  for (int i = 0; i < n; i++) // runs
    for (int k = starts[i]; k < starts[i + 1]; k++) counts[columns[k]]++;
}

KERNEL void histogram(int* bins, int count, const double* a, int n) {
  for (int i = 0; i < n; i++) { // runs
    const int bin = (int)(a[i] * count);
    if (bin >= 0 && bin < count) bins[bin]++;
  }
}

KERNEL void periodic(double* to, const double* from, int n, int m) {
  for (int i = 0; i < n; i++) // runs
    for (int j = 0; j < m; j++)
      to[i * m + j] = from[(i + 1) % n * m + j] + from[i * m + (j == 0 ? m - 1 : j - 1)];
}

KERNEL void upwind(double* to, const double* from, const double* wind, int n, int m) {
  for (int i = 1; i < n - 1; i++) // runs
    for (int j = 1; j < m - 1; j++)
      to[i * m + j] = from[(wind[i * m + j] > 0 ? i - 1 : i + 1) * m + (wind[j] > 0.3 ? j : j + 1)];
}

KERNEL void blocks_of_rows(double*** to, double (**from)[4], int count, int n, int m) {
  for (int k = 0; k < count; k++) // runs
    for (int i = 1; i < n; i++)
      for (int j = 0; j < m / 4; j++)
        if (j > 0) to[k][i][j] += from[i - 1][j - 1][k] - from[i][j][3];
}

KERNEL double* swapped(double* now, double* next, int n, int steps) {
  for (int step = 0; step < steps; step++) { // runs
    for (int i = 1; i < n - 1; i++) next[i] = (now[i - 1] + now[i + 1]) / 2;
    double* old = now;
    now = next;
    next = old;
  }
  return now;
}

KERNEL void three_in_turn(double* past, double* now, double* next, int n, int steps) {
  for (int step = 0; step < steps; step++) { // runs
    for (int i = 1; i < n - 1; i++) next[i] = now[i - 1] + now[i + 1] - past[i];
    double* old = past;
    past = now, now = next, next = old;
  }
}

KERNEL void by_parity(int n, double u[2][n], int steps) {
  for (int step = 0; step < steps; step++) // runs
    for (int i = 1; i < n - 1; i++) u[1 - (step & 1)][i] = u[step & 1][i - 1] - u[step & 1][i + 1];
}

KERNEL void copied_back(double* a, double* b, int n, int m, int steps) {
  for (int step = 0; step < steps; step++) { // runs
    memset(b, 0, sizeof *b * n * m);
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < m - 1; j++) b[i * m + j] = (a[(i - 1) * m + j] + a[i * m + j + 1]) / 2;
    memcpy(a, b, sizeof *a * n * m);
  }
}

KERNEL void shifted_rows(double* a, int n, int m, int from, int to) {
  for (int i = 0; i < n; i++) { // runs
    memmove(a + i * m + to, a + i * m + from, (m - 3) * sizeof *a);
    a[i * m] += 1;
  }
}

KERNEL void with_work_arrays(double* a, int n, int m) {
  for (int i = 0; i < n; i++) { // runs
    double* heap = malloc(m * sizeof *heap);
    double* zeros = calloc(m + 1, sizeof *zeros);
    double stack[m], fixed[64];
    if (!heap || !zeros) abort();
    for (int j = 0; j < m; j++) heap[j] = a[i * m + j] * 2, fixed[j % 64] = j;
    for (int j = 0; j < m; j++) stack[j] = heap[m - 1 - j], zeros[j + 1] += heap[j];
    for (int j = 0; j < m; j++) a[i * m + j] = stack[j] + zeros[j] * fixed[(m - 1 - j) % 64];
    free(heap);
    free(zeros);
  }
}

KERNEL void with_alloca(double* a, int n, int m) {
  for (int i = 0; i < n; i++) { // runs
    double* row = alloca(m * sizeof *row);
    for (int j = 0; j < m; j++) row[j] = a[i * m + j] + j;
    for (int j = 0; j < m; j++) a[i * m + j] = row[m - 1 - j];
  }
}

KERNEL void recurrence(double* a, const double* b, int n, int m) {
  for (int i = 0; i < n; i++) // runs
    for (int j = 2; j < m; j++) a[i * m + j] = a[i * m + j - 1] * b[j] - a[i * m + j - 2];
}

KERNEL void by_an_element(double* a, int n, int k) {
  for (int i = 0; i < n; i++) a[i] /= a[0] + a[k] + 5; // runs
}

PLAIN static double** rows_of(int n, int m, int are_even) {
  double** rows = malloc((n + 1) * sizeof *rows);
  double* all = numbers((n + 1) * (m + 1));
  for (int i = 0; i <= n; i++) rows[i] = are_even ? all + i * m : numbers(m + 1 + draw() % 9);
  return rows;
}

PLAIN static void show_rows(double** rows, int n, int m) {
  for (int i = 0; i < n; i++) SHOW(rows[i], m);
}

PLAIN int main(void) {
  const int sizes[][2] = {{23, 31}, {4, 4}, {1, 6}, {0, 4}};
  for (int s = 0; s < 4; s++) {
    const int n = sizes[s][0], m = sizes[s][1];
    double *a = numbers(4000), *b = numbers(4000), *c = numbers(4000);
    int *columns = integers(4000, 50), *counts = integers(4000, 9), *starts = integers(n + 1, 9);
    for (int i = 0; i < n; i++) starts[i + 1] += starts[i];
    variable_lengths(5, n, m, (void*)a, (void*)b); SHOW(a, 4000);
    Particle* p = calloc(n + 1, sizeof *p);
    for (int i = 0; i < n; i++) p[i].y = b[i], p[i].weight = c[i], p[i].is_live = i % 3;
    records(p, n); SHOW(p, n);
    Pair two[3 * 23];
    for (int i = 0; i < 3 * n; i++) two[i] = (Pair){a[i], b[i]};
    pairs(two, two + n, n); SHOW(two, 3 * n);
    Grid grid = {n, m, 1.5, a, counts};
    through_a_struct(&grid); SHOW(a, 4000); SHOW(counts, 4000);
    for (int are_even = 0; are_even < 2; are_even++) {
      double **to = rows_of(n, m, are_even), **from = rows_of(n, m, are_even);
      row_stencil(to, from, n, m); show_rows(to, n, m);
      row_elimination(to, n); show_rows(to, n, m);
      double** planes[] = {to, rows_of(n, m, are_even)};
      blocks_of_rows(planes, (void*)from, 2, n, m); show_rows(to, n, m); show_rows(planes[1], n, m);
      from_the_first_row(to, n, m); show_rows(to, n, m);
    }
    sparse_product(a, starts, columns, b, c, n); SHOW(a, 4000);
    short entries[50] = {0};
    count_entries(entries, starts, columns, n); SHOW(entries, 50);
    histogram(counts, m, b, n * m); SHOW(counts, 4000);
    upwind(a, b, c, n, m); SHOW(a, 4000);
    periodic(a, b, n, m); SHOW(a, 4000);
    printf("%d\n", swapped(a, b, n * m, n) == a); SHOW(a, 4000); SHOW(b, 4000);
    three_in_turn(a, b, c, n * m, m); SHOW(a, 4000); SHOW(b, 4000); SHOW(c, 4000);
    by_parity(n * m, (void*)a, m); SHOW(a, 4000);
    copied_back(a, b, n, m, 5); SHOW(a, 4000); SHOW(b, 4000);
    shifted_rows(c, n, m, 0, 2); shifted_rows(c, n, m, 3, 1); SHOW(c, 4000);
    with_work_arrays(c, n, m); SHOW(c, 4000);
    with_alloca(c, n, m); SHOW(c, 4000);
    recurrence(a, c, n, m); SHOW(a, 4000);
    by_an_element(c, n * m, n); SHOW(c, 4000);
  }
}
