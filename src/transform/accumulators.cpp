#include "transform/accumulators.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"

namespace levada::transform {
namespace {

using namespace ir;

/// A value that is an element of the variable as it is now, combined with `rest` if there is one.
struct Update {
  std::vector<Expr> element;
  std::optional<Op> combiner = std::nullopt;
  std::optional<Value> rest = std::nullopt;
};

/// Follows the variable's value through `Let`s to the stores that put it back.
class UpdateRewriter {
 public:
  explicit UpdateRewriter(Container variable) : variable_(variable) {}

  NodePtr visit(const NodePtr& node) {
    if (node->as<Sequence>()) {
      std::vector<NodePtr> nodes;
      for (const NodePtr& child : nodes_of(node)) {
        const auto* let = child->as<Let>();
        if (const auto update = let ? as_update(let->value, true) : std::nullopt) {
          updates_.insert_or_assign(let->symbol, *update);
          dropped_.insert(let->symbol);
        } else {
          if (let) updates_.erase(let->symbol);
          nodes.push_back(visit(child));
        }
      }
      return with_nodes(node, std::move(nodes));
    }
    const auto* store = node->as<Store>();
    if (store && store->target.container == variable_) return rewrite_store(node, *store);
    // What was read before the variable is written no longer stands for it afterwards.
    const bool writes = analysis::effects_of(node).writes.contains(variable_);
    if (writes && !node->as<IfElse>()) updates_.clear();
    const auto before = updates_;
    NodePtr result = ir::map_children(node, [&](const NodePtr& child) {
      updates_ = before;
      return visit(child);
    });
    updates_ = writes ? decltype(updates_){} : before;
    return result;
  }

  /// The one combiner of a rewritten body in which the variable has no other use.
  std::optional<Op> sole_combiner(const NodePtr& body) const {
    std::set<std::optional<Op>> combiners;
    for_each_node(body, [&](const NodePtr& node) {
      analysis::for_each_access(*node, [&](const analysis::Access& access) {
        if (access.container == variable_) combiners.insert(access.combine);
      });
      for_each_symbol(*node, [&](Symbol symbol) {
        if (dropped_.contains(symbol)) combiners.insert(std::nullopt);
      });
    });
    return combiners.size() == 1 ? *combiners.begin() : std::nullopt;
  }

 private:
  std::optional<Update> as_update(const Value& value, bool moves, int depth = 0) const {
    constexpr int kMaxChain = 16;
    if (const auto* read = value.as<Load>()) {
      if (read->source.container != variable_) return std::nullopt;
      return Update{read->source.subscripts};
    }
    if (const auto symbol = as_symbol(value)) {
      const auto found = updates_.find(*symbol);
      return found == updates_.end() ? std::nullopt : std::optional(found->second);
    }
    const auto* tasklet = value.as<Tasklet>();
    if (!tasklet || depth == kMaxChain) return std::nullopt;
    if (tasklet->op == Op::MultiplyAdd) {
      const std::vector<Value>& parts = tasklet->operands;
      const Value product = apply(Op::Multiply, {parts[0], parts[1]});
      return as_update(apply(Op::Add, {parts[2], product}), moves, depth);
    }
    const bool subtracts = tasklet->op == Op::Subtract;
    const Op combiner = subtracts ? Op::Add : tasklet->op;
    // Factors in another order may overflow or underflow, where the written order does not.
    const bool is_order_bound = combiner == Op::Multiply && !is_integer(value.dtype());
    if (!is_combiner(combiner) || is_order_bound) return std::nullopt;
    for (const int side : {0, 1}) {
      if (side == 1 && (subtracts || depth > 2)) break;
      const auto inner = as_update(tasklet->operands[side], moves, depth + 1);
      const Value& other = tasklet->operands[1 - side];
      // Where the rest moves to the store, a load in it might see something else.
      if (!inner || inner->combiner.value_or(combiner) != combiner ||
          (moves && other->reads_memory))
        continue;
      const Value term = subtracts ? apply(Op::Negate, {other}) : other;
      return Update{inner->element, combiner,
                    inner->rest ? apply(combiner, {*inner->rest, term}) : term};
    }
    return std::nullopt;
  }

  NodePtr rewrite_store(const NodePtr& node, const Store& store) {
    auto update = as_update(store.value, false);
    updates_.clear();
    if (const auto flag = as_boolean(store.value))
      update = {store.target.subscripts, *flag ? Op::Or : Op::And, store.value};
    if (store.combine || !update || !update->rest || update->element != store.target.subscripts)
      return node;
    return with_kind(*node, Block{Store{store.target, *update->rest, update->combiner}});
  }

  Container variable_;
  std::map<Symbol, Update> updates_;
  std::set<Symbol> dropped_;
};

}  // namespace

std::optional<Accumulation> as_accumulation(const NodePtr& body, Container variable) {
  UpdateRewriter rewriter(variable);
  const NodePtr rewritten = rewriter.visit(body);
  const auto combiner = rewriter.sole_combiner(rewritten);
  return combiner ? std::optional(Accumulation{rewritten, *combiner}) : std::nullopt;
}

NodePtr without_idle_accumulators(const NodePtr& node) {
  const auto* reduce = node->as<Reduce>();
  if (!reduce) return node;
  Reduce kept = *reduce;
  const auto dropped = std::erase_if(kept.accumulators, [&](const Accumulator& accumulator) {
    return !any_node(reduce->body, [&](const Node& inner) {
      return inner.as<Store>() && inner.as<Store>()->target.container == accumulator.container;
    });
  });
  if (kept.accumulators.empty()) return with_kind(*node, Map{kept, kept.schedule});
  return dropped == 0 ? node : with_kind(*node, kept);
}

bool depends_on_order(Op combiner, DType dtype) {
  return (combiner == Op::Add || combiner == Op::Multiply) && !is_whole(dtype);
}

}  // namespace levada::transform
