#pragma once

#include "ir/program.hpp"

namespace levada::library {

/// Plain loops that do what the `Product` in `node` does.
ir::NodePtr expand_product(const ir::Node& node, ir::Names& names);

/// The same with a parallel loop over the result's elements, each of which is summed in a register.
ir::NodePtr expand_product_by_elements(const ir::Node& node, ir::Names& names);

}  // namespace levada::library
