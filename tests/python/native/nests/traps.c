#include <sys/mman.h>

KERNEL void add(double* to, const double* from, int n) {
  for (int i = 0; i < n; i++) to[i] += from[i]; // runs, and meets overlap
}

KERNEL void strided(double* y, long step_y, const double* x, long step_x, int n) {
  for (int i = 0; i < n; i++) y[i * step_y] += 2 * x[i * step_x]; // runs, and meets overlap
}

KERNEL void past_the_row(double* a, int n, int pitch, int width) {
  for (int i = 0; i < n; i++) // runs, and meets overlap
    for (int j = 0; j < width; j++) a[i * pitch + j] = 2 * a[i * pitch + j] + j;
}

KERNEL void shared_rows(double** a, int n, int m) {
  for (int i = 0; i < n; i++) // runs, and meets overlap
    for (int j = 0; j < m; j++) a[i][j] = a[i][j] / 2 + i;
}

KERNEL void own_bound(int* a, const int* n) {
  for (int i = 0; i < *n; i++) a[i] -= 20; // runs, and meets overlap
}

KERNEL void own_subscripts(int* a, const int* where, int n) {
  for (int i = 0; i < n; i++) a[where[i]] = i / 2; // runs, and meets overlap
}

KERNEL void ring(unsigned* a, uint8_t at, int n) {
  for (int i = 0; i < n; i++, at++) a[at] = a[at] * 31 + i; // runs
}

KERNEL void wrapping_word(double* a, unsigned first, unsigned n) {
  for (unsigned i = 0; i < n; i++) a[first + i + 8] += i; // runs
}

KERNEL void through_zero(double* a, unsigned from, unsigned to) {
  for (unsigned i = from; i != to; i++) a[(int)i + 20] += 1; // runs
}

KERNEL void only_where_wanted(double* a, const double* b, const int* is_wanted, int n) {
  for (int i = 0; i < n; i++) // runs
    if (is_wanted[i]) a[i] = b[i] + 1;
}

KERNEL void with_an_option(double* a, const int* is_wanted, const int* offset, int n) {
  for (int i = 0; i < n; i++) // runs
    if (is_wanted[i]) a[i + *offset] += 1;
}

KERNEL int find(const double* a, double wanted, int most) {
  for (int i = 0; i < most; i++) // runs
    if (a[i] == wanted) return i;
  return -1;
}

KERNEL void counted_aloud(volatile int* counter, double* a, int n) {
  for (int i = 0; i < n; i++) a[i] = ++*counter; // left: it has a volatile access
}

KERNEL void counted_atomically(_Atomic int* counter, double* a, int n) {
  for (int i = 0; i < n; i++) a[i] = ++*counter; // left: it has an atomic access
}

KERNEL void with_progress(double* a, int n, int m) {
  for (int i = 0; i < n; i++) { // left: it calls printf
    for (int j = 0; j < m; j++) a[i * m + j] *= 3; // runs
    printf("%d ", i);
  }
}

/* The `count` numbers before a page that may not be touched. */
PLAIN static double* before_a_wall(int count) {
  char* pages = mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages + 4096, 4096, PROT_NONE);
  return memcpy((double*)(pages + 4096) - count, numbers(count), count * sizeof(double));
}

PLAIN int main(void) {
  double *a = numbers(3000), *b = numbers(3000);
  add(a, b, 1000); add(a + 3, a, 1000); add(a, a + 5, 1000); add(a, a + 1000, 1000); SHOW(a, 3000);
  strided(a, 1, b, 2, 900); strided(a, 2, a + 1, 2, 900); strided(a, 1, a + 1200, -1, 900);
  strided(a, 0, b, 1, 900); strided(a + 2999, -3, b, 0, 900); SHOW(a, 3000);
  past_the_row(a, 40, 50, 50); past_the_row(a, 40, 50, 51); past_the_row(a, 40, 0, 9); SHOW(a, 3000);
  double* rows[] = {a, a + 100, a + 200, a + 300, a + 100};
  shared_rows(rows, 4, 100); shared_rows(rows, 5, 100); shared_rows(rows, 4, 101); SHOW(a, 3000);

  int *c = integers(600, 100), *d = integers(600, 100), count = 500;
  own_subscripts(c, d, 600); own_subscripts(d, d, 200); SHOW(c, 600); SHOW(d, 600);
  own_bound(c, &count);
  c[70] = 300;
  own_bound(c, c + 70); SHOW(c, 600);
  ring((unsigned*)c, 200, 1000); SHOW(c, 600);
  wrapping_word(a, 3, 100); wrapping_word(a, -5u, 100); SHOW(a, 3000);
  through_zero(a, 4, 90); through_zero(a, -9u, 30); SHOW(a, 3000);

  int is_wanted[300] = {0}, offset = 2;
  with_an_option(a, is_wanted, NULL, 300);
  for (int i = 0; i < 101; i++) is_wanted[i] = i % 3;
  with_an_option(a, is_wanted, &offset, 300); SHOW(a, 3000);
  double *to = before_a_wall(101), *from = before_a_wall(101);
  only_where_wanted(to, from, is_wanted, 300); SHOW(to, 101);
  from[100] = 77;
  printf("%d\n", find(from, 77, 1000000));

  volatile int aloud = 0;
  _Atomic int atomically = 0;
  counted_aloud(&aloud, a, 100); counted_atomically(&atomically, b, 100); SHOW(a, 100); SHOW(b, 100);
  with_progress(a, 5, 100); SHOW(a, 3000);
}
