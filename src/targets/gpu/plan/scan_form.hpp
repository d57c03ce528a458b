#pragma once

#include "targets/gpu/plan/planner.hpp"

namespace levada::gpu {

/// A loop whose iterations are linked only by running totals.
struct Scan {
  /// Sets up the totals. It may run only if the loop has an iteration.
  std::vector<ir::NodePtr> before;
  ir::Symbol index;
  ir::Expr trips;  ///< The index counts from zero.
  ir::NodePtr body;
  /// The part of the body that adds to the totals, by stores that combine. It does nothing else.
  ir::NodePtr terms;
  std::vector<ir::Accumulator> totals;
  /// Must hold once the totals are final, or else two iterations write one element.
  ir::Value stays_apart = ir::boolean(true);
};

std::optional<Scan> as_scan(const ir::NodePtr& loop, const sym::Facts& facts, Planner& planner);

}  // namespace levada::gpu
