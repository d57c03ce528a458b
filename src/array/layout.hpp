#pragma once

#include "array/operand.hpp"

// Memory order. An order lists axes from slowest to fastest. Strides that neither a proof nor a bet
// can compare are taken to be in C order.
namespace levada::array {

std::vector<Expr> strides_of(const Builder& builder, const View& array);
/// NumPy's flag, for order C or F.
Value is_contiguous(const Builder& builder, const View& array, Order order);
/// C or F, for order A.
Order closest_order(Builder& builder, const View& array);

/// The axes in order C or F.
Axes plain_order(int rank, Order order);
/// The order of a copy of `array`.
Axes axis_order(Builder& builder, const View& array, Order order = Order::K);
/// The order in which NumPy walks `operands`, broadcast to `rank` axes, and lays out the result.
Axes iteration_order(Builder& builder, const std::vector<View>& operands, int rank);
/// The order of the concatenation of `arrays`.
Axes concatenation_order(Builder& builder, const std::vector<View>& arrays);

}  // namespace levada::array
