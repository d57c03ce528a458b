#pragma once

#include <string_view>

// The texts of the kernels. schedule.cpp defines the macros that pick a variant, and panels.hpp
// says how the matrix is laid out.
namespace levada::sparse::device {

// A `stored` is an element of A or of X, and a `number` one of the sums or of Y.
inline constexpr std::string_view kArithmetic = R"(
#define EACH(n, count) _Pragma("unroll") for (int n = 0; n < (count); ++n)
#if IS_COMPLEX
typedef struct { PART re, im; } number;
#define CLEAR(x) (x.re = 0, x.im = 0)
#define SET(x, word) (x.re = AS_PART(word##_re), x.im = AS_PART(word##_im))
#define IS_ZERO(x) (x.re == 0 && x.im == 0)
#define ADD(x, y) (x.re += y.re, x.im += y.im)
#define ADD_PRODUCT(x, a, b) (x.re = fma(a.re, b.re, fma(-SIGN a.im, b.im, x.re)), x.im = fma(a.re, b.im, fma(SIGN a.im, b.re, x.im)))
/* A real factor must not turn an infinity in one part into a NaN in the other. */
LV_FUNCTION number scaled(number factor, number x) {
  number product = {factor.re * x.re, factor.re * x.im};
  if (factor.im != 0) product.re -= factor.im * x.im, product.im += factor.im * x.re;
  return product;
}
#else
typedef PART number;
#define CLEAR(x) (x = 0)
#define SET(x, word) (x = AS_PART(word##_re))
#define IS_ZERO(x) (x == 0)
#define ADD(x, y) (x += y)
#define ADD_PRODUCT(x, a, b) (x = fma(a, b, x))
#define scaled(factor, x) ((factor) * (x))
#endif

#if IS_HALF
typedef unsigned short stored;
LV_FUNCTION float widened(stored bits) {
#if IS_CUDA
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
#elif IS_HIP
  return __builtin_bit_cast(_Float16, bits);
#else
  return vload_half(0, (const half*)&bits);
#endif
}
#else
typedef number stored;
#define widened(x) (x)
#endif

#define DENSE(x) long x##_offset, long x##_row, long x##_column
#define FACTORS long alpha_re, long alpha_im, long beta_re, long beta_im
)";

// What the two product kernels share. A team of threads takes one task, and a tile of its result.
// A thread has ROWS rows and COLUMNS columns of that tile, in runs that are one load each and lie
// next to those of its neighbors. It takes every SLICES-th strip, STEPS of them at a time, so that
// all their loads are under way together.
inline constexpr std::string_view kTiles = R"(
#define PARAMETERS const LV_GLOBAL INDEX* LV_RESTRICT starts, const LV_GLOBAL INDEX* LV_RESTRICT targets, \
  const LV_GLOBAL INDEX* LV_RESTRICT x_rows, const LV_GLOBAL stored* LV_RESTRICT values, \
  const LV_GLOBAL char* LV_RESTRICT x_base, LV_GLOBAL char* y_base, LV_GLOBAL number* parts, \
  DENSE(x), DENSE(y), FACTORS, long count, long tasks, long has_targets

/* Left to itself, ptxas spills or holds loads back, to fit more blocks on a multiprocessor. */
#if IS_CUDA
#define PRODUCT_KERNEL extern "C" __global__ void __launch_bounds__(THREADS, 2)
#else
#define PRODUCT_KERNEL LV_KERNEL(THREADS)
#endif

/* Halves travel in pairs, or the compilers would split the loads. */
#define IN_PAIRS(run) (IS_HALF && run > 1)
#if IN_PAIRS(ROW_RUN)
typedef struct LV_ALIGNED(A_ALIGNMENT) { unsigned at[ROW_RUN / 2]; } a_run;
#define A(step, r) (stored)(a[step][(r) / ROW_RUN].at[(r) % ROW_RUN / 2] >> (r) % 2 * 16)
#else
typedef struct LV_ALIGNED(A_ALIGNMENT) { stored at[ROW_RUN]; } a_run;
#define A(step, r) a[step][(r) / ROW_RUN].at[(r) % ROW_RUN]
#endif
#if IN_PAIRS(COLUMN_RUN)
typedef struct LV_ALIGNED(X_ALIGNMENT) { unsigned at[COLUMN_RUN / 2]; } x_run;
#define X(step, c) (stored)(x[step][(c) / COLUMN_RUN].at[(c) % COLUMN_RUN / 2] >> (c) % 2 * 16)
#else
typedef struct LV_ALIGNED(X_ALIGNMENT) { stored at[COLUMN_RUN]; } x_run;
#define X(step, c) x[step][(c) / COLUMN_RUN].at[(c) % COLUMN_RUN]
#endif
typedef struct LV_ALIGNED(Y_ALIGNMENT) { number at[Y_RUN]; } y_run;
#define CLEAR_RUN(run) EACH(n, (int)(sizeof run.at / sizeof run.at[0])) CLEAR(run.at[n])

