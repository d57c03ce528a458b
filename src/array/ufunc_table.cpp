#include "array/ufunc_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "array/complex_math.hpp"
#include "array/promotion.hpp"
#include "support/error.hpp"

namespace levada::array {
namespace {

using namespace formulas;
using std::numbers::ln2;
using std::numbers::log2e;
using std::numbers::pi;
// Ways to make a table entry from an operation.

template <Op op>
Value plain(const Values& x) {
  return ir::apply(op, x);
}
template <Op op, Op on_bool>
Value arithmetic(const Values& x) {
  return ir::apply(x[0].dtype() == DType::Bool ? on_bool : op, x);
}
template <Op op>
Value rounding(const Values& x) {
  if (is_complex(x[0].dtype())) return complex(of(op, re(x[0])), of(op, im(x[0])));
  return is_float(x[0].dtype()) ? of(op, x[0]) : x[0];
}
template <Op op, Value (*on_complex)(X)>
Value real_or(const Values& x) {
  return is_complex(x[0].dtype()) ? on_complex(x[0]) : of(op, x[0]);
}
template <Value (*formula)(X)>
Value unary(const Values& x) {
  return formula(x[0]);
}

/// Takes an `Int64` beside a `UInt64` too.
template <Op op, bool swapped = false>
Value comparison(const Values& operands) {
  X x = operands[swapped ? 1 : 0];
  X y = operands[swapped ? 0 : 1];
  if (x.dtype() == y.dtype()) return of(op, x, y);
  const bool x_is_signed = is_signed(x.dtype());
  const Value negative = is_negative(x_is_signed ? x : y);
  const Value as_unsigned = of(op, cast(x, DType::UInt64), cast(y, DType::UInt64));
  const bool true_if_negative = op == Op::NotEqual || (op != Op::Equal && x_is_signed);
  return true_if_negative ? negative || as_unsigned : !negative && as_unsigned;
}

// Formulas.

Value sign(X x) {
  if (!is_complex(x.dtype())) {
    return choose(of(Op::Less, like(x, 0), x), like(x, 1),
                  choose(is_negative(x), like(x, -1), choose(is_nan(x), x, like(x, 0))));
  }
  const Value size = of(Op::Abs, x);
  const Value zero = like(size, 0);
  const Value nan = like(size, kNan);
  const Value along_real = choose(is_inf(im(x)), complex(nan, nan), complex(sign(re(x)), zero));
  const Value at_infinity = choose(is_inf(re(x)), along_real, complex(zero, sign(im(x))));
  return choose(is_inf(size), at_infinity,
                choose(is_zero(size), like(x, 0), complex(re(x) / size, im(x) / size)));
}

Value reciprocal(X x) {
  if (is_integer(x.dtype())) return cast(reciprocal(cast(x, DType::Float64)), x.dtype());
  if (is_float(x.dtype())) return like(x, 1) / x;
  // Smith's method, without the special case that division has for zero.
  const Value wide = of(Op::LessEqual, of(Op::Abs, im(x)), of(Op::Abs, re(x)));
  const Value large = choose(wide, re(x), im(x));
  const Value small = choose(wide, im(x), re(x));
  const Value ratio = small / large;
  const Value one = like(ratio, 1);
  const Value divisor = large + small * ratio;
  return complex(choose(wide, one, ratio) / divisor, -choose(wide, ratio, one) / divisor);
}

Value bitwise_count(X x) {
  const auto word = [](std::int64_t bits) { return ir::integer(bits, DType::UInt64); };
  Value counts = cast(is_signed(x.dtype()) ? of(Op::Abs, cast(x, DType::Int64)) : x, DType::UInt64);
  // Neighbouring fields add up into fields twice as wide, and a product then sums the bytes.
  int width = 1;
  for (const std::int64_t mask : {0x5555555555555555, 0x3333333333333333, 0x0f0f0f0f0f0f0f0f}) {
    counts = of(Op::And, counts, word(mask)) +
             of(Op::And, of(Op::ShiftRight, counts, word(width)), word(mask));
    width *= 2;
  }
  return of(Op::ShiftRight, counts * word(0x0101010101010101), word(56));
}

Value lcm(const Values& x) {
  const auto magnitude = [](X n) {
    return cast(is_signed(n.dtype()) ? of(Op::Abs, cast(n, DType::Int64)) : n, DType::UInt64);
  };
  const Value first = magnitude(x[0]);
  const Value second = magnitude(x[1]);
  return of(Op::FloorDivide, first, of(Op::Gcd, first, second)) * second;
}

// Powers of two. Every float is exact as a `Float64`, so these work on its bits.

constexpr int kFractionBits = 52;
constexpr int kExponentBias = 1023;

Value two_to(X exponent) {
  return bitcast(of(Op::ShiftLeft, exponent + ir::index(kExponentBias), ir::index(kFractionBits)),
                 DType::Float64);
}

/// What `frexp` gives, as a `Float64` and an `Int64`.
std::pair<Value, Value> split_exponent(X number) {
  const Value x = cast(number, DType::Float64);
  const Value is_subnormal = of(Op::Less, of(Op::Abs, x), like(x, 0x1p-1022));
  const Value bits = bitcast(x * choose(is_subnormal, like(x, 0x1p64), like(x, 1)), DType::Int64);
  const Value field = of(Op::And, bits, ir::index(std::int64_t{0x7ff} << kFractionBits));
  const Value half = bitcast(like(x, 0.5), DType::Int64);
  const Value exponent = of(Op::ShiftRight, field - half, ir::index(kFractionBits)) -
                         choose(is_subnormal, ir::index(64), ir::index(0));
  const Value is_ordinary = is_finite(x) && !is_zero(x);
  return {choose(is_ordinary, bitcast(bits - field + half, DType::Float64), x),
          choose(is_ordinary, exponent, ir::index(0))};
}
Value frexp_fraction(X x) { return split_exponent(x).first; }
Value frexp_exponent(X x) { return split_exponent(x).second; }

Value ldexp(const Values& x) {
  const auto within = [](X n, int limit) {
    return of(Op::Minimum, of(Op::Maximum, n, ir::index(-limit)), ir::index(limit));
  };
  const auto [fraction, own] = split_exponent(x[0]);
  const Value exponent = within(own + within(cast(x[1], DType::Int64), 2200), 1100);
  const Value half = of(Op::ShiftRight, exponent, ir::index(1));
  // The first product is exact, so the result is rounded once.
  return fraction * two_to(half) * two_to(exponent - half);
}

Value modf_fraction(X x) {
  return of(Op::CopySign, choose(is_inf(x), like(x, 0), x - of(Op::Trunc, x)), x);
}

// People round these two to count digits or cells, and glibc's miss the whole answers by an ulp.

Value cube_root(X x) {
  const Value root = of(Op::Cbrt, x);
  const Value whole = of(Op::Rint, root);
  return choose(of(Op::Equal, whole * whole * whole, x), whole, root);
}

Value decimal_log(X x) {
  if (is_complex(x.dtype())) return complex_log10(x);
  const Value log = of(Op::Log10, cast(x, DType::Float64));
  const Value whole = of(Op::Rint, log);
  const Value middle = (log + whole) * like(log, 0.5);
  const Value are_neighbors = of(Op::Equal, middle, log) || of(Op::Equal, middle, whole);
  return cast(choose(are_neighbors, whole, log), x.dtype());
}

/// The power for the exponent `low - high`, which is not positive and is taken unrounded. It is
/// within 1 ulp of a `Float64`, which the vector `exp` is not.
Value small_power(X low, X high, bool base_two) {
  constexpr int kDegree = 13;
  constexpr double kLn2High = 0x1.62e42feep-1;
  constexpr double kLn2Low = 0x1.a39ef35793c76p-33;
  const auto number = [&](double value) { return like(low, value); };
  const Value difference = low - high;
  const Value taken = low - difference;
  const Value is_tiny = of(Op::Less, difference, number(-1100));
  const Value x = choose(is_tiny, number(-1100), difference);
  const Value lost = choose(is_tiny, number(0), (low - (difference + taken)) + (taken - high));
  const Value twos = of(Op::Rint, base_two ? x : x * number(log2e));
  const Value rest = base_two ? (x - twos + lost) * number(ln2)
                              : x - twos * number(kLn2High) + (lost - twos * number(kLn2Low));
  Value series = number(0);
  for (int n = kDegree; n >= 0; --n)
    series = ir::apply(Op::MultiplyAdd, {series, rest, number(1 / std::tgamma(n + 1))});
  const Value count = cast(cast(twos, DType::Int32), DType::Int64);
  const Value half = of(Op::ShiftRight, count, ir::index(1));
  return series * two_to(half) * two_to(count - half);
}

template <bool base_two>
Value log_of_sum(const Values& operands) {
  const Value x = cast(operands[0], DType::Float64);
  const Value y = cast(operands[1], DType::Float64);
  const Value ratio = small_power(of(Op::Minimum, x, y), of(Op::Maximum, x, y), base_two);
  const Value sum = like(ratio, 1) + ratio;
  const Value lost = ratio - (sum - like(ratio, 1));
  const Value gain =
      base_two ? of(Op::Log2, sum) + lost / sum * like(ratio, log2e) : of(Op::Log1p, ratio);
  // Equal infinities have no difference.
  return cast(choose(of(Op::Equal, x, y), x + like(ratio, base_two ? 1 : ln2),
                     of(Op::Maximum, x, y) + gain),
              operands[0].dtype());
}

template <Op extreme>
Value ignoring_nan(const Values& x) {
  if (!is_inexact(x[0].dtype())) return ir::apply(extreme, x);
  const Value first_wins =
      extreme == Op::Minimum ? of(Op::LessEqual, x[0], x[1]) : of(Op::LessEqual, x[1], x[0]);
  return choose(first_wins || is_nan(x[1]), x[0], x[1]);
}

Value heaviside(const Values& x) {
  return choose(is_zero(x[0]), x[1], choose(is_negative(x[0]), like(x[0], 0), sign(x[0])));
}
Value clip(const Values& x) { return of(Op::Minimum, of(Op::Maximum, x[0], x[1]), x[2]); }
Value absolute(X x) { return x.dtype() == DType::Bool ? x : of(Op::Abs, x); }
Value positive(X x) { return x; }
Value square(X x) { return x * x; }
Value conjugate(X x) { return is_complex(x.dtype()) ? complex(re(x), -im(x)) : x; }
Value sign_bit(X x) { return is_negative(of(Op::CopySign, like(x, 1), x)); }
Value to_radians(X x) { return x * (like(x, pi) / like(x, 180)); }
Value to_degrees(X x) { return x * (like(x, 180) / like(x, pi)); }
Value spacing(X x) {
  return of(Op::NextAfter, x, choose(is_negative(x), like(x, -kInfinity), like(x, kInfinity))) - x;
}

constexpr unsigned kFloats = kNarrowFloats | kDouble;
constexpr unsigned kInexact = kFloats | kNarrowComplex | kDoubleComplex;
constexpr unsigned kReals = kIntegers | kFloats;
constexpr unsigned kNumbers = kIntegers | kInexact;
constexpr unsigned kAll = kBool | kNumbers;

constexpr Ufunc kUfuncs[] = {
    {"add", 2, kAll, arithmetic<Op::Add, Op::Or>},
    {"subtract", 2, kNumbers | kRejectsBool, plain<Op::Subtract>},
    {"multiply", 2, kAll, arithmetic<Op::Multiply, Op::And>},
    {"divide", 2, kInexact | kIntegersToDouble, plain<Op::Divide>},
    {"floor_divide", 2, kReals, plain<Op::FloorDivide>},
    {"remainder", 2, kReals, plain<Op::Remainder>},
    {"fmod", 2, kReals, plain<Op::Fmod>},
    {"power", 2, kNumbers, plain<Op::Power>},
    {"float_power", 2, kDouble | kDoubleComplex, plain<Op::Power>},
    {"negative", 1, kNumbers | kRejectsBool, plain<Op::Negate>},
    {"positive", 1, kNumbers | kRejectsBool, unary<positive>},
    {"absolute", 1, kAll, unary<absolute>, Yields::RealPart},
    {"fabs", 1, kFloats, plain<Op::Abs>},
    {"sign", 1, kNumbers | kRejectsBool, unary<sign>},
    {"heaviside", 2, kFloats, heaviside},
    {"conjugate", 1, kNumbers, unary<conjugate>},
    {"square", 1, kNumbers, unary<square>},
    {"reciprocal", 1, kNumbers, unary<reciprocal>},
    {"sqrt", 1, kInexact, real_or<Op::Sqrt, complex_sqrt>},
    {"gcd", 2, kIntegers | kRejectsBool, plain<Op::Gcd>},
    {"lcm", 2, kIntegers | kRejectsBool, lcm},
    {"cbrt", 1, kFloats, unary<cube_root>},

    {"equal", 2, kAll | kComparison, comparison<Op::Equal>, Yields::Bool},
    {"not_equal", 2, kAll | kComparison, comparison<Op::NotEqual>, Yields::Bool},
    {"less", 2, kAll | kComparison, comparison<Op::Less>, Yields::Bool},
    {"less_equal", 2, kAll | kComparison, comparison<Op::LessEqual>, Yields::Bool},
    {"greater", 2, kAll | kComparison, comparison<Op::Less, true>, Yields::Bool},
    {"greater_equal", 2, kAll | kComparison, comparison<Op::LessEqual, true>, Yields::Bool},
    {"minimum", 2, kAll, plain<Op::Minimum>},
    {"maximum", 2, kAll, plain<Op::Maximum>},
    {"fmin", 2, kAll, ignoring_nan<Op::Minimum>},
    {"fmax", 2, kAll, ignoring_nan<Op::Maximum>},
    {"clip", 3, kAll, clip},
    {"where", 3, kAll, plain<Op::Select>},

    {"logical_and", 2, kBool | kTakesTruth, plain<Op::And>},
    {"logical_or", 2, kBool | kTakesTruth, plain<Op::Or>},
    {"logical_xor", 2, kBool | kTakesTruth, plain<Op::Xor>},
    {"logical_not", 1, kBool | kTakesTruth, plain<Op::Not>},
    {"bitwise_and", 2, kBool | kIntegers, plain<Op::And>},
    {"bitwise_or", 2, kBool | kIntegers, plain<Op::Or>},
    {"bitwise_xor", 2, kBool | kIntegers, plain<Op::Xor>},
    {"invert", 1, kBool | kIntegers, plain<Op::Not>},
    {"left_shift", 2, kIntegers, plain<Op::ShiftLeft>},
    {"right_shift", 2, kIntegers, plain<Op::ShiftRight>},
    {"bitwise_count", 1, kIntegers, unary<bitwise_count>, Yields::Count},

    {"exp", 1, kInexact, real_or<Op::Exp, complex_exp>},
    {"exp2", 1, kInexact, real_or<Op::Exp2, complex_exp2>},
    {"expm1", 1, kInexact, real_or<Op::Expm1, complex_expm1>},
    {"log", 1, kInexact, plain<Op::Log>},
    {"log2", 1, kInexact, real_or<Op::Log2, complex_log2>},
    {"log10", 1, kInexact, unary<decimal_log>},
    {"log1p", 1, kInexact, real_or<Op::Log1p, complex_log1p>},
    {"logaddexp", 2, kFloats, log_of_sum<false>},
    {"logaddexp2", 2, kFloats, log_of_sum<true>},

    {"sin", 1, kInexact, real_or<Op::Sin, complex_sin>},
    {"cos", 1, kInexact, real_or<Op::Cos, complex_cos>},
    {"tan", 1, kInexact, plain<Op::Tan>},
    {"arcsin", 1, kInexact, plain<Op::Asin>},
    {"arccos", 1, kInexact, plain<Op::Acos>},
    {"arctan", 1, kInexact, plain<Op::Atan>},
    {"sinh", 1, kInexact, real_or<Op::Sinh, complex_sinh>},
    {"cosh", 1, kInexact, real_or<Op::Cosh, complex_cosh>},
    {"tanh", 1, kInexact, plain<Op::Tanh>},
    {"arcsinh", 1, kInexact, plain<Op::Asinh>},
    {"arccosh", 1, kInexact, plain<Op::Acosh>},
    {"arctanh", 1, kInexact, plain<Op::Atanh>},
    {"arctan2", 2, kFloats, plain<Op::Atan2>},
    {"hypot", 2, kFloats, plain<Op::Hypot>},
    {"deg2rad", 1, kFloats, unary<to_radians>},
    {"radians", 1, kFloats, unary<to_radians>},
    {"rad2deg", 1, kFloats, unary<to_degrees>},
    {"degrees", 1, kFloats, unary<to_degrees>},

    {"floor", 1, kBool | kReals, rounding<Op::Floor>},
    {"ceil", 1, kBool | kReals, rounding<Op::Ceil>},
    {"trunc", 1, kBool | kReals, rounding<Op::Trunc>},
    {"rint", 1, kInexact, rounding<Op::Rint>},
    {"isnan", 1, kAll, unary<is_nan>, Yields::Bool},
    {"isinf", 1, kAll, unary<is_inf>, Yields::Bool},
    {"isfinite", 1, kAll, unary<is_finite>, Yields::Bool},
    {"signbit", 1, kFloats, unary<sign_bit>, Yields::Bool},
    {"copysign", 2, kFloats, plain<Op::CopySign>},
    {"nextafter", 2, kFloats | kStepsByUlp, plain<Op::NextAfter>},
    {"spacing", 1, kFloats | kStepsByUlp, unary<spacing>},
    {"ldexp", 2, kFloats | kTakesExponent, ldexp},

    // Each result of the ufuncs that have two.
    {"frexp[0]", 1, kFloats, unary<frexp_fraction>},
    {"frexp[1]", 1, kFloats, unary<frexp_exponent>, Yields::Exponent},
    {"modf[0]", 1, kFloats, unary<modf_fraction>},
    {"modf[1]", 1, kFloats, plain<Op::Trunc>},
    {"divmod[0]", 2, kReals, plain<Op::FloorDivide>},
    {"divmod[1]", 2, kReals, plain<Op::Remainder>},
};

}  // namespace

bool Ufunc::has_loop(DType dtype) const {
  if (is_complex(dtype)) return has(dtype == DType::Complex128 ? kDoubleComplex : kNarrowComplex);
  if (is_float(dtype)) return has(dtype == DType::Float64 ? kDouble : kNarrowFloats);
  return has(is_integer(dtype) ? kIntegers : kBool);
}

DType Ufunc::result(DType dtype) const {
  if (yields == Yields::Bool) return DType::Bool;
  if (yields == Yields::Count) return DType::UInt8;
  if (yields == Yields::Exponent) return DType::Int32;
  return yields == Yields::RealPart ? real_part(dtype) : dtype;
}

std::span<const Ufunc> ufuncs() { return kUfuncs; }

const Ufunc& ufunc_named(std::string_view name) {
  const auto* found = std::ranges::find(kUfuncs, name, &Ufunc::name);
  if (found == std::end(kUfuncs)) throw Refusal(fmt::format("np.{} is not supported", name));
  return *found;
}

Value constant(double number, DType dtype) {
  return is_inexact(dtype) ? ir::floating(number, dtype)
                           : ir::integer(static_cast<std::int64_t>(number), dtype);
}

Value is_nan(const Value& x) {
  return is_inexact(x.dtype()) ? of(Op::NotEqual, x, x) : ir::boolean(false);
}

}  // namespace levada::array
