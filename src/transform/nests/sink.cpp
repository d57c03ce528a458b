#include "transform/nests/sink.hpp"

#include <algorithm>

#include "analysis/effects.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "transform/accumulators.hpp"
#include "transform/editing.hpp"
#include "transform/nests/iterations.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using sym::Facts;

/// How much more often a loop's body is taken to run than what is around it.
constexpr double kTypicalTrips = 16;

}  // namespace

Sinking::Sinking(NodePtr node, const Facts& facts, const Layouts& layouts)
    : node_(std::move(node)),
      loop_(*node_->as_loop()),
      layouts_(layouts),
      motion_(loop_, layouts),
      lets_(analysis::lets_in(loop_.body)),
      private_(analysis::effects_of(loop_.body).defined) {
  is_possible_ = facts.fits(loop_.begin) && facts.fits(loop_.end);
  survey(loop_.body, facts_inside(facts, *node_, loop_.body), nullptr, 1);
}

void Sinking::survey(const NodePtr& sequence, const Facts& facts, const Motion* innermost,
                     double times) {
  Piece piece;
  const auto finish_piece = [&] {
    for (const auto& [element, writes] : array_accesses(piece)) {
      const Pace own = private_.contains(element.container) ? Pace::Unit : motion_.pace(element);
      before_.add(innermost ? innermost->pace(element) : own, writes, times);
      after_.add(own, writes, times);
      writes_rows_ |= writes && innermost && !private_.contains(element.container);
    }
    if (!piece.empty()) pieces_.push_back(std::exchange(piece, {}));
  };
  for (const NodePtr& node : nodes_of(sequence)) {
    if (has_long_loop(node)) {
      finish_piece();
      survey_inner(node, facts, innermost, times);
    } else {
      piece.push_back(node);
    }
  }
  finish_piece();
}

bool Sinking::lets_pass(Expr bound, const Facts& facts) const {
  const auto slope = unit_slope(bound, loop_.index);
  return slope && !uses_any(bound, lets_) && (slope == 0 || facts.fits(bound));
}

void Sinking::survey_inner(const NodePtr& node, const Facts& facts, const Motion* innermost,
                           double times) {
  if (const Loop* inner = node->as_loop()) {
    is_possible_ &= lets_pass(inner->begin, facts) && lets_pass(inner->end, facts) &&
                    (node->as<For>() || is_free_parallel(*node));
    const bool is_slanted = inner->begin.uses(loop_.index) || inner->end.uses(loop_.index);
    is_possible_ &= !is_slanted || (facts.fits(inner->begin) && facts.fits(inner->end));
    const Motion motion(*inner, layouts_);
    const auto slides = [&](const ArrayAccess& access) {
      return motion.pace(access.element) == Pace::Unit &&
             motion_.pace(access.element) == Pace::Unit;
    };
    if (node->as<Reduce>() && !has_long_loop(inner->body) &&
        std::ranges::any_of(array_accesses({node}), slides))
      window_ = inner->end - inner->begin;
    const std::size_t known = pieces_.size();
    survey(inner->body, facts_inside(facts, *node, inner->body), &motion, times * kTypicalTrips);
    scatters_threads_ |= node->as<For>() && (is_slanted || pieces_.size() > known + 1);
  } else if (const auto* choice = node->as<IfElse>()) {
    const auto test = as_test(choice->condition);
    bool is_fixed = !choice->condition->reads_memory;
    for_each_symbol(choice->condition,
                    [&](Symbol used) { is_fixed &= used != loop_.index && !lets_.contains(used); });
    is_possible_ &= is_fixed || (test && lets_pass(*test, facts));
    for (const NodePtr& arm : {choice->then, choice->otherwise})
      survey(arm, facts, innermost, times);
  } else {
    is_possible_ = false;
  }
}

NodePtr Sinking::write(Range range, Expansion& expansion, std::int64_t slots, Names& names) const {
  const Slots room{slots, loop_.end - loop_.begin};
  return distribute(loop_.body, range, {expansion, loop_.index - range.begin, room, names});
}

NodePtr Sinking::distribute(const NodePtr& sequence, Range range, const Output& output) const {
  const NodeMaker make(output.names, *node_);
  std::vector<NodePtr> nodes;
  Piece piece;
  const auto finish_piece = [&] {
    auto [allocations, body] =
        output.expansion.rewrite(std::exchange(piece, {}), output.slot, output.slots, output.names);
    std::ranges::move(allocations, std::back_inserter(nodes));
    if (body.empty()) return;
    nodes.push_back(without_idle_accumulators(with_loop(
        node_,
        {loop_.index, range.begin, range.end,
         iteration(make.sequence(std::move(body)), loop_.index, loop_.index, output.names)})));
  };
  for (const NodePtr& node : nodes_of(sequence)) {
    if (!has_long_loop(node)) {
      piece.push_back(node);
      continue;
    }
    finish_piece();
    const NodePtr entered = enter(node, range, output);
    std::ranges::copy(entered->as<Sequence>() ? nodes_of(entered) : std::vector{entered},
                      std::back_inserter(nodes));
  }
  finish_piece();
  return make.sequence(std::move(nodes));
}

NodePtr Sinking::enter(const NodePtr& node, Range range, const Output& output) const {
  const Symbol index = loop_.index;
  if (const auto* choice = node->as<IfElse>()) {
    const Expr test = as_test(choice->condition).value_or(0);
    const NodePtr then = distribute(choice->then, narrowed(range, test, index), output);
    const NodePtr otherwise =
        distribute(choice->otherwise, narrowed(range, -1 - test, index), output);
    if (!test.uses(index)) return with_kind(*node, IfElse{choice->condition, then, otherwise});
    std::vector<NodePtr> both = nodes_of(then);
    std::ranges::copy(nodes_of(otherwise), std::back_inserter(both));
    return with_nodes(then, std::move(both));
  }

  // The inner loop covers what it did for any iteration, and each keeps its own part of that.
  Loop inner = *node->as_loop();
  const Range own = narrowed(narrowed(range, inner.index - inner.begin, index),
                             inner.end - 1 - inner.index, index);
  const Range all = hull({inner.begin, inner.end}, index, range);
  inner = {inner.index, all.begin, all.end, distribute(inner.body, own, output)};
  const auto* reduce = node->as<Reduce>();
  const auto is_private = [&](const Accumulator& each) {
    return private_.contains(each.container);
  };
  return reduce && std::ranges::any_of(reduce->accumulators, is_private)
             ? with_kind(*node, For{inner})
             : with_loop(node, inner);
}

}  // namespace levada::transform
