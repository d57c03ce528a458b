// Proves `goal >= 0` by eliminating symbols, latest first. Every step replaces the goal with goals
// that imply it. Under a wager the search stops at the known symbols and keeps what is left.
#include <algorithm>

#include "symbolic/occurrence.hpp"
#include "symbolic/state.hpp"

namespace levada::sym {
namespace {

constexpr int kWagerSteps = 4000;
constexpr int kCaseSteps = 60;
/// One nonlinear fact can bring back the term that another took away.
constexpr int kMaxSubtractions = 3;
/// A constant bound this far out is the limit of a type, and no value is expected to reach it.
constexpr std::int64_t kTypeLimit = std::int64_t{1} << 30;
constexpr std::int64_t kFitLimit = std::int64_t{1} << 62;

/// A wager in progress.
struct Bet {
  const Wager& wager;
  const State& state;  ///< Without the assumptions of case splits.
  std::vector<Expr> conditions;
};

enum class Sign : std::uint8_t { Nonnegative, Nonpositive, Unknown };

class Prover {
 public:
  Prover(const State& state, Budget& budget, Bet* bet = nullptr, int subtractions = 0)
      : state_(state), budget_(budget), bet_(bet), subtractions_(subtractions) {}

  bool holds(Expr goal) const {
    if (state_.contradictory) return true;
    const Interval range = range_of(state_, goal);
    if (range.low >= 0) return true;
    if (range.high < 0 || goal.size() > kMaxSize || !budget_.spend()) return false;
    return attempt([&] { return bet_ ? holds_on_a_bet(tighten(goal)) : eliminate(tighten(goal)); });
  }

 private:
  /// Takes back the conditions of a line of proof that fails.
  template <class Proof>
  bool attempt(Proof proof) const {
    const std::size_t before = bet_ ? bet_->conditions.size() : 0;
    try {
      if (proof()) return true;
    } catch (const Overflow&) {
      // Another line of proof may stay within 64 bits.
    }
    if (bet_) bet_->conditions.resize(before);
    return false;
  }

  bool both_hold(Expr first, Expr second) const {
    return attempt([&] { return holds(first) && holds(second); });
  }

  bool holds_outright(Expr goal) const {
    Budget part(kProofSteps, &budget_);
    return Prover(state_, part, nullptr, subtractions_).holds(goal);
  }

  bool holds_assuming(Expr assumption, Expr goal) const {
    State narrowed = state_;
    Budget part(kCaseSteps, &budget_);
    learn(narrowed, assumption, part);
    return Prover(narrowed, budget_, bet_, subtractions_).holds(goal);
  }

  Sign sign_of(Expr expr) const {
    if (const auto constant = expr.as_constant()) {
      return *constant >= 0 ? Sign::Nonnegative : Sign::Nonpositive;
    }
    if (range_of(state_, expr).high <= 0) return Sign::Nonpositive;
    if (holds_outright(expr)) return Sign::Nonnegative;
    return holds_outright(-expr) ? Sign::Nonpositive : Sign::Unknown;
  }

  bool holds_on_a_bet(Expr goal) const {
    if (holds_outright(goal)) return true;
    std::optional<Symbol> latest;
    for (Symbol symbol : goal.symbols()) {
      if (bet_->wager.is_known(symbol)) continue;
      if (!latest || state_.is_earlier(*latest, symbol)) latest = symbol;
    }
    if (latest) return eliminate(goal, *latest);
    if (!fits(bet_->state, goal) || prove(bet_->state, -1 - goal) || !bet_->wager.is_likely(goal)) {
      return false;
    }
    bet_->conditions.push_back(goal);
    return true;
  }

  bool eliminate(Expr goal) const { return eliminate(goal, state_.latest_symbol(goal)); }

