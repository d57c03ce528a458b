#pragma once

#include <string>
#include <vector>

#include "codegen/c_types.hpp"
#include "codegen/printer.hpp"

namespace levada::codegen {

/// The highest literal exponent of an integer that is written out as a product.
inline constexpr std::int64_t kLongestProduct = 8;

/// A C expression for `op` on real operands, for any `op` that does not change their type or gives
/// a `Bool`. It is right once it has been assigned to a variable of the result's type.
std::string spell_real_operation(Printer& printer, ir::Op op, const std::vector<Scalar>& operands);

/// The same for a cast between real types.
std::string spell_real_cast(Printer& printer, const Scalar& operand, ir::DType to);
std::string spell_bitcast(Printer& printer, const Scalar& operand, ir::DType to);

/// libm's name for the function that computes `op` on `double`.
std::string_view libm_name(ir::Op op);

}  // namespace levada::codegen
