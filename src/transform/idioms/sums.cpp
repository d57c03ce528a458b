#include "transform/idioms/sums.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <span>

#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "transform/accumulators.hpp"
#include "transform/editing.hpp"
#include "transform/motion.hpp"

namespace levada::transform::idioms {
namespace {

using namespace ir;
using sym::Facts;

/// Rows, columns and terms.
constexpr std::size_t kLeastLoops = 3;
/// The stores of one nest that get a close look, each of which takes a walk over the nest.
constexpr int kMostCandidates = 8;
/// The names that are written out in one term.
constexpr int kMostExpansions = 48;
constexpr std::size_t kMostProducts = 4;

/// What the names defined in a nest stand for. A level is a number of loops around a definition.
class Definitions {
 public:
  void define(const Let& let, std::size_t level) {
    lets_.insert_or_assign(let.symbol, Meaning{let.value, level, {}});
  }
  /// `store` fills an array, and its subscripts are the indices of the loops around it.
  void define(const Store& store, std::size_t level) {
    arrays_.insert_or_assign(store.target.container,
                             Meaning{store.value, level, store.target.subscripts});
  }
  void forget(Symbol symbol) { lets_.erase(symbol); }
  void forget(Container array) { arrays_.erase(array); }

  /// `value` with the names from `level` inwards written out, as far as the budget goes.
  Value expanded(const Value& value, std::size_t level) const {
    int budget = kMostExpansions;
    return expanded(value, level, budget);
  }

 private:
  struct Meaning {
    Value value;
    std::size_t level;
    std::vector<Expr> indices;
  };

  const Meaning* meaning_of(const Value& value) const {
    if (const auto* read = value.as<Load>()) {
      const auto found = arrays_.find(read->source.container);
      return found == arrays_.end() ? nullptr : &found->second;
    }
    const auto symbol = as_symbol(value);
    const auto found = symbol ? lets_.find(*symbol) : lets_.end();
    return found == lets_.end() ? nullptr : &found->second;
  }

  Value expanded(const Value& root, std::size_t level, int& budget) const {
    return rewrite(root, {.value = [&](const Value& value) {
                     const Meaning* meaning = meaning_of(value);
                     if (!meaning || meaning->level < level || --budget < 0) return value;
                     sym::Substitution position;
                     for (std::size_t axis = 0; axis < meaning->indices.size(); ++axis) {
                       if (const auto index = meaning->indices[axis].as_symbol())
                         position.emplace(*index, value.as<Load>()->source.subscripts[axis]);
                     }
                     return expanded(substitute(meaning->value, position), level, budget);
                   }});
  }

