#include "lift/conditions.hpp"

#include "ir/reasoning.hpp"
#include "lift/wrapping.hpp"

namespace levada::lift {
namespace {

using namespace ir;

/// `right - left` of a comparison of indices.
std::optional<Expr> gap_of(const Tasklet& comparison) {
  if (!is_comparison(comparison.op)) return std::nullopt;
  const auto left = as_expr(comparison.operands[0]);
  const auto right = as_expr(comparison.operands[1]);
  return left && right ? std::optional(*right - *left) : std::nullopt;
}

/// `test >= 0 ? first : second`.
Expr by_sign(Expr test, Expr first, Expr second, const Scope& scope) {
  const Expr gain = first - second;
  if (gain == test || gain == test + 1) return second + sym::max(gain, 0);
  if (-gain == test || -gain == test + 1) return sym::min(first, second);
  // An edge has a fixed subscript, or one that is moved by a whole extent.
  const bool is_rare = scope.bets().is_invariant(first) != scope.bets().is_invariant(second)
                           ? scope.bets().is_invariant(first)
                           : first.size() > second.size();
  return is_rare ? sym::select(-test - 1, second, first) : sym::select(test, first, second);
}

}  // namespace

Value same_index(Expr left, Expr right, const Scope& scope) {
  if (scope.proves(left - right)) return less_equal(left, right);
  if (scope.proves(right - left)) return less_equal(right, left);
  return equal(left, right);
}

std::optional<Expr> chosen(const Value& condition, Expr first, Expr second, const Scope& scope) {
  if (const auto decided = decide(condition, scope.facts())) return *decided ? first : second;
  const auto* tasklet = condition.as<Tasklet>();
  if (!tasklet) return std::nullopt;
  const std::vector<Value>& operands = tasklet->operands;
  if (tasklet->op == Op::Not) return chosen(operands[0], second, first, scope);
  if (tasklet->op == Op::And || tasklet->op == Op::Or) {
    const auto inner = chosen(operands[1], first, second, scope);
    if (!inner) return std::nullopt;
    return tasklet->op == Op::And ? chosen(operands[0], *inner, second, scope)
                                  : chosen(operands[0], first, *inner, scope);
  }
  const auto gap = gap_of(*tasklet);
  if (!gap || !confirm_fit(*gap, 64, scope)) return std::nullopt;
  if (tasklet->op == Op::Less) return by_sign(*gap - 1, first, second, scope);
  if (tasklet->op == Op::LessEqual) return by_sign(*gap, first, second, scope);
  if (tasklet->op == Op::NotEqual) std::swap(first, second);
  return by_sign(*gap, by_sign(-*gap, first, second, scope), second, scope);
}

bool ensure(const Value& condition, bool truth, const Scope& scope) {
  if (const auto decided = decide(condition, scope.facts())) return *decided == truth;
  const auto* tasklet = condition.as<Tasklet>();
  if (!tasklet) return false;
  const std::vector<Value>& operands = tasklet->operands;
  if (tasklet->op == Op::Not) return ensure(operands[0], !truth, scope);
  if (tasklet->op == Op::And || tasklet->op == Op::Or) {
    const bool needs_both = truth == (tasklet->op == Op::And);
    return needs_both ? ensure(operands[0], truth, scope) && ensure(operands[1], truth, scope)
                      : ensure(operands[0], truth, scope) || ensure(operands[1], truth, scope);
  }
  const auto gap = gap_of(*tasklet);
  if (!gap) return false;
  if (tasklet->op == Op::Less) return scope.ensure(truth ? *gap - 1 : -*gap);
  if (tasklet->op == Op::LessEqual) return scope.ensure(truth ? *gap : -*gap - 1);
  if (truth == (tasklet->op == Op::Equal)) return false;
  return scope.ensure(-*gap - 1) || scope.ensure(*gap - 1);
}

}  // namespace levada::lift
