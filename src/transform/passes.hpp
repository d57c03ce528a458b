#pragma once

#include "ir/program.hpp"
#include "symbolic/facts.hpp"
#include "transform/remarks.hpp"

// Each pass gives the function's new body, which is the old one if it changed nothing.
namespace levada::transform {

/// Folds what the facts decide, flattens sequences, and turns jumps into structure where it can.
ir::NodePtr simplify(const ir::Function& function, ir::Names& names);

/// Drops whatever has no bearing on the results, the caller's arrays or a failure. That includes
/// releases and loans from variables, which no pass keeps in their place, so a finished program can
/// be optimized again.
ir::NodePtr remove_dead_code(const ir::Function& function, ir::Names& names);

/// Takes away the freedom to reorder or contract such updates.
ir::NodePtr keep_written_order(const ir::Function& function, ir::Names& names);

/// Computes the elements of a temporary array where they are read, and not ahead into memory.
ir::NodePtr inline_producers(const ir::Function& function, ir::Names& names,
                             const Settings& settings = {});

/// Gives a loop a second version without its checks, chosen by one test before it.
ir::NodePtr hoist_checks(const ir::Function& function, ir::Names& names,
                         const Settings& settings = {});

/// Turns each `For` whose iterations are independent into a `Map`, or into a `Reduce` if all that
/// links them is accumulators.
ir::NodePtr find_parallel_loops(const ir::Function& function, ir::Names& names,
                                const Settings& settings = {});

/// The same for one nest of the function, before which `facts` hold.
ir::NodePtr with_parallel_loops(const ir::NodePtr& nest, const sym::Facts& facts,
                                const ir::Function& function, ir::Names& names, bool reorder);

/// Merges neighboring loops over the same range and data, and shrinks each temporary that is then
/// used by one iteration at a time.
ir::NodePtr fuse_loops(const ir::Function& function, ir::Names& names,
                       const Settings& settings = {});

/// Moves a map out of the sequential loop around it, in strips of `strips` if it is innermost. With
/// no strips, each of its iterations gets the sequential loop to itself.
ir::NodePtr move_maps_outwards(const ir::Function& function, ir::Names& names, int strips,
                               const Settings& settings = {});

/// Writes out short innermost loops of constant length.
ir::NodePtr unroll_short_loops(const ir::Function& function, ir::Names& names,
                               const Settings& settings = {});

/// Places each allocation, and releases it after its last use.
ir::NodePtr plan_memory(const ir::Function& function, ir::Names& names);

}  // namespace levada::transform
