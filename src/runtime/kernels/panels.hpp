#pragma once

#include "runtime/kernels/kernels.hpp"

// Compiled once for each instruction set, under the same rule as tiles.hpp.
namespace levada::runtime::kernels {

/// The product for layers of networks, whose right factor comes from memory and meets each row
/// once. That factor is taken a panel at a time, while the next one is fetched. `Isa` gives
/// `kVectorBytes` and `kRegisters`. The rows of the result are contiguous.
template <class Isa, class T>
class Panels {
  typedef T Vector __attribute__((vector_size(Isa::kVectorBytes)));
  typedef T Quad __attribute__((vector_size(4 * sizeof(T))));

  static constexpr long kSize = sizeof(T);
  static constexpr long kLanes = Isa::kVectorBytes / kSize;
  static constexpr int kVectors = Isa::kRegisters / 8;
  static constexpr int kRows = 6;
  static constexpr long kWidth = kVectors * kLanes;
  /// A panel this deep stays in the first cache, beside the rows that pass through it.
  static constexpr long kDepth = Isa::kVectorBytes == 64 ? 96 : 256;
  static constexpr long kBand = 258;
  static constexpr long kTermsPerFetch = 4;

 public:
  static constexpr PanelShape kShape{kLanes, kWidth, kDepth, kRows};

  static void multiply(const Job& job) {
    if (kShape.describes(job.n, job.k, job.right)) return multiply_packed(job);
    const long depth = even_piece(job.k, kDepth);
    const long band = even_piece(job.m, kBand);
    Vector packed[kDepth * kVectors];
    for (long top = 0; top < job.m; top += band) {
      for (long first = 0; first < job.k; first += depth) {
        for (long column = 0; column < job.n; column += kWidth) {
          const Panel panel{least(band, job.m - top),    least(kWidth, job.n - column),
                            least(depth, job.k - first), moved(job.result, top, column),
                            moved(job.left, top, first), reinterpret_cast<T*>(packed),
                            job.accumulates || first > 0};
          pack(moved(job.right, first, column), panel, reinterpret_cast<T*>(packed));
          const bool is_last = column + kWidth >= job.n;
          run(panel, ahead_in(job.right, is_last ? first + depth : first,
                              is_last ? 0 : column + kWidth, panel.depth));
        }
      }
    }
  }

 private:
  struct Panel {
    long height;
    long width;
    long depth;
    levada_matrix result;
    levada_matrix left;
    const T* right;  ///< Rows of whole vectors, with no gaps.
    bool adds;
  };

  /// Where the next panel lies. Addresses are integers, since they may be past the matrix.
  struct Ahead {
    long address;
    long step;       ///< In bytes, from one fetch to the next.
    long tile_step;  ///< From one tile's first fetch to the next one's.
    long tiles;      ///< That it takes to fetch it all.
  };

  static long least(long a, long b) { return a < b ? a : b; }
  static long pieces(long extent, long most) { return (extent + most - 1) / most; }
  static long even_piece(long extent, long most) { return pieces(extent, pieces(extent, most)); }
  static T* at(const levada_matrix& matrix, long row, long column) {
    return static_cast<T*>(matrix.data) + row * matrix.row_stride + column * matrix.column_stride;
  }
  static levada_matrix moved(const levada_matrix& matrix, long row, long column) {
    return {at(matrix, row, column), matrix.row_stride, matrix.column_stride};
  }
  template <class Whole>
  static Whole load(const T* from) {
    Whole whole;
    __builtin_memcpy(&whole, from, sizeof whole);
    return whole;
  }
  template <class Whole>
  static void store(T* to, const Whole& whole) {
    __builtin_memcpy(to, &whole, sizeof whole);
  }

  /// Panels that were packed ahead follow each other. All tiles share in fetching the next.
  static void multiply_packed(const Job& job) {
    const T* right = at(job.right, 0, 0);
    const long tiles = pieces(job.m, kRows);
    const long step = pieces(kTermsPerFetch * job.n * kSize, tiles);
    run({job.m, job.n, job.k, job.result, job.left, right, job.accumulates},
        {reinterpret_cast<long>(right + job.k * job.n), step, step * (job.k / kTermsPerFetch),
         tiles});
  }

  static Ahead ahead_in(const levada_matrix& right, long row, long column, long depth) {
    const long down = right.row_stride * kSize;
    const long across = right.column_stride * kSize;
    const long address = reinterpret_cast<long>(right.data) + row * down + column * across;
    if (right.row_stride == 1) return {address, kTermsPerFetch * down, across, kWidth};
    return {address, down, down * (depth / kTermsPerFetch), kTermsPerFetch};
  }

  static void turn_quads(const T* from, long from_stride, T* to, long to_stride) {
    Quad in[4];
#pragma GCC unroll 4
    for (int n = 0; n < 4; ++n) __builtin_memcpy(&in[n], from + n * from_stride, sizeof(Quad));
    const Quad low[] = {__builtin_shufflevector(in[0], in[1], 0, 4, 1, 5),
                        __builtin_shufflevector(in[2], in[3], 0, 4, 1, 5)};
    const Quad high[] = {__builtin_shufflevector(in[0], in[1], 2, 6, 3, 7),
                         __builtin_shufflevector(in[2], in[3], 2, 6, 3, 7)};
    store(to, __builtin_shufflevector(low[0], low[1], 0, 1, 4, 5));
    store(to + to_stride, __builtin_shufflevector(low[0], low[1], 2, 3, 6, 7));
    store(to + 2 * to_stride, __builtin_shufflevector(high[0], high[1], 0, 1, 4, 5));
    store(to + 3 * to_stride, __builtin_shufflevector(high[0], high[1], 2, 3, 6, 7));
  }

