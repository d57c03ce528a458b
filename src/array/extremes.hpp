#pragma once

#include "array/loops.hpp"

// Extremes whose rules for NaN are not the IR's. They compare floats as integers in the same order,
// with NaN at one end, so that the optimizer sees a plain minimum or maximum.
namespace levada::array {

/// The position, counted in C order, of the first NaN or else the first extreme element. `array`
/// is not empty.
Value position_of_extreme(Builder& builder, bool largest, const View& array);
/// The same along the `reduced` axes, for each place along the others.
View positions_of_extremes(Builder& builder, bool largest, const View& array, const Axes& kept,
                           const Axes& reduced);

/// The extreme of the floats that are not NaN, or NaN if there is none.
Result fold_skipping_nan(Builder& builder, Fold reduction, bool largest, bool keepdims);

}  // namespace levada::array
