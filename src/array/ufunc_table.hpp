#pragma once

#include <span>
#include <string_view>

#include "array/operand.hpp"

namespace levada::array {

using Values = std::vector<Value>;

/// The dtypes that a ufunc has loops for, and how it departs from taking the first that fits.
enum Traits : unsigned {
  kBool = 1U << 0,
  kIntegers = 1U << 1,
  kNarrowFloats = 1U << 2,  ///< `Float16` and `Float32`.
  kNarrowComplex = 1U << 3,
  kDouble = 1U << 4,
  kDoubleComplex = 1U << 5,
  kRejectsBool = 1U << 6,       ///< `Bool` operands are an error, rather than widened.
  kIntegersToDouble = 1U << 7,  ///< Integers of every width become `Float64`.
  kTakesTruth = 1U << 8,        ///< Operands of any dtype become `Bool`.
  kComparison = 1U << 9,        ///< Integers compare exactly, whatever their dtypes.
  kStepsByUlp = 1U << 10,       ///< `Float32` cannot stand in for `Float16`.
  kTakesExponent = 1U << 11,    ///< The second operand is an integer in every loop.
};

enum class Yields : std::uint8_t { Same, Bool, RealPart, Count, Exponent };

struct Ufunc {
  std::string_view name;
  int arity;
  unsigned traits;
  /// Takes operands in their working types. The result is yet to be cast to its own.
  Value (*compute)(const Values& x);
  Yields yields = Yields::Same;

  bool has(Traits trait) const { return (traits & trait) != 0; }
  bool has_loop(DType dtype) const;
  DType result(DType dtype) const;
};

std::span<const Ufunc> ufuncs();
/// Throws `Refusal` if there is none.
const Ufunc& ufunc_named(std::string_view name);

/// `number` in a dtype of any kind.
Value constant(double number, DType dtype);
Value is_nan(const Value& x);

}  // namespace levada::array
