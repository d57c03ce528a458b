#include "symbolic/facts.hpp"

#include <algorithm>
#include <set>

#include "symbolic/state.hpp"

namespace levada::sym {
namespace {

constexpr int kLearningSteps = 1000;

/// A copy of `state` after `edit`, or after as much of it as stays within 64 bits.
template <class Edit>
std::shared_ptr<const State> edited(const State& state, Edit edit) {
  auto copy = std::make_shared<State>(state);
  Budget budget(kLearningSteps);
  try {
    edit(*copy, budget);
  } catch (const Overflow&) {
    // Knowing less is always sound.
  }
  return copy;
}

bool has_division(const Expr& expr) {
  if (!parts(expr).has_compound_atoms) return false;
  bool found = false;
  for_each_atom(expr, [&](const Atom& atom) {
    found |= atom.kind == AtomKind::FloorDiv || atom.kind == AtomKind::Mod;
  });
  return found;
}

/// Whether `left + gap <= right`.
bool proves_gap(const Facts& facts, const Expr& left, std::int64_t gap, const Expr& right) {
  try {
    return facts.proves_nonnegative(gap == 0 ? right - left : right - left - gap);
  } catch (const Overflow&) {
    const std::int64_t high = facts.interval(left).high;
    return high != kNoHigh && high + gap <= facts.interval(right).low;
  }
}

}  // namespace

Facts::Facts() : state_(std::make_shared<State>()) {}

void Facts::declare(Symbol symbol, Interval range) {
  state_ = edited(*state_, [&](State& state, Budget&) { sym::declare(state, symbol, range); });
}

void Facts::declare_index(Symbol index, const Expr& begin, const Expr& end) {
  state_ = edited(*state_, [&](State& state, Budget& budget) {
    sym::declare(state, index, {});
    learn(state, index - resolve(state, begin), budget);
    learn(state, resolve(state, end) - index - 1, budget);
  });
}

void Facts::assume_nonnegative(const Expr& expr) {
  state_ =
      edited(*state_, [&](State& state, Budget& budget) { learn_carefully(state, expr, budget); });
}

void Facts::assume_zero(const Expr& expr) {
  state_ = edited(*state_, [&](State& state, Budget& budget) {
    learn_carefully(state, expr, budget);
    learn_carefully(state, -expr, budget);
  });
}

bool Facts::proves_nonnegative(const Expr& expr) const {
  if (interval(expr).low >= 0) return true;
  Budget budget(kProofSteps);
  if (prove(*state_, resolve(*state_, expr), budget)) return true;
  // Simplifying saves case splits, and cancels divisions that a proof would only approximate.
  if (!budget.is_spent() && !has_division(expr)) return false;
  const Expr simpler = simplify(expr);
  return simpler != expr && prove(*state_, simpler);
}

bool Facts::proves_less_equal(const Expr& left, const Expr& right) const {
  return proves_gap(*this, left, 0, right);
}

bool Facts::proves_less(const Expr& left, const Expr& right) const {
  return proves_gap(*this, left, 1, right);
}

bool Facts::proves_equal(const Expr& left, const Expr& right) const {
  return left == right || (proves_less_equal(left, right) && proves_less_equal(right, left));
}

Answer Facts::is_nonnegative(const Expr& expr) const {
  if (proves_nonnegative(expr)) return Answer::Yes;
  return proves_less(expr, 0) ? Answer::No : Answer::Unknown;
}

std::optional<std::vector<Expr>> Facts::sufficient_conditions(const Expr& expr,
                                                              const Wager& wager) const {
  if (proves_nonnegative(expr)) return std::vector<Expr>{};
  return find_conditions(*state_, expr, wager);
}

Interval Facts::interval(const Expr& expr) const { return range_of(*state_, expr); }
bool Facts::fits(const Expr& expr) const { return sym::fits(*state_, expr); }
Expr Facts::simplify(const Expr& expr) const { return sym::simplify(*state_, expr); }

std::vector<Expr> Facts::constraints_on(std::span<const Symbol> symbols) const {
  if (state_->contradictory) return {Expr(-1)};
  std::vector<Expr> constraints;
  std::set<Symbol> seen(symbols.begin(), symbols.end());
  std::vector<Symbol> pending(seen.begin(), seen.end());
  const auto add_at_most = [&](const Expr& low, const Expr& high) {
    try {
      const Expr constraint = high - low;
      if (std::ranges::find(constraints, constraint) != constraints.end()) return;
      constraints.push_back(constraint);
      for (Symbol symbol : constraint.symbols()) {
        if (seen.insert(symbol).second) pending.push_back(symbol);
      }
    } catch (const Overflow&) {
      // Knowing less is always sound.
    }
  };
  while (!pending.empty()) {
    const Symbol symbol = pending.back();
    pending.pop_back();
    const Knowledge& known = (*state_)[symbol];
    if (known.range.low != kNoLow) add_at_most(known.range.low, symbol);
    if (known.range.high != kNoHigh) add_at_most(symbol, known.range.high);
    for (const Expr& bound : known.lower) add_at_most(bound, symbol);
    for (const Expr& bound : known.upper) add_at_most(symbol, bound);
    for (const Expr& fact : known.nonlinear) add_at_most(0, fact);
    if (known.value) {
      add_at_most(*known.value, symbol);
      add_at_most(symbol, *known.value);
    }
  }
  return constraints;
}

}  // namespace levada::sym
