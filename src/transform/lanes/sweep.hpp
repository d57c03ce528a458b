#pragma once

#include <optional>
#include <set>
#include <vector>

#include "analysis/aliasing.hpp"
#include "ir/program.hpp"
#include "symbolic/facts.hpp"

// What a wavefront needs to know of a loop nest.
namespace levada::transform {

/// The rows that run at once, as a rule.
inline constexpr std::int64_t kRowsInWave = 8;

/// Two sequential loops, in the inner of which each cell reads what the one before it wrote.
struct Sweep {
  ir::Loop rows;
  ir::NodePtr columns;
  /// What a row does before its cells. It may run ahead of the cells of earlier rows.
  std::vector<ir::NodePtr> prelude;
  /// The inner body, after those of the prelude's `Let`s that it may need.
  ir::NodePtr cell;
  ir::Memlet written;
  ir::Memlet previous;              ///< `written`, as it was a column earlier.
  std::set<ir::Container> carried;  ///< The registers from outside that cells write.
  bool may_fail;
};

/// Nothing if `node` has another form, or if a caller could tell a failure's place from its arrays.
std::optional<Sweep> as_sweep(const ir::NodePtr& node, const analysis::Aliasing& aliasing,
                              const std::set<ir::Container>& registers, const sym::Facts& facts);

/// The fewest columns that each of `height` rows must stay behind the one before, for cells that
/// then run together to be independent. Every access counts, whether or not its branch is taken.
std::optional<std::int64_t> least_skew(const Sweep& sweep, std::int64_t height,
                                       const analysis::Aliasing& aliasing, const sym::Facts& facts,
                                       ir::Names& names);

/// Whether a cell takes longer to wait for the one before than to make its accesses in a wave.
bool is_bound_by_latency(const Sweep& sweep, const std::vector<ir::NodePtr>& straight_cell);

}  // namespace levada::transform
