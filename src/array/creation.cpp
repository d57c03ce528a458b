#include "array/creation.hpp"

#include <fmt/core.h>

#include "array/broadcast.hpp"
#include "array/layout.hpp"
#include "array/promotion.hpp"
#include "array/result_order.hpp"
#include "array/shape.hpp"
#include "support/overloaded.hpp"

namespace levada::array {
namespace {

void fill_in_order(Builder& builder, const View& target, const Axes& order,
                   const Formula& formula) {
  builder.map_nest(target.shape(), order, [&](const Indices& indices) {
    builder.store(target.at(indices), cast(formula(indices), target.dtype()));
  });
}

Formula everywhere(Builder& builder, const Value& value) {
  return [held = builder.let(value)](const Indices&) { return held; };
}

Formula array_snapshot(Builder& builder, const View& array, const Shape& shape, DType dtype) {
  const View source = fitted(builder, array, shape);
  if (source.rank() == 0) return everywhere(builder, cast(ir::load(source.origin), dtype));
  return elements_of(stretched(builder, copy(builder, source, dtype), shape));
}

void check_joinable(Builder& builder, const View& first, const View& other, int position,
                    int joined) {
  if (other.rank() != first.rank()) {
    builder.fail({"ValueError",
                  fmt::format("all the input arrays must have same number of dimensions, but the "
                              "array at index 0 has {} dimension(s) and the array at index {} has "
                              "{} dimension(s)",
                              first.rank(), position, other.rank()),
                  {}});
  }
  for (int axis = 0; axis < rank_of(first); ++axis) {
    const Expr expected = first.axes[axis].extent;
    const Expr found = other.axes[axis].extent;
    if (axis == joined || found == expected) continue;
    builder.check(ir::equal(expected, found),
                  {"ValueError",
                   fmt::format("all the input array dimensions except for the concatenation axis "
                               "must match exactly, but along dimension {}, the array at index 0 "
                               "has size {{}} and the array at index {} has size {{}}",
                               axis, position),
                   {ir::index(expected), ir::index(found)}});
  }
}

}  // namespace

View allocate(Builder& builder, const Shape& shape, DType dtype, const Axes& order) {
  return builder.allocate(dtype, ir::dense_layout(shape, order));
}

void fill(Builder& builder, const View& target, const Formula& formula) {
  fill_in_order(builder, target, iteration_order(builder, {target}, rank_of(target)), formula);
}

View tabulate(Builder& builder, const Shape& shape, DType dtype, const Axes& order,
              const Formula& formula) {
  const View result = allocate(builder, shape, dtype, order);
  fill_in_order(builder, result, order, formula);
  return result;
}

View empty(Builder& builder, const Shape& shape, DType dtype, Order order) {
  if (order != Order::C && order != Order::F) {
    builder.fail({"ValueError", "only 'C' or 'F' order is permitted", {}});
  }
  Shape extents;
  for (const Expr& extent : shape) {
    builder.check(ir::less_equal(0, extent),
                  {"ValueError", "negative dimensions are not allowed", {}});
    extents.push_back(compact_extent(builder, extent));
  }
  return allocate(builder, extents, dtype, plain_order(static_cast<int>(shape.size()), order));
}

View empty_like(Builder& builder, const View& array, DType dtype, Order order) {
  return allocate(builder, array.shape(), dtype, axis_order(builder, array, order));
}

View iota(Builder& builder, Expr count) {
  if (!builder.holds(ir::less_equal(0, count))) count = sym::max(count, 0);
  return tabulate(builder, {compact_extent(builder, count)}, DType::Int64, {0},
                  [](const Indices& indices) { return ir::index(indices[0]); });
}

View copy(Builder& builder, const View& array, DType dtype, Order order) {
  return tabulate(builder, array.shape(), dtype, axis_order(builder, array, order),
                  elements_of(array));
}

View concatenate(Builder& builder, const std::vector<View>& arrays, int axis) {
  if (arrays.empty()) builder.fail({"ValueError", "need at least one array to concatenate", {}});
  const View& first = arrays.front();
  if (first.rank() == 0) {
    builder.fail({"ValueError", "zero-dimensional arrays cannot be concatenated", {}});
  }
  axis = checked_axis(builder, axis, rank_of(first));
  std::vector<Expr> starts = {0};
  for (int position = 0; position < std::ssize(arrays); ++position) {
    check_joinable(builder, first, arrays[position], position, axis);
    starts.push_back(compact_extent(builder, starts.back() + arrays[position].axes[axis].extent));
  }
  Shape shape = first.shape();
  shape[axis] = starts.back();
  const Axes order = joined_result_order(builder, arrays, axis);
  const View result = allocate(builder, shape, result_type({arrays.begin(), arrays.end()}), order);
  for (std::size_t position = 0; position < arrays.size(); ++position) {
    const View& piece = arrays[position];
    fill_in_order(builder, sliced(result, axis, starts[position], piece.axes[axis].extent), order,
                  elements_of(piece));
  }
  return result;
}

Formula snapshot(Builder& builder, const Operand& source, const Shape& shape, DType dtype) {
  return match(
      source, [&](const View& array) { return array_snapshot(builder, array, shape, dtype); },
      [&](const auto& scalar) { return everywhere(builder, convert(builder, scalar, dtype)); });
}

void assign(Builder& builder, const View& target, const Operand& source) {
  const auto* array = std::get_if<View>(&source);
  if (array != nullptr && *array == target) return;
  fill(builder, target, snapshot(builder, source, target.shape(), target.dtype()));
}

}  // namespace levada::array
