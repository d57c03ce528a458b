#include "codegen/helpers.hpp"

#include <map>
#include <string>

#include "support/error.hpp"

namespace levada::codegen {
namespace {

// clang-format off
const std::map<std::string_view, std::string_view> kHelpers = {

// Integers. The hardware traps on a divisor of 0 or -1, so both are replaced by 1.
{"divisor", R"(static inline $T $N($T b) { return b + (b == 0) + 2 * (b == -1); })"},
{"floor_divide", R"(static inline $T $N($T a, $T b) {
  $T d = @divisor(b), r = a % d, q = a / d - ((r != 0) & ((r ^ d) < 0));
  return d == b ? q : ($T)(($U)a * ($U)b);
})"},
{"remainder", R"(static inline $T $N($T a, $T b) {
  $T d = @divisor(b), r = a % d;
  return r + (d & -($T)((r != 0) & ((r ^ d) < 0)));
})"},
{"floor_divide_by_positive", R"(static inline $T $N($T a, $T b) {
  $T sign = a >> (8 * sizeof a - 1);
  return ($T)(($U)(a ^ sign) / ($U)b) ^ sign;
})"},
// Vectors have no integer division. A `double` is exact for narrow types. For `long`, a reciprocal
// that errs towards zero leaves a small remainder after one step, and at most one divisor after two.
{"lane_quotient", R"(static inline $T $N($T a, $T d) {
#ifdef __AVX2__
  if (sizeof a < 8) return (double)a / (double)d;
  double inverse = (1 - 0x1p-50) / @lane_to_double(d);
  long q = @lane_to_long(@lane_to_double(a) * inverse);
  q += @lane_to_long(@lane_to_double(a - q * d) * inverse);
  long r = a - q * d, sign = (a ^ d) >> 63 | 1;
  return q + (($U)(r < 0 ? -r : r) >= ($U)(d < 0 ? -d : d) ? sign : 0);
#else
  return a / d;
#endif
})"},
{"lane_fmod", R"(static inline $T $N($T a, $T b) {
  $T d = b == 0 || (($T)-1 < 0 && b == ($T)-1) ? 1 : b;
  return a - d * @lane_quotient(a, d);
})"},
{"lane_floor_divide", R"(static inline $T $N($T a, $T b) {
  $T d = b == 0 || (($T)-1 < 0 && b == ($T)-1) ? 1 : b, q = @lane_quotient(a, d), r = a - q * d;
  return d == b ? q - ((r != 0) & ((r ^ d) < 0)) : a * b;
})"},
{"lane_remainder", R"(static inline $T $N($T a, $T b) {
  $T r = @lane_fmod(a, b);
  return (r != 0) & ((r ^ b) < 0) ? r + b : r;
})"},
{"power", R"(static inline $T $N($T a, $T b) {
  $T result = b >= 0;
  for (; b > 0; b >>= 1, a *= a) if (b & 1) result *= a;
  return result;
})"},
{"shift_left", R"(static inline $T $N($T a, $T b) {
  $T shifted = ($U)a << (b & (8 * sizeof a - 1));
  return ($U)b < 8 * sizeof a ? shifted : 0;
})"},
{"shift_right_unsigned", R"(static inline $T $N($T a, $T b) {
  $T shifted = a >> (b & (8 * sizeof a - 1));
  return b < 8 * sizeof a ? shifted : 0;
})"},
{"shift_right", R"(static inline $T $N($T a, $T b) {
  $U most = 8 * sizeof a - 1, count = b;
  return a >> (count < most ? count : most);
})"},
// Stein's method.
{"gcd", R"(static inline $T $N($T a, $T b) {
  $U x = a < 0 ? -($U)a : a, y = b < 0 ? -($U)b : b;
  if (x == 0 || y == 0) return x | y;
  int twos = __builtin_ctzl(x | y);
  for (x >>= __builtin_ctzl(x); y != 0;) {
    $U odd = y >> __builtin_ctzl(y), least = x < odd ? x : odd;
    y = x + odd - 2 * least;
    x = least;
  }
  return x << twos;
})"},
{"add_overflows",
 R"(static inline _Bool $N(long a, long b) { return __builtin_add_overflow(a, b, &a); })"},
{"subtract_overflows",
 R"(static inline _Bool $N(long a, long b) { return __builtin_sub_overflow(a, b, &a); })"},
{"multiply_overflows",
 R"(static inline _Bool $N(long a, long b) { return __builtin_mul_overflow(a, b, &a); })"},

