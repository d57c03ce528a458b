#pragma once

#include <variant>
#include <vector>

#include "ir/builder.hpp"

/// NumPy's semantics over the builder. Each operation fills a fresh array with a simple nest, and
/// leaves fusion to the optimizer. What NumPy would raise is written into the program; where that
/// is certain, `ir::PathEnded` follows. No argument is assumed to be apart from any other.
namespace levada::array {

using ir::Builder;
using ir::DType;
using ir::Op;
using ir::Value;
using ir::View;
using sym::Expr;

using Shape = std::vector<Expr>;
using Indices = std::vector<Expr>;
using Axes = std::vector<int>;

/// A Python int, float or complex, which under NEP 50 adapts to the dtype beside it.
struct Weak {
  Value value;
};

using Scalar = std::variant<Value, Weak>;
using Operand = std::variant<View, Value, Weak>;
/// A `Value` wherever NumPy gives a scalar.
using Result = std::variant<View, Value>;

enum class Order : char { C = 'C', F = 'F', A = 'A', K = 'K' };

inline int rank_of(const View& array) { return static_cast<int>(array.rank()); }
inline Value element(const View& array, const Indices& indices) {
  return ir::load(array.at(indices));
}

}  // namespace levada::array
