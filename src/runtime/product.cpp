#include "runtime/product.hpp"

#include <algorithm>
#include <bit>
#include <complex>
#include <cstdint>

#include "machine/cpu.hpp"
#include "runtime/blas_product.hpp"
#include "runtime/host.hpp"
#include "runtime/kernels/kernels.hpp"
#include "runtime/matrix.hpp"

namespace levada::runtime {
namespace {

/// What may be added to the type of a product.
constexpr int kFlags = int{LEVADA_ACCUMULATE} | LEVADA_BY_OWN_KERNELS | LEVADA_BY_LIBRARY;

const kernels::Routines& own_routines() {
#if defined(__x86_64__)
  static const kernels::Routines& routines = __builtin_cpu_supports("avx512dq") ? kernels::kAvx512
                                             : machine::vector_bytes() >= 32 && machine::has_fma()
                                                 ? kernels::kAvx2
                                                 : kernels::kPortable;
  return routines;
#else
  return kernels::kPortable;
#endif
}

/// Whether Levada's kernels are at least as fast as BLAS, by measurement against OpenBLAS.
template <class T>
bool suits_own_kernels(const Product<T>& product) {
  constexpr long kNarrowSide = 64;
  constexpr long kCachedSide = 256;
  constexpr long kFewSums = 16;
  const auto [shorter, longer] = std::minmax(product.result.rows, product.result.columns);
  const long depth = product.left.columns;
  if (std::max(longer, depth) <= kNarrowSide) return true;
  // A matrix times a vector has a routine of its own, and a few long dot products need their
  // vectors along the sums.
  const bool are_dots = product.left.column_stride == 1 && product.right.row_stride == 1;
  if (shorter == 1 || (are_dots && longer <= kFewSums)) return false;
  return shorter <= kNarrowSide ||
         (std::max(longer, depth) <= kCachedSide && !product.is_symmetric());
}

template <class T>
kernels::Job job_for(const Product<T>& product, bool streams) {
  const auto plain = [](const Matrix<T>& matrix) {
    return levada_matrix{matrix.data, matrix.row_stride, matrix.column_stride};
  };
  const auto& [result, left, right, accumulates] = product;
  return {result.rows, result.columns, right.rows,  plain(result),
          plain(left), plain(right),   accumulates, streams};
}

template <class T>
const kernels::PanelRoutine& panel_routine() {
  return sizeof(T) == 4 ? own_routines().float32_by_panels : own_routines().float64_by_panels;
}

/// Whether the right factor is packed already, or meets enough rows to repay that.
template <class T>
bool suits_panels(const Product<T>& product) {
  constexpr long kLeastSide = 16;
  const kernels::Job job = job_for(product, false);
  return job.result.column_stride == 1 &&
         (panel_routine<T>().shape.describes(job.n, job.k, job.right) ||
          (std::min(job.n, job.k) >= kLeastSide &&
           (job.m >= kLeastSide || job.right.column_stride != 1)));
}

template <class T>
void run_own_kernel(const Product<T>& product) {
  const kernels::Routines& routines = own_routines();
  // In vector multiply-adds. Whatever does not lie along the vectors moves an element at a time.
  const auto cost = [&](const Product<T>& way) {
    const auto& [result, left, right, accumulates] = way;
    const long lanes = routines.vector_bytes / static_cast<long>(sizeof(T));
    const long vectors = (result.columns + lanes - 1) >> std::countr_zero<unsigned long>(lanes);
    return static_cast<double>(result.rows * vectors) * static_cast<double>(right.rows) +
           (right.column_stride == 1 ? 0 : 2 * static_cast<double>(right.rows * right.columns)) +
           (result.column_stride == 1 ? 0 : 3 * static_cast<double>(result.rows * result.columns));
  };
  const Product<T> turned = product.transposed();
  const bool lies_well = product.right.column_stride == 1 && product.result.column_stride == 1;
  const Product<T>& way = lies_well || cost(product) <= cost(turned) ? product : turned;
  constexpr long kFewRows = 32;
  constexpr long kLongRowBytes = 1024;
  constexpr long kBytes = sizeof(T);
  const bool streams = way.result.rows <= kFewRows && way.right.column_stride == 1 &&
                       way.right.columns * kBytes >= kLongRowBytes;
  const auto routine = std::is_integral_v<T> ? (kBytes == 4 ? routines.int32 : routines.int64)
                                             : (kBytes == 4 ? routines.float32 : routines.float64);
  routine(job_for(way, streams));
}

/// An extent cut into nearly even pieces.
struct Cut {
  static constexpr long kGrain = 8;

