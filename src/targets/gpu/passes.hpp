#pragma once

#include "ir/program.hpp"
#include "transform/remarks.hpp"

// The passes for CUDA, HIP and OpenCL alike.
namespace levada::gpu {

/// Gives each piece of code that could run on a device a second version made of kernels, and a
/// `Choose` between the two.
ir::NodePtr offload(const ir::Function& function, ir::Names& names,
                    const transform::Settings& settings);

/// Puts a `Transfer` before each use of an array that either side may have changed. No pass may
/// follow it.
ir::NodePtr place_transfers(const ir::Function& function, ir::Names& names);

}  // namespace levada::gpu
