#pragma once

#include "ir/program.hpp"
#include "transform/remarks.hpp"

// Products of a matrix and a vector. They are loops, and bound by reading the matrix. Each pass
// reorders only updates that combine, so none changes a float sum under `reorder=False`.
namespace levada::transform {

/// Turns a sum down a few columns, as of the coordinates of points, into a `Reduce`.
ir::NodePtr keep_narrow_sums_in_registers(const ir::Function& function, ir::Names& names,
                                          const Settings& settings);

/// Makes one pass over a large matrix for a sum down its columns, such as `y @ A`, and for the
/// loops beside it that walk the same rows. Each processor takes a stretch of rows, and has sums of
/// its own.
ir::NodePtr share_matrix_passes(const ir::Function& function, ir::Names& names,
                                const Settings& settings);

/// In a substitution, each row's dot product takes in the results of the rows before. Gives the
/// part that a block of rows can know ahead to a parallel loop.
ir::NodePtr block_substitutions(const ir::Function& function, ir::Names& names,
                                const Settings& settings);

/// Takes the dot products of several rows at once, and leaves what is done with them to a loop of
/// its own, which can then use vectors.
ir::NodePtr jam_dots(const ir::Function& function, ir::Names& names, const Settings& settings);

/// Adds several rows to an array in one pass over it, where a loop adds one at a time.
ir::NodePtr jam_updates(const ir::Function& function, ir::Names& names,
                        const Settings& settings = {});

}  // namespace levada::transform
