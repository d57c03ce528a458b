#pragma once

#include <vector>

#include "analysis/aliasing.hpp"
#include "transform/editing.hpp"

namespace levada::transform {

/// A cell of a wavefront that takes from the cell before it what that one loaded or stored. Each
/// lane keeps these values in arrays, so they cost one vector access and not one for each lane.
struct Relay {
  std::vector<ir::NodePtr> allocations;
  std::vector<ir::NodePtr> start;  ///< What a lane loads before its first cell. Empty if nothing.
  std::vector<ir::NodePtr> cell;
};

/// `cell` is straight code from a `Predicator`, for the loop over `column`.
Relay with_relays(std::vector<ir::NodePtr> cell, ir::Symbol column, ir::Symbol lane,
                  std::int64_t lanes, const analysis::Aliasing& aliasing, ir::Names& names);

}  // namespace levada::transform
