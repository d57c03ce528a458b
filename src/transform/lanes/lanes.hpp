#pragma once

#include "ir/program.hpp"
#include "transform/remarks.hpp"

// Passes for loops whose iterations wait for each other. None changes the order of any arithmetic.
namespace levada::transform {

/// Runs several in-place sweeps over a grid at once, on threads, each some rows behind the last.
ir::NodePtr pipeline_sweeps(const ir::Function& function, ir::Names& names,
                            const Settings& settings);

/// Runs several rows of an in-place sweep or a dynamic program at once, each a few columns behind
/// the one before.
ir::NodePtr skew_sweeps(const ir::Function& function, ir::Names& names, const Settings& settings);

/// Runs several iterations of a parallel loop in step through the sequential loops inside it.
ir::NodePtr run_in_lanes(const ir::Function& function, ir::Names& names, const Settings& settings);

/// Keeps an element in a register from the iteration that writes it to the next, which reads it.
/// If such a loop is cheap, its branches become choices between values.
ir::NodePtr carry_in_registers(const ir::Function& function, ir::Names& names);

/// Replaces the reads of a `Bool` register wherever it surely holds one literal.
ir::NodePtr propagate_flags(const ir::Function& function, ir::Names& names);

}  // namespace levada::transform
