#include "transform/lanes/late_stores.hpp"

#include <algorithm>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"

namespace levada::transform {
namespace {

using namespace ir;

bool is_only_set(const NodePtr& statement, const Memlet& element,
                 const analysis::Aliasing& aliasing) {
  bool is_alone = true;
  for_each_node(statement, [&](const NodePtr& node) {
    analysis::for_each_access(*node, [&](const analysis::Access& access) {
      const bool sets = access.writes && !access.combine && node->as<Store>()->target == element;
      is_alone &= sets || !aliasing.may_overlap(access.container, element.container);
    });
  });
  return is_alone;
}

std::vector<Memlet> fixed_targets(const NodePtr& statement, const analysis::Aliasing& aliasing) {
  const analysis::Effects effects = analysis::effects_of(statement);
  if (!effects.has_loop || effects.may_jump_out) return {};
  const std::set<Symbol> inner = analysis::symbols_defined_in(statement);
  const auto varies = [&](Expr subscript) { return uses_any(subscript, inner); };
  std::vector<Memlet> targets;
  for_each_node(statement, [&](const NodePtr& node) {
    const auto* store = node->as<Store>();
    if (!store) return;
    const Memlet& element = store->target;
    if (!element.subscripts.empty() && !effects.defined.contains(element.container) &&
        std::ranges::none_of(element.subscripts, varies) &&
        std::ranges::count(targets, element) == 0 && is_only_set(statement, element, aliasing))
      targets.push_back(element);
  });
  return targets;
}

NodePtr redirected(const NodePtr& node, const Memlet& element, const Memlet& kept,
                   const NodePtr& mark, const NodeMaker& make) {
  const auto* store = node->as<Store>();
  if (store && store->target == element)
    return make.sequence({with_kind(*node, Block{Store{kept, store->value, std::nullopt}}), mark});
  return ir::map_children(
      node, [&](const NodePtr& child) { return redirected(child, element, kept, mark, make); });
}

}  // namespace

NodePtr with_late_stores(const NodePtr& body, const analysis::Aliasing& aliasing, Names& names) {
  std::vector<NodePtr> nodes;
  for (NodePtr statement : nodes_of(body)) {
    const NodeMaker make(names, *statement);
    std::vector<NodePtr> after;
    for (const Memlet& element : fixed_targets(statement, aliasing)) {
      const Memlet kept{names.container(element.container.dtype), {}};
      const Memlet is_set{names.container(DType::Bool), {}};
      for (const Memlet& variable : {kept, is_set}) {
        const Value zero = cast(index(0), variable.container.dtype);
        nodes.push_back(make.block(Allocate{variable.container, {}, Placement::Register}));
        nodes.push_back(make.block(Store{variable, zero, std::nullopt}));
      }
      const NodePtr mark = make.block(Store{is_set, boolean(true), std::nullopt});
      statement = redirected(statement, element, kept, mark, make);
      const NodePtr write = make.block(Store{element, load(kept), std::nullopt});
      after.push_back(make(IfElse{load(is_set), make.sequence({write}), make.sequence()}));
    }
    nodes.push_back(statement);
    nodes.insert(nodes.end(), after.begin(), after.end());
  }
  return with_nodes(body, std::move(nodes));
}

}  // namespace levada::transform
