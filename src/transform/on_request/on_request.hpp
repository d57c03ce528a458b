#pragma once

#include "ir/program.hpp"
#include "transform/remarks.hpp"

// Transformations for recipes. But for one case of `unroll_and_jam`, no heuristic applies them.
namespace levada::transform {

/// Gives a nest a second version, in which some inner loops have constant lengths.
ir::NodePtr fix_lengths(const ir::Function& function, ir::Names& names, const Settings& settings);

/// Distributes, interchanges and tiles loops, in that order and from the inside out.
ir::NodePtr reshape_nests(const ir::Function& function, ir::Names& names, const Settings& settings);

/// Takes several iterations of an outer loop at a time through the loops inside it. Unasked, it
/// does so for sums that share a load over ranges that differ.
ir::NodePtr unroll_and_jam(const ir::Function& function, ir::Names& names,
                           const Settings& settings);

/// Writes the body of a sequential innermost loop several times over.
ir::NodePtr unroll_loops(const ir::Function& function, ir::Names& names, const Settings& settings);

}  // namespace levada::transform