#define ROW_TILES ((HEIGHT + ROWS * ROW_LANES - 1) / (ROWS * ROW_LANES))
#define COLUMN_TILES ((COUNT + COLUMNS * COLUMN_LANES - 1) / (COLUMNS * COLUMN_LANES))
#define ITEMS (tasks * ROW_TILES * COLUMN_TILES)
#define ROW(lane, r) (first_row + ((r) / ROW_RUN * ROW_LANES + (lane)) * ROW_RUN + (r) % ROW_RUN)
#define COLUMN(lane, c) (first_column + ((c) / COLUMN_RUN * COLUMN_LANES + (lane)) * COLUMN_RUN + (c) % COLUMN_RUN)
#define HAS_ROW(row) (HEIGHT % (ROWS * ROW_LANES) == 0 || (row) < HEIGHT)
#define HAS_COLUMN(column) (HAS_WHOLE_TILES || (column) < COUNT)

/* The tiles of one task are neighbors, so they find its part of A in the cache. */
#define OPEN(item) \
  const unsigned long task = (item) / (ROW_TILES * COLUMN_TILES), tile = (item) % (ROW_TILES * COLUMN_TILES); \
  const long first_row = tile % ROW_TILES * (ROWS * ROW_LANES); \
  const long first_column = tile / ROW_TILES * (COLUMNS * COLUMN_LANES); \
  const unsigned INDEX first = starts[task], end = starts[task + 1]; \
  const LV_GLOBAL stored* own_a = values + ROW(row_lane, 0); \
  const LV_GLOBAL stored* own_x = (const LV_GLOBAL stored*)(x_base + x_offset) + COLUMN(column_lane, 0) * X_COLUMN;

/* Past the task's end both factors are zero, so that padding cannot meet an infinity. */
#define FETCH(strip) \
  a_run a[STEPS][ROWS / ROW_RUN]; \
  x_run x[STEPS][COLUMNS / COLUMN_RUN]; \
  INDEX x_at[STEPS]; \
  EACH(step, STEPS) { \
    const unsigned INDEX k = (strip) + step * SLICES; \
    x_at[step] = k < end ? x_rows[k / WIDTH] + (INDEX)(k % WIDTH) : 0; \
    EACH(run, ROWS / ROW_RUN) { \
      CLEAR_RUN(a[step][run]); \
      if (k < end && HAS_ROW(ROW(row_lane, run * ROW_RUN))) \
        a[step][run] = *(const LV_GLOBAL a_run*)(own_a + (long)k * HEIGHT + run * ROW_RUN * ROW_LANES); \
    } \
  } \
  EACH(step, STEPS) EACH(run, COLUMNS / COLUMN_RUN) { \
    CLEAR_RUN(x[step][run]); \
    if ((strip) + step * SLICES < end && HAS_COLUMN(COLUMN(column_lane, run * COLUMN_RUN))) \
      x[step][run] = *(const LV_GLOBAL x_run*)(own_x + x_at[step] * x_row + run * COLUMN_RUN * COLUMN_LANES * X_COLUMN); \
  }

/* A piece of a split row leaves its bare sums in `parts`. */
#define AIM \
  const long target = has_targets ? targets[task] : (long)task; \
  const long to_row = target < 0 ? COUNT : y_row, to_column = target < 0 ? 1 : Y_COLUMN; \
  LV_GLOBAL number* to = target < 0 ? parts + ~target * HEIGHT * COUNT \
                                    : (LV_GLOBAL number*)(y_base + y_offset) + target * HEIGHT * y_row; \
  number alpha, beta; \
  SET(alpha, alpha), SET(beta, beta);

#define STORE(row, sums) EACH(run, COLUMNS / Y_RUN) { \
    const long column = COLUMN(column_lane, run * Y_RUN); \
    if (HAS_ROW(row) && HAS_COLUMN(column)) { \
      LV_GLOBAL y_run* place = (LV_GLOBAL y_run*)(to + (row) * to_row + column * to_column); \
      y_run next; \
      EACH(n, Y_RUN) next.at[n] = target < 0 ? sums[run * Y_RUN + n] : scaled(alpha, sums[run * Y_RUN + n]); \
      if (target >= 0 && !IS_ZERO(beta)) { \
        const y_run old = *place; \
        EACH(n, Y_RUN) { const number kept = scaled(beta, old.at[n]); ADD(next.at[n], kept); } \
      } \
      *place = next; \
    } \
  }
)";