  long extent;
  long pieces = 1;

  long piece_length() const { return (extent + pieces - 1) / pieces; }
  long start_of(long piece) const {
    if (piece == pieces) return extent;
    return static_cast<long>(static_cast<__int128_t>(extent) * piece / pieces) / kGrain * kGrain;
  }
};

struct Tiling {
  Cut rows;
  Cut columns;

  long count() const { return rows.pieces * columns.pieces; }
};

// Halves the longer side for as long as that pays. Each tile repacks its operands, at a cost in
// inverse proportion to its sides, so only the cuts that give each processor a tile may leave them
// short. The thread count plays no part, or the rounding would depend on it.
Tiling choose_tiling(long m, long n, long k, long largest_size) {
  constexpr double kLeastWorkToCut = 1 << 20;
  constexpr double kWorkOfALoad = 8;  // In multiply-adds. Thin products are bound by memory.
  constexpr long kLeastSideToCutAgain = 2048;
  constexpr long kLeastSideToShare = 128;
  static const long processors = machine::processor_count();
  Tiling tiling{{m}, {n}};
  while (tiling.count() < std::max(64L, processors)) {
    const auto height = static_cast<double>(tiling.rows.piece_length());
    const auto width = static_cast<double>(tiling.columns.piece_length());
    const double work = (height * width + kWorkOfALoad * (height + width)) * static_cast<double>(k);
    Cut& longer = height >= width ? tiling.rows : tiling.columns;
    const long least_side = tiling.count() == 1           ? 2 * Cut::kGrain
                            : tiling.count() < processors ? kLeastSideToShare
                                                          : kLeastSideToCutAgain;
    if (work < kLeastWorkToCut || longer.piece_length() < least_side) break;
    longer.pieces *= 2;
  }
  for (Cut* cut : {&tiling.rows, &tiling.columns}) {
    while (cut->piece_length() + Cut::kGrain > largest_size) cut->pieces *= 2;
  }
  return tiling;
}

/// How many stretches to cut the sums into, for a result too small to be cut itself.
long stretch_count(long m, long n, long k) {
  constexpr long kLargestSide = 128;
  constexpr long kLeastDepth = 512;
  constexpr long kLeastWork = 1 << 18;
  constexpr long kMostStretches = 64;
  if (std::max(m, n) > kLargestSide) return 1;
  const long depth =
      std::max({kLeastDepth, 4 * std::max(m, n), kLeastWork / (m * n + 8 * (m + n))});
  return static_cast<long>(
      std::bit_floor<unsigned long>(std::clamp(k / depth, 1L, kMostStretches)));
}

/// Each stretch of the sums gives a result of its own, and those are added in order.
template <class T, class Run>
int run_in_stretches(const Product<T>& whole, long stretches, const Run& run) {
  const auto& [result, left, right, accumulates] = whole;
  Scratch scratch;
  const auto partials =
      dense_columns<T>(result.columns, stretches * result.rows, scratch).transposed();
  if (partials.data == nullptr) return LEVADA_OUT_OF_MEMORY;
  const auto partial = [&](long stretch) {
    return partials.row_range(stretch * whole.result.rows, (stretch + 1) * whole.result.rows);
  };
  const Cut depth{left.columns, stretches};
  const int status = run_tasks(stretches, [&](long stretch) {
    const long begin = depth.start_of(stretch);
    const long end = depth.start_of(stretch + 1);
    return run({partial(stretch), whole.left.column_range(begin, end),
                whole.right.row_range(begin, end), false});
  });
  if (status != 0) return status;
  for (long stretch = 0; stretch < stretches; ++stretch) {
    const Matrix<T> terms = partial(stretch);
    const bool adds = accumulates || stretch > 0;
    for (long row = 0; row < result.rows; ++row) {
      for (long column = 0; column < result.columns; ++column) {
        T& sum = result.at(row, column);
        sum = adds ? sum + terms.at(row, column) : terms.at(row, column);
      }
    }
  }
  return 0;
}

/// Cuts a product into parts, and calls `run` for each on the pool.
template <class T, class Run>
int share_out(const Product<T>& whole, long largest_size, const Run& run) {
  const long m = whole.result.rows;
  const long n = whole.result.columns;
  const long k = whole.left.columns;
  if (const long stretches = stretch_count(m, n, k);
      stretches > 1 && std::max(m, n) <= largest_size) {
    return run_in_stretches(whole, stretches, run);
  }
  Tiling tiling = choose_tiling(m, n, k, largest_size);
  if (whole.is_symmetric()) tiling.columns = tiling.rows;
  return run_tasks(tiling.count(), [&](long tile) {
    const long top = tiling.rows.start_of(tile / tiling.columns.pieces);
    const long bottom = tiling.rows.start_of(tile / tiling.columns.pieces + 1);
    const long first = tiling.columns.start_of(tile % tiling.columns.pieces);
    const long last = tiling.columns.start_of(tile % tiling.columns.pieces + 1);
    if (whole.is_symmetric() && top > first) return 0;
    const Product<T> part{whole.result.row_range(top, bottom).column_range(first, last),
                          whole.left.row_range(top, bottom), whole.right.column_range(first, last),
                          whole.accumulates};
    const int status = run(part);
    if (status == 0 && whole.is_symmetric() && top < first) {
      copy(part.result, whole.result.transposed().row_range(top, bottom).column_range(first, last));
    }
    return status;
  });
}

template <class T>
int multiply(const levada_runtime* runtime, int type, long m, long n, long k,
             const levada_matrix* result, const levada_matrix* left, const levada_matrix* right) {
  const auto typed = [](const levada_matrix* matrix, long rows, long columns) {
    return Matrix<T>{static_cast<T*>(matrix->data), rows, columns, matrix->row_stride,
                     matrix->column_stride};
  };
  const Product<T> whole{typed(result, m, n), typed(left, m, k), typed(right, k, n),
                         (type & LEVADA_ACCUMULATE) != 0};
  if (m == 0 || n == 0 || k == 0) {
    if (!whole.accumulates) clear(whole.result);
    return 0;
  }
  // Nobody starts threads for a product this small, so it is spared the planning and the lock.
  constexpr long kTinySide = 32;
  const bool is_tiny = std::max({m, n, k}) < kTinySide;

  if constexpr (std::is_floating_point_v<T>) {
    if ((type & LEVADA_BY_OWN_KERNELS) != 0 && suits_panels(whole)) {
      const auto run = [](const Product<T>& part) {
        panel_routine<T>().multiply(job_for(part, false));
        return 0;
      };
      // Tiles would only run one after another, and they change no sum.
      const bool is_alone = is_tiny || (is_in_parallel_loop() && stretch_count(m, n, k) == 1);
      return is_alone ? run(whole) : share_out(whole, std::numeric_limits<long>::max(), run);
    }
  }
  if constexpr (std::is_arithmetic_v<T>) {
    if (std::is_integral_v<T> || (type & LEVADA_BY_OWN_KERNELS) != 0 ||
        ((type & LEVADA_BY_LIBRARY) == 0 && suits_own_kernels(whole))) {
      const auto run = [](const Product<T>& part) {
        run_own_kernel(part);
        return 0;
      };
      return is_tiny ? run(whole) : share_out(whole, std::numeric_limits<long>::max(), run);
    }
  }
  const Blas* blas = host_of(runtime).blas();
  if (blas == nullptr) return LEVADA_HOST_ERROR;
  const auto run = [&](const Product<T>& part) {
    return BlasProduct<T>{part, *blas, type & ~kFlags}.run();
  };
  if (is_tiny) return run(whole);
  const SingleThreadedBlas hold(*blas);
  return share_out(whole, blas->largest_size, run);
}

}  // namespace

kernels::PanelShape panel_shape(int bytes) {
  return (bytes == 4 ? panel_routine<float>() : panel_routine<double>()).shape;
}

int product(const levada_runtime* runtime, int type, long m, long n, long k,
            const levada_matrix* result, const levada_matrix* left, const levada_matrix* right) {
  static constexpr std::array kByType{multiply<float>,
                                      multiply<double>,
                                      multiply<std::complex<float>>,
                                      multiply<std::complex<double>>,
                                      multiply<std::uint32_t>,
                                      multiply<std::uint64_t>};
  return kByType[type & ~kFlags](runtime, type, m, n, k, result, left, right);
}

}  // namespace levada::runtime
