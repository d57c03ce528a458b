#include "codegen/c_types.hpp"

#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "support/error.hpp"

namespace levada::codegen {

using ir::DType;

std::string_view value_type(DType dtype) {
  // clang-format off
  switch (dtype) {
    case DType::Bool: return "_Bool";
    case DType::Int8: return "signed char";
    case DType::Int16: return "short";
    case DType::Int32: return "int";
    case DType::Int64: return "long";
    case DType::UInt8: return "unsigned char";
    case DType::UInt16: case DType::Float16: return "unsigned short";
    case DType::UInt32: return "unsigned";
    case DType::UInt64: return "unsigned long";
    case DType::Float32: case DType::Complex64: return "float";
    case DType::Float64: case DType::Complex128: return "double";
    case DType::Reference: return "levada_reference";
  }
  // clang-format on
  throw InternalError("a dtype is out of range");
}

std::string_view storage_type(DType dtype) {
  return value_type(dtype == DType::Bool ? DType::UInt8 : dtype);
}

std::string pointer_type(DType dtype) { return fmt::format("{}*", storage_type(dtype)); }

DType bits_type(DType dtype) {
  const int size = ir::size_in_bytes(ir::real_part(dtype));
  if (size <= 2) return size == 1 ? DType::UInt8 : DType::UInt16;
  return size == 4 ? DType::UInt32 : DType::UInt64;
}

std::string integer_literal(std::int64_t bits, DType dtype) {
  if (dtype == DType::UInt64) return fmt::format("{}UL", static_cast<std::uint64_t>(bits));
  if (dtype == DType::UInt32) return fmt::format("{}U", static_cast<std::uint32_t>(bits));
  if (dtype == DType::Int64) {
    // C has no negative literals, and the magnitude of this one does not fit.
    if (bits == std::numeric_limits<std::int64_t>::min()) return "(-9223372036854775807L - 1)";
    return bits < 0 ? fmt::format("({}L)", bits) : fmt::format("{}L", bits);
  }
  return fmt::format("(({}){})", value_type(dtype), bits);
}

std::string float_literal(double number, DType dtype) {
  const bool single = dtype == DType::Float32;
  const char* suffix = single ? "f" : "";
  const double magnitude = std::fabs(number);
  std::string text;
  if (std::isnan(number)) {
    text = fmt::format("__builtin_nan{}(\"\")", suffix);
  } else if (std::isinf(number)) {
    text = fmt::format("__builtin_inf{}()", suffix);
  } else {
    text = single ? fmt::to_string(static_cast<float>(magnitude)) : fmt::to_string(magnitude);
    if (text.find_first_of(".e") == std::string::npos) text += ".0";
    text += suffix;
  }
  return std::signbit(number) ? "(-" + text + ")" : text;
}

}  // namespace levada::codegen
