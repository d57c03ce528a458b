KERNEL void downwards(double* a, int n, int m) {
  for (int i = n - 1; i >= 1; i--) // runs
    for (int j = m - 1; j >= 0; j -= 2) a[(i - 1) * m + j] += a[i * m + j];
}

KERNEL void unsigned_bounds(double* a, unsigned n, size_t m) {
  for (unsigned i = 0; i < n; i++) // runs
    for (size_t j = m; j-- > 0;) a[i * m + j] *= i + 0.5;
}

KERNEL void triangle(double* a, const double* b, int n) {
  for (int i = 0; i < n; i++) // runs
    for (int j = 0; j <= i; j++)
      for (int k = j; k < i; k++) a[i * n + j] += b[i * n + k] * b[j * n + k];
}

KERNEL void blocked(double* a, const double* b, int n, int size) {
  for (int start = 0; start < n; start += size) // runs
    for (int i = start; i < (start + size < n ? start + size : n); i++) a[i] += b[i] * start;
}

KERNEL void running_subscript(double* a, int n, int m) {
  int at = 0;
  for (int i = 0; i < n; i++) // runs
    for (int j = 0; j < m; j++) a[at++] += i - j;
}

KERNEL void packed_triangle(double* a, int n) {
  int at = 0;
  for (int i = 0; i < n; i++) // runs
    for (int j = 0; j <= i; j++) a[at++] -= i * j;
}

KERNEL double* walking_pointers(double* to, const double* from, const double* end) {
  while (from != end) *to++ = 2 * *from++; // runs
  return to;
}

KERNEL void walking_rows(double* row, int n, int m, long pitch) {
  for (; n > 0; n--, row += pitch) // runs
    for (double* p = row; p < row + m; p++) *p += 1;
}

KERNEL int until_converged(double* a, double* b, int n, double tolerance) {
  int steps = 0;
  double change;
  do { // runs
    change = 0;
    for (int i = 1; i < n - 1; i++) b[i] = (a[i - 1] + a[i + 1]) / 2;
    for (int i = 1; i < n - 1; i++) {
      change = fmax(change, fabs(b[i] - a[i]));
      a[i] = b[i];
    }
    steps++;
  } while (change > tolerance);
  return steps;
}

KERNEL void escape_times(int* out, int n, int most) {
  for (int i = 0; i < n; i++) // runs
    for (int j = 0; j < n; j++) {
      double x = 0, y = 0;
      int count = 0;
      while (count < most && x * x + y * y < 4) {
        double t = x * x - y * y + 3.0 * i / n - 2;
        y = 2 * x * y + 2.0 * j / n - 1;
        x = t;
        count++;
      }
      out[i * n + j] = count;
    }
}

KERNEL long square_until_above(double* a, int n, int m, double limit) {
  for (int i = 0; i < n; i++) // runs
    for (int j = 0; j < m; j++) {
      if (a[i * m + j] > limit) return (long)i * m + j;
      a[i * m + j] *= a[i * m + j];
    }
  return -1;
}

KERNEL void skip_rows(double* out, const double* a, int n, int m) {
  for (int i = 0; i < n; i++) { // runs
    double sum = 0;
    for (int j = 0; j < m; j++) {
      if (a[i * m + j] > 1.25) goto next;
      if (a[i * m + j] < -0.65) break;
      if (a[i * m + j] < 0) continue;
      sum += a[i * m + j];
    }
    out[i] = sum;
  next:;
  }
}

KERNEL void cases(double* a, const int* kind, int n) {
  for (int i = 0; i < n; i++) // runs
    switch (kind[i]) {
      case 0: a[i] += 1; break;
      case 1: a[i] /= 3;
      case 2: case 5: a[i] = -a[i]; break;
      case 3: continue;
      default: a[i] = i;
    }
}

KERNEL void last_values(double* a, int from, int to) {
  int i, last_large = -7;
  double twice = -1;
  for (i = from; i < to; i += 3) { // runs
    twice = 2 * a[i];
    if (twice > 2) last_large = i;
    a[i] = twice + 1;
  }
  printf("%d %d %a\n", i, last_large, twice);
}

KERNEL void extremes(const double* a, const int* b, int n) {
  double best = -1e300, sum = 0;
  int where = -1, least = 1 << 30, count = 0;
  for (int i = 0; i < n; i++) { // runs
    if (a[i] > best) best = a[i], where = i;
    if (b[i] < least) least = b[i];
    if (a[i] > 0) sum += a[i], count++;
  }
  printf("%a %d %d %a %d\n", best, where, least, sum, count);
}

KERNEL void halving(double* a, int n) {
  for (int gap = n / 2; gap > 0; gap /= 2) // runs
    for (int i = 0; i < gap; i++) a[i] += a[i + gap];
}

PLAIN int main(void) {
  const int sizes[][2] = {{37, 29}, {1, 1}, {2, 40}, {0, 5}, {5, 0}};
  for (int s = 0; s < 5; s++) {
    const int n = sizes[s][0], m = sizes[s][1];
    double *a = numbers(2000), *b = numbers(2000);
    int* c = integers(2000, 7);
    printf("%ld\n", square_until_above(a, n, m, 1.298)); SHOW(a, 2000);
    downwards(a, n, m); SHOW(a, 2000);
    unsigned_bounds(a, n, m); SHOW(a, 2000);
    triangle(a, b, n); SHOW(a, 2000);
    blocked(a, b, n * m, n + 3); SHOW(a, 2000);
    running_subscript(a, n, m); SHOW(a, 2000);
    packed_triangle(a, n); SHOW(a, 2000);
    printf("%td\n", walking_pointers(a, b, b + n * m) - a); SHOW(a, 2000);
    walking_rows(a, n, m, m + 3); SHOW(a, 2000);
    skip_rows(a, b, n, m); SHOW(a, 2000);
    cases(a, c, n * m); SHOW(a, 2000);
    last_values(a, n, n * m); SHOW(a, 2000);
    extremes(b, c, n * m);
    halving(a, n * m); SHOW(a, 2000);
    printf("%d\n", until_converged(a, b, n, 1e-2)); SHOW(a, 2000);
    escape_times(c, n, m); SHOW(c, 2000);
  }
}
