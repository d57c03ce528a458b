#pragma once

#include <set>

#include "analysis/aliasing.hpp"
#include "analysis/effects.hpp"

// Whether code may run later, or twice.
namespace levada::transform {

/// Whether any of the first containers may share memory with any of the second.
bool may_overlap(const std::set<ir::Container>& first, const std::set<ir::Container>& second,
                 const analysis::Aliasing& aliasing);

/// Whether code that neither fails nor jumps may be put off until after `passed`.
bool can_wait_for(const analysis::Effects& delayed, const analysis::Effects& passed,
                  const analysis::Aliasing& aliasing);

/// Whether two runs of `node` on the same data give the same bits. A math function may round
/// differently in and out of a vector loop.
bool is_reproducible(const ir::NodePtr& node);

}  // namespace levada::transform
