#include "ir/reasoning.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_set>

#include "ir/fold.hpp"
#include "ir/value_map.hpp"

namespace levada::ir {
namespace {

using sym::Facts;
using Conditions = std::optional<std::vector<Expr>>;

constexpr int kCastDepth = 4;

/// The expression that `value` equals as a number: an `Index` or a whole literal, under casts that
/// the facts show to lose nothing. Only `Int64` symbols may enter the algebra, so a `Use` is none.
std::optional<Expr> exact_index(const Value& value, const Facts& facts, int depth = kCastDepth) {
  if (const auto expr = as_expr(value)) return expr;
  if (is_complex(value.dtype())) return std::nullopt;
  if (const Constant* constant = value.as<Constant>()) {
    if (value.dtype() == DType::UInt64 && constant->bits < 0) return std::nullopt;
    if (!is_float(value.dtype())) return Expr(constant->bits);
    const double number = constant->number.real();
    if (!(std::abs(number) < 0x1p63) || number != std::trunc(number)) return std::nullopt;
    return Expr(static_cast<std::int64_t>(number));
  }
  const Tasklet* conversion = as_tasklet(value, Op::Cast);
  if (conversion == nullptr || depth == 0) return std::nullopt;
  const auto source = exact_index(conversion->operands[0], facts, depth - 1);
  if (!source) return std::nullopt;
  const sym::Interval known = facts.interval(*source);
  if (!exact_integers(value.dtype()).contains({known.low, known.high})) return std::nullopt;
  return source;
}

/// A statement about the sign of an index expression.
struct Relation {
  enum Kind : std::uint8_t { Nonnegative, Zero, Nonzero } kind;
  Expr expr;
};

/// What it means for a comparison to equal `truth`.
std::optional<Relation> as_relation(const Value& condition, bool truth, const Facts& facts) try {
  const Tasklet* tasklet = condition.as<Tasklet>();
  if (tasklet == nullptr) return std::nullopt;
  const bool converts = tasklet->op == Op::Cast;
  const Op op = converts ? Op::NotEqual : tasklet->op;
  if (!is_comparison(op)) return std::nullopt;
  const auto left = exact_index(tasklet->operands[0], facts);
  const auto right = converts ? Expr(0) : exact_index(tasklet->operands[1], facts);
  if (!left || !right) return std::nullopt;
  if (op == Op::Equal || op == Op::NotEqual) {
    return Relation{truth == (op == Op::Equal) ? Relation::Zero : Relation::Nonzero,
                    *left - *right};
  }
  const Expr gap = truth ? *right - *left : *left - *right;
  return Relation{Relation::Nonnegative, truth == (op == Op::Less) ? gap - 1 : gap};
} catch (const sym::Overflow&) {
  return std::nullopt;
}

/// `sign * expr - margin`, unless a coefficient would pass 64 bits.
std::optional<Expr> beyond(Expr expr, std::int64_t sign, std::int64_t margin) try {
  return expr * sign - margin;
} catch (const sym::Overflow&) {
  return std::nullopt;
}

bool proves(const Facts& facts, std::optional<Expr> nonnegative) {
  return nonnegative && facts.proves_nonnegative(*nonnegative);
}

bool proves(const Facts& facts, const Relation& relation) {
  if (relation.kind == Relation::Nonnegative) return facts.proves_nonnegative(relation.expr);
  if (relation.kind == Relation::Zero) return facts.proves_equal(relation.expr, 0);
  return proves(facts, beyond(relation.expr, 1, 1)) || proves(facts, beyond(relation.expr, -1, 1));
}

bool cannot_overflow(const Tasklet& test, const Facts& facts) try {
  const auto left = as_expr(test.operands[0]);
  const auto right = as_expr(test.operands[1]);
  if (left && right &&
      facts.fits(test.op == Op::AddOverflows        ? *left + *right
                 : test.op == Op::SubtractOverflows ? *left - *right
                                                    : *left * *right)) {
    return true;
  }
  const sym::Interval a = interval(test.operands[0], facts);
  const sym::Interval b = interval(test.operands[1], facts);
  for (std::int64_t x : {a.low, a.high}) {
    for (std::int64_t y : {b.low, b.high}) {
      if (*as_boolean(apply(test.op, {index(x), index(y)}))) return false;
    }
  }
  return true;
} catch (const sym::Overflow&) {
  return false;
}

/// Settles a comparison of integers whose ranges do not meet.
std::optional<bool> compare_ranges(const Tasklet& comparison, const Facts& facts) {
  if (!is_integer(comparison.operands[0].dtype())) return std::nullopt;
  const sym::Interval a = interval(comparison.operands[0], facts);
  const sym::Interval b = interval(comparison.operands[1], facts);
  const Op op = comparison.op;
  if (a.high < b.low) return op != Op::Equal;
  if (b.high < a.low) return op == Op::NotEqual;
  // A `UInt64` may pass the upper end of its interval.
  const std::int64_t unbounded = sym::Interval{}.high;
  if (op == Op::LessEqual && a.high == b.low && a.high != unbounded) return true;
  if (op == Op::Less && b.high == a.low && b.high != unbounded) return false;
  return std::nullopt;
}

/// Whether `op` equals `truth` only if both operands do.
bool needs_both(Op op, bool truth) { return op == (truth ? Op::And : Op::Or); }
bool is_connective(Op op) { return op == Op::And || op == Op::Or; }

class Decider {
 public:
  explicit Decider(const Facts& facts) : facts_(facts) {}

