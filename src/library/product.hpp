#pragma once

#include "ir/program.hpp"

namespace levada::library {

/// Plain loops that do what the `Product` in `node` does.
ir::NodePtr expand_product(const ir::Node& node, ir::Names& names);

}  // namespace levada::library
