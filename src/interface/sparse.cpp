#include "levada/sparse.hpp"

#include <stdexcept>

#include "sparse/plan.hpp"

namespace levada::sparse {
namespace {

template <class Value>
constexpr Type kTypeOf = std::is_same_v<Value, Half>                  ? Type::Float16
                         : std::is_same_v<Value, float>               ? Type::Float32
                         : std::is_same_v<Value, double>              ? Type::Float64
                         : std::is_same_v<Value, std::complex<float>> ? Type::Complex64
                                                                      : Type::Complex128;

template <class Value, class Index>
Blocks blocks_of(const Matrix<Value, Index>& matrix) {
  return {kTypeOf<Value>,     matrix.block_rows, matrix.block_columns, matrix.block_height,
          matrix.block_width, sizeof(Index),     matrix.indptr,        matrix.indices,
          matrix.data,        matrix.entries};
}

}  // namespace

template <class Value>
struct SparsePlan<Value>::State : Plan {
  using Plan::Plan;
};

template <class Value>
SparsePlan<Value>::SparsePlan(const Matrix<Value, std::int32_t>& matrix, const std::string& target)
    : state_(std::make_unique<State>(blocks_of(matrix), target, DeviceOptions{})) {}

template <class Value>
SparsePlan<Value>::SparsePlan(const Matrix<Value, std::int64_t>& matrix, const std::string& target)
    : state_(std::make_unique<State>(blocks_of(matrix), target, DeviceOptions{})) {}

template <class Value>
SparsePlan<Value>::SparsePlan(SparsePlan&&) noexcept = default;
template <class Value>
SparsePlan<Value>& SparsePlan<Value>::operator=(SparsePlan&&) noexcept = default;
template <class Value>
SparsePlan<Value>::~SparsePlan() = default;

template <class Value>
void SparsePlan<Value>::apply(std::int64_t columns, Strided<const Value> x, Strided<Result> y,
                              Result alpha, Result beta, Mode mode) const {
  if (columns < 0) throw std::invalid_argument("the number of columns is negative");
  state_->apply({columns,
                 {const_cast<Value*>(x.data), x.row_stride, x.column_stride},
                 {y.data, y.row_stride, y.column_stride},
                 alpha,
                 beta,
                 mode == Mode::C || mode == Mode::H},
                mode == Mode::T || mode == Mode::H);
}

template <class Value>
void SparsePlan<Value>::update(const Value* data) {
  state_->update(data);
}

template class SparsePlan<Half>;
template class SparsePlan<float>;
template class SparsePlan<double>;
template class SparsePlan<std::complex<float>>;
template class SparsePlan<std::complex<double>>;

}  // namespace levada::sparse
