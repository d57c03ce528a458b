#pragma once

#include <map>
#include <vector>

#include "ir/program.hpp"
#include "targets/regions/motion.hpp"

namespace levada::regions {

/// Symbols that hold the least and the most value of another.
using Ranges = std::map<ir::Symbol, std::pair<ir::Symbol, ir::Symbol>>;

/// A region that notes how far its cursors go, since no formula bounds them.
struct Watched {
  std::vector<ir::NodePtr> before;
  ir::NodePtr region;
  std::vector<ir::NodePtr> readings;  ///< These define the symbols of `ranges`.
  Ranges ranges;
};

Watched with_watched_cursors(const ir::NodePtr& region, const Origins& origins, ir::Names& names);

/// For `analysis::Bounds`: `region` with a loop over its range in the place of each watched
/// definition.
ir::NodePtr with_ranges_as_loops(const ir::NodePtr& region, const Ranges& ranges);

}  // namespace levada::regions
