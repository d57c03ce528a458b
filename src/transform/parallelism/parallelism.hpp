#pragma once

#include "ir/program.hpp"
#include "transform/remarks.hpp"

// Loops whose iterations are linked, but only in a way that threads can work around.
namespace levada::transform {

/// Gives each iteration its own copy of a work array that it writes before it reads, and then finds
/// the loops that this makes parallel.
ir::NodePtr privatize_arrays(const ir::Function& function, ir::Names& names,
                             const Settings& settings);

/// Where each iteration of a map writes its row of a work array before it reads it, and every step
/// of the loop around does so anew, gives the iterations rows of their own until the last step.
ir::NodePtr privatize_rows(const ir::Function& function, ir::Names& names,
                           const Settings& settings);

/// Cuts a loop that only adds to some arrays into chunks, each of which adds to arrays of its own.
/// The number of chunks follows from sizes alone, and the plain loop runs if it would be one.
ir::NodePtr split_scatters(const ir::Function& function, ir::Names& names,
                           const Settings& settings);

/// Runs `any`, `all` and loops that look for a first match in growing blocks, each of them a
/// parallel loop, and stops after the block that holds the answer.
ir::NodePtr search_in_blocks(const ir::Function& function, ir::Names& names,
                             const Settings& settings);

}  // namespace levada::transform
