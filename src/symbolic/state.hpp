#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "symbolic/facts.hpp"
#include "symbolic/polynomial.hpp"
#include "symbolic/symbol_map.hpp"

// What the files behind `Facts` share.
namespace levada::sym {

inline constexpr std::int64_t kNoLow = Interval{}.low;
inline constexpr std::int64_t kNoHigh = Interval{}.high;
/// Nothing is learned or proved about an expression larger than this.
inline constexpr std::size_t kMaxSize = 512;
inline constexpr int kProofSteps = 300;

/// The facts whose latest symbol is one given symbol.
struct Knowledge {
  std::uint32_t rank = 0;   ///< Its place in the order of declaration; zero if undeclared.
  Interval stated;          ///< Its constant bounds.
  Interval range;           ///< `stated`, narrowed by the ranges of the other bounds.
  std::vector<Expr> lower;  ///< Bounds over earlier symbols, oldest first.
  std::vector<Expr> upper;
  std::vector<Expr> nonlinear;  ///< Facts (`>= 0`) that are not bounds.
  std::optional<Expr> value;    ///< An equal expression over earlier symbols.
  std::vector<Symbol> users;    ///< Later symbols whose facts may mention this one.
};

struct Facts::State {
  SymbolMap<Knowledge> symbols;
  std::uint32_t declarations = 0;
  /// No values satisfy the facts: the place is never reached, and everything holds there.
  bool contradictory = false;

  /// Valid until the next change to this state.
  const Knowledge& operator[](Symbol symbol) const {
    static constinit const Knowledge kNothing;
    const Knowledge* found = symbols.find(symbol);
    return found ? *found : kNothing;
  }

  template <class Edit>
  void update(Symbol symbol, Edit edit) {
    Knowledge knowledge = (*this)[symbol];
    edit(knowledge);
    symbols.set(symbol, std::move(knowledge));
  }

  bool is_earlier(Symbol left, Symbol right) const {
    return std::pair((*this)[left].rank, left) < std::pair((*this)[right].rank, right);
  }

  /// Of an expression that is not constant.
  Symbol latest_symbol(const Expr& expr) const {
    return std::ranges::max(expr.symbols(),
                            [this](Symbol left, Symbol right) { return is_earlier(left, right); });
  }
};

using State = Facts::State;

/// The steps left to one piece of work. What a part of it spends also counts against the whole.
class Budget {
 public:
  explicit Budget(int steps, Budget* whole = nullptr) : steps_(steps), whole_(whole) {}
  bool spend() { return steps_-- > 0 && (!whole_ || whole_->spend()); }
  bool is_spent() const { return steps_ <= 0; }

 private:
  int steps_;
  Budget* whole_;
};

/// The same inequality (`>= 0`) over the integers, with coprime coefficients.
inline Expr tighten(const Expr& expr) { return divide_coefficients(expr, common_divisor(expr)); }

// interval.cpp
Interval range_of(const State& state, const Expr& expr);

// learn.cpp
void declare(State& state, Symbol symbol, Interval range);
void learn(State& state, Expr nonnegative, Budget& budget);
/// As `learn`, but first spends proofs on whether the fact is new, and whether it is an equality.
void learn_carefully(State& state, Expr nonnegative, Budget& budget);

// prove.cpp
bool prove(const State& state, Expr nonnegative, Budget& budget);
bool prove(const State& state, Expr nonnegative);
bool fits(const State& state, Expr expr);
std::optional<std::vector<Expr>> find_conditions(const State& state, Expr nonnegative,
                                                 const Wager& wager);

// simplify.cpp
/// Replaces the symbols that have a `value`.
Expr resolve(const State& state, Expr expr);
Expr simplify(const State& state, Expr expr);

}  // namespace levada::sym
