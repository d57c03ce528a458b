#include "transform/parallelism/probe.hpp"

#include <algorithm>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"
#include "transform/vector_forms/variation.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using sym::Facts;

class ProbeWriter {
 public:
  ProbeWriter(const NodePtr& loop, Container first, Names& names)
      : loop_(*loop), id_(names.node()), first_(first), make_(names, *loop) {
    for_each_node(loop->as_loop()->body, [&](const NodePtr& node) {
      inner_ids_.insert(node->id);
      if (const auto* let = node->as<Let>()) values_.insert(let->symbol);
    });
  }

  NodePtr write() {
    Loop loop = *loop_.as_loop();
    loop.body = visit(loop.body, false);
    if (!is_pure_ || !can_leave_) return nullptr;
    loop.body = with_nodes(loop.body, without_skips(nodes_of(loop.body)));
    return make_node(id_, loop_.location, Reduce{loop, {{first_, Op::Minimum}}, {}});
  }

 private:
  bool stays_in_loop(const NodePtr& root) const {
    return any_node(root, [&](const Node& node) {
      if (const auto* skip = node.as<Continue>())
        return skip->target == loop_.id || inner_ids_.contains(skip->target);
      return node.as<Break>() && inner_ids_.contains(node.as<Break>()->target);
    });
  }

  std::vector<NodePtr> report() const {
    return {make_.block(Store{{first_, {}}, index(loop_.as_loop()->index), Op::Minimum}),
            make_(Continue{id_})};
  }

  /// An iteration past the answer may see any data, which must not decide how long it takes.
  bool is_bounded(Expr count) const { return !uses_any(count, values_); }

  bool is_harmless(const Node& node) {
    if (const auto* allocate = node.as<Allocate>()) {
      locals_.insert(allocate->container);
      return allocate->container.dtype != DType::Reference &&
             std::ranges::all_of(allocate->layout.shape, [&](Expr one) { return is_bounded(one); });
    }
    if (const auto* store = node.as<Store>()) return locals_.contains(store->target.container);
    if (const Loop* loop = node.as_loop()) return is_bounded(loop->end - loop->begin);
    return node.as<Let>() || node.as<IfElse>() || node.as<Break>() || node.as<Continue>();
  }

  NodePtr visit(const NodePtr& node, bool in_parallel) {
    if (!is_pure_) return node;
    if (node->as<Sequence>()) return visit_sequence(node, in_parallel);
    if (const auto* check = node->as<Check>(); check && !in_parallel)
      return make_(IfElse{!check->condition, make_.sequence(report()), make_.sequence()});
    if (const auto* skip = node->as<Continue>(); skip && skip->target == loop_.id)
      return with_kind(*node, Continue{id_});
    is_pure_ = is_harmless(*node);
    in_parallel |= is_parallel(*node);
    return ir::map_children(node, [&](const NodePtr& child) { return visit(child, in_parallel); });
  }

  /// From where the loop is surely left, the code may do what it likes, since the probe skips it.
  NodePtr visit_sequence(const NodePtr& sequence, bool in_parallel) {
    std::vector<NodePtr> nodes = nodes_of(sequence);
    bool leaves = false;
    if (std::ranges::any_of(nodes, [](const NodePtr& one) { return !falls_through(one); })) {
      while (!nodes.empty() && !stays_in_loop(nodes.back())) {
        leaves |= !falls_through(nodes.back());
        nodes.pop_back();
      }
      if (!leaves) nodes = nodes_of(sequence);
    }
    // A jump to the outside that is not skipped would leave the probe.
    const auto jumps_out = [&](const NodePtr& one) {
      return (one->as<Break>() || one->as<Continue>()) && !stays_in_loop(one);
    };
    is_pure_ &= !(leaves && in_parallel) && std::ranges::none_of(nodes, jumps_out);
    can_leave_ |= leaves;
    for (NodePtr& node : nodes) node = visit(node, in_parallel);
    if (leaves) std::ranges::copy(report(), std::back_inserter(nodes));
    return with_nodes(sequence, std::move(nodes));
  }

