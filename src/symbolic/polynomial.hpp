#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <vector>

#include "symbolic/expr.hpp"

// The representation behind `Expr`, for this layer alone.
namespace levada::sym {

struct Summand {
  std::int64_t coefficient;
  Expr monomial;
  bool operator==(const Summand&) const = default;
};

/// An atom is also a monomial, whose one factor is itself. A monomial is also a sum, whose one
/// summand is itself.
struct Polynomial {
  Polynomial() = default;
  ~Polynomial() { delete terms.load(); }

  /// The `Expr`s outside this node that hold it. It comes first, to outlast those inside.
  mutable std::atomic<std::size_t> holders = 0;
  /// It is never freed, so its holders need no counting.
  bool is_permanent = false;

  std::int64_t constant = 0;
  std::vector<Summand> summands;  ///< In the structural order of their monomials.
  std::vector<Expr> factors;      ///< Of a monomial: atoms, in structural order.
  std::optional<Atom> atom;
  std::vector<Symbol> symbols;
  std::size_t size = 1;
  std::size_t hash = 0;
  bool has_compound_atoms = false;
  /// Written out on first use: most expressions live only inside a proof.
  mutable std::atomic<const std::vector<Term>*> terms = nullptr;

  static const Polynomial& of(const Expr& expr) { return *expr.node_; }
  Expr expr() const { return Expr(*this); }
};

inline const Polynomial& parts(const Expr& expr) { return Polynomial::of(expr); }
void parts(const Expr&&) = delete;

/// The table frees what nothing holds when it has doubled, and has at least this many nodes.
inline constexpr std::size_t kLeastSweptNodes = 2048;
std::size_t interned_nodes();

/// These three apply no rule: their arguments are already sorted, merged and free of zeros.
Expr intern_atom(const Atom& atom);
Expr intern_monomial(std::span<const Expr> factors);
Expr intern_sum(std::int64_t constant, std::span<const Summand> summands);

std::int64_t checked_add(std::int64_t left, std::int64_t right);
std::int64_t checked_multiply(std::int64_t left, std::int64_t right);
std::int64_t floor_quotient(std::int64_t dividend, std::int64_t divisor);
std::int64_t floor_remainder(std::int64_t dividend, std::int64_t divisor);

/// `left_scale * left + right_scale * right`.
Expr combine(std::int64_t left_scale, const Expr& left, std::int64_t right_scale,
             const Expr& right);
inline bool differ_by_constant(const Expr& left, const Expr& right) {
  return parts(left).summands == parts(right).summands;
}

/// The greatest common divisor of the coefficients and of `seed`, or one if that has no `int64_t`.
std::int64_t common_divisor(const Expr& expr, std::int64_t seed = 0);
/// `floor_div(expr, divisor)` for a positive divisor of every coefficient.
Expr divide_coefficients(const Expr& expr, std::int64_t divisor);

/// `dividend == quotient * divisor + remainder`.
struct Division {
  Expr quotient;
  Expr remainder;
};
/// Takes out the terms that are multiples of the divisor's last term. A constant divisor also
/// leaves the remainder's constant term between zero and itself.
Division divide(const Expr& dividend, const Expr& divisor);

/// Replaces each atom that is a factor of a term. Operands are left to `replace`.
Expr map_atoms(const Expr& expr, const std::function<Expr(Expr atom)>& replace);
/// Builds `atom` anew, from what `replace` makes of its operands.
Expr map_operands(const Atom& atom, const std::function<Expr(Expr operand)>& replace);

}  // namespace levada::sym
