#include "array/power.hpp"

#include <limits>

#include "array/complex_math.hpp"
#include "array/promotion.hpp"
#include "array/ufunc_table.hpp"
#include "support/error.hpp"

namespace levada::array {
namespace {

std::optional<double> real_literal(const Value& value) {
  if (is_complex(value.dtype())) return std::nullopt;
  const Value number = cast(value, DType::Float64);
  const auto* literal = number.as<ir::Constant>();
  return literal != nullptr ? std::optional(literal->number.real()) : std::nullopt;
}

Value times(const Value& x, const Value& y) { return ir::apply(Op::Multiply, {x, y}); }

Value if_equal(const Value& x, double number, const Value& yes, const Value& no) {
  return ir::apply(Op::Select, {ir::apply(Op::Equal, {x, constant(number, x.dtype())}), yes, no});
}

/// C's `pow(x, 0.5)`, at the price of a square root.
Value half_power(const Value& x) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  return if_equal(x, -kInfinity, constant(kInfinity, x.dtype()),
                  ir::apply(Op::Abs, {ir::apply(Op::Sqrt, {x})}));
}

/// The powers of distances that laws of force have, within 4 ulp and with no overflow on the way.
std::optional<Value> odd_half_power(const Value& x, double exponent) {
  const Value one = constant(1, x.dtype());
  const Value size = ir::apply(Op::Abs, {x});
  if (exponent == -0.5) return ir::apply(Op::Divide, {one, half_power(x)});
  if (exponent == 1.5) return times(size, half_power(x));
  if (exponent == 2.5) return times(times(x, x), half_power(x));
  if (exponent != -1.5) return std::nullopt;
  return ir::apply(Op::Divide, {ir::apply(Op::Divide, {one, size}), half_power(x)});
}

}  // namespace

std::optional<std::string_view> operator_shortcut(const Operand& base, const Operand& exponent) {
  const auto* weak = std::get_if<Weak>(&exponent);
  if (!std::holds_alternative<View>(base) || weak == nullptr) return std::nullopt;
  if (!is_integer(weak->value.dtype())) return std::nullopt;
  const std::optional<double> literal = real_literal(weak->value);
  if (!literal && dtype_of(base) == DType::Bool) {
    throw Refusal(
        "the dtype of a bool array raised to a Python int depends on that int's value; convert the "
        "array with astype first");
  }
  if (literal == 2) return "square";
  if (literal == -1 && is_inexact(dtype_of(base))) return "reciprocal";
  return std::nullopt;
}

bool half_means_root(const Operand& base, const Operand& exponent, DType dtype, bool is_operator) {
  const auto* exponents = std::get_if<View>(&exponent);
  if (exponents != nullptr && exponents->rank() > 0) return false;
  if (!is_inexact(dtype_of(exponent))) return false;
  if (is_operator) {
    const bool on_array = std::holds_alternative<View>(base);
    if (!on_array && exponents == nullptr) return false;
    if (on_array && std::holds_alternative<Weak>(exponent) && is_float(dtype_of(exponent))) {
      return true;
    }
  }
  return dtype == DType::Float32 || dtype == DType::Float64;
}

Value power(const Value& base, const Value& exponent, bool half_is_root) {
  const DType dtype = base.dtype();
  const std::optional<double> literal = real_literal(exponent);
  if (literal == 0) return constant(1, dtype);
  if (literal == 1) return base;
  if (literal == 2) return times(base, base);
  if (literal == 3) return times(times(base, base), base);
  if (literal == 4) return times(times(base, base), times(base, base));
  if (literal == -1 && is_float(dtype)) return ir::apply(Op::Divide, {constant(1, dtype), base});
  if (literal == 0.5 && !half_is_root) return half_power(base);
  if (const auto root =
          literal && is_float(dtype) ? odd_half_power(base, *literal) : std::nullopt) {
    return *root;
  }
  const Value general = ir::apply(Op::Power, {base, exponent});
  if (!half_is_root) return general;
  const Value root =
      is_complex(base.dtype()) ? formulas::complex_sqrt(base) : ir::apply(Op::Sqrt, {base});
  return if_equal(exponent, 0.5, root, general);
}

}  // namespace levada::array
