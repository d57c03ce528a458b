#pragma once

#include <optional>
#include <string_view>

#include "array/operand.hpp"

// NumPy has three rules for powers: that of `np.power`, that of `**` on an array, and that of `**`
// on scalars. They differ in some dtypes, and at zero and infinity.
namespace levada::array {

/// The ufunc of one operand that `base ** exponent` calls in place of `np.power`.
std::optional<std::string_view> operator_shortcut(const Operand& base, const Operand& exponent);
/// Whether an exponent of 0.5 takes a square root, which keeps -0.0 and makes NaN of -inf.
bool half_means_root(const Operand& base, const Operand& exponent, DType dtype, bool is_operator);
Value power(const Value& base, const Value& exponent, bool half_is_root);

}  // namespace levada::array
