#pragma once

#include "ir/program.hpp"

// Single iterations of plain loops.
namespace levada::transform {

/// `body` with `position` for `index`, and new names for its `Let`s and variables. Copies
/// need those even in separate loops, since a loop of one iteration dissolves into its sequence.
ir::NodePtr iteration(const ir::NodePtr& body, ir::Symbol index, ir::Expr position,
                      ir::Names& names);

/// Whether the loop's bounds are constants as close together as those of a stencil's window.
bool is_window(const ir::Loop& loop);

/// `body`, whose loops are all windows, with each of their iterations written out. It stays as it
/// is if that would be long.
ir::NodePtr with_windows_written_out(const ir::NodePtr& body, ir::Names& names);

}  // namespace levada::transform
