#pragma once

#include "array/operand.hpp"

// The memory order of a result that several arrays decide together. An operand has no say on an
// axis of one element, so a size can change the outcome. Where a size that is known only at run
// time would, these refuse.
namespace levada::array {

/// For `operands` that are broadcast to `rank` axes.
Axes broadcast_result_order(Builder& builder, const std::vector<View>& operands, int rank);
/// For `pieces` that are joined along `axis`.
Axes joined_result_order(Builder& builder, const std::vector<View>& pieces, int axis);

}  // namespace levada::array
