#include "runtime/product.hpp"

#include <algorithm>
#include <complex>
#include <cstdlib>
#include <memory>
#include <optional>

#include "machine/cpu.hpp"
#include "runtime/buffers.hpp"
#include "runtime/host.hpp"
#include "runtime/threads.hpp"

namespace levada::runtime {
namespace {

template <class T>
struct Matrix {
  T* data;
  long rows;
  long columns;
  long row_stride;
  long column_stride;

  bool operator==(const Matrix&) const = default;
  T& at(long row, long column) const { return data[row * row_stride + column * column_stride]; }
  Matrix transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  Matrix row_range(long begin, long end) const {
    return {data + begin * row_stride, end - begin, columns, row_stride, column_stride};
  }
  Matrix column_range(long begin, long end) const {
    return transposed().row_range(begin, end).transposed();
  }
  /// Whether the elements of a row lie closer together than those of a column.
  bool runs_along_rows() const {
    return rows == 1 || (columns > 1 && std::abs(column_stride) < std::abs(row_stride));
  }
};

template <class T>
void copy(const Matrix<T>& from, const Matrix<T>& to) {
  if (to.runs_along_rows() && to.columns > 1) return copy(from.transposed(), to.transposed());
  for (long column = 0; column < to.columns; ++column) {
    for (long row = 0; row < to.rows; ++row) to.at(row, column) = from.at(row, column);
  }
}

/// Copies a square matrix's lower triangle over its upper one.
template <class T>
void mirror(const Matrix<T>& matrix) {
  for (long column = 1; column < matrix.columns; ++column) {
    for (long row = 0; row < column; ++row) matrix.at(row, column) = matrix.at(column, row);
  }
}

/// BLAS's leading dimension, if the matrix is stored by columns in a way that it can describe.
template <class T>
std::optional<int> leading_dimension(const Matrix<T>& matrix, const Blas& blas) {
  const long stride = matrix.columns == 1 ? matrix.rows : matrix.column_stride;
  if (matrix.rows > 1 && matrix.row_stride != 1) return std::nullopt;
  if (stride < matrix.rows || stride > blas.largest_size) return std::nullopt;
  return static_cast<int>(stride);
}

/// A matrix as BLAS takes it.
struct Stored {
  void* data;
  bool transposed;
  int leading;

  const char* flag() const { return transposed ? "T" : "N"; }
};

template <class T>
std::optional<Stored> in_place(const Matrix<T>& matrix, const Blas& blas) {
  if (auto leading = leading_dimension(matrix, blas)) return Stored{matrix.data, false, *leading};
  if (auto leading = leading_dimension(matrix.transposed(), blas)) {
    return Stored{matrix.data, true, *leading};
  }
  return std::nullopt;
}

struct Releaser {
  void operator()(void* data) const { release(reinterpret_cast<levada_owner>(data)); }
};
using Scratch = std::unique_ptr<void, Releaser>;

/// A dense matrix in `scratch` with the shape and the order of `model`. Its data is null if memory
/// has run out.
template <class T>
Matrix<T> dense_like(const Matrix<T>& model, Scratch& scratch) {
  const long bytes = model.rows * model.columns * static_cast<long>(sizeof(T));
  scratch.reset(buffer_data(allocate(bytes, 0)));
  const bool by_rows = model.runs_along_rows();
  return {static_cast<T*>(scratch.get()), model.rows, model.columns, by_rows ? model.columns : 1,
          by_rows ? 1 : model.rows};
}

template <class T>
std::optional<Stored> in_place_or_packed(const Matrix<T>& matrix, const Blas& blas,
                                         Scratch& scratch) {
  if (auto stored = in_place(matrix, blas)) return stored;
  const Matrix<T> packed = dense_like(matrix, scratch);
  if (packed.data == nullptr) return std::nullopt;
  copy(matrix, packed);
  return in_place(packed, blas);
}

template <class T>
struct Product {
  const Blas& blas;
  int type;
  Matrix<T> result;
  Matrix<T> left;
  Matrix<T> right;
  bool accumulates;

  /// Such a product takes half the work, and comes out exactly symmetric, as it does in NumPy.
  bool is_symmetric() const {
    return !accumulates && result.rows > 1 && left == right.transposed();
  }

  /// `c = a @ b + beta * c`, where `c` is not transposed. If symmetric, its lower triangle.
  void call_blas(int m, int n, int k, Stored a, Stored b, T beta, Stored c) const {
    const T one = 1;
    // gemm would repack a matrix that is read only once.
    const auto times_vector = [&](Stored matrix, int length, Stored x, int x_step, int y_step) {
      blas.gemv[type](matrix.flag(), matrix.transposed ? &k : &length,
                      matrix.transposed ? &length : &k, &one, matrix.data, &matrix.leading, x.data,
                      &x_step, &beta, c.data, &y_step);
    };
    if (m == 1) {
      times_vector({b.data, !b.transposed, b.leading}, n, a, a.transposed ? 1 : a.leading,
                   c.leading);
    } else if (n == 1) {
      times_vector(a, m, b, b.transposed ? b.leading : 1, 1);
    } else if (is_symmetric()) {
      blas.syrk[type]("L", a.flag(), &n, &k, &one, a.data, &a.leading, &beta, c.data, &c.leading);
    } else {
      blas.gemm[type](a.flag(), b.flag(), &m, &n, &k, &one, a.data, &a.leading, b.data, &b.leading,
                      &beta, c.data, &c.leading);
    }
  }

