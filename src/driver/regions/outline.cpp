#include "driver/regions/outline.hpp"

#include <algorithm>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "support/overloaded.hpp"

namespace levada::driver {
namespace {

using namespace ir;

bool has_sequential_nest(const NodePtr& node) {
  if (node->as_loop() || node->as<While>()) return is_sequential_nest(*node);
  bool found = false;
  for_each_child(*node, [&](const NodePtr& child) { found = found || has_sequential_nest(child); });
  return found;
}

}  // namespace

Name name_of(const Parameter& parameter) {
  return match(
      parameter.kind, [](const ScalarParameter& scalar) { return name_of(scalar.symbol); },
      [](const ArrayParameter& array) { return array.container.id; });
}

std::optional<Name> name_defined_by(const Node& node) {
  if (const auto* let = node.as<Let>()) return name_of(let->symbol);
  if (const auto definition = definition_in(node)) return definition->container.id;
  return std::nullopt;
}

void add_names_used(const NodePtr& root, std::set<Name>& names) {
  for_each_node(root, [&](const NodePtr& node) {
    for_each_symbol(*node, [&](Symbol symbol) { names.insert(name_of(symbol)); });
    analysis::for_each_access(
        *node, [&](const analysis::Access& access) { names.insert(access.container.id); });
    analysis::for_each_address_taken(*node, [&](Container taken) { names.insert(taken.id); });
    if (const auto* reduce = node->as<Reduce>()) {
      for (const Accumulator& sum : reduce->accumulators) names.insert(sum.container.id);
    }
  });
}

bool is_work(const Node& node) {
  const auto* routine = node.as<Routine>();
  return node.as_loop() || node.as<While>() || node.as<Product>() || node.as<SparseProduct>() ||
         node.as<Call>() || (routine && !routine->is_observable);
}

bool is_sequential_nest(const Node& node) {
  if (!node.as<For>() && !node.as<While>()) return false;
  const NodePtr& body = node.as<For>() ? node.as<For>()->body : node.as<While>()->body;
  return any_node(body, [&](const Node& inner) {
    return is_work(inner) && inner.location.line != 0 && inner.location != node.location;
  });
}

std::set<Container> written_with_addresses(const NodePtr& root) {
  std::set<Container> found;
  for_each_node(root, [&](const NodePtr& node) {
    const auto* routine = node->as<Routine>();
    if (!routine) return;
    for (const std::uint32_t place : routine->written) {
      const Container target = std::get<Memlet>(routine->arguments[place]).container;
      if (target.dtype == DType::UInt64) found.insert(target);
    }
  });
  return found;
}

Outline::Outline(const Function& entry)
    : entry_(entry), nodes_(nodes_of(entry.body)), aliasing_(entry), written_(nodes_.size()) {
  for (std::size_t position = nodes_.size(); position-- > 0;) {
    const NodePtr& top = nodes_[position];
    // An array needs its extents for as long as it is used, and a view its array.
    std::size_t reach = position;
    if (const auto definition = definition_in(*top))
      reach = std::max(reach, last_use_[definition->container.id]);
    std::set<Name> used;
    add_names_used(top, used);
    for (const Name name : used) last_use_[name] = std::max(last_use_[name], reach);

    for (const Container target : analysis::effects_of(top).writes) {
      for (const Container origin : aliasing_.origins(target)) written_[position].insert(origin);
    }
  }
  for (const Container state : written_with_addresses(entry.body)) {
    for (const Container origin : aliasing_.origins(state)) with_addresses_.insert(origin);
  }
}

bool Outline::holds_addresses(const Node& node) const {
  const auto definition = definition_in(node);
  if (!definition) return false;
  const Container made = definition->container;
  return node.as<Open>() || made.dtype == DType::Reference || with_addresses_.contains(made);
}

std::vector<Region> Outline::regions() const {
  std::vector<Region> found;
  std::size_t begin = 0;
  std::size_t tied_until = 0;  // the last use of the addresses that have been met
  std::size_t free_place = 0;  // the latest that follows some work, and that no address crosses
  std::size_t due = 0;         // just past the latest sequential nest
  for (std::size_t position = 0; position < nodes_.size(); ++position) {
    const NodePtr& node = nodes_[position];
    if (holds_addresses(*node))
      tied_until = std::max(tied_until, last_use_.at(*name_defined_by(*node)));
    if (!any_node(node, is_work)) continue;
    const bool is_sequential = has_sequential_nest(node);
    if (free_place > begin && (is_sequential || (due > begin && free_place >= due))) {
      found.push_back({begin, free_place});
      begin = free_place;
    }
    if (is_sequential) due = position + 1;
    if (tied_until <= position) free_place = position + 1;
  }
  found.push_back({begin, nodes_.size()});
  return found;
}

bool Outline::is_used_from(Name name, std::size_t position) const {
  const auto found = last_use_.find(name);
  return found != last_use_.end() && found->second >= position;
}

std::set<Container> Outline::written_in(Region region) const {
  std::set<Container> written;
  for (std::size_t position = region.begin; position < region.end; ++position)
    written.insert(written_[position].begin(), written_[position].end());
  return written;
}

}  // namespace levada::driver
