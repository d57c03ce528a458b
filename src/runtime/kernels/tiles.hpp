#pragma once

#include "runtime/kernels/kernels.hpp"
#include "runtime/kernels/panels.hpp"

// Compiled once for each instruction set. Nothing here may call an inline function of another
// header, since the linker could then pick that copy for a CPU that lacks the instructions.
namespace levada::runtime::kernels {

/// `Isa` gives `kVectorBytes`, `kRegisters`, and a `Part`: the first so many bytes of a vector,
/// which it loads and stores without touching the rest.
template <class Isa, class T>
class Tiles {
 public:
  static void multiply(const Job& job) {
    const levada_matrix& right = job.right;
    // With a long stride, a panel's rows would evict each other between uses.
    const bool packs = right.column_stride != 1 || (job.m >= kRowsToRepayPacking && job.n > kWidth);
    const bool is_one_panel = job.n <= kWidth && job.k <= kDepth;
    const long band = is_one_panel ? job.m : packs ? kPackedBand : kBand;
    const long slab = job.streams ? kStreams : kDepth;
    Vector packed[kDepth * kVectors];
    for (long top = 0; top < job.m; top += band) {
      for (long first = 0; first < job.k; first += slab) {
        for (long column = 0; column < job.n; column += kWidth) {
          Panel panel{least(band, job.m - top),    least(kWidth, job.n - column),
                      least(slab, job.k - first),  moved(job.result, top, column),
                      moved(job.left, top, first), moved(right, first, column),
                      job.accumulates || first > 0};
          if (packs) pack(panel, packed);
          run(panel);
        }
      }
    }
  }

 private:
  typedef T Vector __attribute__((vector_size(Isa::kVectorBytes)));

  static constexpr long kLanes = Isa::kVectorBytes / sizeof(T);
  // A tile takes three quarters of the registers.
  static constexpr int kVectors = 3;
  static constexpr int kRows = Isa::kRegisters / 4;
  static constexpr long kWidth = kVectors * kLanes;
  /// A panel of `right` this deep stays in the first cache.
  static constexpr long kDepth = 128;
  static constexpr long kStreams = 16;
  static constexpr long kRowsToRepayPacking = 128;
  // The rows that meet one panel before the next is taken.
  static constexpr long kBand = 32;
  static constexpr long kPackedBand = 256;

  /// A part of the job that is at most one tile wide. The rows of `right` are contiguous.
  struct Panel {
    long height;
    long width;
    long depth;
    levada_matrix result;
    levada_matrix left;
    levada_matrix right;
    bool adds;
  };

  static long least(long a, long b) { return a < b ? a : b; }
  static T* at(const levada_matrix& matrix, long row, long column) {
    return static_cast<T*>(matrix.data) + row * matrix.row_stride + column * matrix.column_stride;
  }
  static levada_matrix moved(const levada_matrix& matrix, long row, long column) {
    return {at(matrix, row, column), matrix.row_stride, matrix.column_stride};
  }

  static void pack(Panel& panel, Vector* packed) {
    const levada_matrix from = panel.right;
    panel.right = {packed, kWidth, 1};
    for (long row = 0; row < panel.depth; ++row) {
      const T* source = at(from, row, 0);
      T* target = at(panel.right, row, 0);
      if (from.column_stride == 1 && panel.width == kWidth) {
        __builtin_memcpy(target, source, kWidth * sizeof(T));
      } else {
        for (long n = 0; n < panel.width; ++n) target[n] = source[n * from.column_stride];
      }
    }
  }

  template <int vectors = kVectors>
  static void run(const Panel& panel) {
    if constexpr (vectors > 1) {
      if (panel.width <= (vectors - 1) * kLanes) return run<vectors - 1>(panel);
    }
    run_rows<kRows, vectors>(panel, 0);
  }

  template <int rows, int vectors>
  static void run_rows(const Panel& panel, long top) {
    for (; top + rows <= panel.height; top += rows) run_tile<rows, vectors>(panel, top);
    if constexpr (rows > 1) run_rows<rows / 2, vectors>(panel, top);
  }

  template <int vectors>
  static Vector load(const T* row, int vector, const typename Isa::Part& last) {
    if (vector == vectors - 1) return reinterpret_cast<Vector>(last.load(row + vector * kLanes));
    Vector whole;
    __builtin_memcpy(&whole, row + vector * kLanes, sizeof whole);
    return whole;
  }

  template <int vectors>
  static void store(T* row, int vector, const typename Isa::Part& last, Vector value) {
    if (vector == vectors - 1) {
      last.store(row + vector * kLanes, reinterpret_cast<typename Isa::Bits>(value));
    } else {
      __builtin_memcpy(row + vector * kLanes, &value, sizeof value);
    }
  }

  [[gnu::noinline]] static void scatter(const Panel& panel, long top, int rows, const T* tile) {
    const long step = panel.result.column_stride;
    for (int row = 0; row < rows; ++row, tile += kWidth) {
      T* target = at(panel.result, top + row, 0);
      for (long n = 0; n < panel.width; ++n, target += step) {
        *target = panel.adds ? *target + tile[n] : tile[n];
      }
    }
  }

  template <int rows, int vectors>
  static void run_tile(const Panel& panel, long top) {
    const typename Isa::Part last((panel.width - (vectors - 1) * kLanes) * sizeof(T));
    // Only a negative zero leaves every number that it is added to as it is.
    const Vector start = panel.adds ? -Vector{} : Vector{};
    Vector sums[rows * vectors];
#pragma GCC unroll 24
    for (int n = 0; n < rows * vectors; ++n) sums[n] = start;

    const T* left = at(panel.left, top, 0);
    const T* right = at(panel.right, 0, 0);
    for (long term = 0; term < panel.depth; ++term) {
      Vector factors[vectors];
#pragma GCC unroll 3
      for (int vector = 0; vector < vectors; ++vector) {
        factors[vector] = load<vectors>(right, vector, last);
        if (vectors == kVectors) __builtin_prefetch(right + 2 * kWidth + vector * kLanes, 0, 2);
      }
#pragma GCC unroll 24
      for (int n = 0; n < rows * vectors; ++n) {
        sums[n] += left[n / vectors * panel.left.row_stride] * factors[n % vectors];
      }
      left += panel.left.column_stride;
      right += panel.right.row_stride;
    }

    const bool is_strided = panel.result.column_stride != 1;
    const bool adds = panel.adds && !is_strided;
    T tile[rows * kWidth];
    T* const target = is_strided ? tile : at(panel.result, top, 0);
    const long stride = is_strided ? kWidth : panel.result.row_stride;
    // All loads come first: one that overlaps a partial store would wait for it.
    if (adds) {
#pragma GCC unroll 24
      for (int n = 0; n < rows * vectors; ++n) {
        sums[n] += load<vectors>(target + n / vectors * stride, n % vectors, last);
      }
    }
#pragma GCC unroll 24
    for (int n = 0; n < rows * vectors; ++n) {
      store<vectors>(target + n / vectors * stride, n % vectors, last, sums[n]);
    }
    if (is_strided) scatter(panel, top, rows, tile);
  }
};

template <class Isa>
constexpr Routines kRoutinesFor{Isa::kVectorBytes,
                                Tiles<Isa, float>::multiply,
                                Tiles<Isa, double>::multiply,
                                Tiles<Isa, unsigned>::multiply,
                                Tiles<Isa, unsigned long>::multiply,
                                {Panels<Isa, float>::kShape, Panels<Isa, float>::multiply},
                                {Panels<Isa, double>::kShape, Panels<Isa, double>::multiply}};

}  // namespace levada::runtime::kernels