  static void pack(const levada_matrix& from, const Panel& panel, T* to) {
    const long width = pieces(panel.width, kLanes) * kLanes;
    long rows_done = 0;
    long columns_done = 0;
    if (from.column_stride == 1) {
      rows_done = panel.depth;
      columns_done = panel.width / kLanes * kLanes;
      for (long row = 0; row < rows_done; ++row) {
        for (long n = 0; n < columns_done; n += kLanes)
          store(to + row * width + n, load<Vector>(at(from, row, 0) + n));
      }
    } else if (from.row_stride == 1) {
      rows_done = panel.depth / 4 * 4;
      columns_done = panel.width / 4 * 4;
      for (long n = 0; n < columns_done; n += 4) {
        for (long row = 0; row < rows_done; row += 4)
          turn_quads(at(from, 0, n) + row, from.column_stride, to + row * width + n, width);
      }
    }
    for (long row = columns_done == width ? rows_done : 0; row < panel.depth; ++row) {
      for (long n = row < rows_done ? columns_done : 0; n < width; ++n)
        to[row * width + n] = n < panel.width ? *at(from, row, n) : 0;
    }
  }

  template <int vectors = kVectors>
  static void run(const Panel& panel, Ahead ahead) {
    if constexpr (vectors > 1) {
      if (panel.width <= (vectors - 1) * kLanes) return run<vectors - 1>(panel, ahead);
    }
    for (long top = 0, tile = 0; top < panel.height; ++tile) {
      // A tile of few rows waits on its own sums, so the last two tiles share what is left.
      const long rest = panel.height - top;
      const long rows = rest >= 2 * kRows ? kRows : even_piece(rest, kRows);
      if (tile == ahead.tiles) ahead = {reinterpret_cast<long>(panel.right), 0, 0, 0};
      run_rows<kRows, vectors>(panel, top, rows, ahead);
      ahead.address += ahead.tile_step;
      top += rows;
    }
  }

  template <int most, int vectors>
  static void run_rows(const Panel& panel, long top, long rows, const Ahead& ahead) {
    if constexpr (most > 1) {
      if (rows < most) return run_rows<most - 1, vectors>(panel, top, rows, ahead);
    }
    if constexpr (most == kRows && vectors == kVectors) {
      if (panel.left.column_stride == 1)
        return run_tile<most, vectors, true>(panel, top, ahead.address, ahead.step);
    }
    run_tile<most, vectors>(panel, top, ahead.address, ahead.step);
  }

  [[gnu::noinline]] static void write_ragged(const Panel& panel, long top, int rows,
                                             const T* tile) {
    for (int row = 0; row < rows; ++row, tile += kWidth) {
      T* target = at(panel.result, top + row, 0);
      for (long n = 0; n < panel.width; ++n) target[n] = panel.adds ? target[n] + tile[n] : tile[n];
    }
  }

  /// A tile leaves no register to spare. gcc spills if it may choose where a sum goes.
  [[gnu::always_inline]] static Vector plus_product(Vector sum, T factor, Vector terms) {
#if defined(__FMA__) || defined(__AVX512F__)
    if constexpr (kSize == 4 && Isa::kVectorBytes > 16) {
      asm("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(factor - Vector{}), "v"(terms));
      return sum;
    }
#endif
    return sum + factor * terms;
  }

  template <int rows, int vectors, bool has_dense_rows = false>
  [[gnu::noinline]] static void run_tile(const Panel& panel, long top, long ahead, long step) {
    // Only a negative zero leaves every number that it is added to as it is.
    const Vector start = panel.adds ? -Vector{} : Vector{};
    Vector sums[rows * vectors];
#pragma GCC unroll 24
    for (int n = 0; n < rows * vectors; ++n) sums[n] = start;

    const T* left = at(panel.left, top, 0);
    const T* right = panel.right;
    const long down = panel.left.row_stride;
    const long across = has_dense_rows ? 1 : panel.left.column_stride;
    const auto add_term = [&]() __attribute__((always_inline)) {
#pragma GCC unroll 24
      for (int n = 0; n < rows * vectors; ++n)
        sums[n] = plus_product(sums[n], left[n / vectors * down],
                               load<Vector>(right + n % vectors * kLanes));
      left += across;
      right += vectors * kLanes;
    };
    for (long count = panel.depth / kTermsPerFetch; count > 0; --count, ahead += step) {
      __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);
#pragma GCC unroll 4
      for (int term = 0; term < kTermsPerFetch; ++term) add_term();
    }
    for (long count = panel.depth % kTermsPerFetch; count > 0; --count) add_term();

    const bool is_ragged = panel.width != vectors * kLanes;
    const bool adds = panel.adds && !is_ragged;
    T tile[rows * kWidth];
    T* const target = is_ragged ? tile : at(panel.result, top, 0);
    const long stride = is_ragged ? kWidth : panel.result.row_stride;
#pragma GCC unroll 24
    for (int n = 0; n < rows * vectors; ++n) {
      T* const place = target + n / vectors * stride + n % vectors * kLanes;
      store(place, adds ? sums[n] + load<Vector>(place) : sums[n]);
    }
    if (is_ragged) write_ragged(panel, top, rows, tile);
  }
};

}  // namespace levada::runtime::kernels
