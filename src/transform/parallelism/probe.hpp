#pragma once

#include <map>

#include "ir/program.hpp"
#include "symbolic/facts.hpp"

namespace levada::transform {

/// Whether nothing that the rest of the loop does can matter once its accumulators are settled.
bool is_truth_test(const ir::Reduce& reduce);

/// For a `For` that has no effect until the iteration that leaves it: a `Reduce` over the same
/// range that lowers the register `first` to the index of each iteration that would leave or fail.
/// It is safe to run past the first of them. Null for any other loop. `facts` hold before `loop`.
ir::NodePtr probe_of(const ir::NodePtr& loop, ir::Container first, const sym::Facts& facts,
                     const std::map<ir::Container, ir::Layout>& layouts, ir::Names& names);

}  // namespace levada::transform
