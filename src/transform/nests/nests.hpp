#pragma once

#include "ir/program.hpp"
#include "transform/remarks.hpp"

// Passes that change the shape of loop nests.
namespace levada::transform {

/// Makes one index expression of an integer variable that branches on indices set, as in
/// `k = i - 1; if k < 0: k += n`.
ir::NodePtr select_indices(const ir::Function& function, ir::Names& names);

/// Splits a loop around the one iteration that writes what the others read, as the pivot's row is
/// in an elimination. The loops on both sides are then parallel.
ir::NodePtr split_at_pivots(const ir::Function& function, ir::Names& names,
                            const Settings& settings);

/// Where each cell of a row reduces over the cells before it and down a column, as in an interval
/// table, gives the terms of finished cells to all later ones in a loop along the rows.
ir::NodePtr push_terms(const ir::Function& function, ir::Names& names, const Settings& settings);

/// Puts the loops of each nest in the order of their strides, where that needs no temporary. A loop
/// around several nests is split among them.
ir::NodePtr order_loops(const ir::Function& function, ir::Names& names, const Settings& settings);

/// Does the same for the parallel loops that are left, a strip at a time. The variables of an
/// iteration become short arrays.
ir::NodePtr sink_in_strips(const ir::Function& function, ir::Names& names,
                           const Settings& settings);

/// Takes the costly statements of a sequential loop that need no order into maps of their own.
ir::NodePtr free_parallel_statements(const ir::Function& function, ir::Names& names,
                                     const Settings& settings);

/// Tiles the nests whose arrays disagree on the best order, and lets several iterations of a map
/// share what each of them would read in full.
ir::NodePtr tile_nests(const ir::Function& function, ir::Names& names, const Settings& settings);

/// Splits innermost loops where a wraparound, a clamp or a test of the index changes its outcome.
ir::NodePtr split_ranges(const ir::Function& function, ir::Names& names, const Settings& settings);

/// Does the same for a loop that slides a window of any size, whose middle can then go innermost.
ir::NodePtr split_borders(const ir::Function& function, ir::Names& names, const Settings& settings);

/// Makes one loop of a nest that walks through memory without gaps.
ir::NodePtr collapse_nests(const ir::Function& function, ir::Names& names,
                           const Settings& settings);

}  // namespace levada::transform
