#pragma once

#include <functional>

#include "array/operand.hpp"

namespace levada::array {

/// Gives the element at some indices.
using Formula = std::function<Value(const Indices&)>;
inline Formula elements_of(const View& array) {
  return [array](const Indices& indices) { return element(array, indices); };
}

/// A dense array, whose extents are known not to be negative.
View allocate(Builder& builder, const Shape& shape, DType dtype, const Axes& order);
/// Writes every element of `target`, which `formula` must not read at any other indices.
void fill(Builder& builder, const View& target, const Formula& formula);
/// A fresh array, filled by one nest with one store: the form that the optimizer inlines.
View tabulate(Builder& builder, const Shape& shape, DType dtype, const Axes& order,
              const Formula& formula);

View empty(Builder& builder, const Shape& shape, DType dtype, Order order = Order::C);
View empty_like(Builder& builder, const View& array, DType dtype, Order order = Order::K);
/// The `Int64` values from zero to `count - 1`.
View iota(Builder& builder, Expr count);
View copy(Builder& builder, const View& array, DType dtype, Order order = Order::K);
View concatenate(Builder& builder, const std::vector<View>& arrays, int axis);

/// The right side of an assignment to elements of that shape and dtype, read in full, so that
/// writing cannot change it.
Formula snapshot(Builder& builder, const Operand& source, const Shape& shape, DType dtype);
/// `target[...] = source`.
void assign(Builder& builder, const View& target, const Operand& source);

}  // namespace levada::array
