#include "targets/regions/counter.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"

namespace levada::regions {
namespace {

using namespace ir;
using transform::NodeMaker;

void make_unbounded(Terms& terms) {
  for (Term& term : terms) term = {term.touch, term.is_single, 1, Certainty::Unbounded};
}

/// A loop that the device leaves once it has its answer.
bool is_searching(const Node& node, bool is_in_search) {
  const Schedule* schedule = node.schedule();
  return schedule && (schedule->searches || (is_in_search && schedule->spread != Spread::None &&
                                             schedule->spread != Spread::Team));
}

}  // namespace

NodePtr with_accumulators(const NodePtr& loop, const std::vector<Accumulator>& more) {
  if (more.empty() || !loop->schedule()) return loop;
  Reduce reduce =
      loop->as<Reduce>() ? *loop->as<Reduce>() : Reduce{*loop->as_loop(), {}, *loop->schedule()};
  reduce.accumulators.insert(reduce.accumulators.end(), more.begin(), more.end());
  return with_kind(*loop, reduce);
}

bool is_left_early(const NodePtr& node) {
  std::set<NodeId> inside;  // parents come first
  bool is_left = false;
  for_each_node(node, [&](const NodePtr& inner) {
    if (inner->as_loop() || inner->as<While>() || inner->as<Sequence>()) inside.insert(inner->id);
    const auto* leave = inner->as<Break>();
    const auto* skip = inner->as<Continue>();
    is_left |= inner->as<Return>() || (leave && !inside.contains(leave->target)) ||
               (skip && !inside.contains(skip->target));
  });
  return is_left;
}

class Counter::Updates {
 public:
  Updates(Counter& counter, const Node& origin, Nodes& out)
      : counter_(counter), make_(counter.names_, origin), out_(out) {}

  /// The sum of `amount` over all runs of this place. `is_outer` tells what they all agree on.
  Expr sum(Expr amount, const std::function<bool(Expr)>& is_outer) {
    Expr result = 0;
    for (const auto& [factor, varying] : split(amount, is_outer))
      result = result + factor * total(varying, Op::Add);
    return result;
  }

  Expr most(Expr amount, const std::function<bool(Expr)>& is_outer) {
    const auto parts = split(amount, is_outer);
    if (parts.size() != 1 || parts[0].first.as_constant() < 0) return total(amount, Op::Maximum);
    return parts[0].first * total(parts[0].second, Op::Maximum);
  }

 private:
  /// As a sum of pairs, each the product of an outer factor and a varying one.
  static std::vector<std::pair<Expr, Expr>> split(Expr amount,
                                                  const std::function<bool(Expr)>& is_outer) {
    std::vector<std::pair<Expr, Expr>> parts;
    if (amount.constant_term() != 0) parts.emplace_back(amount.constant_term(), 1);
    for (const sym::Term& term : amount.terms()) {
      Expr factor = term.coefficient;
      Expr varying = 1;
      for (const sym::Atom& atom : term.factors) {
        Expr& side = is_outer(to_expr(atom)) ? factor : varying;
        side = side * to_expr(atom);
      }
      const auto known = std::ranges::find(parts, varying, &std::pair<Expr, Expr>::second);
      if (known == parts.end()) {
        parts.emplace_back(factor, varying);
      } else {
        known->first = known->first + factor;
      }
    }
    return parts;
  }

  Expr total(Expr amount, Op combiner) {
    auto& known = combiner == Op::Add ? sums_ : maxima_;
    if (!known.contains(amount)) {
      const Total made{counter_.names_.container(DType::Int64), combiner, counter_.names_.symbol()};
      counter_.totals_->push_back(made);
      out_.push_back(make_.block(Store{{made.counter, {}}, index(amount), combiner}));
      known.emplace(amount, made.reading);
    }
    return known.at(amount);
  }

