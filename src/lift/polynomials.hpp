#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "symbolic/expr.hpp"

// Index expressions taken apart as polynomials.
namespace levada::lift {

/// `expr` as `slope * atom + rest`, unless the atom is raised to a power.
std::optional<sym::Linear> as_linear_in(sym::Expr expr, const sym::Atom& atom);

struct Division {
  sym::Expr quotient;
  sym::Expr remainder;
};

/// Takes out of `dividend` each term that the leading term of `divisor` divides.
Division divide(sym::Expr dividend, sym::Expr divisor);
std::optional<sym::Expr> divide_exactly(sym::Expr dividend, sym::Expr divisor);

/// The greatest common divisor of the coefficients, the constant term aside. Zero for a constant.
std::int64_t step_of(sym::Expr expr);

/// The largest number that divides each coefficient and constant term of both, or 1.
std::int64_t common_factor(sym::Expr first, sym::Expr second);

/// What multiplies each product of varying atoms, with a positive leading term.
std::vector<sym::Expr> multipliers(sym::Expr expr, const std::function<bool(sym::Expr)>& is_fixed);

}  // namespace levada::lift
