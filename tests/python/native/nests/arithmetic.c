#include <complex.h>

KERNEL void signed_integers(int* out, const int* a, const int* b, int n) {
  for (int i = 0; i < n; i++) { // runs
    const int x = a[i] - 500, y = b[i] - 40 ? b[i] - 40 : 1;
    out[i] = x / y + x % y * 3 + x / 8 + x % 7 + (x >> 2) + abs(x) + (signed char)x + (x < y);
  }
}

KERNEL void unsigned_integers(uint64_t* out, const unsigned* a, int n) {
  for (int i = 0; i < n; i++) { // runs
    const unsigned x = a[i] * 2654435761u;
    const uint64_t wide = x * 0x9e3779b97f4a7c15u + i;
    out[i] = (x / 7 + x % 1000u + (x >> (i & 31)) + (x << 5 | x >> 27) + (x > 1u << 31)) ^ wide / 3 ^
             (uint16_t)x ^ (x > a[i] << 20 ? x - (a[i] << 20) : 0) ^ __builtin_popcount(x);
  }
}

KERNEL void conversions(float* out, const double* a, const unsigned* b, int n) {
  for (int i = 0; i < n; i++) // runs
    out[i] = (float)a[i] / 3 + (int)(a[i] * 99) + (float)(b[i] * 4000037u) +
             (unsigned char)(a[i] * a[i] * 99) + (uint64_t)(a[i] * a[i] * 1e19) / 1e18;
}

KERNEL void roundings(double* out, const double* a, int n) {
  for (int i = 0; i < n; i++) { // runs
    const double x = a[i] * 250;
    out[i] = floor(x) + 3 * ceil(x) + 5 * round(x) + 7 * rint(x) + trunc(x) + lround(x) +
             copysign(fmod(x, 3), a[n - 1 - i]) + fma(x, x, 1e-3);
  }
}

KERNEL void with_nans(double* out, int* tests, const double* a, const double* b, int n) {
  for (int i = 0; i < n; i++) { // runs
    const double x = a[i], y = b[i];
    out[3 * i] = fmax(x, y), out[3 * i + 1] = fmin(x, y), out[3 * i + 2] = x > y ? x : y;
    tests[i] = (x < y) + 2 * !(x >= y) + 4 * (x != y) + 8 * islessgreater(x, y) + 16 * !!isnan(x) +
               32 * !!isinf(y) + 64 * !!signbit(y) + 128 * !!isfinite(x);
  }
}

KERNEL void library_math(double* out, const double* a, int n) {
  for (int i = 0; i < n; i++) // runs
    out[i] = sin(a[i]) * cos(a[i]) + tanh(a[i]) + atan2(a[i], 2) + expf(a[i]) + cbrt(a[i]) +
             pow(fabs(a[i]), 1.7) + hypot(a[i], 1) + erf(a[i]);
}

KERNEL void roots(double* out, const double* a, int n) {
  for (int i = 0; i < n; i++) out[i] = sqrt(a[i]); // runs
}

KERNEL void logarithms(double* out, const double* a, int n, int m) {
  for (int i = 0; i < n; i++) // runs
    for (int j = 0; j < m; j++) out[i * m + j] = log(a[i * m + j]) + exp(a[j * n + i]);
}

KERNEL void complex_products(double complex* z, const double complex* w, int n) {
  for (int i = 0; i < n; i++) z[i] = z[i] * w[i] + 1 / w[i]; // runs
}

KERNEL static double polynomial(double x, int degree) {
  return degree < 2 ? x : x * polynomial(x, degree - 1) - polynomial(x, degree - 2);
}

KERNEL static double smooth(double x, short degree) { return degree > 2 ? x * x / degree : -x; }

KERNEL double gap(const double* p, const double* q) { return fabs(p[0] - q[0]) + fabs(p[1] - q[1]); }

KERNEL void calls(double* restrict out, const double* restrict a, int n) {
  for (int i = 0; i < n - 1; i++) out[i] = smooth(a[i], i % 9 - 2) + gap(a + i, a); // runs
}

KERNEL void calls_that_may_see(double* out, const double* a, int n) {
  for (int i = 0; i < n - 1; i++) out[i] = gap(a + i, a); // left: may read what it writes
}

KERNEL void recursive_calls(double* a, int n) {
  for (int i = 0; i < n; i++) a[i] = polynomial(a[i], 4); // runs
}

PLAIN static void report_errno(double* out, double* a) {
  errno = EINTR;
  roots(out, a, 400);
  printf("%d", errno);
  errno = EINTR;
  logarithms(out, a, 20, 20);
  printf(" %d\n", errno);
}

PLAIN int main(void) {
  const int n = 400;
  double *a = numbers(n), *b = numbers(n), *out = numbers(3 * n);
  int *c = integers(n, 1000), *d = integers(n, 80), *tests = integers(n, 2);
  signed_integers(tests, c, d, n); SHOW(tests, n);
  unsigned_integers((uint64_t*)out, (unsigned*)c, n); SHOW(out, n);
  conversions((float*)out, a, (unsigned*)c, n); SHOW(out, n);
  roundings(out, a, n); SHOW(out, n);
  library_math(out, a, n); SHOW(out, n);
  calls(out, a, n); SHOW(out, n);
  calls_that_may_see(out + 1, out, n); SHOW(out, n);
  recursive_calls(out, n); SHOW(out, n);
  complex_products((double complex*)out, (double complex*)b, n / 2); SHOW(out, n);

  const double odd[] = {NAN, INFINITY, -INFINITY, 0, 1, -1};
  for (int i = 0; i < 36; i++) a[i] = odd[i / 6], b[i] = odd[i % 6];
  with_nans(out, tests, a, b, n); SHOW(out, 3 * n); SHOW(tests, n);

  if (!(math_errhandling & MATH_ERRNO)) return 0;
  for (int i = 0; i < n; i++) a[i] = 1 + i % 5;
  report_errno(out, a);
  a[45] = -1; report_errno(out, a);
  a[310] = 0; report_errno(out, a);
  a[311] = -2; report_errno(out, a);
  a[19] = 1e4; report_errno(out, a);
}
