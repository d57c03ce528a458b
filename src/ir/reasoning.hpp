#pragma once

#include <optional>
#include <vector>

#include "ir/program.hpp"
#include "symbolic/facts.hpp"

// The bridge from values and nodes to the facts of the index algebra.
namespace levada::ir {

/// Index expressions that are all at least zero whenever `condition` equals `truth`.
std::vector<Expr> consequences(const Value& condition, bool truth);
/// The operands of the `And` at the top of `condition`, from left to right and once each. A negated
/// `Or` counts as an `And`.
std::vector<Value> conjuncts(const Value& condition);
void assume(sym::Facts& facts, const Value& condition, bool truth = true);

/// Bounds on a `Bool` or integer value, from its type and from casts, masks, shifts, remainders,
/// `Minimum`, `Maximum`, `Select` and arithmetic that cannot wrap.
sym::Interval interval(const Value& value, const sym::Facts& facts);

/// The facts on entry to a function: its parameters and preconditions.
sym::Facts entry_facts(const Function& function);
/// Adds what holds once `node` has run: the range of a `Let`, a `Check`'s condition, and that of an
/// `IfElse` one of whose branches does not fall through.
void learn_from(sym::Facts& facts, const Node& node);
/// The facts on entry to `child`, given those on entry to `parent`, which is not a `Sequence`.
sym::Facts facts_inside(sym::Facts facts, const Node& parent, const NodePtr& child);

/// Settles `And`, `Or`, `Not`, comparisons of `Index` values and overflow tests on them.
std::optional<bool> decide(const Value& condition, const sym::Facts& facts);
/// As `Facts::sufficient_conditions`, for such a condition being true.
std::optional<std::vector<Expr>> sufficient_conditions(const Value& condition,
                                                       const sym::Facts& facts,
                                                       const sym::Wager& wager);

}  // namespace levada::ir
