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

  static const Polynomial& of(Expr expr) { return *expr.node_; }
  Expr expr() const { return Expr(*this); }
};

inline const Polynomial& parts(Expr expr) { return Polynomial::of(expr); }

/// These three apply no rule: their arguments are already sorted, merged and free of zeros.
Expr intern_atom(const Atom& atom);
Expr intern_monomial(std::span<const Expr> factors);
Expr intern_sum(std::int64_t constant, std::span<const Summand> summands);

std::int64_t checked_add(std::int64_t left, std::int64_t right);
std::int64_t checked_multiply(std::int64_t left, std::int64_t right);
std::int64_t floor_quotient(std::int64_t dividend, std::int64_t divisor);
std::int64_t floor_remainder(std::int64_t dividend, std::int64_t divisor);

/// `left_scale * left + right_scale * right`.
Expr combine(std::int64_t left_scale, Expr left, std::int64_t right_scale, Expr right);
inline bool differ_by_constant(Expr left, Expr right) {
  return parts(left).summands == parts(right).summands;
}

/// The greatest common divisor of the coefficients and of `seed`, or one if that has no `int64_t`.
std::int64_t common_divisor(Expr expr, std::int64_t seed = 0);
/// `floor_div(expr, divisor)` for a positive divisor of every coefficient.
Expr divide_coefficients(Expr expr, std::int64_t divisor);

/// `dividend == quotient * divisor + remainder`.
struct Division {
  Expr quotient;
  Expr remainder;
};
/// Takes out the terms that are multiples of the divisor's last term. A constant divisor also
/// leaves the remainder's constant term between zero and itself.
Division divide(Expr dividend, Expr divisor);

/// Replaces each atom that is a factor of a term. Operands are left to `replace`.
Expr map_atoms(Expr expr, const std::function<Expr(Expr atom)>& replace);
/// Builds `atom` anew, from what `replace` makes of its operands.
Expr map_operands(const Atom& atom, const std::function<Expr(Expr operand)>& replace);

}  // namespace levada::sym
