#include "codegen/operations.hpp"

#include <fmt/format.h>

#include <bit>
#include <map>

namespace levada::codegen {
namespace {

using ir::DType;
using ir::Op;

// A spelling has `#0`, `#1` and `#2` for the operands, and `$f` and `@helper` as in helpers.hpp.
// The first table that has an operation decides.
using Spellings = std::map<Op, std::string_view>;

const Spellings kBool = {
    {Op::Not, "!#0"},
    {Op::Minimum, "#0 & #1"},
    {Op::Maximum, "#0 | #1"},
    // gcc does not vectorize a choice between two masks.
    {Op::Select, "(#0 & #1) | (!#0 & #2)"},
};

const Spellings kUnsigned = {
    {Op::Abs, "#0"},
    {Op::FloorDivide, "#1 ? #0 / #1 : 0"},
    {Op::Remainder, "#1 ? #0 % #1 : 0"},
    {Op::Fmod, "#1 ? #0 % #1 : 0"},
    {Op::ShiftRight, "@shift_right_unsigned(#0, #1)"},
};

const Spellings kFloat = {
    {Op::Multiply, "@rounded(#0 * #1)"},         {Op::Divide, "#0 / #1"},
    {Op::Abs, "__builtin_fabs$f(#0)"},           {Op::FloorDivide, "@float_floor_divide(#0, #1)"},
    {Op::Remainder, "@float_remainder(#0, #1)"}, {Op::Fmod, "@float_fmod(#0, #1)"},
    {Op::Minimum, "@minimum(#0, #1)"},           {Op::Maximum, "@maximum(#0, #1)"},
    {Op::Sqrt, "__builtin_sqrt$f(#0)"},          {Op::Floor, "__builtin_floor$f(#0)"},
    {Op::Ceil, "__builtin_ceil$f(#0)"},          {Op::Trunc, "__builtin_trunc$f(#0)"},
    {Op::Rint, "__builtin_rint$f(#0)"},          {Op::CopySign, "__builtin_copysign$f(#0, #1)"},
};

const Spellings kInteger = {
    {Op::Multiply, "#0 * #1"},
    {Op::Abs, "#0 < 0 ? -#0 : #0"},
    {Op::Power, "@power(#0, #1)"},
    {Op::FloorDivide, "@floor_divide(#0, #1)"},
    {Op::Remainder, "@remainder(#0, #1)"},
    {Op::Fmod, "#0 % @divisor(#1)"},
    {Op::Minimum, "#0 < #1 ? #0 : #1"},
    {Op::Maximum, "#0 > #1 ? #0 : #1"},
    {Op::Not, "~#0"},
    {Op::ShiftLeft, "@shift_left(#0, #1)"},
    {Op::ShiftRight, "@shift_right(#0, #1)"},
    {Op::Gcd, "@gcd(#0, #1)"},
    {Op::AddOverflows, "@add_overflows(#0, #1)"},
    {Op::SubtractOverflows, "@subtract_overflows(#0, #1)"},
    {Op::MultiplyOverflows, "@multiply_overflows(#0, #1)"},
};

/// For integers in a kernel.
const Spellings kWrapping = {
    {Op::Add, "@wrapping_add(#0, #1)"},
    {Op::Subtract, "@wrapping_subtract(#0, #1)"},
    {Op::Multiply, "@wrapping_multiply(#0, #1)"},
    {Op::MultiplyAdd, "@wrapping_add(@wrapping_multiply(#0, #1), #2)"},
    {Op::Negate, "@wrapping_subtract(0, #0)"},
    {Op::Abs, "#0 < 0 ? @wrapping_subtract(0, #0) : #0"},
    {Op::Power, "@power(#0, #1)"},
};

/// For integers in a vector loop.
const Spellings kLaneDivision = {
    {Op::FloorDivide, "@lane_floor_divide(#0, #1)"},
    {Op::Remainder, "@lane_remainder(#0, #1)"},
    {Op::Fmod, "@lane_fmod(#0, #1)"},
};

const Spellings kAnyType = {
    {Op::Add, "#0 + #1"},    {Op::Subtract, "#0 - #1"},
    {Op::Negate, "-#0"},     {Op::MultiplyAdd, "#0 * #1 + #2"},
    {Op::Equal, "#0 == #1"}, {Op::NotEqual, "#0 != #1"},
    {Op::Less, "#0 < #1"},   {Op::LessEqual, "#0 <= #1"},
    {Op::And, "#0 & #1"},    {Op::Or, "#0 | #1"},
    {Op::Xor, "#0 ^ #1"},    {Op::Select, "#0 ? #1 : #2"},
};

std::string fill(Printer& printer, std::string_view spelling, const std::vector<Scalar>& operands) {
  const DType dtype = operands.back().dtype;
  std::string text;
  for (std::size_t at = 0; at < spelling.size(); ++at) {
    if (spelling[at] == '#') {
      text += operands.at(spelling[++at] - '0').real;
    } else if (spelling[at] == '@') {
      const std::size_t end = spelling.find('(', at);
      text += printer.prelude.helper(spelling.substr(at + 1, end - at - 1), dtype);
      at = end - 1;
    } else if (spelling[at] == '$') {
      if (dtype == DType::Float32) text += 'f';
      ++at;
    } else {
      text += spelling[at];
    }
  }
  return text;
}

/// A cheaper spelling for a second operand that is the positive literal `number`.
std::optional<std::string> with_literal(Op op, DType dtype, std::int64_t number) {
  if (ir::is_float(dtype)) {
    if (op == Op::Power && number == 2) return "@rounded(#0 * #0)";
    return std::nullopt;
  }
  const auto bits = static_cast<std::uint64_t>(number);
  const bool divides = op == Op::FloorDivide || op == Op::Remainder;
  if (divides && std::has_single_bit(bits)) {
    return op == Op::Remainder ? "#0 & (#1 - 1)" : fmt::format("#0 >> {}", std::countr_zero(bits));
  }
  if (divides && ir::is_signed(dtype)) {
    return op == Op::Remainder ? "#0 - #1 * @floor_divide_by_positive(#0, #1)"
                               : "@floor_divide_by_positive(#0, #1)";
  }
  if (divides || op == Op::Fmod) return op == Op::FloorDivide ? "#0 / #1" : "#0 % #1";
  if (op == Op::Power && number <= kLongestProduct) {
    return fmt::to_string(fmt::join(std::vector<std::string_view>(bits, "#0"), " * "));
  }
  return std::nullopt;
}

std::optional<std::string_view> spelling_of(Op op, DType dtype) {
  const std::pair<bool, const Spellings*> tables[] = {{dtype == DType::Bool, &kBool},
                                                      {ir::is_unsigned(dtype), &kUnsigned},
                                                      {ir::is_float(dtype), &kFloat},
                                                      {ir::is_integer(dtype), &kInteger},
                                                      {true, &kAnyType}};
  for (const auto& [applies, table] : tables) {
    if (applies && table->contains(op)) return table->at(op);
  }
  return std::nullopt;
}

/// The C compiler has vector forms for literal divisors, but for 64 bits only if it can shift.
bool divides_in_lanes(const Printer& printer, Op op, const Scalar& divisor) {
  if (!printer.in_vector_loop || !kLaneDivision.contains(op) || !ir::is_integer(divisor.dtype) ||
      divisor.dtype == DType::UInt64) {
    return false;
  }
  const std::int64_t literal = divisor.whole.value_or(0);
  return literal <= 0 || (divisor.dtype == DType::Int64 &&
                          !std::has_single_bit(static_cast<std::uint64_t>(literal)));
}

std::string call(Printer& printer, std::string_view helper, DType dtype, std::string_view operand) {
  return fmt::format("{}({})", printer.prelude.helper(helper, dtype), operand);
}

}  // namespace

std::string_view libm_name(Op op) {
  static const Spellings kRenamed = {{Op::Power, "pow"},
                                     {Op::Gamma, "tgamma"},
                                     {Op::LogGamma, "lgamma"},
                                     {Op::NextAfter, "nextafter"}};
  return kRenamed.contains(op) ? kRenamed.at(op) : ir::info(op).name;
}

std::string spell_real_operation(Printer& printer, Op op, const std::vector<Scalar>& operands) {
  const DType dtype = operands.back().dtype;
  if (printer.target.language == Language::Kernel && ir::is_integer(dtype) &&
      kWrapping.contains(op))
    return fill(printer, kWrapping.at(op), operands);
  if (divides_in_lanes(printer, op, operands.back())) {
    return fill(printer, kLaneDivision.at(op), operands);
  }
  if (operands.size() == 2 && operands[1].whole.value_or(0) > 0) {
    if (const auto cheaper = with_literal(op, dtype, *operands[1].whole)) {
      return fill(printer, *cheaper, operands);
    }
  }
  if (op == Op::MultiplyAdd && ir::is_float(dtype) && printer.target.has_fma) {
    return fill(printer, "__builtin_fma$f(#0, #1, #2)", operands);
  }
  if (const auto spelling = spelling_of(op, dtype)) return fill(printer, *spelling, operands);
  const int arity = ir::info(op).arity;
  return printer.prelude.math(libm_name(op), arity, dtype) +
         fill(printer, arity == 1 ? "(#0)" : "(#0, #1)", operands);
}

std::string spell_real_cast(Printer& printer, const Scalar& operand, DType to) {
  const DType from = operand.dtype;
  if (from == to) return operand.real;
  if (from == DType::Float16) {
    const std::string widened = call(printer, "from_half", DType::Float32, operand.real);
    return spell_real_cast(printer, {DType::Float32, widened}, to);
  }
  if (to == DType::Bool) return operand.real + " != 0";
  if (from == DType::Bool && ir::is_float(to)) {
    // gcc vectorizes this choice, but not the conversion.
    const std::string one = to == DType::Float16 ? "0x3c00" : float_literal(1, to);
    return fmt::format("{} ? {} : 0", operand.real, one);
  }
  if (to == DType::Float16) {
    // An integer that `float` has to round is too large for `Float16` anyway.
    return call(printer, "to_half", from == DType::Float64 ? from : DType::Float32, operand.real);
  }
  if (printer.in_vector_loop && from == DType::Int64 && to == DType::Float64) {
    return call(printer, "lane_to_double", from, operand.real);
  }
  if (printer.in_vector_loop && ir::is_float(from) && to == DType::Int64) {
    return call(printer, "lane_to_any_long", from, operand.real);
  }
  if (ir::is_float(from) && ir::is_integer(to)) {
    const bool needs_long = to == DType::Int64 || to == DType::UInt32;
    const char* helper = to == DType::UInt64 ? "to_unsigned_long"
                         : needs_long        ? "to_long"
                                             : "to_int";
    return call(printer, helper, from, operand.real);
  }
  return fmt::format("({}){}", value_type(to), operand.real);
}

std::string spell_bitcast(Printer& printer, const Scalar& operand, DType to) {
  const auto is_c_float = [](DType dtype) {
    return dtype == DType::Float32 || dtype == DType::Float64;
  };
  const std::string bits = is_c_float(operand.dtype)
                               ? call(printer, "to_bits", operand.dtype, operand.real)
                               : operand.real;
  return is_c_float(to) ? call(printer, "from_bits", to, bits) : bits;
}

}  // namespace levada::codegen
