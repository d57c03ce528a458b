#include "array/promotion.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "support/error.hpp"
#include "support/overloaded.hpp"

namespace levada::array {
namespace {

enum class Kind { Bool, Integer, Float, Complex };

Kind kind_of(DType dtype) {
  if (is_complex(dtype)) return Kind::Complex;
  if (is_float(dtype)) return Kind::Float;
  return is_integer(dtype) ? Kind::Integer : Kind::Bool;
}

ir::Failure out_of_bounds(const Value& number, DType dtype) {
  return {"OverflowError",
          fmt::format("Python integer {{}} out of bounds for {}", name(dtype)),
          {number}};
}

Value float_to_integer(Builder& builder, const Value& value, DType dtype) {
  const auto constant = [](double number) { return ir::floating(number, DType::Float64); };
  const Value number = builder.let(cast(value, DType::Float64));
  builder.check(ir::apply(Op::Equal, {number, number}),
                {"ValueError", "cannot convert float NaN to integer", {}});
  const double limit = std::ldexp(1.0, 8 * size_in_bytes(dtype) - (is_signed(dtype) ? 1 : 0));
  const Value whole = ir::apply(Op::Trunc, {number});
  builder.check(ir::apply(Op::LessEqual, {constant(is_signed(dtype) ? -limit : 0.0), whole}) &&
                    ir::apply(Op::Less, {whole, constant(limit)}),
                out_of_bounds(whole, dtype));
  return cast(number, dtype);
}

Value narrow_integer(Builder& builder, const Value& value, DType dtype) {
  if (casts_safely(value.dtype(), dtype)) return cast(value, dtype);
  const sym::Interval range = value_range(dtype);
  if (value.dtype() == DType::UInt64) {
    builder.check(ir::apply(Op::LessEqual, {value, ir::integer(range.high, DType::UInt64)}),
                  out_of_bounds(value, dtype));
    return cast(value, dtype);
  }
  const Expr number = builder.let_index(value);
  Value inside = ir::less_equal(range.low, number);
  if (dtype != DType::UInt64) inside = inside && ir::less_equal(number, range.high);
  builder.check(inside, out_of_bounds(ir::index(number), dtype));
  return cast(ir::index(number), dtype);
}

}  // namespace

DType dtype_of(const Operand& operand) {
  return match(
      operand, [](const Weak& weak) { return weak.value.dtype(); },
      [](const auto& typed) { return typed.dtype(); });
}

bool is_inexact(DType dtype) { return kind_of(dtype) >= Kind::Float; }

DType working_type(DType dtype) { return dtype == DType::Float16 ? DType::Float32 : dtype; }

bool casts_safely(DType from, DType to) {
  if (from == to || from == DType::Bool) return true;
  if (!casts_within_kind(from, to)) return false;
  const int have = size_in_bytes(real_part(from));
  const int room = size_in_bytes(real_part(to));
  if (is_inexact(from)) return have <= room;
  return have < room || (is_inexact(to) && room == 8);
}

bool casts_within_kind(DType from, DType to) {
  return kind_of(from) <= kind_of(to) && !(is_signed(from) && is_unsigned(to));
}

bool casts_within_kind(const Operand& from, DType to) {
  return std::holds_alternative<Weak>(from) ? kind_of(dtype_of(from)) <= kind_of(to)
                                            : casts_within_kind(dtype_of(from), to);
}

bool can_hold(DType dtype, const std::vector<Operand>& operands) {
  Kind strong = Kind::Bool;
  for (const Operand& operand : operands) {
    if (!std::holds_alternative<Weak>(operand))
      strong = std::max(strong, kind_of(dtype_of(operand)));
  }
  return std::ranges::all_of(operands, [&](const Operand& operand) {
    const DType own = dtype_of(operand);
    const bool adapts =
        std::holds_alternative<Weak>(operand) && (kind_of(own) <= strong || strong == Kind::Float);
    return adapts ? kind_of(own) <= kind_of(dtype) : casts_safely(own, dtype);
  });
}

DType result_type(const std::vector<Operand>& operands) {
  for (const DType dtype : kDTypes) {
    if (can_hold(dtype, operands)) return dtype;
  }
  throw InternalError("a reference has no place in arithmetic");
}

Value convert(Builder& builder, const Scalar& scalar, DType dtype) {
  const auto* weak = std::get_if<Weak>(&scalar);
  Value value = weak != nullptr ? weak->value : std::get<Value>(scalar);
  if (value.dtype() == dtype || dtype == DType::Bool) return cast(value, dtype);
  if (is_complex(value.dtype()) && !is_complex(dtype)) {
    if (weak != nullptr) {
      builder.fail({"TypeError",
                    fmt::format("{}() argument must be a string or a real number, not 'complex'",
                                is_float(dtype) ? "float" : "int"),
                    {}});
    }
    value = ir::apply(Op::Real, {value});
  }
  if (is_inexact(dtype)) {
    // A Python int becomes a Python float on the way, and so is rounded twice.
    if (weak != nullptr && is_integer(value.dtype())) value = cast(value, DType::Float64);
    return cast(value, dtype);
  }
  // NumPy's own scalars wrap into unsigned arrays, but not into signed ones.
  if (weak == nullptr && is_unsigned(dtype)) return cast(value, dtype);
  return is_float(value.dtype()) ? float_to_integer(builder, value, dtype)
                                 : narrow_integer(builder, value, dtype);
}

}  // namespace levada::array
