#include <algorithm>

#include "analysis/aliasing.hpp"
#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"
#include "transform/lanes/lanes.hpp"

namespace levada::transform {
namespace {

using namespace ir;

constexpr std::size_t kMostBlocks = 100;

Memlet at_index(Memlet element, Symbol index, Expr value) {
  for (Expr& subscript : element.subscripts) subscript = substitute(subscript, {{index, value}});
  return element;
}

bool reads(const Node& node, const Memlet& element) {
  bool found = false;
  analysis::for_each_access(node, [&](const analysis::Access& access) {
    found |= !access.writes && access.container == element.container && access.subscripts &&
             *access.subscripts == element.subscripts;
  });
  return found;
}

/// Whether each iteration surely writes `element`, which moves with the index, and nothing else in
/// its array, and surely reads what the one before wrote. So the first one's read may be made
/// early.
bool is_recurrence(const Loop& loop, const Memlet& element, const analysis::Aliasing& aliasing) {
  const Memlet previous = at_index(element, loop.index, Expr(loop.index) - 1);
  const std::vector<NodePtr>& blocks = nodes_of(loop.body);
  if (std::ranges::none_of(blocks, [&](const NodePtr& block) { return reads(*block, previous); }))
    return false;
  const std::set<Symbol> inner = analysis::symbols_defined_in(loop.body);
  bool moves = false;
  for (std::size_t axis = 0; axis < element.subscripts.size(); ++axis) {
    const Expr subscript = element.subscripts[axis];
    moves |= (subscript - previous.subscripts[axis]).as_constant().value_or(0) != 0;
    if (std::ranges::any_of(subscript.symbols(), [&](Symbol s) { return inner.contains(s); }))
      return false;
  }
  return moves && !any_node(loop.body, [&](const Node& node) {
           const auto* store = node.as<Store>();
           return store && store->target != element &&
                  aliasing.may_overlap(store->target.container, element.container);
         });
}

/// Whether a body only computes, and always runs to its end.
bool is_plain(const NodePtr& body) {
  return nodes_of(body).size() <= kMostBlocks && !any_node(body, [](const Node& node) {
           const auto* allocate = node.as<Allocate>();
           return !(node.as<Let>() || node.as<Store>() || node.as<IfElse>() ||
                    node.as<Sequence>() ||
                    (allocate && allocate->placement == Placement::Register));
         });
}

NodePtr with_registers(const NodePtr& node, const analysis::Aliasing& aliasing, Names& names) {
  const NodeMaker make(names, *node);
  Loop loop = *node->as_loop();
  std::vector<NodePtr> nodes;
  for (const NodePtr& block : nodes_of(node->as_loop()->body)) {
    const auto* store = block->as<Store>();
    if (!store || !is_recurrence(loop, store->target, aliasing)) continue;
    const Memlet previous = at_index(store->target, loop.index, Expr(loop.index) - 1);
    const Memlet carried{names.container(previous.container.dtype), {}};
    const NodePtr first =
        make.block(Store{carried, load(at_index(previous, loop.index, loop.begin)), std::nullopt});
    nodes.push_back(make.block(Allocate{carried.container, {}, Placement::Register}));
    nodes.push_back(
        make(IfElse{less(loop.begin, loop.end), make.sequence({first}), make.sequence()}));
    const auto redirect = [&](const Memlet& memlet) {
      return memlet == previous ? carried : memlet;
    };
    std::vector<NodePtr> blocks = nodes_of(rewrite_tree(loop.body, {.memlet = redirect}));
    // The C compiler forwards the value that was just stored.
    blocks.push_back(make.block(Store{carried, load(store->target), std::nullopt}));
    loop.body = with_nodes(loop.body, std::move(blocks));
  }
  if (nodes.empty()) return node;
  nodes.push_back(with_loop(node, loop));
  return make.sequence(std::move(nodes));
}

}  // namespace

NodePtr carry_in_registers(const Function& function, Names& names) {
  const analysis::Aliasing aliasing(function);
  const std::function<NodePtr(const NodePtr&)> visit = [&](const NodePtr& node) {
    return node->as<For>() && is_plain(node->as_loop()->body)
               ? with_registers(node, aliasing, names)
               : ir::map_children(node, visit);
  };
  return visit(function.body);
}

}  // namespace levada::transform
