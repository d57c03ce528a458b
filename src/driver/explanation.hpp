#pragma once

#include <vector>

#include "driver/tuning/winners.hpp"
#include "ir/program.hpp"
#include "transform/remarks.hpp"

namespace levada::driver {

/// What the optimizer makes of each part of `program`, and why not more.
std::vector<transform::Remark> explain(const ir::Program& program, bool reorder,
                                       const Occasion& occasion);

/// The same, for a program that has been optimized, from what the passes said meanwhile.
std::vector<transform::Remark> describe(const ir::Program& optimized,
                                        const std::vector<transform::Remark>& by_passes,
                                        bool for_device);

}  // namespace levada::driver