// A team is at most a warp. Its slices add up their sums in the end, in a fixed order.
inline constexpr std::string_view kPlainProduct = R"(
#define LANES (ROW_LANES * COLUMN_LANES)
#define TEAM (LANES * SLICES)
#if IS_CUDA
#define ACROSS(part, distance) __shfl_xor_sync(0xffffffffU, part, distance)
#else
#define ACROSS(part, distance) __shfl_xor(part, distance)
#endif

PRODUCT_KERNEL kernel_main(PARAMETERS) {
  const int rank = LV_THREAD(0);
  const int column_lane = rank % COLUMN_LANES, row_lane = rank / COLUMN_LANES % ROW_LANES;
  const int slice = rank % TEAM / LANES;
  const unsigned long item = LV_GROUP(0) * (THREADS / TEAM) + rank / TEAM;
  const bool is_spare = item >= ITEMS;
  OPEN(is_spare ? 0 : item)
  number sums[ROWS][COLUMNS];
  EACH(r, ROWS) EACH(c, COLUMNS) CLEAR(sums[r][c]);
  _Pragma("unroll 1")
  for (unsigned INDEX strip = is_spare ? end : first + slice; strip < end; strip += STEPS * SLICES) {
    FETCH(strip)
    EACH(step, STEPS) EACH(r, ROWS) EACH(c, COLUMNS) {
      const number left = widened(A(step, r)), right = widened(X(step, c));
      ADD_PRODUCT(sums[r][c], left, right);
    }
  }
#if SLICES > 1 && LV_WARP > 1
  _Pragma("unroll") for (int distance = LANES; distance < TEAM; distance *= 2) {
    EACH(r, ROWS) EACH(c, COLUMNS) {
#if IS_COMPLEX
      sums[r][c].re += ACROSS(sums[r][c].re, distance);
      sums[r][c].im += ACROSS(sums[r][c].im, distance);
#else
      sums[r][c] += ACROSS(sums[r][c], distance);
#endif
    }
  }
#elif SLICES > 1
  LV_SHARED number others[ROWS * COLUMNS][THREADS];
  EACH(r, ROWS) EACH(c, COLUMNS) others[r * COLUMNS + c][rank] = sums[r][c];
  LV_BARRIER;
  for (int other = LANES; slice == 0 && other < TEAM; other += LANES) {
    EACH(r, ROWS) EACH(c, COLUMNS) ADD(sums[r][c], others[r * COLUMNS + c][rank + other]);
  }
#endif
  if (slice == 0 && !is_spare) {
    AIM
    EACH(r, ROWS) STORE(ROW(row_lane, r), sums[r])
  }
}
)";

// A warp computes a tile of the transposed product, so the instruction's m runs along X's columns,
// its n = 8 along the rows of a block, and its k along the strips, across the borders of blocks.
//
// In each fragment, lane / 4 picks the place along m or n, and lane % 4 the places along k. Which
// column, row or strip stands at a place is ours to choose, so each lane loads its own operands
// from global memory, in runs. In the result, lane % 4 picks two places along n.
inline constexpr std::string_view kTensorProduct = R"(
#define DEPTH (MMA_K / 4)
#if IS_HALF
#define PAIR(of, step, n) (of(step, n) | (unsigned)of(step + 1, n) << 16)
#define MMA(low, high, step, r, c) { \
    const unsigned x0 = PAIR(X, step, c), x1 = PAIR(X, step, c + 1), x2 = PAIR(X, step + 2, c), x3 = PAIR(X, step + 2, c + 1); \
    const unsigned a0 = PAIR(A, step, r), a1 = PAIR(A, step + 2, r); \
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
        : "+f"(low[c]), "+f"(high[c]), "+f"(low[c + 1]), "+f"(high[c + 1]) : "r"(x0), "r"(x1), "r"(x2), "r"(x3), "r"(a0), "r"(a1)); \
  }
#elif MMA_K == 8
LV_FUNCTION unsigned tf32(float value) {
  unsigned bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
  return bits;
}
#define MMA(low, high, step, r, c) { \
    const unsigned x0 = tf32(X(step, c)), x1 = tf32(X(step, c + 1)), x2 = tf32(X(step + 1, c)), x3 = tf32(X(step + 1, c + 1)); \
    const unsigned a0 = tf32(A(step, r)), a1 = tf32(A(step + 1, r)); \
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
        : "+f"(low[c]), "+f"(high[c]), "+f"(low[c + 1]), "+f"(high[c + 1]) : "r"(x0), "r"(x1), "r"(x2), "r"(x3), "r"(a0), "r"(a1)); \
  }
