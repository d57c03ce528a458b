#pragma once

#include <functional>

#include "lift/sketch.hpp"

namespace levada::lift {

/// Rewrites the children of `node`, each with what is known on entry to it.
ir::NodePtr map_children(
    const ir::NodePtr& node, Scope scope,
    const std::function<ir::NodePtr(const ir::NodePtr&, const Scope&)>& rewrite);

/// Without the `min`, `max` and `select` that bets have decided since the body was written.
ir::NodePtr simplified(const ir::NodePtr& node, const Scope& scope);

/// One read or write of the sketch's memory.
struct Access {
  ir::NodeId node;
  ir::Memlet memlet;
  bool writes;
  Scope scope;
  /// It is made for every combination of the loops' indices, whose ranges are fixed and not empty.
  bool fills_box;
};

std::vector<Access> accesses_in(const ir::NodePtr& body, Sketch& sketch);

/// The most loops that lie one inside the other.
int depth_of(const ir::NodePtr& node);

}  // namespace levada::lift
