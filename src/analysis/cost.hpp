#pragma once

#include "ir/node.hpp"

// Estimates, in units of one addition on floats.
namespace levada::analysis {

/// The operations and loads of one graph, each shared node counted once.
int cost_of(const ir::Value& value);

/// The work of running `node` once, as a `Float64` over the symbols in scope before it. An index is
/// taken at the middle of its range, and a trip count that depends on data as a small constant.
ir::Value work_of(const ir::NodePtr& node);

}  // namespace levada::analysis
