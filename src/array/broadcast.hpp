#pragma once

#include <optional>

#include "array/operand.hpp"

namespace levada::array {

/// The shape that all of `shapes` broadcast to. `failure` replaces a ufunc's `ValueError`.
Shape broadcast_shapes(Builder& builder, const std::vector<Shape>& shapes,
                       const std::optional<ir::Failure>& failure = std::nullopt);
/// Fails unless `from` broadcasts to `to`.
void check_broadcast(Builder& builder, const Shape& from, const Shape& to,
                     const ir::Failure& failure);
/// The source of an assignment, checked to broadcast to `shape` once it has lost any extra axes.
View fitted(Builder& builder, View source, const Shape& shape);
/// `array` repeated to fill `shape`, to which it is known to broadcast.
View stretched(Builder& builder, const View& array, const Shape& shape);
View broadcast_to(Builder& builder, const View& array, const Shape& shape);

}  // namespace levada::array
