#pragma once

#include "ir/program.hpp"
#include "transform/remarks.hpp"

// Passes that choose where the elements of a temporary array live.
namespace levada::transform {

/// Gives each element of a small array a register, unrolling the short loops that index it.
ir::NodePtr keep_in_registers(const ir::Function& function, ir::Names& names,
                              const Settings& settings = {});

/// Reads and writes a reshaped temporary by its own subscripts, so that it can be fused.
ir::NodePtr see_through_reshapes(const ir::Function& function, ir::Names& names,
                                 const Settings& settings = {});

/// Reads `z.real` and `z.imag` from the complex elements, so that `z` can be fused.
ir::NodePtr see_through_parts(const ir::Function& function, ir::Names& names);

/// Computes a temporary in the place that it would be copied to.
ir::NodePtr forward_copies(const ir::Function& function, ir::Names& names,
                           const Settings& settings = {});

/// Writes a new array over a dead one that it is computed from, element by element.
ir::NodePtr reuse_dead_inputs(const ir::Function& function, ir::Names& names,
                              const Settings& settings = {});

/// In loops, opens a run-time array without a hold where its variable keeps it alive anyway.
ir::NodePtr borrow_arrays(const ir::Function& function, ir::Names& names);

}  // namespace levada::transform
