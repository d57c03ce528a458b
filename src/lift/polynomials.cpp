#include "lift/polynomials.hpp"

#include <algorithm>
#include <numeric>

namespace levada::lift {
namespace {

using sym::Expr;
using sym::Term;

Term leading_term(Expr expr) {
  if (expr.terms().empty()) return {expr.constant_term(), {}};
  return *std::ranges::max_element(expr.terms(), {},
                                   [](const Term& t) { return t.factors.size(); });
}

std::optional<Expr> quotient_of(Term term, const Term& divisor) {
  if (term.coefficient % divisor.coefficient != 0) return std::nullopt;
  Expr quotient = term.coefficient / divisor.coefficient;
  for (const sym::Atom& factor : divisor.factors) {
    const auto found = std::ranges::find(term.factors, factor);
    if (found == term.factors.end()) return std::nullopt;
    term.factors.erase(found);
  }
  for (const sym::Atom& factor : term.factors) quotient = quotient * to_expr(factor);
  return quotient;
}

}  // namespace

std::optional<sym::Linear> as_linear_in(Expr expr, const sym::Atom& atom) {
  Expr slope;
  for (const Term& term : expr.terms()) {
    const auto count = std::ranges::count(term.factors, atom);
    if (count > 1) return std::nullopt;
    if (count == 1) slope = slope + *quotient_of(term, {1, {atom}});
  }
  return sym::Linear{slope, expr - slope * to_expr(atom)};
}

Division divide(Expr dividend, Expr divisor) {
  constexpr int kMostRounds = 8;
  const Term lead = leading_term(divisor);
  Division result{0, dividend};
  for (int round = 0; round < kMostRounds && lead.coefficient != 0; ++round) {
    Expr part = quotient_of({result.remainder.constant_term(), {}}, lead).value_or(0);
    for (const Term& term : result.remainder.terms())
      part = part + quotient_of(term, lead).value_or(0);
    if (part == 0) break;
    result = {result.quotient + part, result.remainder - part * divisor};
  }
  return result;
}

std::optional<Expr> divide_exactly(Expr dividend, Expr divisor) {
  const Division division = divide(dividend, divisor);
  return division.remainder == 0 ? std::optional(division.quotient) : std::nullopt;
}

std::int64_t step_of(Expr expr) {
  std::int64_t step = 0;
  for (const Term& term : expr.terms()) step = std::gcd(step, term.coefficient);
  return step;
}

std::int64_t common_factor(Expr first, Expr second) {
  const auto content = [](Expr expr) { return std::gcd(step_of(expr), expr.constant_term()); };
  return std::max<std::int64_t>(std::gcd(content(first), content(second)), 1);
}

std::vector<Expr> multipliers(Expr expr, const std::function<bool(Expr)>& is_fixed) {
  std::vector<Expr> products;
  std::vector<Expr> found;
  for (const Term& term : expr.terms()) {
    Expr fixed = term.coefficient;
    Expr varying = 1;
    for (const sym::Atom& atom : term.factors) {
      Expr& part = is_fixed(to_expr(atom)) ? fixed : varying;
      part = part * to_expr(atom);
    }
    if (varying == 1) continue;
    const auto place = std::ranges::find(products, varying) - products.begin();
    if (place == std::ssize(products)) {
      products.push_back(varying);
      found.emplace_back();
    }
    found[place] = found[place] + fixed;
  }
  for (Expr& multiplier : found)
    if (leading_term(multiplier).coefficient < 0) multiplier = -multiplier;
  return found;
}

}  // namespace levada::lift
