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
  std::set<Container> made;
  std::set<Symbol> symbols;
  for (bool grew = true; grew;) {
    grew = false;
    for (Item& item : items) {
      if (!item.is_scalar) continue;
      const auto* let = item.node->as<Let>();
      const auto is_tied = [&](Container container) { return containers.contains(container); };
      // A definition cannot be put under its guard, since others need it in scope.
      const bool can_run_ahead = as_boolean(item.guard) == true ||
                                 (let ? !let->value->reads_memory : !definition_in(*item.node));
      item.is_scalar =
          can_run_ahead && std::ranges::includes(registers, item.effects.writes) &&
          std::ranges::none_of(item.effects.reads, is_tied) &&
          std::ranges::none_of(item.effects.writes, is_tied) &&
          std::ranges::none_of(item.effects.defined, is_tied) &&
          std::ranges::none_of(item.effects.addressed,
                               [&](Container one) { return made.contains(one); }) &&
          std::ranges::none_of(item.used, [&](Symbol symbol) { return symbols.contains(symbol); });
      if (item.is_scalar) continue;
      grew = true;
      containers.insert(item.effects.writes.begin(), item.effects.writes.end());
      made.insert(item.effects.defined.begin(), item.effects.defined.end());
      if (let) symbols.insert(let->symbol);
    }
  }
}

class Splitter {
 public:
  Splitter(std::vector<Item> items, const std::set<Container>& registers, Names& names)
      : items_(std::move(items)), registers_(registers), names_(names) {
    for (const Item& item : items_) {
      if (!item.is_scalar) continue;
      variables_.insert(item.effects.writes.begin(), item.effects.writes.end());
      variables_.insert(item.effects.defined.begin(), item.effects.defined.end());
    }
  }

  std::optional<TimeStep> run() {
    for (std::size_t position = 0; position < items_.size(); ++position) {
      if (!(items_[position].is_scalar ? add_scalar(position) : add_to_stage(position)))
        return std::nullopt;
    }
    return std::move(step_);
  }

 private:
  bool add_scalar(std::size_t position) {
    const Item& item = items_[position];
    Scalar& scalar = step_.scalars.emplace_back(Scalar{item.node});
    // Two versions of some code may define one symbol.
    if (const auto* let = item.node->as<Let>()) return defined_.insert(let->symbol).second;
    if (as_boolean(item.guard) != true) {
      const NodeMaker make(names_, *item.node);
      scalar.node = make(IfElse{item.guard, make.sequence({item.node}), make.sequence()});
    }
    if (!item.effects.may_jump_out) return true;
    const bool is_within_stage = position < stage_end_;
    scalar.leaves_after = std::ssize(step_.stages) - (is_within_stage ? 1 : 0);
    return !is_within_stage || !stage_has_written_;
  }

  bool add_to_stage(std::size_t position) {
    const Item& item = items_[position];
    if (position >= stage_end_) {
      step_.stages.push_back({{}, item.guard});
      own_.clear();
      stage_has_written_ = false;
    }
    Stage& stage = step_.stages.back();
    stage.nodes.push_back(item.node);
    own_.insert(item.effects.defined.begin(), item.effects.defined.end());
    for (Container written : item.effects.writes) {
      if (own_.contains(written)) continue;
      if (registers_.contains(written)) return false;
      stage_has_written_ = true;
    }
    for (std::size_t later = position + 1; later < items_.size(); ++later) {
      if (items_[later].needs(item)) stage_end_ = std::max(stage_end_, later + 1);
    }
    return item.guard == stage.guard && !item.effects.may_jump_out &&
           std::ranges::none_of(variables_,
                                [&](Container one) { return item.effects.touches(one); });
  }

  const std::vector<Item> items_;
  const std::set<Container>& registers_;
  Names& names_;
  std::set<Container> variables_;  ///< Of the scalars.
  std::set<Symbol> defined_;
  // Of the latest stage.
  std::size_t stage_end_ = 0;
  std::set<Container> own_;
  bool stage_has_written_ = false;
  TimeStep step_;
};

}  // namespace

std::optional<TimeStep> split_into_stages(const StepBuffers& buffers,
                                          const std::set<Container>& registers, Names& names) {
  std::vector<Item> items;
  list_items(buffers.body, boolean(true), items);
  mark_array_work(items, buffers, registers);
  return Splitter(std::move(items), registers, names).run();
}

}  // namespace levada::transform
