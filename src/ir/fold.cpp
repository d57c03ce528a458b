#include "ir/fold.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace levada::ir {
namespace {

using Operands = std::vector<Value>;
using Folded = std::optional<Value>;

Value wrapped(Wide number, DType dtype) {
  return integer(static_cast<std::int64_t>(number), dtype);
}
std::complex<double> number_of(const Value& literal) { return literal.as<Constant>()->number; }

template <class Number>
Value compare(Op op, Number left, Number right) {
  if (op == Op::Equal) return boolean(left == right);
  if (op == Op::NotEqual) return boolean(left != right);
  return boolean(op == Op::Less ? left < right : left <= right);
}

std::uint64_t wrapping_power(std::uint64_t base, std::uint64_t exponent) {
  std::uint64_t result = 1;
  for (; exponent != 0; exponent /= 2, base *= base) {
    if (exponent % 2 != 0) result *= base;
  }
  return result;
}

/// A unary operation ignores `b`.
Folded fold_integers(Op op, Wide a, Wide b, DType dtype) {
  if (is_comparison(op)) return compare(op, a, b);
  const auto a_bits = static_cast<std::uint64_t>(a);
  const auto b_bits = static_cast<std::uint64_t>(b);
  const bool shifts_out = b < 0 || b >= 8 * size_in_bytes(dtype);
  const auto overflows = [](Wide exact) {
    return boolean(exact != static_cast<std::int64_t>(exact));
  };
  const auto remainder = [&] { return (a % b + b) % b; };
  switch (op) {
    case Op::Add:
      return wrapped(a + b, dtype);
    case Op::Subtract:
      return wrapped(a - b, dtype);
    case Op::Multiply:
      return wrapped(a_bits * b_bits, dtype);
    case Op::Negate:
      return wrapped(-a, dtype);
    case Op::Abs:
      return wrapped(a < 0 ? -a : a, dtype);
    case Op::Power:
      return wrapped(b < 0 ? 0 : wrapping_power(a_bits, b_bits), dtype);
    case Op::FloorDivide:
      return wrapped(b == 0 ? 0 : (a - remainder()) / b, dtype);
    case Op::Remainder:
      return wrapped(b == 0 ? 0 : remainder(), dtype);
    case Op::Fmod:
      return wrapped(b == 0 ? 0 : a % b, dtype);
    case Op::Minimum:
      return wrapped(std::min(a, b), dtype);
    case Op::Maximum:
      return wrapped(std::max(a, b), dtype);
    case Op::And:
      return wrapped(a & b, dtype);
    case Op::Or:
      return wrapped(a | b, dtype);
    case Op::Xor:
      return wrapped(a ^ b, dtype);
    case Op::Not:
      return wrapped(dtype == DType::Bool ? 1 - a : ~a, dtype);
    case Op::ShiftLeft:
      return wrapped(shifts_out ? 0 : a_bits << b_bits, dtype);
    case Op::ShiftRight:
      return wrapped(a >> (shifts_out ? 64 : b_bits), dtype);
    case Op::AddOverflows:
      return overflows(a + b);
    case Op::SubtractOverflows:
      return overflows(a - b);
    case Op::MultiplyOverflows:
      return overflows(a * b);
    default:
      return std::nullopt;
  }
}

template <class Float>
Folded fold_floats(Op op, Float a, Float b, DType dtype) {
  if (is_comparison(op)) return compare(op, a, b);
  // Which NaN comes out of arithmetic is the target's business.
  const auto unless_nan = [&](Float result) -> Folded {
    if (std::isnan(result)) return std::nullopt;
    return floating(result, dtype);
  };
  switch (op) {
    case Op::Add:
      return unless_nan(a + b);
    case Op::Subtract:
      return unless_nan(a - b);
    case Op::Multiply:
      return unless_nan(a * b);
    case Op::Divide:
      return unless_nan(a / b);
    case Op::Negate:
      return floating(-a, dtype);
    case Op::Abs:
      return floating(std::abs(a), dtype);
    case Op::MakeComplex:
      return floating({a, b}, dtype == DType::Float32 ? DType::Complex64 : DType::Complex128);
    default:
      return std::nullopt;
  }
}

Folded fold_literals(Op op, const Value& first, const Value& last) {
  const DType dtype = first.dtype();
  if (is_whole(dtype)) return fold_integers(op, *as_wide(first), *as_wide(last), dtype);
  const std::complex<double> a = number_of(first);
  const std::complex<double> b = number_of(last);
  if (dtype == DType::Float64) return fold_floats(op, a.real(), b.real(), dtype);
  if (dtype == DType::Float32) {
    return fold_floats(op, static_cast<float>(a.real()), static_cast<float>(b.real()), dtype);
  }
  switch (op) {
    case Op::Negate:
      return floating(-a, dtype);
    case Op::Real:
      return floating(a.real(), real_part(dtype));
    case Op::Imag:
      return floating(a.imag(), real_part(dtype));
    case Op::Equal:
      return boolean(a == b);
    case Op::NotEqual:
      return boolean(a != b);
    default:
      return std::nullopt;
  }
}

Folded fold_select(const Value& condition, const Value& then, const Value& otherwise) {
  if (const auto truth = as_boolean(condition)) return *truth ? then : otherwise;
  if (then == otherwise) return then;
  if (const auto arm = as_boolean(then))
    return *arm ? condition || otherwise : !condition && otherwise;
  if (const auto arm = as_boolean(otherwise)) return *arm ? !condition || then : condition && then;
  return std::nullopt;
}

Folded fold_logic(Op op, const Value& left, const Value& right) {
  if (left == right) return op == Op::Xor ? boolean(false) : left;
  const bool literal_first = is_literal(left);
  const auto truth = as_boolean(literal_first ? left : right);
  if (!truth) return std::nullopt;
  const Value& other = literal_first ? right : left;
  if (op == Op::Xor) return *truth ? !other : other;
  return *truth == (op == Op::And) ? other : boolean(*truth);
}

/// Whether `value` picks among literals, through at most `depth` levels of `Select`.
bool is_literal_choice(const Value& value, int depth) {
  if (is_literal(value)) return true;
  const Tasklet* select = as_tasklet(value, Op::Select);
  return select != nullptr && depth > 0 && is_literal_choice(select->operands[1], depth - 1) &&
         is_literal_choice(select->operands[2], depth - 1);
}

Folded fold_comparison(Op op, const Value& left, const Value& right) {
  if (is_whole(left.dtype()) && left == right) return compare(op, 0, 0);
  const Index* a = left.as<Index>();
  const Index* b = right.as<Index>();
  if (a != nullptr && b != nullptr && std::ranges::equal(a->expr.terms(), b->expr.terms())) {
    return compare(op, a->expr.constant_term(), b->expr.constant_term());
  }
  constexpr int kChoiceDepth = 4;
  if (is_literal(left) == is_literal(right)) return std::nullopt;
  const bool literal_first = is_literal(left);
  const Value& choice = literal_first ? right : left;
  if (!is_literal_choice(choice, kChoiceDepth)) return std::nullopt;
  const auto compared = [&](const Value& arm) {
    return literal_first ? apply(op, {left, arm}) : apply(op, {arm, right});
  };
  const Operands& arms = choice.as<Tasklet>()->operands;
  return apply(Op::Select, {arms[0], compared(arms[1]), compared(arms[2])});
}

bool is_real_one(const Value& value) {
  if (!is_float(value.dtype())) return as_wide(value) == 1;
  return is_literal(value) && number_of(value) == 1.0;
}

Folded cast_literal(const Value& literal, DType dtype) {
  if (const auto whole = as_wide(literal)) {
    if (is_whole(dtype)) return wrapped(*whole, dtype);
    // Going through `double` would round twice.
    const bool single = real_part(dtype) == DType::Float32;
    return floating(single ? static_cast<float>(*whole) : static_cast<double>(*whole), dtype);
  }
  const std::complex<double> number = number_of(literal);
  if (dtype == DType::Bool) return boolean(number != 0.0);
  if (!is_integer(dtype)) return floating(number, dtype);
  if (!(std::abs(number.real()) < 0x1p64)) return std::nullopt;
  const auto truncated = static_cast<Wide>(number.real());
  if (!exact_integers(dtype).contains({truncated, truncated})) return std::nullopt;
  return wrapped(truncated, dtype);
}

bool is_lossless(DType from, DType to) {
  if (is_whole(from)) return exact_integers(to).contains(exact_integers(from));
  if (is_whole(to) || (is_complex(from) && !is_complex(to))) return false;
  return size_in_bytes(real_part(from)) <= size_in_bytes(real_part(to));
}

}  // namespace