  std::map<Symbol, Meaning> lets_;
  std::map<Container, Meaning> arrays_;
};

/// The store of a perfect nest of maps that does nothing but fill an array of this shape.
const Store* as_fill(const NodePtr& nest, const std::map<Container, std::vector<Expr>>& shapes) {
  std::vector<const Loop*> loops;
  NodePtr node = nest;
  while (node->as<Map>() && nodes_of(node->as_loop()->body).size() == 1) {
    loops.push_back(node->as_loop());
    node = nodes_of(loops.back()->body).front();
  }
  const auto* store = node->as<Store>();
  if (!store || store->combine || !shapes.contains(store->target.container)) return nullptr;
  std::vector<Expr> shape(store->target.subscripts.size(), 1);
  std::vector<Expr> others = store->target.subscripts;
  for (const Loop* loop : loops) {
    const auto axis = std::ranges::find(others, Expr(loop->index));
    if (axis == others.end() || loop->begin != Expr(0)) return nullptr;
    shape[axis - others.begin()] = loop->end;
    *axis = 0;
  }
  const bool fills =
      others == std::vector<Expr>(others.size(), 0) && shape == shapes.at(store->target.container);
  return fills ? store : nullptr;
}

/// What `value` adds to `target`.
std::optional<Value> increment_of(const Value& value, const Memlet& target, std::size_t depth = 0) {
  const auto* tasklet = value.as<Tasklet>();
  if (!tasklet || depth == kMostProducts) return std::nullopt;
  if (tasklet->op != Op::Add && tasklet->op != Op::Subtract) return std::nullopt;
  const Value& first = tasklet->operands[0];
  const Value& second = tasklet->operands[1];
  const Value added = tasklet->op == Op::Add ? second : apply(Op::Negate, {second});
  if (first == load(target)) return added;
  if (second == load(target) && tasklet->op == Op::Add) return first;
  const auto earlier = increment_of(first, target, depth + 1);
  return earlier ? std::optional(apply(Op::Add, {*earlier, added})) : std::nullopt;
}

/// Splits a term at its last multiplications, so that each factor keeps its own rounding.
bool split_into(std::vector<Factors>& products, const Value& term, std::size_t depth = 0) {
  if (const auto* sum = as_tasklet(term, Op::Add)) {
    return depth < kMostProducts && split_into(products, sum->operands[0], depth + 1) &&
           split_into(products, sum->operands[1], depth + 1);
  }
  // A float32 product that is widened for the sum may stay unrounded, as in a fused multiply-add.
  const auto* widening = as_tasklet(term, Op::Cast);
  const bool is_widened =
      widening && term.dtype() == DType::Float64 && widening->operands[0].dtype() == DType::Float32;
  const auto* product = as_tasklet(is_widened ? widening->operands[0] : term, Op::Multiply);
  if (!product || products.size() == kMostProducts) return false;
  products.push_back(
      {cast(product->operands[0], term.dtype()), cast(product->operands[1], term.dtype())});
  return true;
}

/// Whether `value` means the same outside `loops.front()`, but for the indices of `loops`.
bool uses_only_indices(const Value& value, std::span<const NodePtr> loops) {
  std::set<Symbol> inner = analysis::symbols_defined_in(loops.front());
  for (const NodePtr& loop : loops) inner.erase(loop->as_loop()->index);
  const std::set<Container> defined = analysis::effects_of(loops.front()).defined;
  bool is_free = true;
  for_each_symbol(value, [&](Symbol symbol) { is_free &= !inner.contains(symbol); });
  for_each_value(value, [&](const Value& part) {
    is_free &= !(part.as<Load>() && defined.contains(part.as<Load>()->source.container));
  });
  return is_free;
}

class SumFinder {
 public:
  SumFinder(const NodePtr& nest, Facts facts, const analysis::Aliasing& aliasing)
      : facts_(std::move(facts)), aliasing_(aliasing) {
    for_each_node(nest, [&](const NodePtr& node) {
      if (node->as<Store>()) ++occurrences_[node.get()];
      analysis::for_each_access(*node, [&](const analysis::Access& access) {
        if (access.writes) ++writers_[access.container];
      });
      analysis::for_each_address_taken(*node, [&](Container taken) { ++writers_[taken]; });
    });
    visit_loop(nest);
  }

  std::vector<Sum> sums;

 private:
  void visit_loop(const NodePtr& node) {
    definitions_.forget(node->as_loop()->index);
    path_.push_back(node);
    visit_sequence(node->as_loop()->body);
    path_.pop_back();
  }

  void visit_sequence(const NodePtr& sequence) {
    std::map<Container, std::vector<Expr>> temporaries;
    for (const NodePtr& node : nodes_of(sequence)) {
      if (const auto* let = node->as<Let>()) {
        definitions_.define(*let, path_.size());
      } else if (const auto* allocate = node->as<Allocate>()) {
        definitions_.forget(allocate->container);
        if (writers_[allocate->container] == 1)
          temporaries.emplace(allocate->container, allocate->layout.shape);
      } else if (const Store* fill = as_fill(node, temporaries)) {
        definitions_.define(*fill, path_.size());
      } else if (node->as_loop()) {
        visit_loop(node);
      } else if (const auto* choice = node->as<IfElse>()) {
        conditions_.push_back(choice->condition);
        if (!is_broken_from(choice->then)) visit_sequence(choice->then);
        conditions_.pop_back();
      } else if (node->as<Store>() && path_.size() >= kLeastLoops) {
        visit_store(node);
      }
    }
  }

  void visit_store(const NodePtr& node) {
    const Store& store = *node->as<Store>();
    if (candidates_ == kMostCandidates || store.combine.value_or(Op::Add) != Op::Add) return;
    const std::optional<Value> added =
        store.combine
            ? store.value
            : increment_of(definitions_.expanded(store.value, path_.size()), store.target);
    if (!added) return;
    const Value whole = definitions_.expanded(*added, 0);
    const auto* negation = as_tasklet(whole, Op::Negate);
    std::vector<Factors> products;
    if (!split_into(products, negation ? negation->operands[0] : whole)) return;

    const std::vector<std::size_t> starts = possible_starts(store.target, products.front());
    if (starts.empty()) return;
    ++candidates_;
    if (occurrences_[node.get()] != 1 || !uses_only_indices(whole, path_) || !is_always_reached())
      return;
    for (const std::size_t start : starts | std::views::reverse) {
      const auto split = path_.begin() + static_cast<std::ptrdiff_t>(start);
      Sum sum{{path_.begin(), split},
              {split, path_.end()},
              node,
              definitions_.expanded(*added, start + 1),
              products,
              negation != nullptr};
      if (!stands_alone(sum)) continue;
      sums.push_back(std::move(sum));
      return;
    }
  }

