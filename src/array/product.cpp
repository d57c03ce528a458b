#include "array/product.hpp"

#include <algorithm>

#include "array/broadcast.hpp"
#include "array/layout.hpp"
#include "array/loops.hpp"
#include "array/promotion.hpp"
#include "array/reshape.hpp"
#include "array/result_order.hpp"
#include "array/shape.hpp"
#include "array/ufunc.hpp"

namespace levada::array {
namespace {

/// Two stacks of matrices, with the same stack axes.
struct Stacks {
  View left;
  View right;
  Axes order;  ///< Of the stack axes in the result.
  /// A vector stands as a matrix, with an axis of extent 1 that the result lacks.
  bool left_is_vector;
  bool right_is_vector;

  int depth() const { return rank_of(left) - 2; }
};

View stack_of(View matrices) {
  matrices.axes.resize(matrices.rank() - 2);
  return matrices;
}

View matrix_at(const View& matrices, Indices position) {
  position.resize(matrices.rank());
  return {matrices.at(position), {matrices.axes.end() - 2, matrices.axes.end()}};
}

View stretched_stack(Builder& builder, const View& matrices, Shape stack) {
  for (const Expr& extent : matrix_at(matrices, {}).shape()) stack.push_back(extent);
  return stretched(builder, matrices, stack);
}

View converted(Builder& builder, const View& array, DType dtype) {
  return array.dtype() == dtype ? array : copy(builder, array, dtype);
}

/// Writes loops, whose inner one runs along the fastest axis of the matrix beside a vector.
Result product_by_loops(Builder& builder, const Stacks& stacks, DType dtype) {
  const int row = stacks.depth();
  const int inner = row + 1;
  const int column = row + 2;
  Shape shape = stacks.left.shape();
  shape.push_back(stacks.right.axes.back().extent);
  const auto is_transposed = [&](const View& matrices) {
    return iteration_order(builder, {matrix_at(matrices, {})}, 2).front() == 1;
  };
  Axes core = {row, inner, column};
  if (is_one(builder, shape[column]) && is_transposed(stacks.left)) core = {inner, row, column};
  if (is_one(builder, shape[row]) && is_transposed(stacks.right)) core = {row, column, inner};
  Axes order = stacks.order;
  order.insert(order.end(), core.begin(), core.end());
  Axes reduced = {inner};
  if (stacks.left_is_vector) reduced.push_back(row);
  if (stacks.right_is_vector) reduced.push_back(column);

  const bool logical = dtype == DType::Bool;
  const auto term = [&](const Indices& indices, DType wide) {
    const auto factor = [&](const View& matrices, int absent) {
      Indices own = indices;
      own.erase(own.begin() + absent);
      return cast(cast(element(matrices, own), dtype), wide);
    };
    return ir::apply(logical ? Op::And : Op::Multiply,
                     {factor(stacks.left, column), factor(stacks.right, row)});
  };
  return fold(builder,
              {shape, order, reduced, constant(0, dtype), term, logical ? Op::Or : Op::Add});
}

void emit_product(Builder& builder, const View& result, const View& left, const View& right) {
  builder.emit(ir::Block{ir::Product{result, left, right}});
}

/// Writes one product for the whole stack, if it shares its right matrix and its rows line up.
bool try_single_product(Builder& builder, const View& result, const Stacks& stacks) {
  const auto is_shared = [](const View::Axis& axis) {
    return axis.extent == Expr(1) || axis.step == Indices(axis.step.size());
  };
  if (stacks.order != all_axes(stacks.depth())) return false;
  if (!std::ranges::all_of(stack_of(stacks.right).axes, is_shared)) return false;
  const Shape shape = result.shape();
  const Expr rows = sym::product(std::span(shape).first(shape.size() - 1));
  const auto left = regrouped(builder, stacks.left, {rows, stacks.left.axes.back().extent});
  if (!left) return false;
  emit_product(builder, reshape(builder, result, {rows, shape.back()}), *left,
               matrix_at(stacks.right, {}));
  return true;
}

View matrix_product(Builder& builder, const Stacks& stacks) {
  Shape shape = stacks.left.shape();
  shape.back() = stacks.right.axes.back().extent;
  Axes order = stacks.order;
  order.insert(order.end(), {stacks.depth(), stacks.depth() + 1});
  const View result = allocate(builder, shape, stacks.left.dtype(), order);
  if (stacks.depth() > 0 && try_single_product(builder, result, stacks)) return result;
  builder.map_nest(stack_of(result).shape(), stacks.order, [&](const Indices& at) {
    emit_product(builder, matrix_at(result, at), matrix_at(stacks.left, at),
                 matrix_at(stacks.right, at));
  });
  return result;
}

/// `left @ right`, with the stack axes of the result in order C or K.
Result multiply(Builder& builder, View left, View right, Order order, const ir::Failure& mismatch) {
  const DType dtype = result_type({left, right});
  const DType working = working_type(dtype);
  const bool left_is_vector = left.rank() == 1;
  const bool right_is_vector = right.rank() == 1;
  if (left_is_vector) left = with_unit_axis(left, 0);
  if (right_is_vector) right = with_unit_axis(right, 1);
  const Shape left_core = matrix_at(left, {}).shape();
  const Shape right_core = matrix_at(right, {}).shape();
  builder.check(ir::equal(left_core[1], right_core[0]), mismatch);
  right.axes[right.rank() - 2].extent = left_core[1];
  const Shape stack = broadcast_shapes(builder, {stack_of(left).shape(), stack_of(right).shape()});
  const int depth = static_cast<int>(stack.size());
  const Axes stack_order =
      order == Order::C ? all_axes(depth)
                        : broadcast_result_order(builder, {stack_of(left), stack_of(right)}, depth);

  // Single rows that all meet one matrix are the rows of one product.
  const bool is_one_row = is_one(builder, left_core[0]) && (left.rank() == 2 || right.rank() > 2);
  const bool by_loops = dtype == DType::Bool || is_one_row || is_one(builder, left_core[1]) ||
                        is_one(builder, right_core[1]);
  if (!by_loops) {
    left = converted(builder, left, working);
    right = converted(builder, right, working);
  }
  const Stacks stacks{stretched_stack(builder, left, stack), stretched_stack(builder, right, stack),
                      stack_order, left_is_vector, right_is_vector};
  const Result result =
      by_loops ? product_by_loops(builder, stacks, working) : matrix_product(builder, stacks);
  if (const auto* value = std::get_if<Value>(&result)) return cast(*value, dtype);
  return converted(builder, std::get<View>(result), dtype);
}

Result scale(Builder& builder, const View& left, const View& right) {
  const Result result = ufunc(builder, "multiply", {left, right});
  // NumPy hands matrices of these types to BLAS, and so gets them back in C order.
  const auto* matrix = std::get_if<View>(&result);
  if (matrix != nullptr && is_inexact(matrix->dtype()) && matrix->dtype() != DType::Float16 &&
      axis_order(builder, *matrix) == Axes{1, 0}) {
    return copy(builder, *matrix, matrix->dtype(), Order::C);
  }
  return result;
}

}  // namespace

Result matmul(Builder& builder, const View& left, const View& right) {
  if (left.rank() == 0 || right.rank() == 0) {
    builder.fail({"ValueError", "matmul: Input operand does not have enough dimensions", {}});
  }
  return multiply(builder, left, right, Order::K,
                  shape_failure("ValueError",
                                "matmul: Input operand 1 has a mismatch in its core dimension 0 "
                                "(shapes {} and {})",
                                {left.shape(), right.shape()}));
}

Result dot(Builder& builder, const View& left, const View& right) {
  if (left.rank() == 0 || right.rank() == 0) return scale(builder, left, right);
  // Each row on the left meets each matrix on the right, so the rows become a stack of their own.
  View rows = left;
  const bool spread = left.rank() > 1 && right.rank() > 2;
  for (int i = 1; spread && i < rank_of(right); ++i) rows = with_unit_axis(rows, rank_of(rows) - 1);
  Result result = multiply(
      builder, rows, right, Order::C,
      shape_failure("ValueError", "shapes {} and {} not aligned", {left.shape(), right.shape()}));
  if (spread) {
    std::vector<View::Axis>& axes = std::get<View>(result).axes;
    axes.erase(axes.end() - 2);
  }
  return result;
}

}  // namespace levada::array
