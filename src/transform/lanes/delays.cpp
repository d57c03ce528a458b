#include "transform/lanes/delays.hpp"

#include <algorithm>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"

namespace levada::transform {
namespace {

using namespace ir;

bool is_delay(const Loop& loop) {
  const analysis::Effects effects = analysis::effects_of(loop.body);
  std::set<Symbol> from_before;
  bool delays = false;
  for (const NodePtr& node : nodes_of(loop.body)) {
    const auto* let = node->as<Let>();
    const auto* store = node->as<Store>();
    if ((!let && !store) || (store && store->combine)) return false;
    bool is_carried = false;
    for_each_symbol(*node, [&](Symbol symbol) { is_carried |= from_before.contains(symbol); });
    analysis::for_each_access(*node, [&](const analysis::Access& access) {
      is_carried |=
          !access.writes && access.subscripts->empty() && effects.writes.contains(access.container);
    });
    if (let && is_carried) from_before.insert(let->symbol);
    if (!store || !store->target.subscripts.empty()) continue;
    if (is_carried) return false;
    delays = true;
  }
  return delays;
}

}  // namespace

bool only_delays(const NodePtr& body) {
  return !any_node(body, [](const Node& node) {
    return node.as<While>() || (node.as_loop() && !(node.as<For>() && is_delay(*node.as_loop())));
  });
}

}  // namespace levada::transform
