#pragma once

#include <optional>

#include "lift/scope.hpp"

// Conditions on index expressions.
namespace levada::lift {

/// `left == right`, as an inequality if one side is known not to pass the other.
ir::Value same_index(Expr left, Expr right, const Scope& scope);

/// `condition ? first : second`, unless the condition is more than inequalities of indices.
std::optional<Expr> chosen(const ir::Value& condition, Expr first, Expr second, const Scope& scope);

/// Whether `condition` is sure to equal `truth`, by proof or by a bet.
bool ensure(const ir::Value& condition, bool truth, const Scope& scope);

}  // namespace levada::lift
