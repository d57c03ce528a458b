#include "transform/editing.hpp"

#include "analysis/effects.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"

namespace levada::transform {

using namespace ir;

NodePtr map_children(const NodePtr& node, const sym::Facts& facts, const Rewrite& rewrite) {
  if (!node->as<Sequence>()) {
    return ir::map_children(node, [&](const NodePtr& child) {
      return rewrite(child, facts_inside(facts, *node, child));
    });
  }
  sym::Facts here = facts;
  std::vector<NodePtr> nodes;
  for (const NodePtr& child : nodes_of(node)) {
    const NodePtr result = rewrite(child, here);
    const bool is_spliced =
        result->as<Sequence>() && !child->as<Sequence>() && !is_broken_from(result);
    for (const NodePtr& piece : is_spliced ? nodes_of(result) : std::vector{result}) {
      learn_from(here, *nodes.emplace_back(piece));
    }
  }
  return with_nodes(node, std::move(nodes));
}

std::set<Container> registers_in(const NodePtr& root) {
  std::set<Container> registers;
  for_each_node(root, [&](const NodePtr& node) {
    const auto* allocate = node->as<Allocate>();
    if (allocate && allocate->placement == Placement::Register)
      registers.insert(allocate->container);
  });
  return registers;
}

std::map<Container, Layout> layouts_of(const Function& function) {
  std::map<Container, Layout> layouts;
  for (const Parameter& parameter : function.parameters) {
    if (const auto* array = std::get_if<ArrayParameter>(&parameter.kind)) {
      layouts.emplace(array->container, array->layout);
    }
  }
  std::vector<Container> ambiguous;
  for_each_node(function.body, [&](const NodePtr& node) {
    if (const auto definition = definition_in(*node)) {
      const auto known = layouts.try_emplace(definition->container, *definition->layout).first;
      if (known->second != *definition->layout) ambiguous.push_back(definition->container);
    }
  });
  for (Container container : ambiguous) layouts.erase(container);
  return layouts;
}

std::vector<NodePtr> instantiate(const std::vector<NodePtr>& blocks, sym::Substitution replacements,
                                 Names& names) {
  std::map<Symbol, Symbol> renamed;
  const Rewriter rewriter{
      .expr = [&](Expr expr) { return substitute(expr, replacements); },
      .value =
          [&](const Value& value) {
            const auto* used = value.as<Use>();
            const auto found = used ? renamed.find(used->symbol) : renamed.end();
            return found == renamed.end() ? value : use(found->second, value.dtype());
          }};
  std::vector<NodePtr> copies;
  for (const NodePtr& block : blocks) {
    NodePtr copy = rewrite_operands(block, rewriter);
    if (const auto* let = copy->as<Let>()) {
      const Symbol fresh = names.symbol();
      renamed.emplace(let->symbol, fresh);
      replacements.emplace(let->symbol, fresh);
      copy = with_kind(*copy, Block{Let{fresh, let->value}});
    }
    copies.push_back(std::move(copy));
  }
  return copies;
}

bool is_broken_from(const NodePtr& node) {
  return any_node(node, [&](const Node& inner) {
    return inner.as<Break>() && inner.as<Break>()->target == node->id;
  });
}

bool can_end_early(const NodePtr& body) {
  return is_broken_from(body) || analysis::effects_of(body).may_jump_out;
}

std::optional<Memlet> last_target(const NodePtr& node) {
  if (const auto* store = node->as<Store>())
    return store->combine ? std::nullopt : std::optional(store->target);
  if (const auto* choice = node->as<IfElse>()) {
    const auto target = last_target(choice->then);
    return target == last_target(choice->otherwise) ? target : std::nullopt;
  }
  if (!node->as<Sequence>() || nodes_of(node).empty() || is_broken_from(node)) return std::nullopt;
  return last_target(nodes_of(node).back());
}

NodePtr with_last_target(const NodePtr& node, const Memlet& target) {
  if (const auto* store = node->as<Store>())
    return with_kind(*node, Block{Store{target, store->value, std::nullopt}});
  if (node->as<IfElse>())
    return ir::map_children(node,
                            [&](const NodePtr& arm) { return with_last_target(arm, target); });
  std::vector<NodePtr> nodes = nodes_of(node);
  nodes.back() = with_last_target(nodes.back(), target);
  return with_nodes(node, std::move(nodes));
}

NodePtr with_continues_as(const NodePtr& body, NodeId loop, const Node::Kind& jump) {
  if (const auto* next = body->as<Continue>())
    return next->target == loop ? with_kind(*body, jump) : body;
  return ir::map_children(
      body, [&](const NodePtr& child) { return with_continues_as(child, loop, jump); });
}

}  // namespace levada::transform