// Floats. In spite of -ffp-contract=off, the vectorizer of gcc 12 fuses products into alternating
// sums and differences.
{"rounded", R"(#if __GNUC__ == 12
#define $N(product) __builtin_assoc_barrier(product)
#else
#define $N(product) (product)
#endif)"},
{"minimum", R"(static inline $T $N($T a, $T b) { $T m = a < b ? a : b; return a != a ? a : m; })"},
{"maximum", R"(static inline $T $N($T a, $T b) { $T m = a > b ? a : b; return a != a ? a : m; })"},
// libm finds the quotient bit by bit. A rounded one that is not huge is at most one too large, and
// the fused remainder is exact either way.
{"float_fmod", R"(static inline $T $N($T a, $T b) {
#ifdef __FP_FAST_FMA
  $T x = __builtin_fabs$f(a), y = __builtin_fabs$f(b), q = __builtin_trunc$f(x / y);
  $T r = __builtin_fma$f(-q, y, x), huge = sizeof a == 4 ? 0x1p23 : 0x1p52;
  if (__builtin_expect(q < huge && r >= 0, 1)) return __builtin_copysign$f(r, a);
  if (q < huge && r < 0) return __builtin_copysign$f(r + y, a);
#endif
  return __builtin_fmod$f(a, b);
})"},
{"float_remainder", R"(static inline $T $N($T a, $T b) {
  $T r = @float_fmod(a, b);
  $U is_across = (r != 0) & ((r < 0) != (b < 0));
  return __builtin_copysign$f(r + @from_bits(@to_bits(b) & -is_across), b);
})"},
{"float_floor_divide", R"(static inline $T $N($T a, $T b) {
  if (b == 0) return a / b;
  $T r = @float_fmod(a, b), q = (a - r) / b - ((r != 0) & ((r < 0) != (b < 0)));
  if (q == 0) return __builtin_copysign$f(0, a / b);
  $T below = __builtin_floor$f(q);
  return q - below > 0.5$f ? below + 1 : below;
})"},

