#include "array/complex_math.hpp"

#include <cmath>
#include <numbers>

namespace levada::array::formulas {
namespace {

using std::numbers::ln2;
using std::numbers::log10e;
using std::numbers::log2e;

/// An exponential that would overflow by itself is applied in up to three factors, since its
/// product with a sine may not.
class Exponent {
 public:
  explicit Exponent(X x)
      : x_(x),
        step_(x.dtype() == DType::Float32 ? 88 : 709),
        once_(of(Op::Less, like(x, step_), x)),
        twice_(of(Op::Less, like(x, 2 * step_), x)) {}

  X is_large() const { return once_; }
  Value reduced() const {
    return x_ - choose(twice_, like(x_, 2 * step_), choose(once_, like(x_, step_), like(x_, 0)));
  }
  /// `part` times the whole exponential, where `size` is that of the reduced exponent.
  Value times(X part, X size) const { return part * factor(once_) * size * factor(twice_); }

 private:
  Value factor(X test) const { return choose(test, like(x_, std::exp(step_)), like(x_, 1)); }

  Value x_;
  double step_;
  Value once_;
  Value twice_;
};

Value with_sign_of(X size, X sign) { return of(Op::CopySign, size, sign); }

/// Products with the hyperbolic sine and cosine of a real number, from one call of `expm1`.
class Hyperbolic {
 public:
  explicit Hyperbolic(X x)
      : x_(x), exponent_(of(Op::Abs, x)), excess_(of(Op::Expm1, exponent_.reduced())) {}

  Value sinh_times(X part) const {
    const Value signed_part = part * with_sign_of(like(x_, 1), x_);
    return times(signed_part, (excess_ + ratio()) * like(x_, 0.5));
  }
  Value cosh_times(X part) const {
    return times(part, like(x_, 1) + excess_ * ratio() * like(x_, 0.5));
  }

 private:
  Value ratio() const { return excess_ / (excess_ + like(x_, 1)); }
  Value times(X part, X usual) const {
    const Value large = (excess_ + like(x_, 1)) * like(x_, 0.5);
    return exponent_.times(part, choose(exponent_.is_large(), large, usual));
  }

  Value x_;
  Exponent exponent_;
  Value excess_;
};

Value times_i(X z) { return complex(-im(z), re(z)); }
/// An infinite size or a zero one needs no angle.
Value has_no_angle(X z) { return is_inf(re(z)) && !is_finite(im(z)); }

}  // namespace

Value complex_exp(X z) {
  const Exponent exponent(re(z));
  const Value size = of(Op::Exp, exponent.reduced());
  const Value is_real = is_zero(im(z)) || (has_no_angle(z) && is_negative(re(z)));
  return complex(choose(has_no_angle(z), size, exponent.times(of(Op::Cos, im(z)), size)),
                 choose(is_real, with_sign_of(like(size, 0), im(z)),
                        exponent.times(of(Op::Sin, im(z)), size)));
}

Value complex_exp2(X z) { return complex_exp(scaled(z, ln2)); }
Value complex_log2(X z) { return scaled(of(Op::Log, z), log2e); }
Value complex_log10(X z) { return scaled(of(Op::Log, z), log10e); }
Value complex_log1p(X z) {
  const Value real = re(z) + like(re(z), 1);
  return complex(of(Op::Log, of(Op::Hypot, real, im(z))), of(Op::Atan2, im(z), real));
}
Value complex_expm1(X z) {
  const Value two = like(re(z), 2);
  const Value sine = of(Op::Sin, im(z) / two);
  return complex(of(Op::Expm1, re(z)) * of(Op::Cos, im(z)) - two * sine * sine,
                 of(Op::Exp, re(z)) * of(Op::Sin, im(z)));
}

Value complex_cosh(X z) {
  const Value x = re(z);
  const Value y = im(z);
  const Hyperbolic of_x(x);
  const Value imaginary =
      choose(is_zero(y), y * with_sign_of(like(x, 1), x),
             choose(is_zero(x) && !is_finite(y), like(x, 0), of_x.sinh_times(of(Op::Sin, y))));
  return complex(choose(has_no_angle(z), like(x, kInfinity), of_x.cosh_times(of(Op::Cos, y))),
                 imaginary);
}

Value complex_sinh(X z) {
  const Value x = re(z);
  const Value y = im(z);
  const Hyperbolic of_x(x);
  const Value keeps_size = (is_zero(x) || is_inf(x)) && !is_finite(y);
  return complex(choose(keeps_size, of(Op::Abs, x), of_x.sinh_times(of(Op::Cos, y))),
                 choose(is_zero(y), y, of_x.cosh_times(of(Op::Sin, y))));
}

Value complex_cos(X z) { return complex_cosh(times_i(z)); }

Value complex_sin(X z) {
  const Value mirrored = complex_sinh(complex(im(z), re(z)));
  return complex(im(mirrored), re(mirrored));
}

Value complex_sqrt(X z) {
  const Value x = re(z);
  const Value y = im(z);
  // Scaled by a square, so that the sum neither overflows nor is subnormal.
  const bool is_single = x.dtype() == DType::Float32;
  const double edge = is_single ? 0x1p100 : 0x1p900;
  const double step = is_single ? 0x1p20 : 0x1p50;
  const Value span = of(Op::Abs, x) + of(Op::Abs, y);
  const auto by_span = [&](double factor) {
    return choose(of(Op::Less, like(x, edge), span), like(x, factor),
                  choose(of(Op::Less, span, like(x, 1 / edge)), like(x, 1 / factor), like(x, 1)));
  };
  const Value scale = by_span(1 / (step * step));
  const Value size = of(Op::Abs, complex(x * scale, y * scale));
  const Value major = of(Op::Sqrt, (of(Op::Abs, x * scale) + size) * like(x, 0.5)) * by_span(step);
  const Value minor = choose(is_zero(major), major, of(Op::Abs, y) / (major + major));
  return complex(choose(is_inf(y), like(x, kInfinity), choose(is_negative(x), minor, major)),
                 choose(is_inf(y), y, with_sign_of(choose(is_negative(x), major, minor), y)));
}

}  // namespace levada::array::formulas
