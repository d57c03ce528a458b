#pragma once

#include <map>
#include <optional>
#include <vector>

#include "ir/node.hpp"

// The links of a chain. A "row" is one subscript along the axis that is cut into strips, which may
// be any axis, and another in each array.
namespace levada::transform {

/// The axis of rows in each array.
using RowAxes = std::map<ir::Container, std::size_t>;

/// An access to row `step * index + offset`. The step is zero if it has no such form.
struct RowAccess {
  ir::Container container;
  bool writes = false;
  std::int64_t step = 0;
  std::int64_t offset = 0;
};

/// A statement whose work can be done for any range of one index at a time.
struct Link {
  ir::NodePtr node;
  /// The parallel loops over that index. Everything is written inside them.
  std::vector<ir::NodePtr> loops;
  /// In place of those, the one value of the index, as in a statement about a boundary.
  std::optional<ir::Expr> only_index;
  std::vector<RowAccess> accesses;
  std::vector<ir::Accumulator> accumulators;
  /// It has checks outside the loops, which so come out the same in each strip.
  bool may_fail = false;
};

/// `node` as the last link of a chain, to be cut along `loop`. It sets `axes`.
std::optional<Link> as_last_link(const ir::NodePtr& node, const ir::NodePtr& loop, RowAxes& axes);

/// `node` as a link along the rows of arrays in `axes`, which it adds to.
std::optional<Link> as_link(const ir::NodePtr& node, RowAxes& axes);

}  // namespace levada::transform
