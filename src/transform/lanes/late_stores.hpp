#pragma once

#include "analysis/aliasing.hpp"
#include "ir/program.hpp"

namespace levada::transform {

/// `body`, in which a loop that sets one fixed element, and does nothing else with that array,
/// sets a register instead. The element is written after the loop, unless it fails.
ir::NodePtr with_late_stores(const ir::NodePtr& body, const analysis::Aliasing& aliasing,
                             ir::Names& names);

}  // namespace levada::transform
