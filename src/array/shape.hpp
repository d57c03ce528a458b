#pragma once

#include <string>

#include "array/operand.hpp"

// Extents, axes, and the rearrangements of a view that need no question asked.
namespace levada::array {

/// Simplified, and given a symbol of its own if it is large, so that chains of operations do not
/// grow expressions without bound.
Expr compact(Builder& builder, Expr expr);
/// The same for an expression that cannot be negative, which the builder learns.
Expr compact_extent(Builder& builder, Expr extent);
/// Whether two expressions are equal, by form, proof or bet.
bool same(Builder& builder, Expr left, Expr right);
bool is_one(const Builder& builder, Expr extent);
Value is_empty(const Shape& shape);

/// A failure whose message has a shape, written as a tuple, in place of each `{}`.
ir::Failure shape_failure(std::string kind, std::string_view message,
                          const std::vector<Shape>& shapes);

/// `axis` counted from the front, or an `AxisError`.
int checked_axis(Builder& builder, int axis, int rank);
/// The axes from 0 to `rank - 1`.
Axes all_axes(int rank);

/// The items at the positions `axes`.
template <class Item>
std::vector<Item> pick(const std::vector<Item>& items, const Axes& axes) {
  std::vector<Item> picked;
  for (const int axis : axes) picked.push_back(items[axis]);
  return picked;
}
/// The view with just `axes`, in that order. The others stay at their first element.
View with_axes(const View& array, const Axes& axes);
/// The view with a new axis of extent 1 at `position`.
View with_unit_axis(View array, int position);
/// The view with axes of extent 1 in front, up to `rank`.
View padded(View array, int rank);
/// The view whose elements along `axis` are `start`, `start + step`, and so on. Nothing is checked.
View sliced(View array, int axis, Expr start, Expr extent, Expr step = 1);

}  // namespace levada::array
