#pragma once

#include "ir/program.hpp"
#include "transform/remarks.hpp"

namespace levada::transform {

/// Finds sums in loop nests that together make a matrix product. A `Product` computes them ahead,
/// for a panel of rows at a time, and the nest reads each where it used to add up the terms.
ir::NodePtr recognize_products(const ir::Function& function, ir::Names& names,
                               const Settings& settings = {});

}  // namespace levada::transform
