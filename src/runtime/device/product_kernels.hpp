#pragma once

#include <string_view>

// The matrix product for every dialect. product.cpp defines the macros that pick a variant.
namespace levada::runtime::device {

inline constexpr std::string_view kProductArithmetic = R"(
#if IS_COMPLEX
typedef struct { PART re, im; } element;
#define CLEAR(x) (x.re = 0, x.im = 0)
#define ADD(x, y) (x.re += y.re, x.im += y.im)
#define ADD_PRODUCT(x, a, b) (x.re = fma(a.re, b.re, fma(-a.im, b.im, x.re)), x.im = fma(a.re, b.im, fma(a.im, b.re, x.im)))
#else
typedef PART element;
#define CLEAR(x) (x = 0)
#define ADD(x, y) (x += y)
#if IS_INTEGER
#define ADD_PRODUCT(x, a, b) (x += a * b)
#else
#define ADD_PRODUCT(x, a, b) (x = fma(a, b, x))
#endif
#endif
#define MATRICES(x) long x##_offset, long x##_batch, long x##_row, long x##_column
#define PARAMETERS LV_GLOBAL char* LV_RESTRICT c_base, const LV_GLOBAL char* LV_RESTRICT a_base, \
  const LV_GLOBAL char* LV_RESTRICT b_base, MATRICES(c), MATRICES(a), MATRICES(b), long accumulates, \
  long batches, long m, long n, long k, long splits, long depth, long first_batch
#define FIRST(x) ((LV_GLOBAL element*)(x##_base + x##_offset))
)";

// The grid's axes are the tile, the batch and the split of the sums.
// A block of 16 x 16 threads computes a tile. Each thread keeps SIDE x SIDE sums in registers, in
// runs of 16 bytes that lie 16 runs apart, so that neighbors read neighboring banks. While one pair
// of panels in shared memory is multiplied, the next is on its way through registers into the
// other.
inline constexpr std::string_view kTiledProduct = R"(
#define SIDE (TILE / 16)
#define RUN (16 / BYTES)
#define LOADS (TILE * STEP / 256)
typedef struct LV_ALIGNED(16) { element at[RUN]; } run;

/* A thread's loads from a panel: where the first lies across the sum and along it, and the gaps. */
#define ACROSS(along) (along ? rank / STEP : rank % TILE)
#define ALONG(along) (along ? rank % STEP : rank / TILE)
#define GAP_ACROSS(along) (along ? 256 / STEP : 0)
#define GAP_ALONG(along) (along ? 0 : 256 / TILE)
#define FETCH(x, along) _Pragma("unroll") for (int j = 0; j < LOADS; ++j) { \
    CLEAR(x##_next[j]); \
    if (j * GAP_ACROSS(along) < x##_room && ALONG(along) + j * GAP_ALONG(along) < ahead) x##_next[j] = x[j * x##_gap]; \
  }
#define STASH(x, along) _Pragma("unroll") for (int j = 0; j < LOADS; ++j) { \
    int across = ACROSS(along) + j * GAP_ACROSS(along); \
    x##_panel[turn][ALONG(along) + j * GAP_ALONG(along)][across / RUN].at[across % RUN] = x##_next[j]; \
  }
#define NARROW(count) (int)((count) < TILE ? (count) : TILE)

