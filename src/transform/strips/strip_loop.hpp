#pragma once

#include <map>
#include <vector>

#include "symbolic/facts.hpp"
#include "transform/remarks.hpp"
#include "transform/strips/halos.hpp"

namespace levada::transform {

/// Statements that can run in strips. Each list goes from the last to the first.
struct Chain {
  std::vector<Link> links;
  RowAxes axes;
  std::map<ir::Container, ir::NodePtr> allocations;  ///< Of the temporaries.
  Halos halos;
};

/// The loop over the strips, after the `Let`s that size them. `sharers` is the most threads that
/// it can have.
std::vector<ir::NodePtr> write_strip_loop(const Chain& chain, int sharers, const sym::Facts& facts,
                                          ir::Names& names, const Settings& settings);

}  // namespace levada::transform
