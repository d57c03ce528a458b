#pragma once

#include <optional>
#include <string_view>

#include "array/masks.hpp"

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
View subscript(Builder& builder, Masks& masks, const View& array,
               const std::vector<Subscript>& subscripts);
/// `array[subscripts] = source`. Every index is checked before anything is written.
void assign_subscript(Builder& builder, Masks& masks, const View& array,
                      const std::vector<Subscript>& subscripts, const Operand& source);
/// `np.<name>.at`, which has an `operand` if the ufunc takes two.
void update_at(Builder& builder, Masks& masks, std::string_view name, const View& array,
               const std::vector<Subscript>& subscripts, const std::optional<View>& operand);

}  // namespace levada::array