  bool eliminate(Expr goal, Symbol symbol) const {
    const Knowledge& known = state_[symbol];
    if (known.value) return holds(substitute(goal, {{symbol, *known.value}}));
    for (const Expr& fact : known.nonlinear) {
      if (attempt([&] { return follows_by_subtraction(goal, fact, symbol); })) return true;
    }
    const std::optional<Occurrence> compound = compound_occurrence(goal, symbol);
    if (!compound) return holds_at_bounds({goal, symbol}, known.lower, known.upper, known.stated);
    const AtomKind kind = compound->atom().kind;
    if (kind != AtomKind::FloorDiv && kind != AtomKind::Mod) return holds_by_cases(*compound);
    return attempt([&] { return holds_by_division(*compound); }) ||
           holds_at_bounds(*compound, {}, {}, range_of(state_, compound->factor));
  }

  /// Cancels a term in `symbol` that the goal shares with a fact.
  bool follows_by_subtraction(Expr goal, Expr fact, Symbol symbol) const {
    if (subtractions_ == kMaxSubtractions) return false;
    const std::vector<Summand>& wanted = parts(goal).summands;
    for (const auto& [coefficient, monomial] : parts(fact).summands) {
      const auto match = std::ranges::find(wanted, monomial, &Summand::monomial);
      if (match == wanted.end() || !monomial.uses(symbol)) continue;
      if ((match->coefficient < 0) != (coefficient < 0)) continue;
      const std::int64_t sign = coefficient < 0 ? -1 : 1;
      const std::int64_t scale = checked_multiply(sign, coefficient);
      // An integer is at least zero once it is above minus one.
      const Expr rest = combine(scale, goal, checked_multiply(-sign, match->coefficient), fact);
      return Prover(state_, budget_, bet_, subtractions_ + 1).holds(rest + (scale - 1));
    }
    return false;
  }

  /// Moves a factor to the end of its range at which the goal is least.
  bool holds_at_bounds(const Occurrence& at, std::span<const Expr> lower,
                       std::span<const Expr> upper, Interval constants) const {
    const auto holds_at_one = [&](std::span<const Expr> bounds, std::int64_t constant) {
      for (const Expr& bound : bounds) {
        if (attempt([&] { return holds(at.with(bound)); })) return true;
      }
      if (constant == kNoLow || constant == kNoHigh) return false;
      const bool is_type_limit = constant <= -kTypeLimit || constant >= kTypeLimit;
      return attempt([&] {
        return bet_ && is_type_limit ? holds_outright(at.with(constant)) : holds(at.with(constant));
      });
    };
    const auto at_lower = [&] { return holds_at_one(lower, constants.low); };
    const auto at_upper = [&] { return holds_at_one(upper, constants.high); };
    const Sign sign = sign_of(at.slope);
    if (sign != Sign::Unknown) return sign == Sign::Nonnegative ? at_lower() : at_upper();
    if (attempt([&] { return at_lower() && at_upper(); })) return true;
    return bet_ && (attempt([&] { return holds(at.slope) && at_lower(); }) ||
                    attempt([&] { return holds(-at.slope) && at_upper(); }));
  }

  bool holds_by_cases(const Occurrence& at) const {
    const AtomKind kind = at.atom().kind;
    const Choice choice = as_choice(at.atom());
    const Expr usual = at.with(choice.usual);
    const Expr rare = at.with(choice.rare);
    const Sign sign = kind == AtomKind::Select ? Sign::Unknown : sign_of(at.slope);
    if (sign != Sign::Unknown) {
      const bool is_lesser_arm = (kind == AtomKind::Min) == (sign == Sign::Nonnegative);
      if (is_lesser_arm) return both_hold(usual, rare);
      if (holds(usual) || holds(rare)) return true;
      // Each arm may still hold wherever the other fails.
      return range_of(state_, usual).high >= 0 && range_of(state_, rare).high >= 0 &&
             holds_assuming(-1 - usual, rare);
    }
    const Expr opposite = -1 - choice.test;
    if (holds_outright(choice.test)) return holds(usual);
    if (holds_outright(opposite)) return holds(rare);
    const auto usual_case = [&] { return holds_assuming(choice.test, usual); };
    const auto rare_case = [&] { return holds_assuming(opposite, rare); };
    // A bet can also rule a case out.
    return attempt([&] { return usual_case() && (rare_case() || (bet_ && holds(choice.test))); }) ||
           (bet_ && attempt([&] { return holds(opposite) && rare_case(); }));
  }