  std::optional<bool> operator()(const Value& condition) {
    const Tasklet* tasklet = condition.as<Tasklet>();
    if (tasklet == nullptr) return as_boolean(condition);
    return known_.memoize(condition, [&] { return settle(condition, *tasklet); });
  }

 private:
  std::optional<bool> settle(const Value& condition, const Tasklet& tasklet) {
    const Op op = tasklet.op;
    if (op == Op::Not) {
      const auto inner = (*this)(tasklet.operands[0]);
      return inner ? std::optional(!*inner) : std::nullopt;
    }
    if (is_connective(op)) {
      const bool decisive = op == Op::Or;
      const auto left = (*this)(tasklet.operands[0]);
      if (left == decisive) return decisive;
      const auto right = (*this)(tasklet.operands[1]);
      return left || right == decisive ? right : std::nullopt;
    }
    if (op >= Op::AddOverflows && op <= Op::MultiplyOverflows) {
      return cannot_overflow(tasklet, facts_) ? std::optional(false) : std::nullopt;
    }
    bool asked = false;
    for (const bool truth : {true, false}) {
      const auto relation = as_relation(condition, truth, facts_);
      if (relation && proves(facts_, *relation)) return truth;
      asked |= relation.has_value();
    }
    if (asked || !is_comparison(op)) return std::nullopt;
    return compare_ranges(tasklet, facts_);
  }

  const Facts& facts_;
  ValueMap<std::optional<bool>> known_;
};

/// Adds to the facts, and lists, what follows from a condition.
class Learner {
 public:
  explicit Learner(Facts& facts) : facts_(facts), before_(facts) {}

  std::vector<Relation> learn(const Value& condition, bool truth) {
    visit(condition, truth);
    // These go last, since any of the others may supply the bound that they need.
    for (const Expr& nonzero : nonzero_) {
      for (const std::int64_t sign : {1, -1}) {
        const auto strict = beyond(nonzero, sign, 1);
        if (strict && proves(facts_, beyond(nonzero, sign, 0))) {
          record({Relation::Nonnegative, *strict});
          break;
        }
      }
    }
    return std::move(learned_);
  }

 private:
  void visit(const Value& condition, bool truth) {
    const Tasklet* tasklet = condition.as<Tasklet>();
    if (tasklet == nullptr || !seen_[truth].insert(condition)) return;
    const std::vector<Value>& operands = tasklet->operands;
    if (tasklet->op == Op::Not) {
      visit(operands[0], !truth);
    } else if (needs_both(tasklet->op, truth)) {
      for (const Value& operand : operands) visit(operand, truth);
    } else if (is_connective(tasklet->op)) {
      if (decide_(operands[0]) == !truth) {
        visit(operands[1], truth);
      } else if (decide_(operands[1]) == !truth) {
        visit(operands[0], truth);
      }
    } else if (const auto relation = as_relation(condition, truth, facts_)) {
      record(*relation);
    }
  }

  void record(const Relation& relation) {
    if (relation.kind == Relation::Nonzero) return nonzero_.push_back(relation.expr);
    if (relation.kind == Relation::Zero) {
      facts_.assume_zero(relation.expr);
    } else {
      facts_.assume_nonnegative(relation.expr);
    }
    learned_.push_back(relation);
  }

  Facts& facts_;
  const Facts before_;
  Decider decide_{before_};
  std::array<ValueSet, 2> seen_;
  std::vector<Expr> nonzero_;
  std::vector<Relation> learned_;
};

Conditions both(Conditions first, const Conditions& second) {
  if (!first || !second) return std::nullopt;
  for (const Expr& condition : *second) {
    if (std::ranges::find(*first, condition) == first->end()) first->push_back(condition);
  }
  return first;
}

class Bettor {
 public:
  Bettor(const Facts& facts, const sym::Wager& wager) : facts_(facts), wager_(wager) {}

  Conditions ensure(const Value& condition, bool truth) {
    if (const auto decided = decide_(condition)) {
      return *decided == truth ? Conditions(std::in_place) : std::nullopt;
    }
    return known_[truth].memoize(condition, [&] { return search(condition, truth); });
  }