  bool ends_with_skip(const std::vector<NodePtr>& nodes) const {
    return !nodes.empty() && nodes.back()->as<Continue>() &&
           nodes.back()->as<Continue>()->target == id_;
  }

  /// The last nodes of an iteration, with branches in the place of jumps, as vectors need.
  std::vector<NodePtr> without_skips(std::vector<NodePtr> nodes) const {
    if (ends_with_skip(nodes)) nodes.pop_back();
    for (auto at = nodes.begin(); at != nodes.end(); ++at) {
      const auto* choice = (*at)->as<IfElse>();
      if (!choice || is_broken_from(choice->then) || is_broken_from(choice->otherwise)) continue;
      std::vector<NodePtr> then = nodes_of(choice->then);
      std::vector<NodePtr> otherwise = nodes_of(choice->otherwise);
      const bool is_last = at + 1 == nodes.end();
      if (!is_last && !ends_with_skip(then) && !ends_with_skip(otherwise)) continue;
      for (auto* arm : {&then, &otherwise}) {
        if (!ends_with_skip(*arm)) arm->insert(arm->end(), at + 1, nodes.end());
      }
      *at = branch(choice->condition, without_skips(then), without_skips(otherwise));
      nodes.erase(at + 1, nodes.end());
      break;
    }
    return nodes;
  }

  NodePtr branch(const Value& condition, std::vector<NodePtr> then,
                 std::vector<NodePtr> otherwise) const {
    const auto* store = then.size() == 1 ? then.front()->as<Store>() : nullptr;
    if (!store || store->target.container != first_ || !otherwise.empty() ||
        store->value->reads_memory) {
      return make_(
          IfElse{condition, make_.sequence(std::move(then)), make_.sequence(std::move(otherwise))});
    }
    const Value nowhere = identity(Op::Minimum, DType::Int64);
    return make_.block(
        Store{store->target, apply(Op::Select, {condition, store->value, nowhere}), Op::Minimum});
  }

  const Node& loop_;
  NodeId id_;
  Container first_;
  NodeMaker make_;
  std::set<NodeId> inner_ids_;
  std::set<Symbol> values_;
  std::set<Container> locals_;
  bool is_pure_ = true;
  bool can_leave_ = false;
};

/// The loop itself might owe that to an earlier iteration having left.
bool stays_in_bounds(const NodePtr& node, const Facts& facts,
                     const std::map<Container, Layout>& layouts) {
  bool is_safe = true;
  analysis::for_each_access(*node, [&](const analysis::Access& access) {
    const auto layout = layouts.find(access.container);
    for (std::size_t axis = 0; is_safe && axis < access.subscripts->size(); ++axis) {
      const Expr subscript = (*access.subscripts)[axis];
      is_safe = layout != layouts.end() && facts.proves_nonnegative(subscript) &&
                facts.proves_less(subscript, layout->second.shape[axis]);
    }
  });
  map_children(node, facts, [&](const NodePtr& child, const Facts& inside) {
    is_safe = is_safe && stays_in_bounds(child, inside, layouts);
    return child;
  });
  return is_safe;
}

}  // namespace

bool is_truth_test(const Reduce& reduce) {
  const auto is_flag = [](const Accumulator& one) {
    return one.container.dtype == DType::Bool &&
           (one.combiner == Op::Or || one.combiner == Op::And);
  };
  if (!std::ranges::all_of(reduce.accumulators, is_flag)) return false;
  analysis::Effects effects = analysis::effects_of(reduce.body);
  for (const Accumulator& one : reduce.accumulators) effects.writes.erase(one.container);
  for_each_node(reduce.body, [&](const NodePtr& node) {
    if (const auto* allocate = node->as<Allocate>()) effects.writes.erase(allocate->container);
  });
  return effects.writes.empty() && !effects.may_fail;
}

NodePtr probe_of(const NodePtr& loop, Container first, const Facts& facts,
                 const std::map<Container, Layout>& layouts, Names& names) {
  const NodePtr probe = ProbeWriter(loop, first, names).write();
  // It must not pass over a match, as it might with the vector version of a math function.
  return probe && !has_math(probe) && stays_in_bounds(probe, facts, layouts) ? probe : nullptr;
}

}  // namespace levada::transform