  bool holds_by_division(const Occurrence& at) const {
    const Expr dividend = at.atom().operands[0];
    const Expr divisor = at.atom().operands[1];
    const bool is_quotient = at.atom().kind == AtomKind::FloorDiv;
    const auto relaxed = [&] {
      return is_quotient ? holds_for_quotient(at, dividend, divisor)
                         : holds_for_remainder(at, dividend, divisor);
    };
    if (holds_outright(divisor - 1)) return relaxed();
    if (holds_outright(-1 - divisor)) {
      return holds(
          at.with(is_quotient ? floor_div(-dividend, -divisor) : -mod(-dividend, -divisor)));
    }
    return bet_ && holds(divisor - 1) && relaxed();
  }

  /// The divisor is positive, so `dividend - divisor < divisor * quotient <= dividend`.
  bool holds_for_quotient(const Occurrence& at, Expr dividend, Expr divisor) const {
    const Sign sign = sign_of(at.slope);
    if (sign == Sign::Unknown) return false;
    const Expr multiple = sign == Sign::Nonnegative ? dividend - divisor + 1 : dividend;
    const auto [times, left_over] = divide(at.slope, divisor);
    if (left_over == 0) return holds(times * multiple + at.rest);
    return holds(at.slope * multiple + divisor * at.rest + divisor - 1);
  }

  /// The divisor is positive.
  bool holds_for_remainder(const Occurrence& at, Expr dividend, Expr divisor) const {
    const Expr largest = divisor - 1;
    return holds_at_bounds(at, {}, {&largest, 1}, {.low = 0}) ||
           holds(at.with(dividend - divisor * floor_div(dividend, divisor)));
  }

  const State& state_;
  Budget& budget_;
  Bet* bet_;
  int subtractions_;
};

bool value_fits(const State& state, Expr expr) {
  const Interval range = range_of(state, expr);
  return (range.low >= -kFitLimit || prove(state, expr + kFitLimit)) &&
         (range.high < kFitLimit || prove(state, kFitLimit - 1 - expr));
}

}  // namespace

bool prove(const State& state, Expr nonnegative, Budget& budget) {
  return Prover(state, budget).holds(nonnegative);
}

bool prove(const State& state, Expr nonnegative) {
  if (range_of(state, nonnegative).low >= 0) return true;
  Budget budget(kProofSteps);
  return prove(state, resolve(state, nonnegative), budget);
}

bool fits(const State& state, Expr expr) {
  try {
    if (!parts(expr).has_compound_atoms) return value_fits(state, expr);
    bool all_fit = expr.size() <= kMaxSize && value_fits(state, expr);
    for_each_atom(expr, [&](const Atom& atom) {
      for (const Expr& operand : atom.operands) all_fit = all_fit && value_fits(state, operand);
    });
    return all_fit;
  } catch (const Overflow&) {
    return false;
  }
}

std::optional<std::vector<Expr>> find_conditions(const State& state, Expr nonnegative,
                                                 const Wager& wager) {
  Budget budget(kWagerSteps);
  Bet bet{wager, state, {}};
  if (!Prover(state, budget, &bet).holds(nonnegative)) return std::nullopt;
  std::vector<Expr> strongest;
  for (const Expr& condition : bet.conditions) {
    const auto twin = std::ranges::find_if(
        strongest, [&](Expr other) { return differ_by_constant(condition, other); });
    if (twin == strongest.end()) {
      strongest.push_back(condition);
    } else if (condition.constant_term() < twin->constant_term()) {
      *twin = condition;
    }
  }
  return strongest;
}

}  // namespace levada::sym
