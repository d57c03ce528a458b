#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "analysis/aliasing.hpp"
#include "symbolic/facts.hpp"

namespace levada::transform {

/// A loop whose body touches each of `targets` and `accumulators` only by stores that combine.
struct Scatter {
  ir::Loop loop;
  std::vector<ir::Accumulator> targets = {};
  std::vector<ir::Accumulator> accumulators = {};
  /// The caller must find the earlier iterations' updates after a failure. So a chunk that would
  /// fail only says so, and the plain loop then runs from the start.
  bool replays = false;
};

/// Finds the loops whose iterations are linked only by what they add to some arrays.
class ScatterFinder {
 public:
  ScatterFinder(const ir::Function& function, ir::Names& names, bool reorder);

  /// `node` is a `For`, and `facts` hold before it.
  std::optional<Scatter> find(const ir::NodePtr& node, const sym::Facts& facts) const;

 private:
  /// Where a register holds an element while terms are added to it, starts the register from zero
  /// and adds it to the element in the end.
  ir::NodePtr with_sums_from_zero(const ir::NodePtr& original, const sym::Facts& facts) const;
  void start_from_zero(ir::Container variable, std::span<ir::NodePtr> scope,
                       const sym::Facts& facts) const;

  analysis::Aliasing aliasing_;
  std::map<ir::Container, ir::Layout> layouts_;
  std::set<ir::Container> registers_;
  ir::Names& names_;
  bool reorder_;
};

/// `node` with `give_up` in the place of each failure. Null if one is where no jump may start.
ir::NodePtr without_failures(const ir::NodePtr& node, const std::vector<ir::NodePtr>& give_up,
                             ir::Names& names);

}  // namespace levada::transform