 private:
  Conditions search(const Value& condition, bool truth) {
    const Tasklet* tasklet = condition.as<Tasklet>();
    if (tasklet == nullptr) return std::nullopt;
    if (tasklet->op == Op::Not) return ensure(tasklet->operands[0], !truth);
    if (is_connective(tasklet->op)) {
      Conditions left = ensure(tasklet->operands[0], truth);
      if (!needs_both(tasklet->op, truth)) return left ? left : ensure(tasklet->operands[1], truth);
      return left ? both(left, ensure(tasklet->operands[1], truth)) : std::nullopt;
    }
    const auto relation = as_relation(condition, truth, facts_);
    if (!relation) return std::nullopt;
    const auto side = [&](std::int64_t sign, std::int64_t margin) -> Conditions {
      const auto goal = beyond(relation->expr, sign, margin);
      return goal ? facts_.sufficient_conditions(*goal, wager_) : std::nullopt;
    };
    if (relation->kind == Relation::Nonnegative) return side(1, 0);
    if (relation->kind == Relation::Zero) return both(side(1, 0), side(-1, 0));
    const Conditions positive = side(1, 1);
    return positive ? positive : side(-1, 1);
  }

  const Facts& facts_;
  const sym::Wager& wager_;
  Decider decide_{facts_};
  std::array<ValueMap<Conditions>, 2> known_;
};

void learn_definition(Facts& facts, const Let& let) try {
  if (!is_whole(let.value.dtype())) return;
  facts.declare(let.symbol, interval(let.value, facts));
  if (const auto expr = as_expr(let.value)) {
    facts.assume_nonnegative(Expr(let.symbol) - *expr);
    facts.assume_nonnegative(*expr - Expr(let.symbol));
  }
} catch (const sym::Overflow&) {
  // The symbol keeps its range alone.
}

}  // namespace

std::vector<Expr> consequences(const Value& condition, bool truth) {
  if (condition.dtype() != DType::Bool) return {};
  Facts facts;
  std::vector<Expr> nonnegative;
  for (const Relation& relation : Learner(facts).learn(condition, truth)) {
    nonnegative.push_back(relation.expr);
    if (relation.kind != Relation::Zero) continue;
    if (const auto opposite = beyond(relation.expr, -1, 0)) nonnegative.push_back(*opposite);
  }
  return nonnegative;
}

std::vector<Value> conjuncts(const Value& condition) {
  std::vector<Value> parts;
  std::unordered_set<Value> seen;
  std::vector<Value> pending{condition};
  while (!pending.empty()) {
    const Value next = std::move(pending.back());
    pending.pop_back();
    if (!seen.insert(next).second) continue;
    const Tasklet* negation = as_tasklet(next, Op::Not);
    const Tasklet* split =
        negation ? as_tasklet(negation->operands[0], Op::Or) : as_tasklet(next, Op::And);
    if (split == nullptr) {
      parts.push_back(next);
      continue;
    }
    for (const int side : {1, 0}) {
      pending.push_back(negation ? !split->operands[side] : split->operands[side]);
    }
  }
  return parts;
}

void assume(Facts& facts, const Value& condition, bool truth) {
  if (condition.dtype() == DType::Bool) Learner(facts).learn(condition, truth);
}

Facts entry_facts(const Function& function) {
  Facts facts;
  for (const Parameter& parameter : function.parameters) {
    const auto* scalar = std::get_if<ScalarParameter>(&parameter.kind);
    if (scalar != nullptr && is_whole(scalar->dtype)) {
      facts.declare(scalar->symbol, value_range(scalar->dtype));
    }
  }
  for (const Value& precondition : function.preconditions) assume(facts, precondition);
  return facts;
}

void learn_from(Facts& facts, const Node& node) {
  if (const auto* let = node.as<Let>()) {
    learn_definition(facts, *let);
  } else if (const auto* check = node.as<Check>()) {
    assume(facts, check->condition);
  } else if (const auto* branch = node.as<IfElse>()) {
    const bool then = falls_through(branch->then);
    if (then != falls_through(branch->otherwise)) assume(facts, branch->condition, then);
  }
}

Facts facts_inside(Facts facts, const Node& parent, const NodePtr& child) {
  if (const Loop* loop = parent.as_loop()) {
    facts.declare_index(loop->index, loop->begin, loop->end);
  } else if (const auto* branch = parent.as<IfElse>()) {
    // One node may serve as both branches.
    if (branch->then != branch->otherwise) assume(facts, branch->condition, child == branch->then);
  }
  return facts;
}

std::optional<bool> decide(const Value& condition, const Facts& facts) {
  if (condition.dtype() != DType::Bool) return std::nullopt;
  return Decider(facts)(condition);
}

Conditions sufficient_conditions(const Value& condition, const Facts& facts,
                                 const sym::Wager& wager) {
  if (condition.dtype() != DType::Bool) return std::nullopt;
  return Bettor(facts, wager).ensure(condition, true);
}

}  // namespace levada::ir
