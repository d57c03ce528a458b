#pragma once

#include "ir/program.hpp"
#include "transform/remarks.hpp"

// Passes that do away with fills and copies.
namespace levada::transform {

/// Leaves out the part of a fill or copy that is overwritten before anything reads it.
ir::NodePtr trim_overwritten(const ir::Function& function, ir::Names& names,
                             const Settings& settings = {});

/// Where each step of a loop copies new values over an array, or first saves the old ones, lets two
/// buffers take turns at being that array.
ir::NodePtr swap_for_copies(const ir::Function& function, ir::Names& names,
                            const Settings& settings = {});

}  // namespace levada::transform
