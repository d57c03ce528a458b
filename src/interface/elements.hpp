#pragma once

#include <cstdint>

#include "ir/dtype.hpp"
#include "levada/program.hpp"
#include "runtime/abi.h"

// The public types of numbers and arrays, as the compiler and its code have them.
namespace levada::interface {

static_assert(static_cast<int>(DType::Float16) == static_cast<int>(ir::DType::Float16) &&
              static_cast<int>(DType::Complex128) == static_cast<int>(ir::DType::Complex128));

inline ir::DType to_ir(DType dtype) { return static_cast<ir::DType>(dtype); }
inline DType from_ir(ir::DType dtype) { return static_cast<DType>(dtype); }

Value number_in(const levada_cell& cell, DType dtype);

/// None unless `value` is a number that NumPy's promotion would turn into `dtype`, and that fits.
std::optional<levada_cell> cell_of(const Value& value, DType dtype);

/// For messages.
std::string in_words(const Value& value);
std::string array_in_words(DType dtype, std::size_t rank);

/// The addresses between which an array's elements lie. They are equal if it has none.
struct Bounds {
  std::intptr_t begin;
  std::intptr_t end;
};
Bounds bounds_of(const Array& array);

}  // namespace levada::interface
