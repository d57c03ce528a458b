#include "ir/dtype.hpp"

#include <array>

namespace levada::ir {
namespace {

struct Row {
  std::string_view name;
  int bytes;
};

// In the order of `DType`.
constexpr auto kRows = std::to_array<Row>({
    {"bool", 1},
    {"int8", 1},
    {"int16", 2},
    {"int32", 4},
    {"int64", 8},
    {"uint8", 1},
    {"uint16", 2},
    {"uint32", 4},
    {"uint64", 8},
    {"float16", 2},
    {"float32", 4},
    {"float64", 8},
    {"complex64", 8},
    {"complex128", 16},
    {"reference", 16},
});
static_assert(kRows.size() == static_cast<std::size_t>(DType::Reference) + 1);

}  // namespace

std::string_view name(DType dtype) { return kRows[static_cast<std::size_t>(dtype)].name; }

std::optional<DType> dtype_named(std::string_view name) {
  for (std::size_t row = 0; row < kRows.size(); ++row) {
    if (kRows[row].name == name) return static_cast<DType>(row);
  }
  return std::nullopt;
}

int size_in_bytes(DType dtype) { return kRows[static_cast<std::size_t>(dtype)].bytes; }

bool is_signed(DType dtype) { return dtype >= DType::Int8 && dtype <= DType::Int64; }
bool is_unsigned(DType dtype) { return dtype >= DType::UInt8 && dtype <= DType::UInt64; }
bool is_integer(DType dtype) { return is_signed(dtype) || is_unsigned(dtype); }
bool is_whole(DType dtype) { return dtype == DType::Bool || is_integer(dtype); }
bool is_float(DType dtype) { return dtype >= DType::Float16 && dtype <= DType::Float64; }
bool is_complex(DType dtype) { return dtype == DType::Complex64 || dtype == DType::Complex128; }

DType real_part(DType dtype) {
  if (dtype == DType::Complex64) return DType::Float32;
  return dtype == DType::Complex128 ? DType::Float64 : dtype;
}

sym::Interval value_range(DType dtype) {
  if (dtype == DType::Bool) return {0, 1};
  if (dtype == DType::UInt64) return {.low = 0};
  if (dtype == DType::Int64 || !is_integer(dtype)) return {};
  const std::int64_t count = std::int64_t{1} << (8 * size_in_bytes(dtype));
  return is_signed(dtype) ? sym::Interval{-count / 2, count / 2 - 1} : sym::Interval{0, count - 1};
}

}  // namespace levada::ir
