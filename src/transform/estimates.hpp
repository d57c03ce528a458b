#pragma once

#include "ir/value.hpp"

// Estimates of work and of memory are `Float64`s, so that no product of sizes overflows.
namespace levada::transform {

inline ir::Value real(double number) { return ir::floating(number, ir::DType::Float64); }

inline ir::Value times(const ir::Value& left, const ir::Value& right) {
  return ir::apply(ir::Op::Multiply, {left, right});
}

}  // namespace levada::transform
