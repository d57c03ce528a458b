#pragma once

#include <optional>

#include "ir/program.hpp"

namespace levada::transform {

/// Whether rounding makes the result of many such updates depend on their order.
bool depends_on_order(ir::Op combiner, ir::DType dtype);

/// `body` with each update of `variable`, a register or an array, written as a store that combines.
/// Nothing if the body uses the variable in any other way, or with more than one combiner.
struct Accumulation {
  ir::NodePtr body;
  ir::Op combiner;
};
std::optional<Accumulation> as_accumulation(const ir::NodePtr& body, ir::Container variable);

/// `node`, which if it is a `Reduce` loses the accumulators that its body no longer updates.
ir::NodePtr without_idle_accumulators(const ir::NodePtr& node);

}  // namespace levada::transform
