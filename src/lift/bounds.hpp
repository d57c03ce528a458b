#pragma once

#include <optional>

#include "lift/scope.hpp"

namespace levada::lift {

/// Takes the symbols that vary out of an expression, the latest first, by their bounds.
class BoundFinder {
 public:
  explicit BoundFinder(const Scope& scope) : scope_(scope), constraints_(scope.constraints_) {}

  /// An upper bound over the inputs. It may throw `sym::Overflow`.
  std::optional<Expr> highest(Expr expr);

 private:
  std::optional<Expr> lowest(Expr expr);
  std::optional<Symbol> latest_in(Expr expr) const;
  std::optional<Expr> without_atom(Expr slope, const sym::Atom& atom, Expr rest);
  std::optional<Expr> without_symbol(Expr slope, Symbol symbol, Expr rest);
  std::optional<Expr> by_constraints(Expr slope, Symbol symbol, Expr rest, End end);
  std::optional<Expr> given(Expr constraint, Expr expr);
  std::optional<Expr> term_by_term(Expr expr);
  std::optional<Expr> larger(std::optional<Expr> first, std::optional<Expr> second) const;
  std::optional<Expr> tighter(std::optional<Expr> first, std::optional<Expr> second) const;

  const Scope& scope_;
  std::vector<Expr> constraints_;
  int steps_left_ = 400;
};

/// `-expr`, with the sign taken inside a `min` or a `max`.
Expr negated(Expr expr);

}  // namespace levada::lift
