#pragma once

#include <optional>

#include "array/operand.hpp"

namespace levada::array {

View transpose(Builder& builder, const View& array, const Axes& axes);
View diagonal(Builder& builder, const View& array, Expr offset, int first, int second);
/// The runs of `size` elements along `axis`, which must have that many, as a new last axis.
View windows(Builder& builder, const View& array, int axis, Expr size);
View complex_part(Builder& builder, const View& array, bool imaginary);
/// The same bytes as another dtype, as `ndarray.view` gives them.
View reinterpret(Builder& builder, const View& array, DType dtype);

/// `array` in a shape of the same size, read in C order, if that is known to need no copy.
std::optional<View> regrouped(Builder& builder, const View& array, const Shape& shape);
/// A view exactly where NumPy gives one, else a copy. One extent may be negative, to be inferred.
View reshape(Builder& builder, const View& array, const Shape& shape, Order order = Order::C);
View ravel(Builder& builder, const View& array, Order order = Order::C);
/// Whether `reshape` gives a view.
Value reshapes_in_place(Builder& builder, const View& array, const Shape& shape, Order order);
/// Whether `ravel` gives a view.
Value ravels_in_place(Builder& builder, const View& array, Order order);

}  // namespace levada::array
