#include <algorithm>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "targets/gpu/plan/planner.hpp"

namespace levada::gpu {
namespace {

using namespace ir;
using transform::NodeMaker;

bool has_choice(const NodePtr& root) {
  return any_node(root, [](const Node& node) { return node.as<Choose>(); });
}

NodePtr for_one_thread(const NodePtr& body, Names& names) {
  return NodeMaker(names, *body)(
      Map{{names.symbol(), 0, 1, body}, {.threaded_work = {}, .spread = Spread::GridX}});
}

/// Whether `node` changes an array that kernels use, and one thread of the device could do it all.
bool suits_one_thread(const NodePtr& node, const Planner& planner) {
  if ((std::holds_alternative<Block>(node->kind) && !node->as<Store>()) ||
      any_node(node, is_kernel))
    return false;
  const auto changes_offloaded = [&](const auto& entry) {
    return entry.second.writes && !planner.registers.contains(entry.first) &&
           std::ranges::any_of(planner.aliasing.origins(entry.first), [&](Container origin) {
             return planner.offloaded_origins.contains(origin);
           });
  };
  if (std::ranges::none_of(outer_usage(node), changes_offloaded)) return false;
  // The choice needs to know how long it takes.
  const Bounds bounds(node);
  const auto is_open_ended = [&](const Node& inner) {
    return inner.as<While>() ||
           (inner.as_loop() && !bounds.most(inner.as_loop()->end - inner.as_loop()->begin));
  };
  const NodePtr body = NodeMaker(planner.names, *node).sequence({node});
  return !any_node(node, is_open_ended) &&
         !obstacle_to_kernel(for_one_thread(body, planner.names), planner);
}

// From the back, so that a run knows which of the `Let`s before it nothing else needs.
NodePtr with_runs(const NodePtr& sequence, Planner& planner) {
  const std::vector<NodePtr>& nodes = nodes_of(sequence);
  std::vector<NodePtr> reversed;
  std::set<Symbol> used_later;
  for (auto end = nodes.end(); end != nodes.begin();) {
    auto begin = end - 1;
    if (suits_one_thread(*begin, planner)) {
      const auto joins = [&](const NodePtr& node) {
        const auto* let = node->as<Let>();
        return let ? !used_later.contains(let->symbol) : suits_one_thread(node, planner);
      };
      while (begin != nodes.begin() && joins(begin[-1])) --begin;
      const NodePtr host = NodeMaker(planner.names, **begin).sequence({begin, end});
      const NodePtr kernel = for_one_thread(host, planner.names);
      reversed.push_back(obstacle_to_kernel(kernel, planner)
                             ? host
                             : planner.choice(host, kernel, host, floating(0, DType::Float64)));
    } else {
      reversed.push_back(with_short_kernels(*begin, planner));
    }
    for (; end != begin; --end) used_later.merge(analysis::symbols_used_in(end[-1]));
  }
  return with_nodes(sequence, {reversed.rbegin(), reversed.rend()});
}

}  // namespace

NodePtr with_short_kernels(const NodePtr& node, Planner& planner) {
  if (node->as<Sequence>()) return with_runs(node, planner);
  const auto* branch = node->as<IfElse>();
  const Load* test = branch ? branch->condition.as<Load>() : nullptr;
  const bool is_plain_branch =
      branch && !(test && planner.verdicts.contains(test->source.container));
  // A loop with no kernel in it is left to the host as a whole.
  return map_children(node, [&](const NodePtr& child) {
    return is_plain_branch || has_choice(child) ? with_short_kernels(child, planner) : child;
  });
}

}  // namespace levada::gpu