  /// The places in the path, from the innermost, of the loops that the sum may run over.
  std::vector<std::size_t> possible_starts(const Memlet& target, const Factors& product) const {
    std::vector<std::size_t> starts;
    for (std::size_t level = path_.size(); level-- > 0;) {
      const Symbol index = path_[level]->as_loop()->index;
      if (uses(target, index)) continue;
      if (!uses(product.left, index) || !uses(product.right, index)) break;
      starts.push_back(level);
    }
    return starts;
  }

  Facts facts_within(std::span<const NodePtr> loops) const {
    Facts facts = facts_;
    for (const NodePtr& node : loops) facts = facts_inside(facts, *node, node->as_loop()->body);
    return facts;
  }

  bool is_always_reached() const {
    const auto is_cut_short = [](const NodePtr& node) {
      return can_end_early(node->as_loop()->body);
    };
    if (std::ranges::any_of(path_, is_cut_short)) return false;
    const Facts inside = facts_within(path_);
    return std::ranges::all_of(conditions_,
                               [&](const Value& each) { return decide(each, inside) == true; });
  }

  bool stands_alone(const Sum& sum) const {
    const NodePtr& outermost = sum.loops.front();
    const Container total = sum.target().container;
    if (!uses_only_indices(load(sum.target()), sum.loops) ||
        !uses_only_indices(sum.term, sum.loops) || analysis::effects_of(outermost).may_fail)
      return false;
    // The nodes made here only serve to ask questions.
    Names scrap;
    const analysis::Effects others =
        analysis::effects_of(without_stores(outermost, {sum.store}, scrap));
    const auto is_total = [&](Container other) {
      return other == total || aliasing_.may_overlap(other, total);
    };
    for (const auto* containers : {&others.reads, &others.writes, &others.addressed}) {
      if (std::ranges::any_of(*containers, is_total)) return false;
    }
    NodePtr reader = with_kind(*sum.store, Block{Store{sum.target(), sum.term, std::nullopt}});
    for (const NodePtr& loop : sum.loops | std::views::reverse)
      reader = loop_around({reader}, *loop->as_loop(), false, *loop, scrap);
    return !may_change(outermost, reader, {aliasing_, facts_within(sum.around)});
  }

  Facts facts_;
  const analysis::Aliasing& aliasing_;
  std::map<const Node*, int> occurrences_;
  std::map<Container, int> writers_;
  Definitions definitions_;
  std::vector<NodePtr> path_;
  std::vector<Value> conditions_;
  int candidates_ = 0;
};

bool sets_flag(const NodePtr& node) {
  const auto* store = node->as<Store>();
  return store && store->target.subscripts.empty() && as_boolean(store->value) &&
         (store->combine == Op::And || store->combine == Op::Or);
}

}  // namespace

bool Sum::runs_over(const NodePtr& loop) const {
  return std::ranges::count(loops, loop) != 0 && !uses(target(), loop->as_loop()->index);
}

std::vector<Sum> find_sums(const NodePtr& nest, const Facts& facts,
                           const analysis::Aliasing& aliasing) {
  return SumFinder(nest, facts, aliasing).sums;
}

NodePtr without_stores(const NodePtr& node, const std::set<NodePtr>& stores, Names& names) {
  if (!node->as<Sequence>()) {
    const NodePtr result = without_idle_accumulators(ir::map_children(
        node, [&](const NodePtr& child) { return without_stores(child, stores, names); }));
    const Loop* loop = result->as_loop();
    if (!loop || !std::ranges::all_of(nodes_of(loop->body), sets_flag)) return result;
    // What is left says that a sum which began as a Python number has changed its type.
    const NodePtr nothing = NodeMaker(names, *node).sequence();
    return with_kind(*node, IfElse{less(loop->begin, loop->end), loop->body, nothing});
  }
  std::vector<NodePtr> kept;
  std::set<Symbol> needed;
  for (const NodePtr& child : nodes_of(node) | std::views::reverse) {
    const auto* let = child->as<Let>();
    if (stores.contains(child) || (let && !needed.contains(let->symbol))) continue;
    needed.merge(
        analysis::symbols_used_in(kept.emplace_back(without_stores(child, stores, names))));
  }
  return with_nodes(node, {kept.rbegin(), kept.rend()});
}

NodePtr loop_around(std::vector<NodePtr> body, Loop range, bool is_parallel, const Node& origin,
                    Names& names) {
  const NodeMaker make(names, origin);
  range.body = make.sequence(std::move(body));
  return is_parallel ? make(Map{range, {}}) : make(For{range});
}

}  // namespace levada::transform::idioms
