#pragma once

#include "ir/program.hpp"
#include "symbolic/facts.hpp"

namespace levada::transform {

/// `sequence` without what `facts`, which hold on entry to it, decide.
ir::NodePtr simplify_sequence(const ir::NodePtr& sequence, const sym::Facts& facts);

}  // namespace levada::transform