WideRange exact_integers(DType dtype) {
  if (dtype == DType::UInt64) return {0, (Wide{1} << 64) - 1};
  if (is_whole(dtype)) return {value_range(dtype).low, value_range(dtype).high};
  const DType part = real_part(dtype);
  const int digits = part == DType::Float16 ? 11 : part == DType::Float32 ? 24 : 53;
  return {-(Wide{1} << digits), Wide{1} << digits};
}

std::optional<Wide> as_wide(const Value& value) {
  if (const Index* whole = value.as<Index>()) return whole->expr.as_constant();
  const Constant* constant = value.as<Constant>();
  if (constant == nullptr || !is_whole(value.dtype())) return std::nullopt;
  if (value.dtype() == DType::UInt64) return static_cast<std::uint64_t>(constant->bits);
  return constant->bits;
}

std::optional<Value> fold(Op op, const Operands& operands) {
  if (op == Op::Select) return fold_select(operands[0], operands[1], operands[2]);
  const Value& first = operands.front();
  const Value& last = operands.back();
  if (std::ranges::all_of(operands, is_literal)) return fold_literals(op, first, last);
  if (is_comparison(op)) return fold_comparison(op, first, last);
  switch (op) {
    case Op::And:
    case Op::Or:
    case Op::Xor:
      if (first.dtype() == DType::Bool) return fold_logic(op, first, last);
      break;
    case Op::Not:
      if (const Tasklet* inner = as_tasklet(first, Op::Not)) return inner->operands[0];
      break;
    case Op::Real:
    case Op::Imag:
      if (const Tasklet* parts = as_tasklet(first, Op::MakeComplex)) {
        return parts->operands[op == Op::Real ? 0 : 1];
      }
      break;
    case Op::Multiply:
      if (is_real_one(first)) return last;
      if (is_real_one(last)) return first;
      break;
    default:
      break;
  }
  return std::nullopt;
}

