#pragma once

#include <algorithm>
#include <optional>

#include "runtime/blas.hpp"
#include "runtime/blas_turn.hpp"
#include "runtime/matrix.hpp"

// One thread's part of a matrix product, with any strides, in calls of BLAS.

namespace levada::runtime {

/// Copies a square matrix's lower triangle over its upper one.
template <class T>
void mirror(const Matrix<T>& matrix) {
  const long half = matrix.rows / 2;
  if (half == 0) return;
  const Matrix<T> top = matrix.row_range(0, half);
  const Matrix<T> bottom = matrix.row_range(half, matrix.rows);
  copy(bottom.column_range(0, half).transposed(), top.column_range(half, matrix.rows));
  mirror(top.column_range(0, half));
  mirror(bottom.column_range(half, matrix.rows));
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
struct BlasMatrix {
  void* data;
  bool transposed;
  int leading;

  const char* flag() const { return transposed ? "T" : "N"; }
};

template <class T>
std::optional<BlasMatrix> in_place(const Matrix<T>& matrix, const Blas& blas) {
  if (auto leading = leading_dimension(matrix, blas))
    return BlasMatrix{matrix.data, false, *leading};
  if (auto leading = leading_dimension(matrix.transposed(), blas)) {
    return BlasMatrix{matrix.data, true, *leading};
  }
  return std::nullopt;
}

template <class T>
std::optional<BlasMatrix> in_place_or_packed(const Matrix<T>& matrix, const Blas& blas,
                                             Scratch& scratch) {
  if (auto stored = in_place(matrix, blas)) return stored;
  const Matrix<T> packed = dense_like(matrix, scratch);
  if (packed.data == nullptr) return std::nullopt;
  copy(matrix, packed);
  return in_place(packed, blas);
}

template <class T>
struct BlasProduct : Product<T> {
  using Product<T>::result, Product<T>::left, Product<T>::right, Product<T>::accumulates,
      Product<T>::is_symmetric;
  const Blas& blas;
  int type;

  /// `c = a @ b + beta * c`, where `c` is not transposed. If symmetric, its lower triangle.
  void call_blas(int m, int n, int k, BlasMatrix a, BlasMatrix b, T beta, BlasMatrix c) const {
    const BlasTurn turn;
    const T one = 1;
    // gemm would repack a matrix that is read only once.
    const auto times_vector = [&](BlasMatrix matrix, int length, BlasMatrix x, int x_step,
                                  int y_step) {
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
    const int status = BlasProduct{{dense, left, right, accumulates}, blas, type}.run();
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
    const std::optional<BlasMatrix> c = in_place(result, blas);
    if (!c) return run_through_scratch();
    if (c->transposed) return BlasProduct{this->transposed(), blas, type}.run();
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

}  // namespace levada::runtime
