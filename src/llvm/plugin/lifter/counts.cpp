#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Operator.h>
#include <llvm/IR/PatternMatch.h>

#include <algorithm>

#include "lift/polynomials.hpp"
#include "llvm/plugin/lifter/control.hpp"

namespace levada::plugin {
namespace {

using ir::DType;
using ir::Op;
using llvm::ICmpInst;
using llvm::Instruction;

/// Counts the trips until one comparison fails.
class Counter {
 public:
  Counter(Context& context, llvm::Loop& loop, const std::vector<Induction>& inductions)
      : context_(context),
        loop_(loop),
        inductions_(inductions),
        trip_(context.sketch.names.symbol()),
        has_one_exit_(loop.getExitingBlock() != nullptr) {}

  llvm::PHINode* counter() const { return counter_; }

  std::optional<Expr> trips_while(ICmpInst& test, bool truth, bool is_alone) try {
    has_one_exit_ = has_one_exit_ && is_alone;
    ICmpInst::Predicate predicate = truth ? test.getPredicate() : test.getInversePredicate();
    llvm::Value* lesser = test.getOperand(0);
    llvm::Value* greater = test.getOperand(1);
    const auto is_linear = [&](llvm::Value* side) {
      return is_invariant(side) || context_.census.is_counter(side, loop_);
    };
    if (predicate == ICmpInst::ICMP_EQ || lesser->getType()->isIntegerTy(1) || !is_linear(lesser) ||
        !is_linear(greater) || (is_invariant(lesser) && is_invariant(greater)))
      return std::nullopt;
    if (ICmpInst::isGT(predicate) || ICmpInst::isGE(predicate)) {
      std::swap(lesser, greater);
      predicate = ICmpInst::getSwappedPredicate(predicate);
    }
    const bool is_pointer = lesser->getType()->isPointerTy();
    const unsigned bits = is_pointer ? 64 : lesser->getType()->getIntegerBitWidth();
    std::optional<Expr> steps;
    if (is_pointer) {
      const Address end = moving_address(greater);
      const Expr gap = distance(context_, end, moving_address(lesser));
      steps = predicate == ICmpInst::ICMP_NE
                  ? steps_to_meet(gap, bits)
                  : steps_to_close(gap + (ICmpInst::isLE(predicate) ? 1 : 0));
    } else if (predicate == ICmpInst::ICMP_NE) {
      const Expr end = moving(greater).expr;
      steps = steps_to_meet(end - moving(lesser).expr, bits);
    } else {
      steps = steps_to_pass(predicate, lesser, greater, bits);
    }
    return steps && are_duties_met(*steps) ? std::optional(*steps + 1) : std::nullopt;
  } catch (const sym::Overflow&) {
    return std::nullopt;
  }

 private:
  /// A function of the trip that a value is congruent to.
  struct Moving {
    Expr expr;
    bool is_exact;  ///< It is the signed value.
  };
  /// The count is right only if this stays in range.
  struct Duty {
    Moving value;
    unsigned bits;
    Sign sign;
  };

  const lift::Scope& scope() const { return context_.out.scope(); }
  bool is_invariant(llvm::Value* value) { return context_.census.is_invariant(value, loop_); }

  const Induction& induction(llvm::Value* phi) {
    const auto found = std::ranges::find(inductions_, phi, &Induction::phi);
    if (found == inductions_.end())
      throw lift::Unliftable("it ends by comparing pointers that it swaps");
    if (!found->start.base && ir::as_expr(found->step) == 1) counter_ = found->phi;
    return *found;
  }

  Moving moving(llvm::Value* value) {
    value = context_.census.plain(value);
    if (is_invariant(value)) return {exact(context_, value), true};
    if (llvm::isa<llvm::PHINode>(value)) {
      const Induction& known = induction(value);
      return {*ir::as_expr(known.start.parts[0]) + *ir::as_expr(known.step) * trip_,
              known.never_wraps};
    }
    auto& instruction = *llvm::cast<Instruction>(value);
    const Moving first = moving(instruction.getOperand(0));
    if (llvm::isa<llvm::SExtInst, llvm::ZExtInst>(value)) {
      duties_.push_back({first, instruction.getOperand(0)->getType()->getIntegerBitWidth(),
                         llvm::isa<llvm::SExtInst>(value) ? Sign::Signed : Sign::Unsigned});
      return {first.expr, true};
    }
    if (!instruction.isBinaryOp()) return {first.expr, false};
    const Moving second = moving(instruction.getOperand(1));
    const bool is_exact =
        first.is_exact && second.is_exact &&
        (instruction.getOpcode() == Instruction::Or || instruction.hasNoSignedWrap());
    switch (instruction.getOpcode()) {
      case Instruction::Sub:
        return {first.expr - second.expr, is_exact};
      case Instruction::Mul:
        return {first.expr * second.expr, is_exact};
      case Instruction::Shl:
        return {first.expr * (std::int64_t{1} << *second.expr.as_constant()), is_exact};
      default:
        return {first.expr + second.expr, is_exact};
    }
  }

