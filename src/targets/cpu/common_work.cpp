#include "targets/cpu/common_work.hpp"

#include <algorithm>
#include <map>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"

namespace levada::cpu {
namespace {

using namespace ir;

/// Bounds the depth of the value that takes their maximum.
constexpr std::size_t kMostLoopsInGroup = 200;

const Value* work_of(const Node& node) {
  const Schedule* schedule = node.schedule();
  return schedule && schedule->threaded_work ? &*schedule->threaded_work : nullptr;
}

NodePtr with_work(const NodePtr& node, const Value& work) {
  Schedule schedule = *node->schedule();
  schedule.threaded_work = work;
  return with_schedule(node, schedule);
}

/// The symbols that the lengths of the deepest loops grow with, each as often as it is a factor.
std::vector<Symbol> dimensions_of(const Node& node) {
  std::vector<Symbol> most;
  for_each_child(node, [&](const NodePtr& child) {
    std::vector<Symbol> inner = dimensions_of(*child);
    if (inner.size() > most.size()) most = std::move(inner);
  });
  if (const Loop* loop = node.as_loop()) {
    std::vector<Symbol> own;
    const Expr trips = loop->end - loop->begin;
    for (const sym::Term& term : trips.terms()) {
      std::vector<Symbol> factors;
      for (const sym::Atom& atom : term.factors) {
        const Expr factor = sym::to_expr(atom);
        std::ranges::copy(factor.symbols(), std::back_inserter(factors));
      }
      if (factors.size() > own.size()) own = std::move(factors);
    }
    std::ranges::copy(own, std::back_inserter(most));
    std::ranges::sort(most);
  }
  return most;
}

/// The definitions of the common estimates, and then the sequential `loop` that uses them.
std::vector<NodePtr> with_common_work(const NodePtr& loop, Names& names) {
  const std::set<Symbol> inner = analysis::symbols_defined_in(loop);
  std::map<std::vector<Symbol>, std::vector<const Node*>> groups;
  for_each_node(loop, [&](const NodePtr& node) {
    const Value* work = work_of(*node);
    // One that can fail is often the version for unusual inputs.
    if (!work || work->as<Use>() || analysis::effects_of(node).may_fail) return;
    const bool varies = uses_any(*work, inner);
    if (const auto dimensions = dimensions_of(*node); !varies && !dimensions.empty())
      groups[dimensions].push_back(node.get());
  });
  std::vector<NodePtr> nodes;
  std::map<const Node*, Symbol> common;
  for (const auto& [dimensions, members] : groups) {
    if (members.size() < 2 || members.size() > kMostLoopsInGroup) continue;
    const Symbol symbol = names.symbol();
    Value most = *work_of(*members.front());
    for (const Node* member : members) {
      if (*work_of(*member) != most) most = apply(Op::Maximum, {most, *work_of(*member)});
      common.emplace(member, symbol);
    }
    nodes.push_back(transform::NodeMaker(names, *loop).block(Let{symbol, most}));
  }
  const std::function<NodePtr(const NodePtr&)> replace = [&](const NodePtr& node) {
    const auto found = common.find(node.get());
    return found == common.end() ? map_children(node, replace)
                                 : with_work(node, use(found->second, DType::Float64));
  };
  nodes.push_back(replace(loop));
  return nodes;
}

NodePtr visit(const NodePtr& node, Names& names) {
  if (is_parallel(*node)) return node;
  const auto recurse = [&](const NodePtr& child) { return visit(child, names); };
  if (!node->as<Sequence>()) return map_children(node, recurse);
  std::vector<NodePtr> nodes;
  for (const NodePtr& child : nodes_of(node)) {
    const bool repeats = child->as<For>() || child->as<While>();
    std::ranges::copy(repeats ? with_common_work(child, names) : std::vector{child},
                      std::back_inserter(nodes));
    nodes.back() = recurse(nodes.back());
  }
  return with_nodes(node, std::move(nodes));
}

}  // namespace

NodePtr share_work_estimates(const Function& function, Names& names) {
  return visit(function.body, names);
}

}  // namespace levada::cpu
