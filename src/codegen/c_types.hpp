#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "ir/value.hpp"

namespace levada::codegen {

/// A computed value. Each part is a name or a literal, so it may be repeated freely. A complex
/// number is two real scalars, which C compilers vectorize far better than `_Complex`. A `Float16`
/// is its bits.
struct Scalar {
  ir::DType dtype;
  std::string real;
  std::string imag = {};
  /// Set for a literal that equals a whole number.
  std::optional<std::int64_t> whole = {};
};

/// The C type of one part of a value.
std::string_view value_type(ir::DType dtype);
/// The C type of one part of an element in memory.
std::string_view storage_type(ir::DType dtype);
std::string pointer_type(ir::DType dtype);
/// The unsigned integer type of the same size as one part.
ir::DType bits_type(ir::DType dtype);

std::string integer_literal(std::int64_t bits, ir::DType dtype);
/// Reads back as exactly `number`, which `dtype` (`Float32` or `Float64`) can hold.
std::string float_literal(double number, ir::DType dtype);

}  // namespace levada::codegen
