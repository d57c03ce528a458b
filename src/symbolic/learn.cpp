// Records facts. Each attaches to its latest symbol, and what it implies for the earlier ones is
// recorded too (a step of Fourier-Motzkin elimination), so a proof never has to look at a symbol
// later than those of its goal.
#include <algorithm>
#include <bit>

#include "symbolic/occurrence.hpp"
#include "symbolic/state.hpp"

namespace levada::sym {
namespace {

/// Consequences are optional, and each one slows the proofs that fail.
constexpr std::size_t kMaxConsequences = 8;
/// Sizes that each bound the next, as `a = a[mask]` makes them, would pass every fact all the way
/// up.
constexpr int kMaxDepth = 16;
constexpr std::size_t kMaxValueSize = 64;
constexpr int kSideProofSteps = 40;

enum class Origin : std::uint8_t { Given, Consequence };

bool contains(const std::vector<Expr>& list, Expr expr) {
  return std::ranges::find(list, expr) != list.end();
}

/// Changes whenever an end becomes finite or the interval shrinks by a binary order of magnitude.
auto coarse_size(Interval range) {
  const auto width = static_cast<std::uint64_t>(range.high) - static_cast<std::uint64_t>(range.low);
  return std::tuple(range.low == kNoLow, range.high == kNoHigh, std::bit_width(width));
}

class Learner {
 public:
  Learner(State& state, Budget& budget) : state_(state), budget_(budget) {}

  void add(Expr fact, Origin origin) {
    if (state_.contradictory || fact.size() > kMaxSize) return;
    if (origin == Origin::Consequence && (depth_ >= kMaxDepth || !budget_.spend())) return;
    ++depth_;
    try {
      fact = tighten(fact);
      const Interval range = range_of(state_, fact);
      if (range.high < 0) state_.contradictory = true;
      if (range.high >= 0 && range.low < 0) attach(fact, origin);
    } catch (const Overflow&) {
      // Knowing less is always sound.
    }
    --depth_;
  }

  void add_carefully(Expr fact) {
    const Expr resolved = tighten(resolve(state_, fact));
    // The range of a symbol that has a value is kept up as well.
    if (resolved != fact && fact.symbols().size() == 1) add(fact, Origin::Given);
    if (resolved.symbols().size() <= 1) {
      add(resolved, Origin::Given);
      return;
    }
    const bool is_tight = proves(-resolved);
    if (is_tight || !proves(resolved)) add(resolved, Origin::Given);
    if (is_tight) add_equality(resolved);
  }

 private:
  bool proves(Expr goal) {
    Budget part(kSideProofSteps, &budget_);
    return prove(state_, goal, part);
  }

  void attach(Expr fact, Origin origin) {
    const Symbol symbol = state_.latest_symbol(fact);
    const std::optional<Linear> linear = as_linear(fact, symbol);
    const std::int64_t slope = linear ? linear->slope.as_constant().value_or(0) : 0;
    if (slope != 0 && linear->rest.as_constant()) {
      // The fact is tight, so the slope is one or minus one.
      const std::int64_t offset = linear->rest.constant_term();
      add_constant_bound(symbol, slope > 0, checked_multiply(offset, -slope));
    } else if (const std::optional<Expr> value = state_[symbol].value) {
      add(substitute(fact, {{symbol, *value}}), origin);
    } else if (slope > 0) {
      add_bound(symbol, true, floor_div(Expr(slope - 1) - linear->rest, slope), origin);
    } else if (slope < 0) {
      add_bound(symbol, false, floor_div(linear->rest, -Expr(slope)), origin);
    } else {
      add_nonlinear(symbol, fact, origin);
    }
  }

  void add_constant_bound(Symbol symbol, bool is_lower, std::int64_t bound) {
    if (bound == kNoLow || bound == kNoHigh) return;
    state_.update(symbol, [&](Knowledge& known) {
      (is_lower ? known.stated.low : known.stated.high) = bound;
    });
    narrow(symbol, is_lower ? Interval{.low = bound} : Interval{.high = bound});
    project(symbol, is_lower, bound);
  }

