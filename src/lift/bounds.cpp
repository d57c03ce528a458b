#include "lift/bounds.hpp"

#include <algorithm>

#include "lift/polynomials.hpp"

namespace levada::lift {

using sym::Atom;
using sym::AtomKind;

Expr negated(Expr expr) {
  const auto terms = expr.terms();
  if (terms.size() != 1 || terms[0].coefficient != 1 || terms[0].factors.size() != 1) return -expr;
  const Atom& atom = terms[0].factors[0];
  if (atom.kind != AtomKind::Min && atom.kind != AtomKind::Max) return -expr;
  const auto opposite = atom.kind == AtomKind::Min ? sym::max : sym::min;
  return opposite(negated(atom.operands[0]), negated(atom.operands[1])) - expr.constant_term();
}

std::optional<Symbol> BoundFinder::latest_in(Expr expr) const {
  const auto found = std::find_if(scope_.symbols_.rbegin(), scope_.symbols_.rend(),
                                  [&](Symbol symbol) { return expr.uses(symbol); });
  return found == scope_.symbols_.rend() ? std::nullopt : std::optional(*found);
}

std::optional<Expr> BoundFinder::highest(Expr expr) {
  if (scope_.bets().is_invariant(expr)) return expr;
  const auto symbol = latest_in(expr);
  if (!symbol || --steps_left_ < 0) return std::nullopt;
  for (const sym::Term& term : expr.terms()) {
    for (const Atom& atom : term.factors) {
      if (atom.kind == AtomKind::Symbol || !to_expr(atom).uses(*symbol)) continue;
      const auto parts = as_linear_in(expr, atom);
      return parts ? without_atom(parts->slope, atom, parts->rest) : term_by_term(expr);
    }
  }
  const auto parts = sym::as_linear(expr, *symbol);
  return parts ? without_symbol(parts->slope, *symbol, parts->rest) : term_by_term(expr);
}

std::optional<Expr> BoundFinder::lowest(Expr expr) {
  const auto opposite = highest(-expr);
  return opposite ? std::optional(negated(*opposite)) : std::nullopt;
}

std::optional<Expr> BoundFinder::larger(std::optional<Expr> first,
                                        std::optional<Expr> second) const {
  if (!first || !second) return std::nullopt;
  return Scope(scope_.bets()).facts().simplify(sym::max(*first, *second));
}

std::optional<Expr> BoundFinder::tighter(std::optional<Expr> first,
                                         std::optional<Expr> second) const {
  if (!first || !second) return first ? first : second;
  return Scope(scope_.bets()).facts().simplify(sym::min(*first, *second));
}

std::optional<Expr> BoundFinder::given(Expr constraint, Expr expr) {
  constraints_.push_back(constraint);
  const auto result = highest(expr);
  constraints_.pop_back();
  return result;
}

std::optional<Expr> BoundFinder::without_atom(Expr slope, const Atom& atom, Expr rest) {
  const auto with = [&](Expr value) { return slope * value + rest; };
  const std::vector<Expr>& operands = atom.operands;
  const bool rises = scope_.proves(slope);
  const bool falls = scope_.proves(-slope);
  const auto between = [&](std::optional<Expr> low, std::optional<Expr> high) {
    const auto at = [&](std::optional<Expr> end) { return end ? highest(with(*end)) : end; };
    return rises ? at(high) : falls ? at(low) : larger(at(low), at(high));
  };

  if (atom.kind == AtomKind::Select) {
    return larger(given(operands[0], with(operands[1])),
                  given(-operands[0] - 1, with(operands[2])));
  }
  if (atom.kind == AtomKind::Min || atom.kind == AtomKind::Max) {
    const auto first = highest(with(operands[0]));
    const auto second = highest(with(operands[1]));
    const bool caps = atom.kind == AtomKind::Min ? rises : falls;
    return caps ? tighter(first, second) : larger(first, second);
  }
  if (!scope_.proves(operands[1] - 1)) return std::nullopt;
  if (atom.kind == AtomKind::Mod) return between(0, operands[1] - 1);
  if (!scope_.bets().is_invariant(operands[1]))
    return scope_.proves(operands[0]) ? between(0, operands[0]) : std::nullopt;
  const auto divided = [&](std::optional<Expr> end) {
    return end ? std::optional(sym::floor_div(*end, operands[1])) : end;
  };
  return between(divided(lowest(operands[0])), divided(highest(operands[0])));
}

std::optional<Expr> BoundFinder::without_symbol(Expr slope, Symbol symbol, Expr rest) {
  if (scope_.proves(slope)) return by_constraints(slope, symbol, rest, End::High);
  if (scope_.proves(-slope)) return by_constraints(slope, symbol, rest, End::Low);
  return larger(by_constraints(slope, symbol, rest, End::High),
                by_constraints(slope, symbol, rest, End::Low));
}

std::optional<Expr> BoundFinder::by_constraints(Expr slope, Symbol symbol, Expr rest, End end) {
  std::optional<Expr> best;
  for (const Expr& constraint : std::vector(constraints_)) {
    const auto parts = sym::as_linear(constraint, symbol);
    const auto factor = parts ? parts->slope.as_constant() : std::nullopt;
    if (!factor || *factor == 0 || (*factor < 0) != (end == End::High)) continue;
    if (latest_in(constraint) != symbol) continue;
    const Expr quotient = sym::floor_div(parts->rest, std::abs(*factor));
    const Expr limit = end == End::High ? quotient : -quotient;
    // That there is any value at all narrows the symbols further out, as in a triangle.
    const std::size_t known = constraints_.size();
    for (std::size_t place = 0; place < known; ++place) {
      const Expr other = constraints_[place];
      const auto opposed = sym::as_linear(other, symbol);
      if (opposed && opposed->slope.as_constant().value_or(0) * *factor < 0 &&
          latest_in(other) == symbol)
        constraints_.push_back(opposed->slope * limit + opposed->rest);
    }
    best = tighter(best, highest(slope * limit + rest));
    constraints_.resize(known);
  }
  return best;
}

/// For powers and products of symbols, which must not be negative.
std::optional<Expr> BoundFinder::term_by_term(Expr expr) {
  Expr total = expr.constant_term();
  for (const sym::Term& term : expr.terms()) {
    Expr product = term.coefficient;
    for (const Atom& atom : term.factors) {
      const Expr factor = to_expr(atom);
      if (term.factors.size() > 1 && !scope_.proves(factor)) return std::nullopt;
      const auto end = term.coefficient > 0 ? highest(factor) : lowest(factor);
      if (!end) return std::nullopt;
      product = product * (term.factors.size() > 1 ? sym::max(*end, 0) : *end);
    }
    total = total + product;
  }
  return total;
}

}  // namespace levada::lift