// Conversions. What is out of range gives what the instructions of x86 give, as in NumPy.
{"to_int", R"(static inline int $N($T a) { return __builtin_fabs$f(a) < 0x1p31$f ? a : -0x1p31$f; })"},
{"to_long", R"(static inline long $N($T a) { return __builtin_fabs$f(a) < 0x1p63$f ? a : -0x1p63$f; })"},
// AVX2 cannot convert 64-bit integers. A number that is added to a large power of two shows in the
// low bits of the sum, and so the halves are converted one at a time.
{"lane_to_double", R"(static inline double $N(long a) {
#if defined __AVX2__ && !defined __AVX512DQ__
  union { unsigned long bits; double sum; } high = {(unsigned long)a >> 32 ^ 0x4530000080000000},
                                            low = {a & 0xffffffff | 0x4330000000000000};
  return high.sum - (0x1p84 + 0x1p63 + 0x1p52) + low.sum;
#else
  return a;
#endif
})"},
{"lane_to_long", R"(static inline long $N(double a) {
#if defined __AVX2__ && !defined __AVX512DQ__
  double whole = __builtin_trunc(a), upper = __builtin_floor(whole * 0x1p-32);
  union { double sum; unsigned long bits; } high = {upper + 0x1.8p52},
                                            low = {whole - upper * 0x1p32 + 0x1p52};
  return high.bits << 32 | low.bits & 0xffffffff;
#else
  return a;
#endif
})"},
{"lane_to_any_long", R"(static inline long $N(double a) {
  return @lane_to_long(__builtin_fabs(a) < 0x1p63 ? a : -0x1p63);
})"},
{"to_unsigned_long", R"(static inline unsigned long $N($T a) {
  unsigned long low = @to_long(a), high = @to_long(a - 0x1p63$f);
  return a >= 0x1p63$f ? high ^ 1UL << 63 : low;
})"},
{"to_bits", R"(static inline $U $N($T a) { union { $T a; $U bits; } u = {a}; return u.bits; })"},
{"from_bits", R"(static inline $T $N($U bits) { union { $U bits; $T a; } u = {bits}; return u.a; })"},
// Not every compiler has `_Float16`, and gcc 12 does not vectorize it. A subnormal is rounded by
// adding a number whose last bit has the weight of the smallest one.
{"from_half", R"(static inline $T $N(unsigned short bits) {
  unsigned size = bits & 0x7fff;
  unsigned subnormal = @to_bits((int)size * 0x1p-24f);
  unsigned normal = (size << 13) + (size < 0x7c00 ? 112 << 23 : 224 << 23);
  return @from_bits((size < 0x400 ? subnormal : normal) | (bits & 0x8000U) << 16);
})"},
{"to_half", R"(static inline unsigned short $N($T a) {
  enum { dropped = sizeof a == 4 ? 13 : 42 };
  $T size = __builtin_fabs$f(a), pivot = ($T)(1L << dropped) * 0x1p-14$f;
  $U bits = @to_bits(size) - @to_bits(0x1p-15$f);
  $U normal = (bits + (($U)1 << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
  $U subnormal = @to_bits(size + pivot) - @to_bits(pivot);
  $U finite = size < 0x1p-14$f ? subnormal : normal, special = a != a ? 0x7e00 : 0x7c00;
  return (size < 0x1p16$f ? finite : special) | (@to_bits(a) >> (8 * sizeof a - 16) & 0x8000);
})"},

// Complex numbers. An operand is passed as its two parts.
{"pair", R"(typedef struct { $T re, im; } $N;)"},
{"pair_of", R"(static inline @pair $N($T re, $T im) { @pair z = {re, im}; return z; })"},
{"complex_multiply", R"(static inline @pair $N($T a, $T b, $T c, $T d) {
  return @pair_of(@rounded(a * c) - @rounded(b * d), @rounded(a * d) + @rounded(b * c));
})"},
// Smith's method.
{"complex_divide", R"(static inline @pair $N($T a, $T b, $T c, $T d) {
  _Bool flat = __builtin_fabs$f(c) >= __builtin_fabs$f(d), zero = (c == 0) & (d == 0);
  $T large = flat ? c : d, small = flat ? d : c;
  $T ratio = zero ? 0 : small / large, scale = 1 / (zero ? 0 : large + small * ratio);
  $T ar = zero ? 0 : @rounded(a * ratio), br = zero ? 0 : @rounded(b * ratio);
  return @pair_of((flat ? a + br : ar + b) * scale, (flat ? b - ar : br - a) * scale);
})"},
// Scaling by a power of two keeps the squares in range, and is much cheaper than `hypot`.
{"complex_abs", R"(static inline $T $N($T a, $T b) {
  $T edge = sizeof a == 4 ? 0x1p50 : 0x1p450, step = sizeof a == 4 ? 0x1p90 : 0x1p650;
  $T x = __builtin_fabs$f(a), y = __builtin_fabs$f(b), large = x > y ? x : y;
  $T scale = large > edge ? 1 / step : large < 1 / edge ? step : 1;
  $T back = large > edge ? step : large < 1 / edge ? 1 / step : 1;
  $T size = __builtin_sqrt$f((x * scale) * (x * scale) + (y * scale) * (y * scale)) * back;
  return (x == __builtin_inf$f()) | (y == __builtin_inf$f()) ? __builtin_inf$f() : size;
})"},
{"complex_less", R"(static inline _Bool $N($T a, $T b, $T c, $T d) {
  return ((a < c) & (b == b) & (d == d)) | ((a == c) & (b < d));
})"},
{"complex_less_equal", R"(static inline _Bool $N($T a, $T b, $T c, $T d) {
  return ((a < c) & (b == b) & (d == d)) | ((a == c) & (b <= d));
})"},
{"complex_minimum", R"(static inline @pair $N($T a, $T b, $T c, $T d) {
  _Bool first = (a != a) | (b != b) | @complex_less_equal(a, b, c, d);
  return @pair_of(first ? a : c, first ? b : d);
})"},
{"complex_maximum", R"(static inline @pair $N($T a, $T b, $T c, $T d) {
  _Bool first = (a != a) | (b != b) | @complex_less_equal(c, d, a, b);
  return @pair_of(first ? a : c, first ? b : d);
})"},
{"complex_power", R"(static @pair $N($T a, $T b, $T c, $T d) {
  @pair result = {1, 0}, base = {a, b};
  if (c == 0 && d == 0) return result;
  if (a == 0 && b == 0) {
    $T part = c > 0 ? 0 : __builtin_nan$f("");
    return @pair_of(part, part);
  }
#ifndef LV_WARP /* a kernel has only small whole exponents */
  if (d != 0 || !(__builtin_fabs$f(c) < 100) || c != (int)c) {
    _Complex $T z = __builtin_cpow$f(__builtin_complex(a, b), __builtin_complex(c, d));
    return @pair_of(__real__ z, __imag__ z);
  }
#endif
  if (c == 1) return base;
  if (c == 2 || c == 3) {
    result = @complex_multiply(a, b, a, b);
    return c == 2 ? result : @complex_multiply(a, b, result.re, result.im);
  }
  for (int n = __builtin_fabs$f(c); n > 0; n >>= 1) {
    if (n & 1) result = @complex_multiply(result.re, result.im, base.re, base.im);
    base = @complex_multiply(base.re, base.im, base.re, base.im);
  }
  return c < 0 ? @complex_divide(1, 0, result.re, result.im) : result;
})"},

