#include "analysis/bindings.hpp"

#include "analysis/effects.hpp"
#include "ir/walk.hpp"

namespace levada::analysis {

using namespace ir;

Binder::Binder(const NodePtr& body) {
  std::set<Container> addressed;
  for_each_node(body, [&](const NodePtr& node) {
    for_each_address_taken(*node, [&](Container taken) { addressed.insert(taken); });
    const auto definition = definition_in(*node);
    if (!definition) return;
    const Container made = definition->container;
    if (node->as<Allocate>() && made.dtype == DType::Reference &&
        definition->layout->shape.empty()) {
      variables_.insert(made);
    }
    const auto* alias = node->as<Alias>();
    const auto source = alias ? std::optional(alias->source.container) : std::nullopt;
    std::optional<Container>& known = sources_.try_emplace(made, source).first->second;
    if (known != source) known.reset();
  });
  std::erase_if(variables_, [&](Container variable) { return addressed.contains(variable); });
  std::erase_if(sources_, [](const auto& entry) { return !entry.second; });
  // A source is usually the older name, so it has been shortened already.
  for (auto& [alias, source] : sources_) source = root(*source);
}

Container Binder::root(Container container) const {
  const auto found = sources_.find(container);
  return found == sources_.end() ? container : root(*found->second);
}

Container Binder::target_of(Container references) const {
  constexpr std::uint32_t kTargetOf = 1U << 31U;
  if (!variables_.contains(references)) return kListedArrays;
  return {references.id | kTargetOf, DType::Reference};
}

std::vector<Binding> Binder::bindings_in(const Node& node) const {
  std::vector<Binding> bindings;
  if (const auto* allocate = node.as<Allocate>()) {
    bindings.push_back({allocate->container});
  } else if (const auto* alias = node.as<Alias>(); alias && !sources_.contains(alias->container)) {
    bindings.push_back({alias->container, root(alias->source.container)});
  } else if (const auto* open = node.as<Open>()) {
    bindings.push_back({open->container, target_of(open->reference.container)});
  } else if (const auto* point = node.as<Point>()) {
    bindings.push_back({target_of(point->reference.container), root(point->target.container)});
  } else if (const auto* call = node.as<Call>()) {
    // A callee may put any argument or new array in a list, and hand back any of those.
    bindings.push_back({kListedArrays});
    for_each_address_taken(node, [&](Container taken) {
      bindings.push_back({kListedArrays, root(taken)});
    });
    for (Container result : call->results) {
      if (variables_.contains(result)) bindings.push_back({target_of(result), kListedArrays});
    }
  }
  return bindings;
}

}  // namespace levada::analysis