  void add_bound(Symbol symbol, bool is_lower, Expr bound, Origin origin) {
    const auto implies = [&](Expr strong, Expr weak) {
      return range_of(state_, is_lower ? strong - weak : weak - strong).low >= 0;
    };
    std::vector<Expr> bounds = is_lower ? state_[symbol].lower : state_[symbol].upper;
    if (std::ranges::any_of(bounds, [&](Expr old) { return implies(old, bound); })) return;
    const auto weaker = std::ranges::find_if(bounds, [&](Expr old) { return implies(bound, old); });
    if (weaker != bounds.end()) {
      *weaker = bound;
    } else if (origin == Origin::Given || bounds.size() < kMaxConsequences) {
      bounds.push_back(bound);
    } else {
      return;
    }
    state_.update(symbol, [&](Knowledge& known) {
      (is_lower ? known.lower : known.upper) = std::move(bounds);
    });
    note_user(symbol, bound);
    narrow_to_bounds(symbol);
    project(symbol, is_lower, bound);
    // An atom made along the way could overflow in generated code, so it never becomes a value.
    if (!parts(bound).has_compound_atoms &&
        contains(is_lower ? state_[symbol].upper : state_[symbol].lower, bound)) {
      set_value(symbol, bound);
    }
  }

  /// A new bound lies on the proper side of each opposite one.
  void project(Symbol symbol, bool is_lower, Expr bound) {
    const Knowledge& known = state_[symbol];
    std::vector<Expr> opposite = is_lower ? known.upper : known.lower;
    if (known.value && !contains(opposite, *known.value)) opposite.push_back(*known.value);
    const std::int64_t constant = is_lower ? known.stated.high : known.stated.low;
    if (constant != kNoLow && constant != kNoHigh) opposite.emplace_back(constant);
    for (const Expr& other : opposite)
      add(is_lower ? other - bound : bound - other, Origin::Consequence);
  }

  void add_nonlinear(Symbol symbol, Expr fact, Origin origin) {
    const std::optional<Occurrence> occurrence = compound_occurrence(fact, symbol);
    if (occurrence && occurrence->needs_both_arms() && budget_.spend()) {
      for (const Expr& arm : occurrence->atom().operands) add(occurrence->with(arm), origin);
      return;
    }
    const std::vector<Expr>& known = state_[symbol].nonlinear;
    if (contains(known, fact)) return;
    if (origin == Origin::Given || known.size() < kMaxConsequences) {
      state_.update(symbol, [&](Knowledge& edited) { edited.nonlinear.push_back(fact); });
      note_user(symbol, fact);
    }
    if (occurrence) {
      look_under(*occurrence);
    } else {
      add_positive_factors(fact);
    }
  }

  /// Adds what a fact says about the operands of one of its atoms.
  void look_under(const Occurrence& occurrence) {
    const Atom& atom = occurrence.atom();
    if (atom.kind == AtomKind::Mod) return;
    if (atom.kind == AtomKind::FloorDiv) {
      const Expr divisor = atom.operands[1];
      const std::optional<std::int64_t> slope = occurrence.slope.as_constant();
      if (!slope || range_of(state_, divisor).low < 1) return;
      const Expr multiple = *slope > 0 ? atom.operands[0] : atom.operands[0] - divisor + 1;
      add(occurrence.slope * multiple + divisor * occurrence.rest, Origin::Consequence);
      return;
    }
    const auto [test, usual, rare] = as_choice(atom);
    if (proves(test) || proves(-1 - occurrence.with(rare))) {
      add(occurrence.with(usual), Origin::Consequence);
    } else if (proves(-1 - test) || proves(-1 - occurrence.with(usual))) {
      add(occurrence.with(rare), Origin::Consequence);
    }
  }

  /// No factor of a positive product is zero.
  void add_positive_factors(Expr fact) {
    const Polynomial& sum = parts(fact);
    if (sum.summands.size() != 1 || sum.constant >= 0) return;
    for (const Expr& factor : parts(sum.summands[0].monomial).factors) {
      if (range_of(state_, factor).low == 0) add(factor - 1, Origin::Consequence);
    }
  }

