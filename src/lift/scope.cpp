#include "lift/scope.hpp"

#include <algorithm>
#include <random>

#include "ir/reasoning.hpp"
#include "lift/bounds.hpp"
#include "support/error.hpp"

namespace levada::lift {
namespace {

/// A type or a mask that leaves no more values than this bounds a subscript well enough.
constexpr std::int64_t kNarrowRange = 4096;

}  // namespace

void Bets::declare(Symbol input, sym::Interval range) {
  ranges_[input] = range;
  history_.push_back(Expr(input) - range.low);
  history_.push_back(range.high - Expr(input));
}

void Bets::add(Expr condition) {
  if (!is_invariant(condition)) throw InternalError("a bet is not on inputs alone");
  if (std::ranges::find(history_, condition) != history_.end()) return;
  conditions_.push_back(condition);
  history_.push_back(condition);
}

void Bets::require(Expr condition) {
  if (!is_invariant(condition)) throw InternalError("a requirement is not on inputs alone");
  for (Expr& known : requirements_) {
    if (!std::ranges::equal(known.terms(), condition.terms())) continue;
    if (condition.constant_term() < known.constant_term()) known = condition;
    return;
  }
  requirements_.push_back(condition);
}

bool Bets::is_invariant(Expr expr) const {
  return std::ranges::all_of(expr.symbols(), [&](Symbol symbol) { return is_input(symbol); });
}

bool Bets::is_plausible(Expr condition) {
  constexpr std::uint32_t kDraws = 40;
  for (std::uint32_t draw = 0; draw < kDraws; ++draw) {
    // The first draws give all sizes one value, as in a square grid.
    const auto size = [&](Symbol symbol) {
      if (draw < 4) return std::int64_t{8} << (3 * draw);
      std::minstd_rand bits(7919 * draw + 104729 * static_cast<std::uint32_t>(symbol));
      bits.discard(3);
      return std::int64_t{8} << (bits() % 14);
    };
    try {
      if (sym::evaluate(condition, size) >= 0) return true;
    } catch (const sym::Overflow&) {
      continue;
    }
  }
  return false;
}

// Inputs are never declared in the facts, so that they count as the earliest symbols.
const sym::Facts& Scope::facts() const {
  for (; bets_seen_ < bets_->history().size(); ++bets_seen_)
    facts_.assume_nonnegative(bets_->history()[bets_seen_]);
  return facts_;
}

bool Scope::sees(Expr expr) const {
  return std::ranges::all_of(expr.symbols(), [&](Symbol symbol) {
    return bets_->is_input(symbol) || std::ranges::find(symbols_, symbol) != symbols_.end();
  });
}

bool Scope::is_index(Symbol symbol) const { return std::ranges::count(indices_, symbol) != 0; }

void Scope::enter_loop(Symbol index, Expr begin, std::optional<Expr> end) {
  facts();
  symbols_.push_back(index);
  indices_.push_back(index);
  constraints_.push_back(index - begin);
  if (end) {
    facts_.declare_index(index, begin, *end);
    constraints_.push_back(*end - 1 - index);
    // A triangle's empty row would stretch an array past its end, perhaps over another.
    const Expr is_entered = *end - 1 - begin;
    for (Expr& known : constraints_) {
      if ((known - is_entered).as_constant().value_or(0) > 0) known = is_entered;
    }
  } else {
    facts_.declare(index);
    facts_.assume_nonnegative(index - begin);
  }
}

void Scope::assume(const ir::Value& condition, bool truth) {
  facts();
  ir::assume(facts_, condition, truth);
  for (const Expr& constraint : ir::consequences(condition, truth))
    constraints_.push_back(constraint);
}

void Scope::learn_from(const ir::Node& node) {
  const auto* branch = node.as<ir::IfElse>();
  if (branch && ir::falls_through(branch->then) != ir::falls_through(branch->otherwise))
    assume(branch->condition, ir::falls_through(branch->then));

  const auto* let = node.as<ir::Let>();
  if (!let || let->value.dtype() == ir::DType::Bool || !ir::is_integer(let->value.dtype())) return;
  facts();
  ir::learn_from(facts_, node);
  if (let->value.dtype() != ir::DType::Int64) return;
  symbols_.push_back(let->symbol);
  const sym::Interval range = ir::interval(let->value, facts_);
  if (range.low >= -kNarrowRange && range.high <= kNarrowRange)
    constraints_.insert(constraints_.end(),
                        {Expr(let->symbol) - range.low, range.high - Expr(let->symbol)});
}

std::optional<Expr> Scope::extreme(Expr expr, End end) const try {
  BoundFinder finder(*this);
  if (end == End::High) return finder.highest(expr);
  const auto opposite = finder.highest(-expr);
  return opposite ? std::optional(negated(*opposite)) : std::nullopt;
} catch (const sym::Overflow&) {
  return std::nullopt;
}

bool Scope::proves(Expr nonnegative) const { return facts().proves_nonnegative(nonnegative); }

bool Scope::ensure(Expr nonnegative) const { return settle(nonnegative, &Bets::add); }

bool Scope::confirm(Expr nonnegative) const { return settle(nonnegative, &Bets::require); }

bool Scope::settle(Expr nonnegative, void (Bets::*leave_to_guard)(Expr)) const {
  if (proves(nonnegative)) return true;
  const auto lowest = extreme(nonnegative, End::Low);
  if (!lowest) return false;
  if (proves(*lowest)) return true;
  if (!Bets::is_plausible(*lowest) || proves(-*lowest - 1)) return false;
  (bets_->*leave_to_guard)(*lowest);
  return true;
}

}  // namespace levada::lift
