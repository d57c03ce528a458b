#pragma once

#include "ir/program.hpp"
#include "transform/remarks.hpp"

namespace levada::transform {

/// Writes as plain loops each sparse product that the runtime's kernels cannot serve, or would
/// serve worse. Its pattern is examined ahead of the loops that cannot change it.
ir::NodePtr expand_sparse_products(const ir::Function& function, ir::Names& names,
                                   const Settings& settings = {});

}  // namespace levada::transform
