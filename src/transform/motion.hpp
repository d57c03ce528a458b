#pragma once

#include <set>

#include "analysis/aliasing.hpp"
#include "analysis/dependence.hpp"
#include "analysis/effects.hpp"

// Whether code may run earlier, later, or twice.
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

/// Whether code with these effects may reach the memory of `array` under another name.
bool has_other_name(ir::Container array, const analysis::Effects& effects,
                    const analysis::Aliasing& aliasing);

/// Whether something that `writer` writes may be read by `reader`, whichever runs first.
bool may_change(const ir::NodePtr& writer, const ir::NodePtr& reader,
                const analysis::Dependences& dependences);

}  // namespace levada::transform
