#pragma once

#include <complex>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>

#include "levada/array.hpp"

namespace levada::sparse {

/// Products of these are summed in `float`.
using levada::Half;

/// A matrix in BSR form, as SciPy has it. CSR is the case with blocks of 1 x 1. `Value` is `Half`,
/// `float`, `double` or a `std::complex`, and `Index` is `std::int32_t` or `std::int64_t`.
template <class Value, class Index>
struct Matrix {
  std::int64_t block_rows;
  std::int64_t block_columns;
  std::int64_t block_height;
  std::int64_t block_width;
  std::int64_t entries;  ///< The length of `indices`, and the number of blocks in `data`.
  const Index* indptr;   ///< One more than there are block rows.
  const Index* indices;
  const Value* data;  ///< Each block is row-major.
};

/// A dense matrix in the host's memory. Strides count elements.
template <class Value>
struct Strided {
  Value* data;
  std::int64_t row_stride;
  std::int64_t column_stride;
};

/// The matrix itself, its transpose, its conjugate, and its conjugate transpose.
enum class Mode : std::uint8_t { N, T, C, H };

/// A copy of a matrix, ready for many products. Any thread may call. Errors are thrown as
/// `std::exception`s that name the cause.
template <class Value>
class SparsePlan {
 public:
  using Result = std::conditional_t<std::is_same_v<Value, Half>, float, Value>;

  /// Throws `std::invalid_argument` if the matrix is malformed. `target` is "cpu", "cuda", "hip" or
  /// "opencl", or a numbered device such as "cuda:1".
  explicit SparsePlan(const Matrix<Value, std::int32_t>& matrix, const std::string& target = "cpu");
  explicit SparsePlan(const Matrix<Value, std::int64_t>& matrix, const std::string& target = "cpu");
  SparsePlan(SparsePlan&&) noexcept;
  SparsePlan& operator=(SparsePlan&&) noexcept;
  ~SparsePlan();

  /// `Y = beta Y + alpha op(A) X`, where X and Y have `columns` columns and do not overlap. With
  /// `beta` zero Y is not read, and with `alpha` zero neither are A and X.
  void apply(std::int64_t columns, Strided<const Value> x, Strided<Result> y, Result alpha = 1,
             Result beta = 0, Mode mode = Mode::N) const;

  /// New values for the entries that `indptr` covers.
  void update(const Value* data);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace levada::sparse
