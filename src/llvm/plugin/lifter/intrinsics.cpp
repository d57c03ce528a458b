#include <llvm/IR/Constants.h>
#include <llvm/IR/IntrinsicInst.h>

#include <cmath>
#include <set>

#include "llvm/plugin/lifter/call_kinds.hpp"
#include "llvm/plugin/lifter/context.hpp"

namespace levada::plugin {
namespace {

using ir::apply;
using ir::DType;
using ir::Op;
using ir::Value;

Value select(const Value& condition, const Value& first, const Value& second) {
  return apply(Op::Select, {condition, first, second});
}

/// As a running extreme is that starts from a number. Phis in `assumed` are taken to be.
bool is_never_nan(const llvm::Value* value, std::set<const llvm::Value*> assumed = {}) {
  constexpr std::size_t kLongestChain = 8;
  if (const auto* literal = llvm::dyn_cast<llvm::ConstantFP>(value)) return !literal->isNaN();
  if (!assumed.insert(value).second) return true;
  if (assumed.size() > kLongestChain) return false;
  const auto holds_for = [&](const llvm::Value* other) { return is_never_nan(other, assumed); };
  if (const auto* phi = llvm::dyn_cast<llvm::PHINode>(value))
    return llvm::all_of(phi->incoming_values(), holds_for);
  return is_extreme(value) && llvm::any_of(llvm::cast<llvm::CallBase>(value)->args(), holds_for);
}

/// `fmax` and `fmin`, with the choice between zeros that clang's code for x86 makes.
Value extreme_number(const llvm::CallBase& call, const Value& first, const Value& second) {
  const bool is_maximum = call.getIntrinsicID() == llvm::Intrinsic::maxnum;
  if (call.hasNoNaNs()) return apply(is_maximum ? Op::Maximum : Op::Minimum, {first, second});
  const auto beats = [&](const Value& winner, const Value& loser) {
    return is_maximum ? apply(Op::Less, {loser, winner}) : apply(Op::Less, {winner, loser});
  };
  if (second.as<ir::Constant>()) return select(beats(first, second), first, second);
  if (is_never_nan(call.getArgOperand(0))) return select(beats(second, first), second, first);
  if (is_never_nan(call.getArgOperand(1))) {
    return select(apply(Op::LessEqual, {is_maximum ? second : first, is_maximum ? first : second}),
                  first, second);
  }
  return select(beats(second, first) || apply(Op::NotEqual, {first, first}), second, first);
}

/// Halves go away from zero.
Value rounded(const Value& number) {
  const double almost_half =
      number.dtype() == DType::Float32 ? std::nextafter(0.5F, 0.0F) : std::nextafter(0.5, 0.0);
  const Value push = apply(Op::CopySign, {ir::floating(almost_half, number.dtype()), number});
  return apply(Op::Trunc, {apply(Op::Add, {number, push})});
}

/// The high or the low half of two integers that are shifted as one.
Value funnel_shift(bool is_left, const Value& high, const Value& low, const Value& count) {
  const DType dtype = as_unsigned(high).dtype();
  const int bits = 8 * ir::size_in_bytes(dtype);
  const Value moved = apply(Op::And, {as_unsigned(count), ir::integer(bits - 1, dtype)});
  const Value rest = apply(Op::Subtract, {ir::integer(bits, dtype), moved});
  return ir::cast(
      apply(Op::Or, {apply(Op::ShiftLeft, {as_unsigned(high), is_left ? moved : rest}),
                     apply(Op::ShiftRight, {as_unsigned(low), is_left ? rest : moved})}),
      high.dtype());
}

}  // namespace

bool is_extreme(const llvm::Value* value) {
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(value);
  return call && (call->getIntrinsicID() == llvm::Intrinsic::maxnum ||
                  call->getIntrinsicID() == llvm::Intrinsic::minnum);
}

Value arithmetic_call(Context& context, llvm::CallBase& call) {
  namespace in = llvm::Intrinsic;
  std::vector<Value> all;
  for (llvm::Value* argument : call.args()) all.push_back(value_of(context, argument));
  const DType dtype = all[0].dtype();
  if (dtype == DType::Bool) throw lift::Unliftable("it does arithmetic on single bits");
  const auto without_sign = [&](Op op, const Value& left, const Value& right) {
    return ir::cast(apply(op, {as_unsigned(left), as_unsigned(right)}), dtype);
  };
  switch (const in::ID id = call.getIntrinsicID()) {
    case in::fma:
    case in::fmuladd:
      if (has_fma(call)) return apply(Op::MultiplyAdd, all);
      return apply(Op::Add, {apply(Op::Multiply, {all[0], all[1]}), all[2]});
    case in::abs:
    case in::fabs:
      return apply(Op::Abs, {all[0]});
    case in::ceil:
      return apply(Op::Ceil, all);
    case in::floor:
      return apply(Op::Floor, all);
    case in::trunc:
      return apply(Op::Trunc, all);
    case in::nearbyint:
    case in::rint:
      return apply(Op::Rint, all);
    case in::round:
      return rounded(all[0]);
    case in::copysign:
      return apply(Op::CopySign, all);
    case in::maxnum:
    case in::minnum:
      return extreme_number(call, all[0], all[1]);
    case in::smax:
      return apply(Op::Maximum, all);
    case in::smin:
      return apply(Op::Minimum, all);
    case in::umax:
      return without_sign(Op::Maximum, all[0], all[1]);
    case in::umin:
      return without_sign(Op::Minimum, all[0], all[1]);
    case in::usub_sat:
      return apply(Op::Subtract, {without_sign(Op::Maximum, all[0], all[1]), all[1]});
    case in::uadd_sat:
      return apply(Op::Add, {without_sign(Op::Minimum, all[0], apply(Op::Not, {all[1]})), all[1]});
    case in::fshl:
    case in::fshr:
      return funnel_shift(id == in::fshl, all[0], all[1], all[2]);
    default:
      throw InternalError("an intrinsic is not arithmetic");
  }
}

}  // namespace levada::plugin
