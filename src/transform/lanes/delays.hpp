#pragma once

#include "ir/node.hpp"

namespace levada::transform {

/// Whether each loop in `body` carries only values that depend on nothing carried, as in
/// `left = right`. That is no recurrence, and clang vectorizes such a loop as it stands.
bool only_delays(const ir::NodePtr& body);

}  // namespace levada::transform
