// The rules that need facts. Like those that need none, they make no operand that could overflow.
#include <unordered_map>

#include "symbolic/occurrence.hpp"
#include "symbolic/state.hpp"

namespace levada::sym {
namespace {

constexpr int kMaxRounds = 8;
constexpr int kSimplifySteps = 1000;

class Simplifier {
 public:
  explicit Simplifier(const State& state) : state_(state) {}

  Expr rewrite(Expr expr) {
    if (!parts(expr).has_compound_atoms) return expr;
    const std::optional<Atom>& atom = parts(expr).atom;
    const auto recurse = [this](Expr part) { return rewrite(part); };
    if (!atom) return map_atoms(expr, recurse);
    if (const auto found = done_.find(expr); found != done_.end()) return found->second;
    if (!budget_.spend()) return expr;
    Expr result = expr;
    try {
      result = map_operands(*atom, recurse);
      result = result == expr ? decide(*atom).value_or(expr) : rewrite(result);
    } catch (const Overflow&) {
      // The form reached so far is still equal.
    }
    return done_.emplace(expr, result).first->second;
  }

 private:
  bool holds(Expr goal) const { return prove(state_, goal); }

  std::optional<Expr> decide(const Atom& atom) const {
    if (atom.kind == AtomKind::FloorDiv || atom.kind == AtomKind::Mod) return decide_division(atom);
    const auto [test, usual, rare] = as_choice(atom);
    if (holds(test)) return usual;
    // The arms of `min` and `max` agree where the test is zero.
    if (holds(atom.kind == AtomKind::Select ? -1 - test : -test)) return rare;
    if (atom.kind != AtomKind::Select) return std::nullopt;
    const auto clamp = as_clamp(test, usual, rare);
    return clamp ? clamp : as_clamp(-1 - test, rare, usual);
  }

  /// `x < low ? low : min(x, high)` is a `max` if `low <= high`, and likewise from the other end.
  std::optional<Expr> as_clamp(Expr test, Expr inside, Expr limit) const {
    const std::optional<Atom>& other = parts(inside).atom;
    if (!other || (other->kind != AtomKind::Min && other->kind != AtomKind::Max))
      return std::nullopt;
    const std::int64_t sign = other->kind == AtomKind::Min ? 1 : -1;
    for (const int side : {0, 1}) {
      const Expr excess = sign * (other->operands[side] - limit) - test;
      if ((excess == 0 || excess == 1) && holds(sign * (other->operands[1 - side] - limit)))
        return sign == 1 ? max(inside, limit) : min(inside, limit);
    }
    return std::nullopt;
  }

  std::optional<Expr> decide_division(const Atom& atom) const {
    const Expr dividend = atom.operands[0];
    const Expr divisor = atom.operands[1];
    const bool is_quotient = atom.kind == AtomKind::FloorDiv;
    const std::int64_t sign = holds(divisor - 1) ? 1 : holds(-1 - divisor) ? -1 : 0;
    if (sign == 0) return std::nullopt;

    const auto [multiples, remainder] = divide(dividend, divisor);
    std::vector<Expr> guesses = {multiples, multiples - 1, multiples + 1};
    if (multiples != 0) guesses.emplace_back(0);
    const Interval range = range_of(state_, intern_atom({AtomKind::FloorDiv, {}, atom.operands}));
    if (range.low == range.high) guesses = {range.low};
    for (const Expr& quotient : guesses) {
      const Expr left_over = dividend - quotient * divisor;
      if (holds(sign * left_over) && holds(sign * (divisor - left_over) - 1)) {
        return is_quotient ? quotient : left_over;
      }
    }
    if (multiples == 0 || remainder.size() > dividend.size() + 1 || !fits(state_, remainder)) {
      return std::nullopt;
    }
    return is_quotient ? multiples + floor_div(remainder, divisor) : mod(remainder, divisor);
  }

  const State& state_;
  Budget budget_{kSimplifySteps};
  std::unordered_map<Expr, Expr> done_;
};

}  // namespace

Expr resolve(const State& state, Expr expr) {
  try {
    // A value uses only earlier symbols, so this ends.
    while (expr.size() <= kMaxSize) {
      Substitution values;
      for (Symbol symbol : expr.symbols()) {
        if (const std::optional<Expr>& value = state[symbol].value) values.emplace(symbol, *value);
      }
      if (values.empty()) break;
      expr = substitute(expr, values);
    }
  } catch (const Overflow&) {
    // The form reached so far is still equal.
  }
  return expr;
}

Expr simplify(const State& state, Expr expr) {
  if (state.contradictory) return expr;
  expr = resolve(state, expr);
  try {
    Simplifier simplifier(state);
    for (int round = 0; round < kMaxRounds; ++round) {
      const Expr next = simplifier.rewrite(expr);
      if (next == expr) break;
      expr = next;
    }
  } catch (const Overflow&) {
    // The form reached so far is still equal.
  }
  return expr;
}

}  // namespace levada::sym
