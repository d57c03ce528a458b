#pragma once

#include <optional>

#include "lift/scope.hpp"

// From machine integers, which wrap, to index expressions, which do not.
namespace levada::lift {

enum class Sign : std::uint8_t { Signed, Unsigned };

/// An expression that is congruent modulo `2^bits`, with the smallest coefficients.
Expr reduced(Expr expr, unsigned bits);

/// The number that an integer of `bits` stands for, given an expression that it is congruent to.
/// None unless that is in range, by proof or by the guard's test. Narrow integers are often meant
/// to wrap, so for them only a proof will do.
std::optional<Expr> narrowed(Expr congruent, unsigned bits, Sign sign, const Scope& scope);

/// `expr`, wrapped to 32 bits.
ir::Value as_int(Expr expr);
/// The `expr` of a value that is an `as_int` made wide again.
std::optional<Expr> wrapped_in(const ir::Value& value);

/// Whether `expr` is in the range of a signed integer of `bits`, by proof or by the guard's test.
bool confirm_fit(Expr expr, unsigned bits, const Scope& scope);

}  // namespace levada::lift
