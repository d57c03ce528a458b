#pragma once

#include "ir/node.hpp"

// Estimates, in units of one addition on floats.
namespace levada::analysis {

/// The operations and loads of one graph, each shared node counted once.
int cost_of(const ir::Value& value);
/// That of all the graphs under `root`, however often each runs.
int cost_of(const ir::NodePtr& root);

/// The work of running `node` once, as a `Float64` over the symbols in scope before it. An index is
/// taken at the middle of its range, and a trip count that depends on data as a small constant.
ir::Value work_of(const ir::NodePtr& node);

/// Whether a product is of CSR by a vector, and its rows are so short that a pass over a vector
/// costs a good part of what it does. Then fusing it pays more than a tuned kernel.
ir::Value is_worth_fusing(const ir::SparseProduct& product);

}  // namespace levada::analysis
