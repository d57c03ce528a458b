#include <algorithm>

#include "analysis/aliasing.hpp"
#include "analysis/cost.hpp"
#include "analysis/effects.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "transform/backing.hpp"
#include "transform/editing.hpp"
#include "transform/lanes/lanes.hpp"
#include "transform/lanes/predication.hpp"

namespace levada::transform {
namespace {

using namespace ir;

constexpr std::size_t kMostBlocks = 100;
/// About what a wrongly predicted branch costs. Up to this, it pays to compute both arms.
constexpr int kMostWorkWithoutBranches = 32;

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
  const Memlet previous = substitute(element, {{loop.index, Expr(loop.index) - 1}});
  const std::vector<NodePtr>& blocks = nodes_of(loop.body);
  if (std::ranges::none_of(blocks, [&](const NodePtr& block) { return reads(*block, previous); }))
    return false;
  const std::set<Symbol> inner = analysis::symbols_defined_in(loop.body);
  bool moves = false;
  for (std::size_t axis = 0; axis < element.subscripts.size(); ++axis) {
    const Expr subscript = element.subscripts[axis];
    moves |= (subscript - previous.subscripts[axis]).as_constant().value_or(0) != 0;
    if (uses_any(subscript, inner)) return false;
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
           return !is_predicable(node) || node.as<Break>() || node.as<Continue>() ||
                  node.as<Check>() || node.as<Raise>();
         });
}

/// `body` with one store after its last choice, in place of one in each arm.
NodePtr with_one_store(const NodePtr& body, Names& names) {
  std::vector<NodePtr> nodes = nodes_of(body);
  const auto target = last_target(body);
  if (!target || !nodes.back()->as<IfElse>()) return body;
  const NodePtr choice = nodes.back();
  if (uses_any(*target, analysis::symbols_defined_in(choice))) return body;
  const NodeMaker make(names, *choice);
  const Memlet result{names.container(target->container.dtype), {}};
  nodes.back() = make.block(Allocate{result.container, {}, Placement::Register});
  nodes.push_back(with_last_target(choice, result));
  nodes.push_back(make.block(Store{*target, load(result), std::nullopt}));
  return with_nodes(body, std::move(nodes));
}

/// gcc branches to choose between two literal floats, so this masks their bits.
Value chosen_as_bits(const Value& value) {
  const Tasklet* choice = as_tasklet(value, Op::Select);
  if (!choice || value.dtype() != DType::Float64 || !is_literal(choice->operands[1]) ||
      !is_literal(choice->operands[2]))
    return value;
  const Value first = bitcast(choice->operands[1], DType::Int64);
  const Value second = bitcast(choice->operands[2], DType::Int64);
  const Value mask = apply(Op::Negate, {cast(choice->operands[0], DType::Int64)});
  const Value change = apply(Op::And, {mask, apply(Op::Xor, {first, second})});
  return bitcast(apply(Op::Xor, {second, change}), DType::Float64);
}

/// A cheap loop as straight code, if it has branches and all of them can go. Those of a dynamic
/// program follow its data, and are often mispredicted.
NodePtr without_branches(const NodePtr& node, const sym::Facts& facts,
                         const std::map<Container, Layout>& layouts, std::set<Container>& registers,
                         Names& names) {
  const auto is_choice = [](const Node& inner) { return inner.as<IfElse>() != nullptr; };
  Loop loop = *node->as_loop();
  if (!any_node(loop.body, is_choice)) return node;
  if (analysis::cost_of(loop.body) > kMostWorkWithoutBranches) return node;
  const NodePtr body = with_one_store(loop.body, names);
  registers.merge(registers_in(body));
  Predicator predicator({loop.index, 1, layouts, registers}, names, *node);
  predicator.add(body, facts_inside(facts, *node, loop.body));
  loop.body = rewrite_tree(with_nodes(body, predicator.take_stretch()), {.value = chosen_as_bits});
  return any_node(loop.body, is_choice) ? node : with_loop(node, loop);
}

/// Null if there is no recurrence.
NodePtr with_registers(const NodePtr& node, const analysis::Aliasing& aliasing, Names& names) {
  const NodeMaker make(names, *node);
  Loop loop = *node->as_loop();
  std::vector<NodePtr> nodes;
  for (const NodePtr& block : nodes_of(node->as_loop()->body)) {
    const auto* store = block->as<Store>();
    if (!store || !is_recurrence(loop, store->target, aliasing)) continue;
    const Memlet previous = substitute(store->target, {{loop.index, Expr(loop.index) - 1}});
    const Memlet carried{names.container(previous.container.dtype), {}};
    const NodePtr first = make.block(
        Store{carried, load(substitute(previous, {{loop.index, loop.begin}})), std::nullopt});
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
  if (nodes.empty()) return nullptr;
  nodes.push_back(with_loop(node, loop));
  return make.sequence(std::move(nodes));
}

}  // namespace

NodePtr carry_in_registers(const Function& function, Names& names) {
  const analysis::Aliasing aliasing(function);
  const std::map<Container, Layout> layouts = readable_layouts(function);
  std::set<Container> registers = registers_in(function.body);
  const Rewrite visit = [&](const NodePtr& node, const sym::Facts& facts) {
    if (!any_node(node, [](const Node& inner) { return inner.as<For>(); })) return node;
    if (!node->as<For>() || !is_plain(node->as_loop()->body))
      return map_children(node, facts, visit);
    const NodePtr straight = without_branches(node, facts, layouts, registers, names);
    const NodePtr result = with_registers(straight, aliasing, names);
    return result ? result : node;
  };
  return visit(function.body, entry_facts(function));
}

}  // namespace levada::transform
