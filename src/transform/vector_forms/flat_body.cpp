#include "transform/vector_forms/flat_body.hpp"

#include <algorithm>
#include <ranges>

#include "analysis/dependence.hpp"
#include "analysis/effects.hpp"
#include "analysis/reach.hpp"
#include "ir/walk.hpp"
#include "transform/backing.hpp"
#include "transform/editing.hpp"

namespace levada::transform {

using namespace ir;

Surroundings::Surroundings(const Function& function, Names& fresh_names)
    : names(fresh_names), function_(function), layouts_(layouts_of(function)) {
  for (const Parameter& parameter : function.parameters) {
    if (const auto* array = std::get_if<ArrayParameter>(&parameter.kind))
      in_memory_.insert(array->container);
  }
  for_each_node(function.body, [&](const NodePtr& node) {
    const auto definition = definition_in(*node);
    if (!definition) return;
    const auto* allocate = node->as<Allocate>();
    if (!allocate) derived_.insert(definition->container);
    if (!allocate || allocate->placement != Placement::Register)
      in_memory_.insert(definition->container);
  });
  const analysis::Reaches reaches(function);
  std::erase_if(layouts_, [&](const auto& entry) { return !reaches.may_read_any(entry.first); });
}

const analysis::Aliasing& Surroundings::aliasing() {
  if (!aliasing_) aliasing_.emplace(function_);
  return *aliasing_;
}

bool Surroundings::may_overlap(Container container, const std::set<Container>& others) {
  return std::ranges::any_of(others, [&](Container other) {
    return other == container || aliasing().may_overlap(container, other);
  });
}

bool Surroundings::shares_elements(const Loop& loop, const sym::Facts& facts) {
  std::set<Container> registers = analysis::effects_of(loop.body).writes;
  std::erase_if(registers, [&](Container written) { return !is_register({written, {}}); });
  return analysis::carries_dependence(loop, aliasing(), facts, registers);
}

bool Surroundings::is_register(const Memlet& memlet) const {
  return memlet.subscripts.empty() && !in_memory_.contains(memlet.container);
}

bool Surroundings::surely_exists(const Memlet& memlet, bool is_in_use,
                                 const sym::Facts& facts) const {
  if (is_register(memlet)) return true;
  return (is_in_use || !derived_.contains(memlet.container)) && is_inside(memlet, layouts_, facts);
}

const Tasklet* FlatBody::tasklet(const Value& value, Op op) const {
  const auto symbol = as_symbol(value);
  const auto found = symbol ? definitions.find(*symbol) : definitions.end();
  return found == definitions.end() ? nullptr : as_tasklet(found->second, op);
}

std::vector<NodePtr> FlatBody::slice(const std::vector<Value>& roots) const {
  std::set<Symbol> needed;
  const auto need = [&](Symbol symbol) { needed.insert(symbol); };
  for (const Value& root : roots) for_each_symbol(root, need);
  std::vector<NodePtr> lets;
  for (const NodePtr& node : nodes | std::views::reverse) {
    const auto* let = node->as<Let>();
    if (!let || !needed.contains(let->symbol)) continue;
    for_each_symbol(let->value, need);
    lets.push_back(node);
  }
  std::ranges::reverse(lets);
  return lets;
}

std::set<Symbol> FlatBody::downstream(std::set<Symbol> seeds) const {
  for (const NodePtr& node : nodes) {
    const auto* let = node->as<Let>();
    if (let && uses_any(let->value, seeds)) seeds.insert(let->symbol);
  }
  return seeds;
}

std::vector<NodePtr> FlatBody::with_carried_stores(Names& names) const {
  std::vector<NodePtr> all = nodes;
  for (const auto& [container, variable] : carried) {
    const NodeMaker make(names, *nodes.back());
    all.push_back(make.block(Store{{container, {}}, variable.after, std::nullopt}));
  }
  return all;
}

}  // namespace levada::transform