#elif MMA_M == 16
#define MMA(low, high, step, r, c) \
  asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};" \
      : "+d"(low[c]), "+d"(high[c]), "+d"(low[c + 1]), "+d"(high[c + 1]) : "d"(X(step, c)), "d"(X(step, c + 1)), "d"(A(step, r)));
#else
#define MMA(low, high, step, r, c) \
  asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};" \
      : "+d"(low[c]), "+d"(high[c]) : "d"(X(step, c)), "d"(A(step, r)));
#endif

/* The grid is rounded down, so that no warp is idle, and its first warps take what is left. */
PRODUCT_KERNEL kernel_main(PARAMETERS) {
  const int slice = LV_THREAD(0) % 4, row_lane = LV_THREAD(0) % 32 / 4, column_lane = row_lane;
  const int warps = LV_THREADS(0) / 32;
  for (unsigned long item = LV_GROUP(0) * warps + LV_THREAD(0) / 32; item < ITEMS; item += LV_GROUPS(0) * warps) {
    OPEN(item)
    number sums[ROWS][2][COLUMNS];
    EACH(r, ROWS) EACH(c, COLUMNS) sums[r][0][c] = sums[r][1][c] = 0;
    _Pragma("unroll 1")
    for (unsigned INDEX strip = first; strip < end; strip += STEPS * SLICES) {
      FETCH(strip + slice)
      EACH(turn, STEPS / DEPTH) {
        if (turn > 0 && strip + turn * MMA_K >= end) break;
        EACH(r, ROWS) EACH(group, COLUMNS * 8 / MMA_M) {
          const int step = turn * DEPTH, c = group * (MMA_M / 8);
          if (HAS_ROW(ROW(0, r)) && HAS_COLUMN(COLUMN(0, c))) MMA(sums[r][0], sums[r][1], step, r, c)
        }
      }
    }
    AIM
    EACH(r, ROWS) EACH(side, 2) STORE(ROW(2 * slice + side, r), sums[r][side])
  }
}
)";

// Writes the block rows that no task writes: those that were split, and those with nothing to add.
// Without a list, that is all of them. A thread has one element.
inline constexpr std::string_view kSumOfParts = R"(
LV_KERNEL(THREADS) kernel_main(const LV_GLOBAL long* LV_RESTRICT listed, const LV_GLOBAL number* LV_RESTRICT parts,
    LV_GLOBAL char* y_base, DENSE(y), FACTORS, long count, long height, long block_rows, long has_list, long goes_down) {
  const long rows = block_rows * height, n = LV_GROUP(0) * THREADS + LV_THREAD(0);
  if (n >= rows * count) return;
  const long row = goes_down ? n % rows : n / count, column = goes_down ? n / rows : n % count;
  long target = row / height;
  number sum, alpha, beta;
  CLEAR(sum), SET(alpha, alpha), SET(beta, beta);
  if (has_list) {
    const LV_GLOBAL long* entry = listed + 3 * target;
    const LV_GLOBAL number* own = parts + row % height * count + column;
    for (long part = entry[1]; part < entry[2]; ++part) ADD(sum, own[part * height * count]);
    target = entry[0];
  }
  LV_GLOBAL number* place = (LV_GLOBAL number*)(y_base + y_offset) + (target * height + row % height) * y_row + column * y_column;
  sum = scaled(alpha, sum);
  if (!IS_ZERO(beta)) {
    const number kept = scaled(beta, *place);
    ADD(sum, kept);
  }
  *place = sum;
}
)";

// Copies X into row-major order, through square tiles in shared memory.
inline constexpr std::string_view kRowMajorCopy = R"(
LV_KERNEL(THREADS) kernel_main(const LV_GLOBAL char* LV_RESTRICT x_base, LV_GLOBAL stored* LV_RESTRICT copy,
    DENSE(x), long rows, long count) {
  LV_SHARED stored tile[SIDE][SIDE + 1];
  const LV_GLOBAL stored* x = (const LV_GLOBAL stored*)(x_base + x_offset);
  const long across = (count + SIDE - 1) / SIDE, top = LV_GROUP(0) / across * SIDE, left = LV_GROUP(0) % across * SIDE;
  const int lane = LV_THREAD(0) % SIDE;
  EACH(turn, SIDE * SIDE / THREADS) {
    const int n = (turn * THREADS + LV_THREAD(0)) / SIDE;
    if (top + lane < rows && left + n < count) tile[n][lane] = x[(top + lane) * x_row + (left + n) * x_column];
  }
  LV_BARRIER;
  EACH(turn, SIDE * SIDE / THREADS) {
    const int n = (turn * THREADS + LV_THREAD(0)) / SIDE;
    if (top + n < rows && left + lane < count) copy[(top + n) * count + left + lane] = tile[lane][n];
  }
}
)";

}  // namespace levada::sparse::device
