#pragma once

#include "ir/value.hpp"

// Estimates of work and of memory are `Float64`s, so that no product of sizes overflows.
namespace levada::transform {

/// The time of work in vector loops, as a share of its estimate.
inline constexpr double kShareWhenVectorized = 0.2;

inline ir::Value times(const ir::Value& left, const ir::Value& right) {
  return ir::apply(ir::Op::Multiply, {left, right});
}

}  // namespace levada::transform
