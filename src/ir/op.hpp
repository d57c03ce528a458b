#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "ir/dtype.hpp"

namespace levada::ir {

/// What a tasklet computes. Operands share one type unless noted. Every operation is total and
/// pure, so it may run ahead of the condition that guards it. Integers wrap.
// clang-format off
enum class Op : std::uint8_t {
  // Integers, floats and complex numbers. `Abs` of a complex number is real.
  Add, Subtract, Multiply, Negate, Abs,
  Power,           ///< A negative integer exponent gives 0.
  MultiplyAdd,     ///< `a * b + c`, fused if the target has an instruction for that.
  Divide,          ///< Floats and complex numbers.
  // Integers and floats, as in NumPy: the quotient rounds down, and an integer over zero gives 0.
  FloorDivide, Remainder,
  Fmod,            ///< Has the sign of the dividend.
  // Any numeric type or `Bool`. NaN propagates, and complex numbers order by real part first.
  Minimum, Maximum,
  Equal, NotEqual, Less, LessEqual,
  // `Bool` and integers.
  And, Or, Xor, Not,
  // Integers. A count that is negative or past the width shifts every bit out.
  ShiftLeft, ShiftRight,
  Gcd,             ///< Of the magnitudes of two integers.
  // Whether the `Int64` operation would wrap.
  AddOverflows, SubtractOverflows, MultiplyOverflows,
  Select,          ///< A `Bool`, then the values for true and for false.
  Cast,            ///< As NumPy's `astype`.
  Bitcast,         ///< Between real types of one size.
  Real, Imag, MakeComplex,
  // Floats and complex numbers.
  Sqrt, Exp, Log, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh,
  // Floats.
  Cbrt, Exp2, Expm1, Log2, Log10, Log1p, Erf, Erfc, Gamma, LogGamma, Floor, Ceil, Trunc, Rint,
  Atan2, Hypot, CopySign, NextAfter,
};
// clang-format on

struct OpInfo {
  std::string_view name;  ///< In snake case, such as "floor_divide".
  int arity;
  int cost;  ///< In units of one addition on floats.
};

const OpInfo& info(Op op);
std::optional<Op> op_named(std::string_view name);
/// `Equal`, `NotEqual`, `Less` or `LessEqual`.
bool is_comparison(Op op);

/// The result type, or nothing if `op` does not take these operands. `Cast` and `Bitcast` have no
/// result type of their own. `Float16` is for storage: only they and `Select` take it.
std::optional<DType> result_type(Op op, std::span<const DType> operands);

}  // namespace levada::ir
