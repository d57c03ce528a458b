#pragma once

#include "ir/program.hpp"
#include "transform/remarks.hpp"

namespace levada::transform {

/// Runs a chain of nests one strip of an axis at a time, so that the temporaries between them
/// shrink to a strip and stay in the cache. Rows that two strips need are computed by both.
ir::NodePtr fuse_in_strips(const ir::Function& function, ir::Names& names,
                           const Settings& settings = {});

}  // namespace levada::transform
