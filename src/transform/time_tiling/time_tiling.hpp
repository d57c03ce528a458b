#pragma once

#include "ir/program.hpp"
#include "transform/remarks.hpp"

namespace levada::transform {

/// Takes each stretch of a grid through many steps of a time loop while it is in cache.
///
/// The rows are cut into a stripe for each processor. In a block of steps, each stripe first
/// advances as far as it can alone, in a trapezoid that narrows with each step. A skewed front
/// sweeps it, so that only a window of rows is live. Then the wedges between the stripes catch up.
/// Threads meet twice in a block, and every element is computed once, exactly as written.
ir::NodePtr tile_time(const ir::Function& function, ir::Names& names,
                      const Settings& settings = {});

/// Whether a stencil's rows go through a tile several at a time, to share their loads. That pays
/// where clang builds the code, as it does for a C program. gcc loads the shared elements again.
bool jams_tiled_rows();

}  // namespace levada::transform
