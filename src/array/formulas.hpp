#pragma once

#include <limits>

#include "array/operand.hpp"
#include "array/promotion.hpp"
#include "array/ufunc_table.hpp"

// A notation for the formulas of elementwise functions.
namespace levada::array::formulas {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

using X = const Value&;
inline Value of(Op op, X x) { return ir::apply(op, {x}); }
inline Value of(Op op, X x, X y) { return ir::apply(op, {x, y}); }
inline Value like(X x, double number) { return constant(number, x.dtype()); }
inline Value operator+(X x, X y) { return of(Op::Add, x, y); }
inline Value operator-(X x, X y) { return of(Op::Subtract, x, y); }
inline Value operator*(X x, X y) { return of(Op::Multiply, x, y); }
inline Value operator/(X x, X y) { return of(Op::Divide, x, y); }
inline Value operator-(X x) { return of(Op::Negate, x); }
inline Value choose(X test, X yes, X no) { return ir::apply(Op::Select, {test, yes, no}); }
inline Value is_zero(X x) { return of(Op::Equal, x, like(x, 0)); }
inline Value is_negative(X x) { return of(Op::Less, x, like(x, 0)); }
inline Value re(X z) { return of(Op::Real, z); }
inline Value im(X z) { return of(Op::Imag, z); }
inline Value complex(X real, X imaginary) { return of(Op::MakeComplex, real, imaginary); }
inline Value scaled(X z, double factor) {
  const Value scale = constant(factor, real_part(z.dtype()));
  return complex(re(z) * scale, im(z) * scale);
}

inline Value is_inf(X x) {
  if (is_complex(x.dtype())) return is_inf(re(x)) || is_inf(im(x));
  return is_float(x.dtype()) ? of(Op::Equal, of(Op::Abs, x), like(x, kInfinity))
                             : ir::boolean(false);
}

inline Value is_finite(X x) {
  if (is_complex(x.dtype())) return is_finite(re(x)) && is_finite(im(x));
  return is_float(x.dtype()) ? of(Op::Less, of(Op::Abs, x), like(x, kInfinity)) : ir::boolean(true);
}

}  // namespace levada::array::formulas
