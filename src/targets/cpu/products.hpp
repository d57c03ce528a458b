#pragma once

#include "ir/program.hpp"
#include "transform/remarks.hpp"

namespace levada::cpu {

/// Writes as plain loops the matrix products that no routine would serve, and leaves the rest open.
ir::NodePtr expand_thin_products(const ir::Function& function, ir::Names& names);

/// Sends each matrix product to BLAS or to plain loops, or to either by its size at run time.
ir::NodePtr choose_products(const ir::Function& function, ir::Names& names,
                            const transform::Settings& settings = {});

}  // namespace levada::cpu
