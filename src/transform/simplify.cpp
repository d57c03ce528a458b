#include "transform/simplify.hpp"

#include <set>

#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "transform/accumulators.hpp"
#include "transform/editing.hpp"
#include "transform/passes.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using sym::Facts;

/// Drops each jump to the end of `target` that is the last thing before that end anyway.
NodePtr without_final_jumps(const NodePtr& node, const std::function<bool(const Node&)>& is_jump) {
  if (node->as<IfElse>()) {
    return ir::map_children(node,
                            [&](const NodePtr& arm) { return without_final_jumps(arm, is_jump); });
  }
  if (!node->as<Sequence>() || nodes_of(node).empty()) return node;
  std::vector<NodePtr> nodes = nodes_of(node);
  if (is_jump(*nodes.back())) {
    nodes.pop_back();
  } else {
    nodes.back() = without_final_jumps(nodes.back(), is_jump);
  }
  return with_nodes(node, std::move(nodes));
}

const Raise* only_raise(const NodePtr& sequence) {
  return nodes_of(sequence).size() == 1 ? nodes_of(sequence).front()->as<Raise>() : nullptr;
}

bool is_index_test(const Value& value) {
  const auto* tasklet = value.as<Tasklet>();
  if (!tasklet || value.dtype() != DType::Bool) return false;
  const DType operand = tasklet->operands.front().dtype();
  return is_integer(operand);
}

/// Rebuilds one sequence from the front, learning from each node that it keeps.
class SequenceSimplifier {
 public:
  explicit SequenceSimplifier(Facts facts) : facts_(std::move(facts)) {}

  NodePtr run(const NodePtr& sequence) {
    add_all(without_final_jumps(sequence, [&](const Node& node) {
      return node.as<Break>() && node.as<Break>()->target == sequence->id;
    }));
    return with_nodes(sequence, std::move(nodes_));
  }

 private:
  void add_all(const NodePtr& sequence) {
    for (const NodePtr& child : nodes_of(sequence)) add(child);
  }

  void keep(NodePtr node) {
    learn_from(facts_, *node);
    has_ended_ = !falls_through(node);
    nodes_.push_back(std::move(node));
  }

  NodePtr with_simple_operands(const NodePtr& node) const {
    return rewrite_operands(
        node, {.expr = [&](Expr expr) { return expr.as_constant() ? expr : facts_.simplify(expr); },
               .value =
                   [&](const Value& value) {
                     const auto known = is_index_test(value) ? decide(value, facts_) : std::nullopt;
                     return known ? boolean(*known) : value;
                   }});
  }

  void add(const NodePtr& original) {
    if (has_ended_) return;
    const NodePtr node = with_simple_operands(original);
    if (node->as<Sequence>()) {
      add_label(node);
    } else if (const auto* choice = node->as<IfElse>()) {
      add_choice(node, *choice);
    } else if (const auto* loop = node->as_loop()) {
      add_loop(node, *loop);
    } else if (node->as<While>()) {
      keep(map_children(node, facts_, simplify_sequence));
    } else if (const auto* check = node->as<Check>()) {
      const auto known = as_boolean(check->condition);
      if (known != true) keep(known ? with_kind(*node, Raise{check->failure}) : node);
    } else {
      keep(node);
    }
  }

  void add_label(const NodePtr& label) {
    const NodePtr stripped = without_final_jumps(label, [&](const Node& node) {
      return node.as<Break>() && node.as<Break>()->target == label->id;
    });
    if (is_broken_from(stripped)) {
      keep(simplify_sequence(stripped, facts_));
    } else {
      add_all(stripped);
    }
  }

  void add_choice(const NodePtr& node, const IfElse& choice) {
    if (const auto known = as_boolean(choice.condition)) {
      return add_label(*known ? choice.then : choice.otherwise);
    }
    // What follows an arm that leaves need not be nested in the other.
    for (const bool then_leaves : {true, false}) {
      const NodePtr& leaving = then_leaves ? choice.then : choice.otherwise;
      const NodePtr& staying = then_leaves ? choice.otherwise : choice.then;
      if (falls_through(leaving) || is_broken_from(staying)) continue;
      const Value leaves = then_leaves ? choice.condition : !choice.condition;
      const NodePtr arm = simplify_sequence(leaving, facts_inside(facts_, *node, leaving));
      if (const Raise* raise = only_raise(arm)) {
        keep(with_kind(*nodes_of(arm).front(), Check{!leaves, raise->failure}));
      } else if (then_leaves && arm == leaving && nodes_of(staying).empty()) {
        keep(node);
      } else {
        keep(with_kind(*node, IfElse{leaves, arm, with_nodes(staying, {})}));
      }
      return add_all(staying);
    }
    const NodePtr result = map_children(node, facts_, simplify_sequence);
    const IfElse& arms = *result->as<IfElse>();
    if (!nodes_of(arms.then).empty() || !nodes_of(arms.otherwise).empty()) keep(result);
  }

  void add_loop(const NodePtr& node, const Loop& loop) {
    if (facts_.proves_less_equal(loop.end, loop.begin)) return;
    Loop simpler = loop;
    simpler.body = without_final_jumps(loop.body, [&](const Node& inner) {
      return inner.as<Continue>() && inner.as<Continue>()->target == node->id;
    });
    const bool has_jumps = any_node(simpler.body, [&](const Node& inner) {
      return (inner.as<Break>() && inner.as<Break>()->target == node->id) ||
             (inner.as<Continue>() && inner.as<Continue>()->target == node->id);
    });
    if (!has_jumps && (loop.end - loop.begin) == Expr(1)) {
      return add_label(substitute(simpler.body, {{loop.index, loop.begin}}));
    }
    const NodePtr result = map_children(with_loop(node, simpler), facts_, simplify_sequence);
    if (!nodes_of(result->as_loop()->body).empty()) keep(without_idle_accumulators(result));
  }

  Facts facts_;
  std::vector<NodePtr> nodes_;
  bool has_ended_ = false;
};

}  // namespace

NodePtr simplify_sequence(const NodePtr& sequence, const Facts& facts) {
  return SequenceSimplifier(facts).run(sequence);
}

NodePtr simplify(const Function& function, Names& /*names*/) {
  return simplify_sequence(function.body, entry_facts(function));
}

}  // namespace levada::transform