std::optional<Value> fold_cast(const Value& value, DType dtype) {
  if (value.dtype() == dtype) return value;
  if (is_literal(value)) return cast_literal(value, dtype);
  const Tasklet* inner = as_tasklet(value, Op::Cast);
  if (inner == nullptr) return std::nullopt;
  const Value& source = inner->operands[0];
  if (!is_lossless(source.dtype(), value.dtype())) return std::nullopt;
  // An integer out of range wraps, but the same number as a float need not.
  const bool through_float = is_integer(source.dtype()) && !is_whole(value.dtype());
  if (through_float && is_integer(dtype) && !is_lossless(source.dtype(), dtype))
    return std::nullopt;
  return cast(source, dtype);
}

std::optional<Value> fold_bitcast(const Value& value, DType dtype) {
  if (value.dtype() == dtype) return value;
  if (const Tasklet* inner = as_tasklet(value, Op::Bitcast))
    return bitcast(inner->operands[0], dtype);
  const auto whole = as_wide(value);
  if (!whole) return std::nullopt;
  if (is_integer(dtype)) return wrapped(*whole, dtype);
  if (dtype == DType::Float64) {
    const auto number = std::bit_cast<double>(static_cast<std::uint64_t>(*whole));
    // A target may spell a NaN literal without its payload.
    if (!std::isnan(number)) return floating(number, dtype);
  }
  return std::nullopt;
}

}  // namespace levada::ir