  void add_equality(Expr zero) {
    add(-zero, Origin::Given);
    const Symbol symbol = state_.latest_symbol(zero);
    const std::optional<Linear> linear = as_linear(zero, symbol);
    if (linear && (linear->slope == 1 || linear->slope == -1)) {
      set_value(symbol, -linear->slope * linear->rest);
    }
  }

  void set_value(Symbol symbol, Expr value) {
    const std::optional<Expr> old = state_[symbol].value;
    if (value.size() > kMaxValueSize || (old && (old == value || !value.as_constant()))) return;
    state_.update(symbol, [&](Knowledge& known) { known.value = value; });
    note_user(symbol, value);
    // Goals lose the symbol from now on, and nonlinear facts are only found by their form.
    std::vector<Symbol> holders = state_[symbol].users;
    holders.push_back(symbol);
    for (Symbol holder : holders) {
      for (const Expr& fact : std::vector(state_[holder].nonlinear)) {
        if (fact.uses(symbol)) add(substitute(fact, {{symbol, value}}), Origin::Consequence);
      }
    }
  }

  void note_user(Symbol user, Expr expr) {
    for (Symbol symbol : expr.symbols()) {
      const std::vector<Symbol>& users = state_[symbol].users;
      if (symbol == user || std::ranges::find(users, user) != users.end()) continue;
      state_.update(symbol, [&](Knowledge& known) { known.users.push_back(user); });
    }
  }

  void narrow_to_bounds(Symbol symbol) {
    Interval range;
    const Knowledge& known = state_[symbol];
    for (const Expr& bound : known.lower)
      range.low = std::max(range.low, range_of(state_, bound).low);
    for (const Expr& bound : known.upper)
      range.high = std::min(range.high, range_of(state_, bound).high);
    narrow(symbol, range);
  }

  void narrow(Symbol symbol, Interval limit) {
    const Interval old = state_[symbol].range;
    const Interval range{std::max(old.low, limit.low), std::min(old.high, limit.high)};
    if (range.low == old.low && range.high == old.high) return;
    if (range.low > range.high) {
      state_.contradictory = true;
      return;
    }
    state_.update(symbol, [&](Knowledge& known) { known.range = range; });
    if (range.low == range.high) set_value(symbol, range.low);
    // A stale range is still true, and proofs use the bounds themselves. So only a change that
    // could decide whether something fits is worth passing on.
    if (coarse_size(range) == coarse_size(old)) return;
    for (Symbol user : std::vector(state_[symbol].users)) {
      if (budget_.spend()) narrow_to_bounds(user);
    }
  }

  State& state_;
  Budget& budget_;
  int depth_ = 0;
};

}  // namespace

void declare(State& state, Symbol symbol, Interval range) {
  const auto mentions = [&](Expr expr) { return expr.uses(symbol); };
  for (Symbol user : std::vector(state[symbol].users)) {
    state.update(user, [&](Knowledge& known) {
      if (std::erase_if(known.lower, mentions)) known.stated.low = known.range.low;
      if (std::erase_if(known.upper, mentions)) known.stated.high = known.range.high;
      std::erase_if(known.nonlinear, mentions);
      if (known.value && mentions(*known.value)) known.value.reset();
    });
  }
  Knowledge fresh;
  fresh.rank = ++state.declarations;
  if (range.low > range.high) {
    state.contradictory = true;
  } else {
    fresh.stated = {std::min(range.low, kNoHigh - 1), std::max(range.high, kNoLow + 1)};
    fresh.range = fresh.stated;
    if (fresh.range.low == fresh.range.high) fresh.value = range.low;
  }
  state.symbols.set(symbol, std::move(fresh));
}

void learn(State& state, Expr nonnegative, Budget& budget) {
  Learner(state, budget).add(nonnegative, Origin::Given);
}

void learn_carefully(State& state, Expr nonnegative, Budget& budget) {
  Learner(state, budget).add_carefully(nonnegative);
}

}  // namespace levada::sym
