#pragma once

#include <optional>
#include <vector>

#include "ir/value.hpp"

// The exact simplifications behind `apply`, `cast` and `bitcast`. Operands are well typed.
namespace levada::ir {

/// Holds the values of every integer type at once.
using Wide = __int128;

struct WideRange {
  Wide low;
  Wide high;
  bool contains(const WideRange& other) const { return low <= other.low && other.high <= high; }
};

/// The run of whole numbers around zero that a type other than `Reference` holds exactly.
WideRange exact_integers(DType dtype);
/// The number that a `Bool` or integer literal stands for.
std::optional<Wide> as_wide(const Value& value);

std::optional<Value> fold(Op op, const std::vector<Value>& operands);
std::optional<Value> fold_cast(const Value& value, DType dtype);
std::optional<Value> fold_bitcast(const Value& value, DType dtype);

}  // namespace levada::ir
