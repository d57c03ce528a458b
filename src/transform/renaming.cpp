#include "transform/renaming.hpp"

#include "ir/walk.hpp"

namespace levada::transform {

using namespace ir;

NodePtr with_container(const NodePtr& root, Container from, Container to) {
  const auto rename = [&](const Memlet& memlet) {
    return memlet.container == from ? Memlet{to, memlet.subscripts} : memlet;
  };
  NodePtr node =
      map_children(rewrite_operands(root, {.memlet = rename}),
                   [&](const NodePtr& child) { return with_container(child, from, to); });
  if (!node->as<Reduce>()) return node;
  Reduce reduce = *node->as<Reduce>();
  for (Accumulator& accumulator : reduce.accumulators) {
    if (accumulator.container == from) accumulator.container = to;
  }
  return with_kind(*node, reduce);
}

}  // namespace levada::transform
