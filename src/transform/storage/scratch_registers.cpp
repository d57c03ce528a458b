#include "transform/storage/scratch_registers.hpp"

#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"
#include "transform/queries.hpp"
#include "transform/renaming.hpp"

namespace levada::transform {
namespace {

using namespace ir;

enum class FirstUse : std::uint8_t {
  MayRead,     ///< The value that the variable had on entry.
  Overwrites,  ///< On every path that reaches the end.
  Neither,
};

FirstUse first_use(const NodePtr& node, Container variable) {
  if (reads(*node, variable)) return FirstUse::MayRead;
  if (const auto* store = node->as<Store>())
    return store->target.container == variable ? FirstUse::Overwrites : FirstUse::Neither;
  if (node->as<Sequence>()) {
    for (const NodePtr& child : nodes_of(node)) {
      const FirstUse use = first_use(child, variable);
      if (use == FirstUse::Overwrites && is_broken_from(node)) break;
      if (use != FirstUse::Neither) return use;
    }
    return FirstUse::Neither;
  }
  bool may_read = false;
  bool overwrites = node->as<IfElse>() != nullptr;
  for_each_child(*node, [&](const NodePtr& child) {
    const FirstUse use = first_use(child, variable);
    may_read |= use == FirstUse::MayRead;
    overwrites &= use == FirstUse::Overwrites;
  });
  return may_read ? FirstUse::MayRead : overwrites ? FirstUse::Overwrites : FirstUse::Neither;
}

bool has_read(const NodePtr& node, Container variable) {
  return any_node(node, [&](const Node& inner) { return reads(inner, variable); });
}

}  // namespace

NodePtr sink_scratch_register(const NodePtr& scope, Container variable, Names& names) {
  bool is_read_elsewhere = false;
  const std::function<NodePtr(const NodePtr&)> visit = [&](const NodePtr& node) {
    is_read_elsewhere |= reads(*node, variable);
    if (is_read_elsewhere) return node;
    const bool repeats = is_loop(*node);
    return ir::map_children(node, [&](const NodePtr& child) {
      if (!repeats || !has_read(child, variable) || first_use(child, variable) == FirstUse::MayRead)
        return visit(child);
      const Container own = names.container(variable.dtype);
      std::vector nodes{NodeMaker(names, *node).block(Allocate{own, {}, Placement::Register})};
      const NodePtr body = sink_scratch_register(with_container(child, variable, own), own, names);
      std::ranges::copy(nodes_of(body), std::back_inserter(nodes));
      return with_nodes(child, std::move(nodes));
    });
  };
  const NodePtr result = visit(scope);
  return is_read_elsewhere ? scope : result;
}

}  // namespace levada::transform
