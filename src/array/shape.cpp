#include "array/shape.hpp"

#include <fmt/core.h>

#include <numeric>

namespace levada::array {
namespace {

constexpr std::size_t kLargestUnnamed = 64;

void append_shape(ir::Failure& failure, const Shape& shape) {
  failure.message += '(';
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (axis > 0) failure.message += ',';
    if (const auto constant = shape[axis].as_constant()) {
      failure.message += std::to_string(*constant);
    } else if (failure.values.size() < ir::kMostFailureValues) {
      failure.message += "{}";
      failure.values.push_back(ir::index(shape[axis]));
    } else {
      failure.message += '?';
    }
  }
  failure.message += shape.size() == 1 ? ",)" : ")";
}

}  // namespace

Expr compact(Builder& builder, Expr expr) {
  expr = builder.facts().simplify(expr);
  return expr.size() <= kLargestUnnamed ? expr : builder.name_index(expr);
}

Expr compact_extent(Builder& builder, Expr extent) {
  extent = compact(builder, extent);
  if (!builder.facts().proves_nonnegative(extent)) builder.assume(ir::less_equal(0, extent));
  return extent;
}

bool same(Builder& builder, Expr left, Expr right) {
  return left == right || builder.holds(ir::equal(left, right));
}

bool is_one(const Builder& builder, Expr extent) { return builder.facts().proves_equal(extent, 1); }

Value is_empty(const Shape& shape) {
  Value empty = ir::boolean(false);
  for (const Expr& extent : shape) empty = empty || ir::less(extent, 1);
  return empty;
}

ir::Failure shape_failure(std::string kind, std::string_view message,
                          const std::vector<Shape>& shapes) {
  ir::Failure failure{std::move(kind), "", {}};
  for (const Shape& shape : shapes) {
    const std::size_t gap = message.find("{}");
    failure.message += message.substr(0, gap);
    append_shape(failure, shape);
    message.remove_prefix(gap + 2);
  }
  failure.message += message;
  return failure;
}

int checked_axis(Builder& builder, int axis, int rank) {
  if (axis < -rank || axis >= rank) {
    builder.fail({"AxisError",
                  fmt::format("axis {} is out of bounds for array of dimension {}", axis, rank),
                  {}});
  }
  return axis < 0 ? axis + rank : axis;
}

Axes all_axes(int rank) {
  Axes axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

View with_axes(const View& array, const Axes& axes) {
  return {array.origin, pick(array.axes, axes)};
}

View with_unit_axis(View array, int position) {
  array.axes.insert(array.axes.begin() + position, {1, Indices(array.origin.subscripts.size())});
  return array;
}

View padded(View array, int rank) {
  while (rank_of(array) < rank) array = with_unit_axis(std::move(array), 0);
  return array;
}

View sliced(View array, int axis, Expr start, Expr extent, Expr step) {
  View::Axis& cut = array.axes[axis];
  cut.extent = extent;
  for (std::size_t i = 0; i < cut.step.size(); ++i) {
    array.origin.subscripts[i] = array.origin.subscripts[i] + start * cut.step[i];
    cut.step[i] = cut.step[i] * step;
  }
  return array;
}

}  // namespace levada::array
