#include <fmt/core.h>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"
#include "transform/on_request/on_request.hpp"
#include "transform/recipes/catalog.hpp"

namespace levada::transform {
namespace {

using namespace ir;

/// The sizes that the recipe fixes, among those that `nest` gets from outside. It is asked once for
/// each, at the first loop whose length follows that size.
sym::Substitution sizes_to_fix(const NodePtr& nest, const Settings& settings) {
  std::set<Symbol> passed = analysis::symbols_defined_in(nest);
  sym::Substitution sizes;
  for_each_node(nest->as_loop() ? nest->as_loop()->body : nest, [&](const NodePtr& node) {
    const Loop* loop = node->as_loop();
    if (!loop) return;
    const Expr trips = loop->end - loop->begin;
    const auto size = (trips - trips.constant_term()).as_symbol();
    if (!size || !passed.insert(*size).second) return;
    const std::int64_t length = settings.choose(knob("fix length", "length"), *node, 0);
    if (length == 0) return;
    sizes.emplace(*size, Expr(length) - trips.constant_term());
    settings.remark(*node, fmt::format("loop has a version for a length of {}", length));
  });
  return sizes;
}

/// An array whose layout changes gets a new name, since passes know one layout for each.
NodePtr with_sizes(const NodePtr& nest, const sym::Substitution& sizes, Names& names) {
  std::map<Container, Container> arrays;
  for_each_node(nest, [&](const NodePtr& node) {
    const auto definition = definition_in(*node);
    if (definition && substitute(node, sizes) != node)
      arrays.emplace(definition->container, names.container(definition->container.dtype));
  });
  const auto renamed = [&](Container old) { return arrays.contains(old) ? arrays.at(old) : old; };
  const std::function<NodePtr(const NodePtr&)> redefine = [&](const NodePtr& node) {
    const auto anew = [&](auto sink) {
      sink.container = renamed(sink.container);
      return with_kind(*node, Block{std::move(sink)});
    };
    if (const auto* allocate = node->as<Allocate>()) return anew(*allocate);
    if (const auto* alias = node->as<Alias>()) return anew(*alias);
    if (const auto* open = node->as<Open>()) return anew(*open);
    return ir::map_children(node, redefine);
  };
  return redefine(rewrite_tree(substitute(nest, sizes), {.memlet = [&](const Memlet& memlet) {
                                 return Memlet{renamed(memlet.container), memlet.subscripts};
                               }}));
}

}  // namespace

NodePtr fix_lengths(const Function& function, Names& names, const Settings& settings) {
  if (!settings.advisor) return function.body;
  const std::function<NodePtr(const NodePtr&)> visit = [&](const NodePtr& node) {
    if (!node->as_loop() && !node->as<While>()) return ir::map_children(node, visit);
    try {
      const sym::Substitution sizes = sizes_to_fix(node, settings);
      if (sizes.empty()) return node;
      Value holds = boolean(true);
      for (const auto& [size, value] : sizes) holds = holds && equal(size, value);
      const NodeMaker make(names, *node);
      return make(
          IfElse{holds, make.sequence({with_sizes(node, sizes, names)}), make.sequence({node})});
    } catch (const sym::Overflow&) {
      return node;
    }
  };
  return visit(function.body);
}

}  // namespace levada::transform