// Goes before a vector loop of constant length. Under `omp simd`, clang would write it out first,
// and then no longer know that its iterations are independent.
{"lanes", R"(#ifdef __clang__
#define lv_pragma(text) _Pragma(#text)
#define $N(count) lv_pragma(clang loop vectorize(assume_safety) vectorize_width(count) unroll(disable))
#else
#define $N(count) _Pragma("omp simd")
#endif)"},

// Memory and control. They stay out of line, which saves much of the C compiler's time.
{"drop", R"(__attribute__((noinline))
static void $N(const levada_runtime* runtime, levada_owner* hold) {
  if (*hold) runtime->release(*hold);
  *hold = 0;
})"},
{"allocate", R"(__attribute__((noinline, malloc))
static void* $N(const levada_runtime* runtime, long bytes, int holds_references, int rank,
                const long* extents) {
  _Bool overflows = 0;
  for (int n = 0; n < rank; ++n) {
    overflows = __builtin_mul_overflow(bytes, extents[n], &bytes) | (overflows & (extents[n] != 0));
  }
  return overflows ? 0 : (void*)runtime->allocate(bytes, holds_references);
})"},
// A power of two shares out evenly over the usual numbers of threads.
{"chunk_count", R"(__attribute__((noinline))
static long $N(double wanted, long pieces, long most) {
  long chunks = 1;
  while (2 * chunks <= most && 2 * chunks <= wanted) chunks *= 2;
  return chunks < pieces ? chunks : pieces;
})"},
{"run_chunks", R"(__attribute__((noinline))
static int $N(const levada_runtime* runtime, levada_body* body, void* captured, long begin,
              long end, long chunks, levada_cell* failure) {
  if (chunks == 1) return body(runtime, captured, begin, end, 0, failure);
  return runtime->parallel_for(runtime, body, captured, begin, end, chunks, failure);
})"},
{"interrupted", R"(__attribute__((noinline, cold))
static int $N(const levada_runtime* runtime) { return runtime->interrupted(runtime); })"},
};

/// What kernels need besides, or in the place of the helper with the same name.
const std::map<std::string_view, std::string_view> kKernelHelpers = {
// The factor keeps a narrow type from becoming a signed `int`.
{"wrapping_add", R"(static inline $T $N($T a, $T b) { return 1U * ($U)a + ($U)b; })"},
{"wrapping_subtract", R"(static inline $T $N($T a, $T b) { return 1U * ($U)a - ($U)b; })"},
{"wrapping_multiply", R"(static inline $T $N($T a, $T b) { return 1U * ($U)a * ($U)b; })"},
{"power", R"(static inline $T $N($T a, $T b) {
  $T result = b >= 0;
  for (; b > 0; b >>= 1, a = @wrapping_multiply(a, a)) if (b & 1) result = @wrapping_multiply(result, a);
  return result;
})"},
{"add_overflows", R"(static inline _Bool $N(long a, long b) {
  long sum = @wrapping_add(a, b);
  return ((a ^ sum) & (b ^ sum)) < 0;
})"},
{"subtract_overflows", R"(static inline _Bool $N(long a, long b) {
  return ((a ^ b) & (a ^ @wrapping_subtract(a, b))) < 0;
})"},
{"multiply_overflows", R"(static inline _Bool $N(long a, long b) {
  return LV_HIGH_PRODUCT(a, b) != @wrapping_multiply(a, b) >> 63;
})"},
};
// clang-format on

}  // namespace

std::string_view helper_pattern(std::string_view name, Language language) {
  if (language == Language::Kernel && kKernelHelpers.contains(name)) return kKernelHelpers.at(name);
  const auto found = kHelpers.find(name);
  if (found == kHelpers.end()) throw InternalError("there is no C helper " + std::string(name));
  return found->second;
}

}  // namespace levada::codegen