  int run_through_scratch() const {
    Scratch scratch;
    const Matrix<T> dense = dense_like(result, scratch);
    if (dense.data == nullptr) return LEVADA_OUT_OF_MEMORY;
    if (accumulates) copy(result, dense);
    const int status = Product{blas, type, dense, left, right, accumulates}.run();
    if (status == 0) copy(dense, result);
    return status;
  }

  /// How many terms of each sum to hand to BLAS at once.
  long slab_depth() const {
    // This bounds the scratch memory, even for a huge broadcast operand.
    constexpr long kPackedDepth = 512;
    if (!in_place(left, blas) || !in_place(right, blas)) return kPackedDepth;
    // A thin product is bound by reading its tall operand. BLAS walks hundreds of its columns
    // abreast, which is more streams than the prefetcher follows. Each slab rounds the result, so
    // their number is bounded.
    constexpr long kStreams = 64;
    constexpr long kMostSlabs = 512;
    const bool is_thin = result.columns > 1 && result.columns <= 16 && result.rows >= 512;
    if (is_thin && left.row_stride == 1) return std::max(kStreams, left.columns / kMostSlabs);
    return left.columns;
  }

  /// On this thread. The result's extents are within BLAS's limit.
  int run() const {
    const std::optional<Stored> c = in_place(result, blas);
    if (!c) return run_through_scratch();
    if (c->transposed) {
      return Product{blas,       type, result.transposed(), right.transposed(), left.transposed(),
                     accumulates}
          .run();
    }
    const long k = left.columns;
    const long depth = std::min(slab_depth(), blas.largest_size);
    for (long begin = 0; begin < k; begin += depth) {
      const long end = std::min(begin + depth, k);
      Scratch left_scratch;
      Scratch right_scratch;
      const auto a = in_place_or_packed(left.column_range(begin, end), blas, left_scratch);
      const auto b = in_place_or_packed(right.row_range(begin, end), blas, right_scratch);
      if (!a || !b) return LEVADA_OUT_OF_MEMORY;
      call_blas(static_cast<int>(result.rows), static_cast<int>(result.columns),
                static_cast<int>(end - begin), *a, *b, begin == 0 && !accumulates ? T(0) : T(1),
                *c);
    }
    if (is_symmetric()) mirror(result);
    return 0;
  }
};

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

template <class T>
struct TiledProduct {
  Product<T> whole;
  Tiling tiling;

  static int run_tile(const levada_runtime*, void* captured, long, long, long tile, levada_cell*) {
    const auto& [whole, tiling] = *static_cast<const TiledProduct*>(captured);
    const long top = tiling.rows.start_of(tile / tiling.columns.pieces);
    const long bottom = tiling.rows.start_of(tile / tiling.columns.pieces + 1);
    const long first = tiling.columns.start_of(tile % tiling.columns.pieces);
    const long last = tiling.columns.start_of(tile % tiling.columns.pieces + 1);
    if (whole.is_symmetric() && top > first) return 0;
    const Product<T> part{whole.blas,
                          whole.type,
                          whole.result.row_range(top, bottom).column_range(first, last),
                          whole.left.row_range(top, bottom),
                          whole.right.column_range(first, last),
                          whole.accumulates};
    const int status = part.run();
    if (status == 0 && whole.is_symmetric() && top < first) {
      copy(part.result, whole.result.transposed().row_range(top, bottom).column_range(first, last));
    }
    return status;
  }
};

template <class T>
int multiply(const levada_runtime* runtime, int type, long m, long n, long k,
             const levada_matrix* result, const levada_matrix* left, const levada_matrix* right) {
  const auto typed = [](const levada_matrix* matrix, long rows, long columns) {
    return Matrix<T>{static_cast<T*>(matrix->data), rows, columns, matrix->row_stride,
                     matrix->column_stride};
  };
  const bool accumulates = (type & LEVADA_ACCUMULATE) != 0;
  if (m == 0 || n == 0 || (k == 0 && accumulates)) return 0;
  if (k == 0) {
    T zero = 0;
    copy({&zero, m, n, 0, 0}, typed(result, m, n));
    return 0;
  }
  const Blas* blas = host_of(runtime).blas();
  if (blas == nullptr) return LEVADA_HOST_ERROR;
  const Product<T> whole{*blas,
                         type & ~LEVADA_ACCUMULATE,
                         typed(result, m, n),
                         typed(left, m, k),
                         typed(right, k, n),
                         accumulates};

  // No BLAS starts threads for a product this small, so it is spared the lock.
  constexpr long kTinySide = 32;
  if (std::max({m, n, k}) < kTinySide) return whole.run();

  const SingleThreadedBlas hold(*blas);
  TiledProduct<T> tiled{whole, choose_tiling(m, n, k, blas->largest_size)};
  if (whole.is_symmetric()) tiled.tiling.columns = tiled.tiling.rows;
  const long tiles = tiled.tiling.count();
  if (tiles == 1) return whole.run();
  return parallel_for(runtime, TiledProduct<T>::run_tile, &tiled, 0, tiles, tiles, nullptr);
}

}  // namespace

int product(const levada_runtime* runtime, int type, long m, long n, long k,
            const levada_matrix* result, const levada_matrix* left, const levada_matrix* right) {
  static constexpr std::array kByType{multiply<float>, multiply<double>,
                                      multiply<std::complex<float>>,
                                      multiply<std::complex<double>>};
  return kByType[type & ~LEVADA_ACCUMULATE](runtime, type, m, n, k, result, left, right);
}

}  // namespace levada::runtime
