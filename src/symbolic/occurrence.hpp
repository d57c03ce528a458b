#pragma once

#include <optional>

#include "symbolic/polynomial.hpp"

namespace levada::sym {

/// An expression seen as `slope * factor + rest`, for an atom `factor` that may recur in both.
struct Occurrence {
  Occurrence(const Expr& whole, const Expr& atom) : Occurrence(atom, divide(whole, atom)) {}

  Expr factor;
  Expr slope;
  Expr rest;

  const Atom& atom() const { return *parts(factor).atom; }
  Expr with(const Expr& replacement) const { return slope * replacement + rest; }
  /// Whether the expression is the lesser of its two arms, and so at least zero only if both are.
  bool needs_both_arms() const {
    const std::int64_t scale = slope.as_constant().value_or(0);
    return (atom().kind == AtomKind::Min && scale > 0) ||
           (atom().kind == AtomKind::Max && scale < 0);
  }

 private:
  Occurrence(const Expr& atom, Division division)
      : factor(atom), slope(division.quotient), rest(division.remainder) {}
};

/// An outermost compound atom that uses `symbol`: if there is one, one that needs both arms, since
/// splitting it loses nothing.
inline std::optional<Occurrence> compound_occurrence(const Expr& expr, Symbol symbol) {
  std::optional<Occurrence> found;
  for (const Summand& summand : parts(expr).summands) {
    for (const Expr& factor : parts(summand.monomial).factors) {
      if (!parts(factor).has_compound_atoms || !factor.uses(symbol)) continue;
      const Occurrence occurrence(expr, factor);
      if (occurrence.needs_both_arms()) return occurrence;
      if (!found || factor.size() > found->factor.size()) found = occurrence;
    }
  }
  return found;
}

/// A `min`, `max` or `select`, as `usual` where `test >= 0` and `rare` elsewhere.
struct Choice {
  Expr test;
  Expr usual;
  Expr rare;
};

inline Choice as_choice(const Atom& atom) {
  const Expr first = atom.operands[0];
  const Expr second = atom.operands[1];
  if (atom.kind == AtomKind::Select) return {first, second, atom.operands[2]};
  return {atom.kind == AtomKind::Min ? second - first : first - second, first, second};
}

}  // namespace levada::sym