/* Two blocks fit on a multiprocessor. Older ones would spill for that. */
#if BYTES == 4 && __CUDA_ARCH__ >= 900
#undef LV_KERNEL
#define LV_KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads, 2)
#endif
LV_KERNEL(256) kernel_main(PARAMETERS) {
  LV_SHARED run a_panel[2][STEP][TILE / RUN + 1];
  LV_SHARED run b_panel[2][STEP][TILE / RUN + 1];
  const int rank = LV_THREAD(0);
  const unsigned across_tiles = (n + TILE - 1) / TILE;
  const long left = (long)((unsigned)LV_GROUP(0) % across_tiles) * TILE, top = (long)((unsigned)LV_GROUP(0) / across_tiles) * TILE;
  const long batch = first_batch + LV_GROUP(1), split = LV_GROUP(2), start = split * depth;
  const LV_GLOBAL element* a = FIRST(a) + batch * a_batch + (top + ACROSS(LEFT_ALONG)) * a_row + (start + ALONG(LEFT_ALONG)) * a_column;
  const LV_GLOBAL element* b = FIRST(b) + batch * b_batch + (left + ACROSS(RIGHT_ALONG)) * b_column + (start + ALONG(RIGHT_ALONG)) * b_row;
  const long a_gap = GAP_ACROSS(LEFT_ALONG) * a_row + GAP_ALONG(LEFT_ALONG) * a_column;
  const long b_gap = GAP_ACROSS(RIGHT_ALONG) * b_column + GAP_ALONG(RIGHT_ALONG) * b_row;
  const int a_room = NARROW(m - top) - ACROSS(LEFT_ALONG), b_room = NARROW(n - left) - ACROSS(RIGHT_ALONG);
  element sums[SIDE][SIDE], a_next[LOADS], b_next[LOADS];
  _Pragma("unroll") for (int i = 0; i < SIDE * SIDE; ++i) CLEAR(sums[i / SIDE][i % SIDE]);

  long terms = k - start < depth ? k - start : depth;
  int turn = 0, ahead = NARROW(terms);
  FETCH(a, LEFT_ALONG) FETCH(b, RIGHT_ALONG)
  for (; terms > 0; turn ^= 1) {
    STASH(a, LEFT_ALONG) STASH(b, RIGHT_ALONG)
    LV_BARRIER;
    terms -= STEP, ahead = NARROW(terms), a += STEP * a_column, b += STEP * b_row;
    FETCH(a, LEFT_ALONG) FETCH(b, RIGHT_ALONG)
    _Pragma("unroll") for (int term = 0; term < STEP; ++term) {
      run x[SIDE / RUN], y[SIDE / RUN];
      _Pragma("unroll") for (int i = 0; i < SIDE / RUN; ++i) {
        x[i] = a_panel[turn][term][16 * i + rank / 16];
        y[i] = b_panel[turn][term][16 * i + rank % 16];
      }
      _Pragma("unroll") for (int i = 0; i < SIDE; ++i) {
        _Pragma("unroll") for (int j = 0; j < SIDE; ++j) ADD_PRODUCT(sums[i][j], x[i / RUN].at[i % RUN], y[j / RUN].at[j % RUN]);
      }
    }
  }

  LV_GLOBAL element* c = FIRST(c) + (split * batches + batch) * c_batch;
  _Pragma("unroll") for (int i = 0; i < SIDE; ++i) {
    const long row = top + (i / RUN * 16 + rank / 16) * RUN + i % RUN;
    _Pragma("unroll") for (int j = 0; j < SIDE; ++j) {
      const long column = left + (j / RUN * 16 + rank % 16) * RUN + j % RUN;
      if (row >= m || column >= n) continue;
      if (accumulates) ADD(sums[i][j], c[row * c_row + column * c_column]);
      c[row * c_row + column * c_column] = sums[i][j];
    }
  }
}
)";

/// Adds up the dense partial results in `a`.
inline constexpr std::string_view kSumOfSplits = R"(
LV_KERNEL(256) kernel_main(PARAMETERS) {
  const long size = batches * m * n;
  for (long i = LV_ITEM(0); i < size; i += LV_ITEMS(0)) {
    LV_GLOBAL element* place = FIRST(c) + i / (m * n) * c_batch + i / n % m * c_row + i % n * c_column;
    element sum = FIRST(a)[i];
    for (long split = 1; split < splits; ++split) ADD(sum, FIRST(a)[split * size + i]);
    if (accumulates) ADD(sum, place[0]);
    place[0] = sum;
  }
}
)";

}  // namespace levada::runtime::device
