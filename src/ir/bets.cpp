#include "ir/bets.hpp"

#include <algorithm>
#include <cmath>

#include "ir/reasoning.hpp"
#include "ir/walk.hpp"

namespace levada::ir {
namespace {

bool are_opposite(Expr left, Expr right) try {
  return left + right == 0;
} catch (const sym::Overflow&) {
  return false;
}

/// Each call tests the formula, so it must be short.
constexpr int kMaxFormulaSteps = 100;

/// A math function of a `Float64` literal, which `apply` leaves to the target. Whether such a value
/// is in range does not hang on its last digit.
std::optional<double> computed(const Tasklet& tasklet) {
  if (tasklet.operands.front().dtype() != DType::Float64 ||
      !std::ranges::all_of(tasklet.operands, is_literal))
    return std::nullopt;
  const double first = tasklet.operands.front().as<Constant>()->number.real();
  switch (tasklet.op) {
    case Op::Sqrt:
      return std::sqrt(first);
    case Op::Exp:
      return std::exp(first);
    case Op::Log:
      return std::log(first);
    case Op::Floor:
      return std::floor(first);
    case Op::Power:
      return std::pow(first, tasklet.operands.back().as<Constant>()->number.real());
    default:
      return std::nullopt;
  }
}

}  // namespace

void Bets::require(const Value& precondition) {
  if (as_boolean(precondition) == true || !required_.insert(precondition).second) return;
  preconditions_.push_back(precondition);
  assume(on_entry_, precondition);
}

bool Bets::bet(const Value& condition, const sym::Facts& facts) {
  if (samples_.empty()) return false;
  const sym::Wager wager{[&](Symbol symbol) { return samples_.contains(symbol); },
                         [&](Expr expr) { return sample_of(expr) >= 0 && is_testable(expr); }};
  std::vector<Value> wanted;
  for (const Value& part : conjuncts(condition)) {
    if (is_sampled_equality(part)) {
      if (decide(part, facts) != true) wanted.push_back(part);
      continue;
    }
    const auto found = sufficient_conditions(part, facts, wager);
    if (!found || !std::ranges::all_of(*found, wager.is_likely)) return false;
    for (auto bound = found->begin(); bound != found->end(); ++bound) {
      // Two opposite bounds make one equation, which the first of them writes.
      const auto opposite =
          std::ranges::find_if(*found, [&](Expr other) { return are_opposite(other, *bound); });
      if (opposite == found->end()) {
        wanted.push_back(less_equal(0, *bound));
      } else if (opposite > bound) {
        wanted.push_back(equal(*bound, 0));
      }
    }
  }
  for (const Value& precondition : wanted) require(precondition);
  return true;
}

bool Bets::bet_on_formula(const Value& condition) {
  int steps = kMaxFormulaSteps;
  const auto formula = in_parameters(condition, steps);
  if (!formula || as_boolean(at_samples(*formula)) != true) return false;
  require(*formula);
  return true;
}

std::optional<Value> Bets::in_parameters(const Value& value, int& steps) const {
  if (--steps < 0 || value->reads_memory) return std::nullopt;
  if (const auto expr = as_expr(value))
    return sample_of(*expr) && is_testable(*expr) ? std::optional(value) : std::nullopt;
  if (const auto* used = value.as<Use>(); used && !reals_.contains(used->symbol)) {
    const auto found = definitions_.find(used->symbol);
    return found == definitions_.end() ? std::nullopt : in_parameters(found->second, steps);
  }
  const auto* tasklet = value.as<Tasklet>();
  if (tasklet == nullptr) return value;
  std::vector<Value> operands;
  for (const Value& operand : tasklet->operands) {
    const auto written_out = in_parameters(operand, steps);
    if (!written_out) return std::nullopt;
    operands.push_back(*written_out);
  }
  return with_operands(value, std::move(operands));
}

Value Bets::at_samples(const Value& formula) const {
  return rewrite(formula, {.expr = [&](Expr expr) -> Expr { return sample_of(expr).value(); },
                           .value =
                               [&](const Value& value) {
                                 if (const auto* used = value.as<Use>())
                                   return reals_.at(used->symbol);
                                 const auto* tasklet = value.as<Tasklet>();
                                 const auto number = tasklet ? computed(*tasklet) : std::nullopt;
                                 return number ? floating(*number, DType::Float64) : value;
                               }});
}

std::optional<std::int64_t> Bets::pin(Expr expr) {
  const auto sample = sample_of(expr);
  if (!sample) return std::nullopt;
  if (is_testable(expr)) {
    require(equal(expr, *sample));
  } else {
    for (Symbol symbol : expr.symbols()) require(equal(symbol, samples_.at(symbol)));
  }
  return sample;
}

std::optional<std::int64_t> Bets::sample_of(Expr expr) const try {
  const auto is_sampled = [&](Symbol symbol) { return samples_.contains(symbol); };
  if (!std::ranges::all_of(expr.symbols(), is_sampled)) return std::nullopt;
  return sym::evaluate(expr, [&](Symbol symbol) { return samples_.at(symbol); });
} catch (const sym::Overflow&) {
  return std::nullopt;
}

bool Bets::is_testable(Expr expr) const {
  return expr.as_constant() || expr.as_symbol() || on_entry_.fits(expr);
}

bool Bets::is_sampled_equality(const Value& condition) const {
  const Tasklet* equality = as_tasklet(condition, Op::Equal);
  if (equality == nullptr) return false;
  const auto left = as_expr(equality->operands[0]);
  const auto right = as_expr(equality->operands[1]);
  if (!left || !right) return false;
  const auto sample = sample_of(*left);
  return sample && sample == sample_of(*right) && is_testable(*left) && is_testable(*right);
}

}  // namespace levada::ir
