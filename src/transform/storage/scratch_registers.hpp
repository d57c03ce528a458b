#pragma once

#include "ir/program.hpp"

namespace levada::transform {

/// If `variable` is read only in loops whose iterations write it first, gives each of those
/// iterations a register of its own. `scope` holds every use of it.
ir::NodePtr sink_scratch_register(const ir::NodePtr& scope, ir::Container variable,
                                  ir::Names& names);

}  // namespace levada::transform