  Address moving_address(llvm::Value* pointer) {
    pointer = context_.census.plain(pointer);
    if (is_invariant(pointer)) return address_of(context_, pointer);
    auto* step = llvm::dyn_cast<llvm::GEPOperator>(pointer);
    Address address =
        step ? moving_address(step->getPointerOperand()) : address_in(induction(pointer).start);
    const auto index_of = [&](llvm::Value* index) {
      const Moving value = moving(index);
      duties_.push_back({value, index->getType()->getIntegerBitWidth(), Sign::Signed});
      return value.expr;
    };
    address.offsets.back() =
        address.offsets.back() + (step ? offset_of(context_, *step, index_of)
                                       : *ir::as_expr(induction(pointer).step) * trip_);
    return address;
  }

  /// Until `gap` is zero, modulo `2^bits`.
  std::optional<Expr> steps_to_meet(Expr gap, unsigned bits) {
    const auto line = sym::as_linear(gap, trip_);
    const auto slope = line ? lift::reduced(line->slope, bits).as_constant() : std::nullopt;
    if (slope.value_or(0) == 0) return std::nullopt;
    const Expr start = *slope < 0 ? line->rest : -line->rest;
    const std::int64_t step = std::abs(*slope);
    // With no other way out, a loop that missed its end would go on for 2^60 trips.
    const bool must_meet = bits == 64 && has_one_exit_;
    auto length = lift::narrowed(start, bits, Sign::Unsigned, scope());
    if (!length && must_meet) length = start;
    if (!length && bits < 64 && step == 1) {
      const DType dtype = bits == 32 ? DType::UInt32 : bits == 16 ? DType::UInt16 : DType::UInt8;
      return context_.out.let_index(ir::cast(ir::index(start), dtype));
    }
    if (!length) return std::nullopt;
    const lift::Division parts = lift::divide(*length, step);
    if (parts.remainder != 0 && !must_meet) {
      if (!context_.sketch.bets.is_invariant(parts.remainder)) return std::nullopt;
      context_.sketch.bets.require(-sym::mod(parts.remainder, step));
    }
    return parts.quotient + sym::floor_div(parts.remainder, step);
  }

  /// Until `gap` is no longer positive.
  std::optional<Expr> steps_to_close(Expr gap) {
    const auto line = sym::as_linear(gap, trip_);
    if (!line || !scope().ensure(-line->slope - 1)) return std::nullopt;
    const Expr step = -line->slope;
    const Expr steps = sym::floor_div(line->rest + step - 1, step);
    return scope().ensure(line->rest + step - 1) ? steps : sym::max(steps, 0);
  }

  std::optional<Expr> steps_to_pass(ICmpInst::Predicate predicate, llvm::Value* lesser,
                                    llvm::Value* greater, unsigned bits) {
    const Moving low = moving(lesser);
    const Moving high = moving(greater);
    const Expr gap = high.expr - low.expr;
    const bool is_strict = ICmpInst::isLT(predicate);
    const Expr first = substitute(low.expr, {{trip_, 0}});
    const bool is_bounded = scope().extreme(first, lift::End::Low) &&
                            scope().extreme(substitute(high.expr, {{trip_, 0}}), lift::End::High);
    if (!is_bounded && bits == 64 && !has_one_exit_) return std::nullopt;
    // What goes up by one while it is less cannot wrap, whatever the data.
    if (!is_bounded && is_strict && is_invariant(greater) && low.expr - first == Expr(trip_) &&
        (ICmpInst::isUnsigned(predicate) || !low.is_exact)) {
      const auto typed = [&](Expr expr) {
        const ir::Value value = ir::cast(ir::index(expr), dtype_of(lesser));
        return ICmpInst::isUnsigned(predicate) ? as_unsigned(value) : value;
      };
      const ir::Value last = ir::apply(Op::Maximum, {typed(high.expr), typed(first)});
      return context_.out.let_index(as_unsigned(ir::apply(Op::Subtract, {last, typed(first)})));
    }
    for (const Moving& side : {low, high})
      duties_.push_back(
          {side, bits, ICmpInst::isUnsigned(predicate) ? Sign::Unsigned : Sign::Signed});
    return steps_to_close(is_strict ? gap : gap + 1);
  }

