#include "transform/accumulators.hpp"

#include <algorithm>

#include "analysis/dependence.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"
#include "transform/queries.hpp"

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

bool has_exact_operands(Expr expr, const sym::Facts& facts) {
  bool is_exact = true;
  sym::for_each_atom(expr, [&](const sym::Atom& atom) {
    for (const Expr operand : atom.operands)
      is_exact = is_exact && (operand.as_symbol() || facts.fits(operand));
  });
  return is_exact;
}

bool is_inside(const Memlet& element, const std::map<Container, Layout>& layouts,
               const sym::Facts& facts) {
  if (!layouts.contains(element.container)) return false;
  const Layout& layout = layouts.at(element.container);
  for (std::size_t axis = 0; axis < layout.shape.size(); ++axis) {
    const Expr subscript = element.subscripts[axis];
    if (!facts.proves_nonnegative(subscript) || !facts.proves_less(subscript, layout.shape[axis]) ||
        !has_exact_operands(subscript, facts))
      return false;
  }
  return true;
}

namespace {

/// An element that no iteration writes may belong to another thread. The flag is as wide as an
/// index, since a narrow one would widen the vector loop.
void write_back_only_if_set(Promotion& promotion, Container variable, Names& names) {
  const NodeMaker make(names, *promotion.after);
  const Memlet flag{names.container(DType::Int64), {}};
  const std::function<NodePtr(const NodePtr&)> mark = [&](const NodePtr& original) {
    const NodePtr node = ir::map_children(original, mark);
    if (!node->as<Sequence>()) return node;
    std::vector<NodePtr> nodes;
    for (const NodePtr& child : nodes_of(node)) {
      nodes.push_back(child);
      if (child->as<Store>() && child->as<Store>()->target.container == variable)
        nodes.push_back(make.block(Store{flag, index(1), Op::Or}));
    }
    return with_nodes(node, std::move(nodes));
  };
  promotion.loop = mark(promotion.loop);
  promotion.before.push_back(make.block(Allocate{flag.container, {}, Placement::Register}));
  promotion.before.push_back(make.block(Store{flag, index(0), std::nullopt}));
  promotion.after = make(IfElse{apply(Op::NotEqual, {load(flag), index(0)}),
                                make.sequence({promotion.after}), make.sequence()});
}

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

std::optional<Promotion> promote_element(const NodePtr& loop, const sym::Facts& facts,
                                         const analysis::Aliasing& aliasing,
                                         const std::map<Container, Layout>& layouts, Names& names) {
  const NodePtr& body = loop->as_loop()->body;
  const analysis::Effects effects = analysis::effects_of(body);
  if (effects.has_loop || can_end_early(body) || !effects.addressed.empty()) return std::nullopt;
  const analysis::Footprint footprint(loop);
  const analysis::Dependences dependences(aliasing, facts);

  std::vector<NodePtr> candidates = nodes_of(body);
  const std::size_t unconditional = candidates.size();
  for_each_node(body, [&](const NodePtr& node) {
    const auto* store = node->as<Store>();
    if (store && effects.reads.contains(store->target.container) &&
        std::ranges::count(nodes_of(body), node) == 0)
      candidates.push_back(node);
  });
  for (std::size_t place = 0; place < candidates.size(); ++place) {
    const NodePtr& node = candidates[place];
    const auto* store = node->as<Store>();
    if (!store || store->target.subscripts.empty() ||
        effects.defined.contains(store->target.container))
      continue;
    const Memlet& element = store->target;
    const auto varies = [&](Expr subscript) {
      return std::ranges::any_of(subscript.symbols(),
                                 [&](Symbol s) { return footprint.inner_symbols.contains(s); });
    };
    if (std::ranges::any_of(element.subscripts, varies)) continue;
    const bool is_sure = place < unconditional;
    if (!is_sure &&
        (element.container.dtype == DType::Reference || !is_inside(element, layouts, facts)))
      continue;
    // A failure would leave the element unwritten, and may be what guards its subscripts.
    if (effects.may_fail &&
        (aliasing.is_visible_to_caller(element.container) || !is_inside(element, layouts, facts))) {
      continue;
    }
    const analysis::Site site{{element.container, &element.subscripts, true}, {}};
    const bool is_alone = std::ranges::all_of(footprint.sites, [&](const analysis::Site& other) {
      const analysis::Access& access = other.access;
      const bool is_same = access.container == element.container && access.subscripts &&
                           *access.subscripts == element.subscripts;
      return is_same || !dependences.may_conflict(footprint, site, footprint, other);
    });
    if (!is_alone) continue;

    const NodeMaker make(names, *node);
    const Memlet variable{names.container(element.container.dtype), {}};
    Promotion promotion{{make.block(Allocate{variable.container, {}, Placement::Register}),
                         make.block(Store{variable, load(element), std::nullopt})},
                        rewrite_tree(loop, {.memlet =
                                                [&](const Memlet& memlet) {
                                                  return memlet == element ? variable : memlet;
                                                }}),
                        make.block(Store{element, load(variable), std::nullopt})};
    if (!is_sure) write_back_only_if_set(promotion, variable.container, names);
    return promotion;
  }
  return std::nullopt;
}

}  // namespace levada::transform
