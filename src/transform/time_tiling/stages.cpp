#include "transform/time_tiling/stages.hpp"

#include <algorithm>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"

namespace levada::transform {
namespace {

using namespace ir;

struct Item {
  NodePtr node;
  Value guard;
  analysis::Effects effects = analysis::effects_of(node);
  std::set<Symbol> used = analysis::symbols_used_in(node);
  bool is_scalar = true;

  bool needs(const Item& earlier) const {
    const auto* let = earlier.node->as<Let>();
    const auto definition = definition_in(*earlier.node);
    return (let && used.contains(let->symbol)) ||
           (definition && effects.touches(definition->container));
  }
};

/// Opens up the branches that hold loops, so that each of those can be a stage.
void list_items(const std::vector<NodePtr>& nodes, const Value& guard, std::vector<Item>& items) {
  for (const NodePtr& node : nodes) {
    const auto* choice = node->as<IfElse>();
    if (choice && !choice->condition->reads_memory && analysis::effects_of(node).has_loop &&
        !is_broken_from(choice->then) && !is_broken_from(choice->otherwise)) {
      list_items(nodes_of(choice->then), guard && choice->condition, items);
      list_items(nodes_of(choice->otherwise), guard && !choice->condition, items);
    } else {
      Item& item = items.emplace_back(Item{node, guard});
      for_each_symbol(guard, [&](Symbol symbol) { item.used.insert(symbol); });
    }
  }
}

/// Clears `is_scalar` on whatever writes an array, and on all that is tied to it by data.
void mark_array_work(std::vector<Item>& items, const StepBuffers& buffers,
                     const std::set<Container>& registers) {
  std::set<Container> containers;
  for (const auto& [member, family] : buffers.families) containers.insert(member);
  std::set<Symbol> symbols;
  for (bool grew = true; grew;) {
    grew = false;
    for (Item& item : items) {
      if (!item.is_scalar) continue;
      const auto* let = item.node->as<Let>();
      const auto is_tied = [&](Container container) { return containers.contains(container); };
      const bool can_run_unguarded =
          as_boolean(item.guard) == true || (let && !let->value->reads_memory);
      item.is_scalar =
          can_run_unguarded && std::ranges::includes(registers, item.effects.writes) &&
          std::ranges::none_of(item.effects.reads, is_tied) &&
          std::ranges::none_of(item.effects.writes, is_tied) &&
          std::ranges::none_of(item.effects.defined, is_tied) &&
          std::ranges::none_of(item.used, [&](Symbol symbol) { return symbols.contains(symbol); });
      if (item.is_scalar) continue;
      grew = true;
      containers.insert(item.effects.writes.begin(), item.effects.writes.end());
      if (let) symbols.insert(let->symbol);
    }
  }
}

}  // namespace

std::optional<Step> split_into_stages(const StepBuffers& buffers,
                                      const std::set<Container>& registers) {
  std::vector<Item> items;
  list_items(buffers.body, boolean(true), items);
  mark_array_work(items, buffers, registers);

  Step step;
  std::set<Container> variables;
  std::set<Symbol> defined;
  for (const Item& item : items) {
    if (!item.is_scalar) continue;
    // Two versions of some code may define one symbol.
    if (const auto* let = item.node->as<Let>(); let && !defined.insert(let->symbol).second)
      return std::nullopt;
    step.scalars.push_back(item.node);
    variables.insert(item.effects.writes.begin(), item.effects.writes.end());
    variables.insert(item.effects.defined.begin(), item.effects.defined.end());
  }
  std::erase_if(items, [](const Item& item) { return item.is_scalar; });

  std::set<Container> own;
  for (std::size_t position = 0, stage_end = 0; position < items.size(); ++position) {
    const Item& item = items[position];
    if (position >= stage_end) {
      step.stages.push_back({{}, item.guard});
      own.clear();
    }
    Stage& stage = step.stages.back();
    stage.nodes.push_back(item.node);
    own.insert(item.effects.defined.begin(), item.effects.defined.end());
    const auto is_foreign = [&](Container written) {
      return registers.contains(written) && !own.contains(written);
    };
    if (!(item.guard == stage.guard) || std::ranges::any_of(item.effects.writes, is_foreign) ||
        std::ranges::any_of(variables, [&](Container one) { return item.effects.touches(one); }))
      return std::nullopt;
    for (std::size_t later = position + 1; later < items.size(); ++later) {
      if (items[later].needs(item)) stage_end = std::max(stage_end, later + 1);
    }
  }
  return step;
}

}  // namespace levada::transform
