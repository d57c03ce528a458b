#pragma once

#include <functional>
#include <optional>
#include <set>
#include <vector>

#include "ir/node.hpp"

namespace levada::transform {

/// The strictly least or greatest value so far, with whatever is set only along with it, such as
/// its place or its type. Stretches of a loop can each start from the same record; taking each
/// one's result in turn if it is better then gives exactly that of the whole loop.
struct Extreme {
  ir::Container value;
  bool is_greatest;
  std::set<ir::Container> registers;  ///< `value` among them.
};

/// The registers that a loop carries, in forms that stretches of it can keep apart and then merge.
struct Tallies {
  ir::NodePtr body;  ///< The loop's, with the accumulators' updates as stores that combine.
  std::vector<ir::Accumulator> accumulators;
  std::optional<Extreme> record;
};

/// Gives a body as the straight code of a `Predicator`.
using Straighten = std::function<std::vector<ir::NodePtr>(const ir::NodePtr&)>;

/// Nothing if a register has another form, or if anything else depends on one.
std::optional<Tallies> find_tallies(const ir::NodePtr& body, const std::set<ir::Container>& carried,
                                    bool may_reorder, const Straighten& straighten);

}  // namespace levada::transform
