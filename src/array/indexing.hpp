#pragma once

#include <optional>

#include "array/operand.hpp"

namespace levada::array {

struct Slice {
  std::optional<Expr> start;
  std::optional<Expr> stop;
  std::optional<Expr> step;
};
struct NewAxis {};
struct Ellipsis {};
/// A `View` holds integers or bools.
using Subscript = std::variant<Expr, Slice, NewAxis, Ellipsis, View>;

/// A view, of rank 0 for one element; with an array among the subscripts, a copy.
View subscript(Builder& builder, const View& array, const std::vector<Subscript>& subscripts);
/// `array[subscripts] = source`. Every index is checked before anything is written.
void assign_subscript(Builder& builder, const View& array, const std::vector<Subscript>& subscripts,
                      const Operand& source);
std::vector<View> nonzero(Builder& builder, const View& array);

}  // namespace levada::array