  Counter& counter_;
  NodeMaker make_;
  Nodes& out_;
  std::unordered_map<Expr, Symbol> sums_;
  std::unordered_map<Expr, Symbol> maxima_;
};

Counter::Counter(const Function& function, Names& names, Arrays& arrays)
    : names_(names), arrays_(arrays), origins_(function.body), first_own_symbol_{names.next_name} {}

Terms Counter::count(const NodePtr& node, Nodes& out, Nodes* readings) {
  std::vector<Total> totals;
  std::vector<Total>* const outer = std::exchange(totals_, &totals);
  Nodes counted;
  Terms terms = count_kind(node, counted);
  totals_ = outer;

  const NodeMaker make(names_, *node);
  for (const Total& total : totals) {
    out.push_back(make.block(Allocate{total.counter, {}, Placement::Register}));
    out.push_back(make.block(Store{{total.counter, {}}, index(0), {}}));
    counted.push_back(make.block(Let{total.reading, load({total.counter, {}})}));
    if (readings) readings->push_back(counted.back());
  }
  out.insert(out.end(), counted.begin(), counted.end());
  for (Term& term : terms) term.is_total = false;
  return terms;
}

Terms Counter::predict(const NodePtr& kernel, Nodes& out) {
  is_predicting_ = true;
  has_rounded_up_ = false;
  kernel_symbols_ = analysis::symbols_defined_in(kernel);
  Nodes counting;
  before_kernel_ = &out;
  Terms terms = count(kernel, counting);
  out.insert(out.end(), counting.begin(), counting.end());
  is_predicting_ = false;
  return terms;
}

bool Counter::move_on(const Terms& terms) {
  return motion_ && std::ranges::all_of(terms, [&](const Term& term) {
           return !term.touch || std::ranges::any_of(term.touch->movers, [&](Expr mover) {
             return motion_->moves(mover);
           });
         });
}

Terms Counter::count_child(const NodePtr& node, Nodes& out) {
  arrays_.note(node);
  if (!is_in_parallel_loop_) {
    if (std::optional<Terms> terms = takes_over(node, out)) return std::move(*terms);
  }
  const bool is_open = is_left_early(node) || is_searching(*node, is_in_search_);
  return is_open ? count_kind(node, out) : count(node, out);
}

Terms Counter::count_kind(const NodePtr& node, Nodes& out) {
  if (node->as_loop() || node->as<While>()) return count_loop(node, out);
  if (node->as<IfElse>()) return count_branches(node, out);
  if (!node->as<Sequence>()) return count_statement(node, out);
  Nodes inside;
  Terms terms = count_sequence(node, inside);
  if (is_predicting_) {
    out.insert(out.end(), inside.begin(), inside.end());
  } else {
    flush(terms, *node, inside);  // its symbols go out of scope
    out.push_back(with_nodes(node, std::move(inside)));
  }
  return terms;
}

Terms Counter::count_statement(const NodePtr& node, Nodes& out) {
  const auto* let = node->as<Let>();
  bool is_kept = !is_predicting_ || (let && !let->value->reads_memory);
  if (is_predicting_ && let) {
    for_each_symbol(let->value, [&](Symbol used) { is_kept &= is_predictable(used); });
    is_kept ? unpredictable_.erase(let->symbol) : unpredictable_.insert(let->symbol).second;
  }
  if (is_kept) out.push_back(node);
  if (node->as<Product>()) return count_product(*node->as<Product>());
  if (node->as<SparseProduct>()) return count_sparse_product(node, out);
  if (node->as<Return>() || node->as<Raise>()) return {};
  Terms terms = flops_of(*node);
  append(terms, arrays_.touched_by(*node));
  if (node->as<Routine>() || node->as<Call>())
    terms.push_back({.touch = {}, .certainty = Certainty::Unbounded});
  return terms;
}

Terms Counter::count_product(const Product& product) {
  const auto count_of = [](const View::Axis& axis) { return sym::max(axis.extent, 0); };
  const auto whole = [&](const View& view, bool writes) {
    if (!arrays_.is_counted(view.origin.container)) return Terms{};
    Term term = arrays_.term_for(view.origin.container, &view.origin.subscripts, writes);
    term.touch->place =
        view.at({name_for_range(0, view.axes[0].extent), name_for_range(0, view.axes[1].extent)})
            .subscripts;
    term.amount = count_of(view.axes[0]) * count_of(view.axes[1]);
    return Terms{term};
  };
  const DType dtype = product.result.dtype();
  const Expr products = count_of(product.result.axes[0]) * count_of(product.result.axes[1]) *
                        count_of(product.left.axes[1]);
  Terms terms = whole(product.left, false);
  append(terms, whole(product.right, false));
  if (product.accumulates) append(terms, whole(product.result, false));
  append(terms, whole(product.result, true));
  if (!is_whole(dtype))
    terms.push_back(
        {{}, real_part(dtype) == DType::Float32, products * (is_complex(dtype) ? 8 : 2)});
  if (!std::ranges::all_of(terms, [&](const Term& term) { return is_predictable(term.amount); }))
    make_unbounded(terms);
  return terms;
}

Terms Counter::count_sparse_product(const NodePtr& node, Nodes& out) {
  const SparseProduct& product = *node->as<SparseProduct>();
  // The product has run by now, so its pattern is well-formed.
  const Symbol entries = names_.symbol();
  out.push_back(NodeMaker(names_, *node)
                    .block(Let{entries, cast(load(product.starts.at({product.block_rows()})),
                                             DType::Int64)}));

  Terms terms;
  const auto touch = [&](const View& view, Expr amount, bool writes = false) {
    if (!arrays_.is_counted(view.origin.container)) return;
    std::vector<Expr> ranges;
    for (const Expr& extent : view.shape()) ranges.emplace_back(name_for_range(0, extent));
    Term term = arrays_.term_for(view.origin.container, &view.origin.subscripts, writes);
    term.touch->place = view.at(ranges).subscripts;
    term.amount = amount;
    append(terms, {term});
  };
  const Expr values = Expr(entries) * product.height() * product.width();
  const Expr reach = Expr(entries) * (product.transposes ? product.height() : product.width());
  touch(product.starts, product.starts.axes[0].extent);
  touch(product.columns, entries);
  touch(product.blocks, values);
  touch(product.right, sym::min(product.right.axes[0].extent, reach) * product.count());
  touch(product.result, sym::product(product.result.shape()), true);
  const DType dtype = product.result.dtype();
  if (!is_whole(dtype)) {
    terms.push_back({{},
                     real_part(dtype) == DType::Float32,
                     values * product.count() * (is_complex(dtype) ? 8 : 2)});
  }
  return terms;
}

Terms Counter::count_branches(const NodePtr& node, Nodes& out) {
  const IfElse& branch = *node->as<IfElse>();
  bool is_steered_by_data = branch.condition->reads_memory;
  for_each_symbol(branch.condition,
                  [&](Symbol used) { is_steered_by_data |= !is_predictable(used); });
  bool is_known_before = true;
  for_each_symbol(branch.condition,
                  [&](Symbol used) { is_known_before &= !kernel_symbols_.contains(used); });
  Terms terms;
  std::array bodies{branch.then, branch.otherwise};
  for (NodePtr& body : bodies) {
    if (!falls_through(body) && !is_left_early(body)) continue;  // it raises
    Nodes inside;
    Terms taken = count_body(body, inside);
    if (!is_predicting_) {
      flush(taken, *node, inside);
      body = as_body(body, std::move(inside));
      add_alternative(terms, taken);
    } else if (!is_steered_by_data && is_known_before) {
      const Symbol is_taken = *verdicts_.insert(names_.symbol()).first;
      const Value test = &body == bodies.data() ? branch.condition : !branch.condition;
      before_kernel_->push_back(
          NodeMaker(names_, *node).block(Let{is_taken, cast(test, DType::Int64)}));
      out.insert(out.end(), inside.begin(), inside.end());
      for (Term& term : taken) term.amount = term.amount * is_taken;
      add_alternative(terms, taken);
    } else if (is_steered_by_data) {
      make_unbounded(taken);
      add_alternative(terms, taken);
    } else {
      // Such a branch is for an edge, and the host should not visit each element to find those.
      out.insert(out.end(), inside.begin(), inside.end());
      has_rounded_up_ |= !taken.empty();
      if (terms.size() < taken.size()) terms = taken;
    }
  }
  if (!is_predicting_)
    out.push_back(with_kind(*node, IfElse{branch.condition, bodies[0], bodies[1]}));
  return terms;
}

Terms Counter::count_loop(const NodePtr& node, Nodes& out) {
  const Loop* loop = node->as_loop();
  const NodePtr& body = loop ? loop->body : node->as<While>()->body;
  const bool searches = is_searching(*node, is_in_search_);
  const bool is_irregular = !loop || searches || is_left_early(body);
  const std::size_t older_totals = totals_->size();
  Motion motion(node, origins_);
  const std::tuple outer{std::exchange(motion_, &motion), is_in_parallel_loop_, is_in_search_};
  is_in_parallel_loop_ |= node->schedule() != nullptr;
  is_in_search_ |= searches;

  Nodes inside;
  Terms once = count_body(body, inside);
  std::erase_if(once, [&](const Term& term) {
    return term.touch && motion.defines(term.touch->container) &&
           arrays_.definition(term.touch->container)->as<Allocate>();
  });
  const bool is_unknown =
      is_predicting_ &&
      (is_irregular || !is_predictable(loop->end - loop->begin) || !is_predictable(loop->begin));
  if (is_irregular && !is_unknown) flush(once, *node, inside);
  const auto step_of = [&](Expr subscript) -> std::int64_t {
    const auto linear = loop ? as_linear(subscript, loop->index) : std::nullopt;
    if (linear && linear->slope != 0) return linear->slope.as_constant().value_or(0);
    return is_irregular && motion.moves(subscript);
  };
  Terms terms;
  Updates updates(*this, *node, inside);
  for (const Stream& stream : streams_of(once, step_of)) {
    Term term = stream.term;
    if (!is_irregular && !is_unknown) term = over_iterations(stream, *node, updates);
    if (term.touch && term.certainty == Certainty::Known &&
        std::ranges::any_of(term.touch->movers, [&](Expr one) { return motion.jumps(one); }))
      term.certainty = Certainty::AtMost;
    for (std::size_t axis = 0; loop && term.touch && axis < term.touch->place.size(); ++axis) {
      Expr& subscript = term.touch->place[axis];
      subscript = substitute(subscript, {{loop->index, name_for_range(loop->begin, loop->end)}});
    }
    terms.push_back(std::move(term));
  }
  if (is_unknown) make_unbounded(terms);
  std::tie(motion_, is_in_parallel_loop_, is_in_search_) = outer;

  std::vector<Accumulator> counters;
  for (const Total& total : std::span(*totals_).subspan(older_totals))
    counters.push_back({total.counter, total.combiner});
  if (is_predicting_ && counters.empty()) return terms;
  const NodePtr counted = as_body(body, std::move(inside));
  if (!loop) {
    out.push_back(with_kind(*node, While{counted}));
  } else if (const Loop range{loop->index, loop->begin, loop->end, counted}; is_predicting_) {
    out.push_back(with_kind(*node, For{range}));
  } else {
    out.push_back(with_accumulators(with_loop(node, range), counters));
  }
  return terms;
}

Term Counter::over_iterations(const Stream& stream, const Node& node, Updates& updates) {
  Term term = stream.term;
  if (term.certainty == Certainty::Unbounded) return term;
  const Loop& loop = *node.as_loop();
  const Expr trips = sym::max(loop.end - loop.begin, 0);
  const auto is_outer = [&](Expr expr) {
    const bool uses_counts = std::ranges::any_of(expr.symbols(), [&](Symbol used) {
      return used >= first_own_symbol_ && !verdicts_.contains(used);
    });
    return !uses_counts && motion_->is_outer(expr);
  };
  const bool revisits = node.as<For>() && node.as<For>()->revisits;
  const bool moves =
      !term.touch || (!revisits && std::ranges::any_of(term.touch->movers, [&](Expr mover) {
        return motion_->moves(mover);
      }));
  if (!is_outer(term.amount)) {
    term.amount = moves ? updates.sum(term.amount, is_outer) : updates.most(term.amount, is_outer);
  } else if (!moves) {
    term.amount = term.amount * sym::min(trips, 1);
  } else if (stream.members == 1) {
    term.amount = term.amount * trips;
  } else {
    term.amount = term.amount *
                  sym::min(trips + stream.last_step - stream.first_step, trips * stream.members);
  }
  // The steps in a time tile take turns with the buffers of a table.
  if (revisits && term.touch && motion_->defines(term.touch->container)) {
    if (const auto* open = arrays_.definition(term.touch->container)->as<Open>())
      term.amount = term.amount *
                    sym::min(trips, sym::product(arrays_.layout(open->reference.container).shape));
  }
  return term;
}

Terms Counter::count_sequence(const NodePtr& sequence, Nodes& out) {
  Terms terms;
  bool may_have_left = false;
  for (const NodePtr& child : nodes_of(sequence)) {
    if (child->as<IfElse>()) {
      append(terms, flops_of(*child));
      append(terms, arrays_.touched_by(*child));
    }
    if (is_left_early(child) && !is_predicting_) flush(terms, *child, out);
    Terms own = count_child(child, out);
    if (may_have_left && is_predicting_) make_unbounded(own);
    append(terms, own);
    may_have_left |= is_left_early(child);
  }
  return terms;
}

Terms Counter::count_body(const NodePtr& body, Nodes& out) {
  return transform::is_broken_from(body) ? count_child(body, out) : count_sequence(body, out);
}

NodePtr Counter::as_body(const NodePtr& original, Nodes nodes) {
  return transform::is_broken_from(original)
             ? NodeMaker(names_, *original).sequence(std::move(nodes))
             : with_nodes(original, std::move(nodes));
}

void Counter::flush(Terms& terms, const Node& origin, Nodes& out) {
  // After a jump, nothing that is appended would run.
  const bool is_reached = out.empty() || falls_through(out.back());
  Updates updates(*this, origin, out);
  Terms flushed;
  for (Term term : terms) {
    if (!term.is_total && term.certainty != Certainty::Unbounded)
      term.amount = is_reached ? updates.sum(term.amount, [](Expr) { return false; }) : 0;
    term.is_total = true;
    append(flushed, {term});
  }
  terms = std::move(flushed);
}

Symbol Counter::name_for_range(Expr begin, Expr end) {
  const auto [found, is_new] = ranges_.try_emplace({begin.hash(), end.hash()});
  if (is_new) found->second = names_.symbol();
  return found->second;
}

bool Counter::is_predictable(Expr expr) const {
  return !is_predicting_ || std::ranges::none_of(expr.symbols(), [&](Symbol used) {
    return unpredictable_.contains(used);
  });
}

}  // namespace levada::regions
