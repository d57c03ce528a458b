#pragma once

#include <vector>

#include "ir/program.hpp"
#include "transform/remarks.hpp"

namespace levada::driver {

/// What the optimizer makes of each part of `program`, and why not more.
std::vector<transform::Remark> explain(const ir::Program& program, bool reorder,
                                       bool for_device = false);

}  // namespace levada::driver
