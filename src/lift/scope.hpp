#pragma once

#include <map>
#include <optional>
#include <vector>

#include "ir/node.hpp"
#include "symbolic/facts.hpp"

namespace levada::lift {

using ir::Expr;
using ir::Symbol;

/// What a nest takes for granted about the integers that it is given. Its guard tests all of it.
class Bets {
 public:
  void declare(Symbol input, sym::Interval range);
  /// `condition >= 0`, over inputs.
  void add(Expr condition);
  /// The same, for a condition that only the guard needs to know, such as that nothing wraps.
  void require(Expr condition);

  bool is_input(Symbol symbol) const { return ranges_.contains(symbol); }
  bool is_invariant(Expr expr) const;
  sym::Interval range(Symbol input) const { return ranges_.at(input); }
  /// In the order in which they were made.
  const std::vector<Expr>& conditions() const { return conditions_; }
  const std::vector<Expr>& requirements() const { return requirements_; }
  /// The conditions with the ranges among them.
  const std::vector<Expr>& history() const { return history_; }

  /// Whether `condition >= 0` for some sizes that people use. A bet that is not would never win.
  static bool is_plausible(Expr condition);

 private:
  std::map<Symbol, sym::Interval> ranges_;
  std::vector<Expr> conditions_;
  std::vector<Expr> requirements_;
  std::vector<Expr> history_;
};

enum class End : std::uint8_t { Low, High };

/// What is known at one place in a nest. Copies are independent, but all see later bets.
class Scope {
 public:
  explicit Scope(Bets& bets) : bets_(&bets) {}

  const sym::Facts& facts() const;
  Bets& bets() const { return *bets_; }
  /// Whether each symbol of `expr` is an input, or is defined here.
  bool sees(Expr expr) const;
  bool is_index(Symbol symbol) const;

  /// `index` rises from `begin`, and stays below `end` if there is one.
  void enter_loop(Symbol index, Expr begin, std::optional<Expr> end);
  void assume(const ir::Value& condition, bool truth);
  /// Adds what holds once `node` has run.
  void learn_from(const ir::Node& node);

  /// A bound over the inputs on the values that `expr` takes here. None if data decides them.
  std::optional<Expr> extreme(Expr expr, End end) const;
  bool proves(Expr nonnegative) const;
  /// Whether that is proved, or has now been bet on.
  bool ensure(Expr nonnegative) const;
  /// Whether it is proved, or has now been required.
  bool confirm(Expr nonnegative) const;

 private:
  friend class BoundFinder;

  bool settle(Expr nonnegative, void (Bets::*leave_to_guard)(Expr)) const;

  Bets* bets_;
  mutable sym::Facts facts_;
  mutable std::size_t bets_seen_ = 0;
  std::vector<Symbol> symbols_;  ///< In the order of their definitions.
  std::vector<Symbol> indices_;
  std::vector<Expr> constraints_;  ///< Each is at least zero.
};

}  // namespace levada::lift
