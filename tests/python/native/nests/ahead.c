/* What a guard or a survey does ahead of a loop must be as safe as the loop. */
typedef struct { const double* at; long spare[3]; } Cursor;

KERNEL int count_failures(double* y, const double* x, int n) {
  int failures = 0;
  for (int i = 0; i < n; i++) { // left: it uses errno
    errno = 0;
    y[i] = log(x[i]);
    if (errno) failures++;
  }
  return failures;
}

KERNEL int until_flagged(double* y, const double* x, const int* flag, int n) {
  int i = 0;
  for (; i < n && !*flag; i++) y[i] = sqrt(x[i]); // runs, and meets overlap
  return i;
}

KERNEL void tiny_powers(float* y, const float* x, int n) {
  for (int i = 0; i < n; i++) y[i] = expf(x[i]) + exp2f(x[n + i]); // runs
}

KERNEL void local_across_trips(double* y, const double* x, int n) {
  for (int i = 0; i < n; i++) { // runs
    for (int k = 0;; k++) {
      double t[4];
      t[k & 3] = x[i + k];
      if (k > i % 5) break;
      y[i] += t[k & 3 * (i >= 0)] * t[(k + 4 * i) % 4];
    }
  }
}

KERNEL void by_wide_keys(double* y, const double* t, const long* k, const long* l, int n) {
  for (int i = 0; i < n; i++) // runs
    y[i] = t[k[i] & 255] + t[l[i] & 255] + t[k[i] < l[i] ? 3 : 200] + t[k[i] < 5 ? 1 : 9] + t[k[i] % 7 + 7];
}

KERNEL void length_by_key(int* a, const int* lengths, uint64_t key, int n) {
  for (int i = 0; i < n; i++) // runs
    for (int j = 0; j < lengths[(uint32_t)key]; j++) a[i * 20 + j] += j;
}

KERNEL double through_a_cursor(Cursor* cursor, const Cursor* all, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++) {
    *cursor = all[i];
    sum += *cursor->at;
  }
  return sum;
}

KERNEL void ragged(double* y, const double* x, int** picks, const int* lengths, int n) {
  for (int i = 0; i < n; i++) // runs
    for (int k = 0; k < lengths[i]; k++) y[i] += x[picks[i][k]] + (picks[i][k] > 9 ? (y[n + picks[i][k]] += 1) : 0);
}

KERNEL void own_inverse(int* p, const int* q, const int* order, const int* b, double* y, const double* a, int n) {
  for (int i = 0; i < n; i++) { // left: the very subscripts that it follows
    p[order[i]] = i;
    y[i] = a[b[q[i]]];
  }
}

KERNEL double deep(double* a, double* b, int n, int depth) {
  if (depth == 0) return 0;
  for (int i = 0; i < n; i++) a[i] = b[i] / 2 + depth;
  const double below = deep(b, a, n, depth - 1);
  for (int i = 0; i < n; i++) b[i] += a[n - 1 - i] / 4;
  return below / 2 + a[0];
}

PLAIN int main(void) {
  const int n = 300;
  double *x = numbers(2 * n), *y = numbers(2 * n);
  printf("%d\n", count_failures(y, x, n));
  int never = errno = 0;
  for (int i = 0; i < 9; i++) x[i] = 1;
  printf("%d\n", until_flagged(y, x, &errno, n));
  printf("%d\n", until_flagged(y, x, &never, n));
  const float edges[][2] = {{-103.2f, -148.9f}, {-103.5f, 0}, {0, -149.5f}, {-INFINITY, -149}};
  for (int edge = 0; edge < 4; edge++) {
    float in[40] = {0}, out[20];
    in[7] = edges[edge][0], in[33] = edges[edge][1], errno = 0;
    tiny_powers(out, in, 20);
    printf("%d\n", errno);
  }
  y = numbers(2 * n);
  local_across_trips(y, x, n); SHOW(y, n);

  long keys[2 * n];
  for (int i = 0; i < 2 * n; i++) keys[i] = i % 50 ? (long)(draw() * 0x9e3779b97f4a7c15u) : INT64_MIN + i / 50;
  by_wide_keys(y, x, keys, keys + n, n); SHOW(y, n);
  int *a = integers(20 * n, 9), *lengths = integers(n, 20);
  lengths[5] = 11;
  length_by_key(a, lengths, 5, n); length_by_key(a, lengths, 77ul << 32 | 5, n); SHOW(a, 20 * n);

  Cursor cursor = {NULL}, all[n];
  int* picks[n];
  for (int i = 0; i < n; i++) all[i].at = x + i, picks[i] = integers(lengths[i] + 1, n);
  printf("%a\n", through_a_cursor(&cursor, all, n));
  ragged(y, x, picks, lengths, n); SHOW(y, 2 * n);
  int order[n], inverse[n];
  for (int i = 0; i < n; i++) order[i] = i, inverse[i] = 1 << 30;
  own_inverse(inverse, inverse, order, lengths, y, x, n); SHOW(y, n);
  printf("%a\n", deep(x, y, 4, 25000));
}
