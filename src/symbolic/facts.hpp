#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <vector>

#include "symbolic/expr.hpp"

namespace levada::sym {

enum class Answer : std::uint8_t { No, Yes, Unknown };

/// Constant bounds. The two ends of `int64_t` stand for "no bound known".
struct Interval {
  std::int64_t low = std::numeric_limits<std::int64_t>::min();
  std::int64_t high = std::numeric_limits<std::int64_t>::max();
};

/// How a proof may lean on conditions that someone else will test.
struct Wager {
  /// Whether a symbol's value is known at the place of the test.
  std::function<bool(Symbol)> is_known;
  /// Whether `condition >= 0`, over known symbols, is worth betting on.
  std::function<bool(Expr condition)> is_likely;
};

/// What is known about the symbols at one place in a program. Copies are cheap and independent.
/// No member throws `Overflow`, and each works within a fixed budget of steps: what cannot be
/// decided within them is unknown. Where the facts are found to contradict each other, the place is
/// never reached and every proof succeeds.
class Facts {
 public:
  Facts();

  /// Brings a symbol into scope, forgetting what was known about an earlier use of it. Proofs
  /// eliminate symbols from the last declared to the first; undeclared ones count as the earliest.
  void declare(Symbol symbol, Interval range = {});
  /// Declares a loop index, with `begin <= index < end`. It follows that `begin < end`.
  void declare_index(Symbol index, const Expr& begin, const Expr& end);
  void assume_nonnegative(const Expr& expr);
  /// Where this determines its latest symbol, `simplify` replaces that symbol from now on. Two
  /// opposite calls of `assume_nonnegative` have the same effect.
  void assume_zero(const Expr& expr);

  bool proves_nonnegative(const Expr& expr) const;
  bool proves_less_equal(const Expr& left, const Expr& right) const;
  bool proves_less(const Expr& left, const Expr& right) const;
  bool proves_equal(const Expr& left, const Expr& right) const;
  Answer is_nonnegative(const Expr& expr) const;

  /// Conditions over the wager's known symbols, each meaning `>= 0` and each satisfying `fits`,
  /// that together with the facts imply `expr >= 0`. The list is empty if the facts are enough.
  std::optional<std::vector<Expr>> sufficient_conditions(const Expr& expr,
                                                         const Wager& wager) const;

  Interval interval(const Expr& expr) const;
  /// Whether the value, and that of each operand of its atoms, surely lies within 63 bits,
  /// sign included. So the sum or difference of two that fit cannot overflow.
  bool fits(const Expr& expr) const;

  /// An equal expression without the `min`, `max`, `select`, `mod` and `floor_div` that the facts
  /// decide.
  Expr simplify(const Expr& expr) const;

  /// The known inequalities (`>= 0`) that bear on `symbols`, directly or through other symbols.
  /// A fact about a later symbol is there only as what it implies for these.
  std::vector<Expr> constraints_on(std::span<const Symbol> symbols) const;

  struct State;

 private:
  std::shared_ptr<const State> state_;
};

}  // namespace levada::sym
