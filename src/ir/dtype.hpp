#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "symbolic/facts.hpp"

namespace levada::ir {

enum class DType : std::uint8_t {
  Bool,
  Int8,
  Int16,
  Int32,
  Int64,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Float16,
  Float32,
  Float64,
  Complex64,
  Complex128,
  /// A counted pointer into a buffer. Only `Point` writes one, and only `Open` reads one.
  Reference,
};

/// NumPy's name, such as "float32".
std::string_view name(DType dtype);
std::optional<DType> dtype_named(std::string_view name);
int size_in_bytes(DType dtype);

bool is_signed(DType dtype);
bool is_unsigned(DType dtype);
/// Signed or unsigned; `Bool` is neither.
bool is_integer(DType dtype);
/// `Bool` or an integer.
bool is_whole(DType dtype);
bool is_float(DType dtype);
bool is_complex(DType dtype);
/// The type of a complex number's parts; any other type is its own.
DType real_part(DType dtype);
/// The values of a `Bool` or integer type, as far as `int64_t` can state them.
sym::Interval value_range(DType dtype);

}  // namespace levada::ir
