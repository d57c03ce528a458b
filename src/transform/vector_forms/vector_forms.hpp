#pragma once

#include "ir/program.hpp"
#include "transform/remarks.hpp"

// Passes that bring ordinary loops to forms which any target can run in lanes.
namespace levada::transform {

/// Drops the test for overflow from integers that move by steps too small ever to get there.
ir::NodePtr trust_counters(const ir::Function& function, ir::Names& names);

/// Turns `best = max(best, x)` and `if x > best: best = x` into updates whose order is free.
ir::NodePtr free_running_extremes(const ir::Function& function, ir::Names& names,
                                  const Settings& settings);

/// Makes each nest that only checks into a reduction to one flag, and runs it if that is set.
ir::NodePtr check_by_flags(const ir::Function& function, ir::Names& names,
                           const Settings& settings);

}  // namespace levada::transform
