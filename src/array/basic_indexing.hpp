#pragma once

#include "array/indexing.hpp"

namespace levada::array {

/// An array among the subscripts.
struct Selector {
  View array;
  int axis;  ///< The first axis that it indexes, in the array as the user wrote it.
};

/// What is left to do once the integers, slices and new axes among some subscripts are applied.
struct Selection {
  /// First come the axes that the selectors index, in their order, and then the free axes.
  View base;
  /// A mask has at least one axis, and the shape of those that it indexes.
  std::vector<Selector> selectors;
  int indexed_rank = 0;
  /// How many free axes come before the selectors' axes in the result.
  int position = 0;
};

Selection apply_basic(Builder& builder, const View& array, std::vector<Subscript> subscripts);

/// Writes the `IndexError` check of an index, and gives it counted from the front.
Expr checked_index(Builder& builder, Expr index, Expr extent, int axis);

}  // namespace levada::array