  bool are_duties_met(Expr steps) const {
    return std::ranges::all_of(duties_, [&](const Duty& duty) {
      const auto line = sym::as_linear(duty.value.expr, trip_);
      if (!line) return false;
      const Expr last = line->rest + line->slope * steps;
      const auto fits = [&](Expr expr) {
        return duty.value.is_exact || lift::confirm_fit(expr, duty.bits, scope());
      };
      const bool is_natural =
          duty.sign == Sign::Signed ||
          (scope().ensure(line->rest) && (scope().proves(line->slope) || scope().confirm(last)));
      return is_natural && fits(line->rest) && fits(last);
    });
  }

  Context& context_;
  llvm::Loop& loop_;
  const std::vector<Induction>& inductions_;
  ir::Symbol trip_;
  bool has_one_exit_;
  llvm::PHINode* counter_ = nullptr;
  std::vector<Duty> duties_;
};

/// The comparisons that must each come out as given for `condition` to equal `truth`.
void collect_tests(llvm::Value* condition, bool truth,
                   std::vector<std::pair<ICmpInst*, bool>>& tests) {
  using namespace llvm::PatternMatch;
  llvm::Value* first = nullptr;
  llvm::Value* second = nullptr;
  if (auto* test = llvm::dyn_cast<ICmpInst>(condition)) {
    tests.emplace_back(test, truth);
  } else if (match(condition, m_Not(m_Value(first)))) {
    collect_tests(first, !truth, tests);
  } else if (truth ? match(condition, m_LogicalAnd(m_Value(first), m_Value(second)))
                   : match(condition, m_LogicalOr(m_Value(first), m_Value(second)))) {
    collect_tests(first, truth, tests);
    collect_tests(second, truth, tests);
  }
}

std::optional<Induction> induction_of(Context& context, llvm::Loop& loop, llvm::PHINode* phi) {
  if (!context.census.is_induction(phi, loop)) return std::nullopt;
  const bool is_index = has_indices(context, phi);
  Induction found{phi,
                  carried(context, phi->getIncomingValueForBlock(loop.getLoopPreheader()), phi),
                  ir::integer(0, is_index ? DType::Int64 : dtype_of(phi)), true};
  const auto exact_index = [&](llvm::Value* index) { return exact(context, index); };
  for (llvm::Value* link = context.census.plain(phi->getIncomingValueForBlock(loop.getLoopLatch()));
       link != phi;) {
    auto& step = *llvm::cast<Instruction>(link);
    auto* move = llvm::dyn_cast<llvm::GEPOperator>(link);
    const bool subtracts = step.getOpcode() == Instruction::Sub;
    const unsigned moving =
        !move && !subtracts && context.census.is_invariant(step.getOperand(0), loop) ? 1 : 0;
    if (is_index) {
      const Expr amount =
          move ? offset_of(context, *move, exact_index) : exact_index(step.getOperand(1 - moving));
      found.step = ir::index(*ir::as_expr(found.step) + (subtracts ? -amount : amount));
    } else {
      found.step = ir::apply(subtracts ? Op::Subtract : Op::Add,
                             {found.step, value_of(context, step.getOperand(1 - moving))});
    }
    found.never_wraps = found.never_wraps &&
                        (move || step.getOpcode() == Instruction::Or || step.hasNoSignedWrap());
    link = context.census.plain(step.getOperand(moving));
  }
  return found;
}

}  // namespace

std::vector<Induction> inductions_of(Context& context, llvm::Loop& loop) {
  std::vector<Induction> inductions;
  for (llvm::PHINode* phi : phis_of(context, loop.getHeader()))
    if (auto found = induction_of(context, loop, phi)) inductions.push_back(*std::move(found));
  return inductions;
}

std::optional<Count> count_of(Context& context, llvm::Loop& loop,
                              const std::vector<Induction>& inductions) {
  llvm::BasicBlock* latch = loop.getLoopLatch();
  for (const auto* node = context.analyses.dominators.getNode(latch);
       node && loop.contains(node->getBlock()); node = node->getIDom()) {
    llvm::BasicBlock* block = node->getBlock();
    auto* branch = llvm::dyn_cast<llvm::BranchInst>(block->getTerminator());
    if (!branch || !loop.isLoopExiting(block) || context.analyses.loops.getLoopFor(block) != &loop)
      continue;
    std::vector<std::pair<ICmpInst*, bool>> tests;
    collect_tests(branch->getCondition(), loop.contains(branch->getSuccessor(0)), tests);
    for (const auto& [test, truth] : tests) {
      const bool is_alone = test == branch->getCondition();
      Counter counter(context, loop, inductions);
      if (const auto trips = counter.trips_while(*test, truth, is_alone))
        return Count{*trips, is_alone && block == latch, counter.counter()};
    }
  }
  return std::nullopt;
}

}  // namespace levada::plugin
