#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace levada::sym {

/// A name for a value that never changes while it is in scope.
enum class Symbol : std::uint32_t {};

/// A coefficient or a value left 64 bits.
class Overflow : public std::overflow_error {
 public:
  Overflow() : std::overflow_error("an index expression passes 64 bits") {}
};

struct Term;
struct Polynomial;

/// An interned polynomial over atoms, with the meaning of unbounded integers. Equal forms are one
/// object, so `==` is a pointer comparison. Arithmetic throws `Overflow` rather than wrap.
/// The object lives while an `Expr` holds it, and so do its terms and symbols.
class Expr {
 public:
  Expr() : Expr(std::int64_t{0}) {}
  Expr(std::int64_t constant);  // NOLINT(google-explicit-constructor)
  Expr(Symbol symbol);          // NOLINT(google-explicit-constructor)
  // There is no move, which would leave an `Expr` without a value.
  Expr(const Expr& other) noexcept;
  Expr& operator=(const Expr& other) noexcept;
  ~Expr();

  std::int64_t constant_term() const;
  /// The other terms, in an order that depends on their structure alone.
  std::span<const Term> terms() const&;
  void terms() const&& = delete;
  /// Every symbol that occurs, at any depth, in rising order.
  std::span<const Symbol> symbols() const&;
  void symbols() const&& = delete;
  bool uses(Symbol symbol) const;
  std::optional<std::int64_t> as_constant() const;
  std::optional<Symbol> as_symbol() const;
  /// Nodes in the written-out form (saturating), for callers that bound growth.
  std::size_t size() const;
  std::size_t hash() const;

  bool operator==(const Expr& other) const { return node_ == other.node_; }
  /// A structural order, the same in every run. It says nothing about values.
  friend std::strong_ordering structural_order(const Expr& left, const Expr& right);

 private:
  friend struct Polynomial;
  explicit Expr(const Polynomial& node) noexcept;
  const Polynomial* node_;
};

enum class AtomKind : std::uint8_t { Symbol, FloorDiv, Mod, Min, Max, Select };

struct Atom {
  AtomKind kind;
  Symbol symbol{};             ///< For `AtomKind::Symbol`.
  std::vector<Expr> operands;  ///< Three for `Select`, two for the other compound kinds.
  bool operator==(const Atom&) const = default;
};

/// `coefficient` times the product of `factors`, in which a power repeats its atom.
struct Term {
  std::int64_t coefficient;
  std::vector<Atom> factors;
  bool operator==(const Term&) const = default;
};

Expr to_expr(const Atom& atom);
Expr to_expr(const Term& term);

Expr operator+(const Expr& left, const Expr& right);
Expr operator-(const Expr& left, const Expr& right);
Expr operator-(const Expr& operand);
Expr operator*(const Expr& left, const Expr& right);
/// Rounds down. A zero divisor gives zero, here and in `mod`, so that every expression is total.
Expr floor_div(const Expr& dividend, const Expr& divisor);
/// Rounds up, for a positive divisor.
Expr ceil_div(const Expr& dividend, const Expr& divisor);
/// Has the sign of the divisor.
Expr mod(const Expr& dividend, const Expr& divisor);
Expr min(const Expr& left, const Expr& right);
Expr max(const Expr& left, const Expr& right);
/// `usual` where `test >= 0`, else `rare`. Loop versioning bets on `usual`.
Expr select(const Expr& test, const Expr& usual, const Expr& rare);
Expr product(std::span<const Expr> factors);

using Substitution = std::map<Symbol, Expr>;
/// Replaces all the given symbols at once.
Expr substitute(const Expr& expr, const Substitution& replacements);

/// `expr` as `slope * symbol + rest`, where neither part uses `symbol`.
struct Linear {
  Expr slope;
  Expr rest;
};
std::optional<Linear> as_linear(const Expr& expr, Symbol symbol);
/// What one step of `symbol` adds to `expr`, if that is a constant.
std::optional<std::int64_t> slope_of(const Expr& expr, Symbol symbol);
bool uses_any(const Expr& expr, const std::set<Symbol>& symbols);

/// Calls `visit` once on every distinct atom at any depth, operands first.
void for_each_atom(const Expr& expr, const std::function<void(const Atom&)>& visit);

std::int64_t evaluate(const Expr& expr, const std::function<std::int64_t(Symbol)>& value_of);

/// Symbols print as `s12`.
std::string to_string(const Expr& expr);

}  // namespace levada::sym

template <>
struct std::hash<levada::sym::Expr> {
  std::size_t operator()(const levada::sym::Expr& expr) const { return expr.hash(); }
};
