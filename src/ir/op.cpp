#include "ir/op.hpp"

#include <algorithm>
#include <array>

namespace levada::ir {
namespace {

// Sets of operand types.
constexpr unsigned kBool = 1, kNarrow = 2, kInt64 = 4, kHalf = 8, kFloat = 16, kComplex = 32;
constexpr unsigned kInteger = kNarrow | kInt64;
constexpr unsigned kBits = kBool | kInteger;
constexpr unsigned kReal = kInteger | kFloat;
constexpr unsigned kInexact = kFloat | kComplex;
constexpr unsigned kNumber = kReal | kComplex;
constexpr unsigned kOrdered = kNumber | kBool;

unsigned set_of(DType dtype) {
  if (dtype == DType::Bool) return kBool;
  if (is_integer(dtype)) return dtype == DType::Int64 ? kInt64 : kNarrow;
  if (is_float(dtype)) return dtype == DType::Float16 ? kHalf : kFloat;
  return is_complex(dtype) ? kComplex : 0;
}

enum class Result : std::uint8_t { Same, Bool, Part, Complex };

struct Row {
  Op op;
  OpInfo info;
  unsigned takes;
  Result result = Result::Same;
};

constexpr auto kRows = std::to_array<Row>({
    {Op::Add, {"add", 2, 1}, kNumber},
    {Op::Subtract, {"subtract", 2, 1}, kNumber},
    {Op::Multiply, {"multiply", 2, 1}, kNumber},
    {Op::Negate, {"negate", 1, 1}, kNumber},
    {Op::Abs, {"abs", 1, 1}, kNumber, Result::Part},
    {Op::Power, {"power", 2, 40}, kNumber},
    {Op::MultiplyAdd, {"multiply_add", 3, 1}, kNumber},
    {Op::Divide, {"divide", 2, 4}, kInexact},
    {Op::FloorDivide, {"floor_divide", 2, 16}, kReal},
    {Op::Remainder, {"remainder", 2, 16}, kReal},
    {Op::Fmod, {"fmod", 2, 16}, kReal},
    {Op::Minimum, {"minimum", 2, 1}, kOrdered},
    {Op::Maximum, {"maximum", 2, 1}, kOrdered},
    {Op::Equal, {"equal", 2, 1}, kOrdered, Result::Bool},
    {Op::NotEqual, {"not_equal", 2, 1}, kOrdered, Result::Bool},
    {Op::Less, {"less", 2, 1}, kOrdered, Result::Bool},
    {Op::LessEqual, {"less_equal", 2, 1}, kOrdered, Result::Bool},
    {Op::And, {"and", 2, 1}, kBits},
    {Op::Or, {"or", 2, 1}, kBits},
    {Op::Xor, {"xor", 2, 1}, kBits},
    {Op::Not, {"not", 1, 1}, kBits},
    {Op::ShiftLeft, {"shift_left", 2, 1}, kInteger},
    {Op::ShiftRight, {"shift_right", 2, 1}, kInteger},
    {Op::Gcd, {"gcd", 2, 100}, kInteger},
    {Op::AddOverflows, {"add_overflows", 2, 1}, kInt64, Result::Bool},
    {Op::SubtractOverflows, {"subtract_overflows", 2, 1}, kInt64, Result::Bool},
    {Op::MultiplyOverflows, {"multiply_overflows", 2, 2}, kInt64, Result::Bool},
    {Op::Select, {"select", 3, 1}, kOrdered | kHalf},
    {Op::Cast, {"cast", 1, 1}, 0},
    {Op::Bitcast, {"bitcast", 1, 0}, 0},
    {Op::Real, {"real", 1, 0}, kComplex, Result::Part},
    {Op::Imag, {"imag", 1, 0}, kComplex, Result::Part},
    {Op::MakeComplex, {"make_complex", 2, 0}, kFloat, Result::Complex},
    {Op::Sqrt, {"sqrt", 1, 6}, kInexact},
    {Op::Exp, {"exp", 1, 16}, kInexact},
    {Op::Log, {"log", 1, 16}, kInexact},
    {Op::Sin, {"sin", 1, 20}, kInexact},
    {Op::Cos, {"cos", 1, 20}, kInexact},
    {Op::Tan, {"tan", 1, 30}, kInexact},
    {Op::Asin, {"asin", 1, 30}, kInexact},
    {Op::Acos, {"acos", 1, 30}, kInexact},
    {Op::Atan, {"atan", 1, 30}, kInexact},
    {Op::Sinh, {"sinh", 1, 30}, kInexact},
    {Op::Cosh, {"cosh", 1, 30}, kInexact},
    {Op::Tanh, {"tanh", 1, 30}, kInexact},
    {Op::Asinh, {"asinh", 1, 40}, kInexact},
    {Op::Acosh, {"acosh", 1, 40}, kInexact},
    {Op::Atanh, {"atanh", 1, 40}, kInexact},
    {Op::Cbrt, {"cbrt", 1, 30}, kFloat},
    {Op::Exp2, {"exp2", 1, 16}, kFloat},
    {Op::Expm1, {"expm1", 1, 20}, kFloat},
    {Op::Log2, {"log2", 1, 16}, kFloat},
    {Op::Log10, {"log10", 1, 16}, kFloat},
    {Op::Log1p, {"log1p", 1, 20}, kFloat},
    {Op::Erf, {"erf", 1, 30}, kFloat},
    {Op::Erfc, {"erfc", 1, 30}, kFloat},
    {Op::Gamma, {"gamma", 1, 100}, kFloat},
    {Op::LogGamma, {"log_gamma", 1, 100}, kFloat},
    {Op::Floor, {"floor", 1, 1}, kFloat},
    {Op::Ceil, {"ceil", 1, 1}, kFloat},
    {Op::Trunc, {"trunc", 1, 1}, kFloat},
    {Op::Rint, {"rint", 1, 1}, kFloat},
    {Op::Atan2, {"atan2", 2, 40}, kFloat},
    {Op::Hypot, {"hypot", 2, 16}, kFloat},
    {Op::CopySign, {"copy_sign", 2, 1}, kFloat},
    {Op::NextAfter, {"next_after", 2, 10}, kFloat},
});

constexpr bool rows_follow_the_enumeration() {
  for (std::size_t row = 0; row < kRows.size(); ++row) {
    if (kRows[row].op != static_cast<Op>(row)) return false;
  }
  return kRows.back().op == Op::NextAfter;
}
static_assert(rows_follow_the_enumeration());

}  // namespace

const OpInfo& info(Op op) { return kRows[static_cast<std::size_t>(op)].info; }

std::optional<Op> op_named(std::string_view name) {
  for (const Row& row : kRows) {
    if (row.info.name == name) return row.op;
  }
  return std::nullopt;
}

bool is_comparison(Op op) { return op >= Op::Equal && op <= Op::LessEqual; }

std::optional<DType> result_type(Op op, std::span<const DType> operands) {
  const Row& row = kRows[static_cast<std::size_t>(op)];
  if (std::ssize(operands) != row.info.arity) return std::nullopt;
  if (op == Op::Select) {
    if (operands.front() != DType::Bool) return std::nullopt;
    operands = operands.subspan(1);
  }
  const DType shared = operands.front();
  if ((set_of(shared) & row.takes) == 0) return std::nullopt;
  if (std::ranges::count(operands, shared) != std::ssize(operands)) return std::nullopt;
  switch (row.result) {
    case Result::Bool:
      return DType::Bool;
    case Result::Part:
      return real_part(shared);
    case Result::Complex:
      return shared == DType::Float32 ? DType::Complex64 : DType::Complex128;
    case Result::Same:
      break;
  }
  return shared;
}

}  // namespace levada::ir
