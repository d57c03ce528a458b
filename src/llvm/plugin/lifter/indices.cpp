#include <llvm/IR/Constants.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Operator.h>

#include "lift/conditions.hpp"
#include "lift/polynomials.hpp"
#include "llvm/plugin/lifter/context.hpp"

namespace levada::plugin {
namespace {

using lift::Binding;
using llvm::Instruction;
using Maybe = std::optional<Expr>;

constexpr std::size_t kLargestExpression = 160;

unsigned bits_of(const llvm::Value* value) { return value->getType()->getIntegerBitWidth(); }
Expr power_of_two(std::uint64_t exponent) { return std::int64_t{1} << exponent; }

const llvm::APInt& literal_operand(const Instruction& instruction) {
  return llvm::cast<llvm::ConstantInt>(instruction.getOperand(1))->getValue();
}

/// A symbol for the value, which says nothing of how that came about.
Expr opaque(Context& context, llvm::Value* value, Sign sign) {
  if (const auto source = sign == Sign::Signed ? source_of(context, value) : std::nullopt)
    return index_input(context, *source, bits_of(value));
  const ir::Value typed = value_of(context, value);
  // A load that is made ahead of its loop has only now got its symbol.
  if (const Maybe known = context.out.find(value, &Binding::as_signed);
      known && sign == Sign::Signed)
    return *known;
  if (const auto expr = ir::as_expr(typed); expr && !expr->as_constant()) {
    // An input that is mere data has no range yet.
    const ir::Symbol symbol = context.sketch.names.symbol();
    context.out.emit(ir::Block{ir::Let{symbol, typed}});
    return symbol;
  }
  return context.out.let_index(sign == Sign::Signed ? typed : as_unsigned(typed));
}

/// The unsigned value.
Maybe natural(Context& context, llvm::Value* value) {
  if (bits_of(value) < 64) return exact(context, value, Sign::Unsigned);
  const Expr number = exact(context, value);
  return context.out.scope().ensure(number) ? Maybe(number) : std::nullopt;
}

Maybe masked(Context& context, Instruction& instruction) {
  const llvm::APInt& mask = literal_operand(instruction);
  const unsigned low = mask.countr_zero();
  const unsigned high = mask.getActiveBits();
  if (low > 60) return std::nullopt;
  llvm::Value* operand = instruction.getOperand(0);
  const Expr unit = power_of_two(low);
  if (high == bits_of(operand)) return unit * sym::floor_div(exact(context, operand), unit);
  const lift::Scope& scope = context.out.scope();
  const Expr whole = congruent(context, operand);
  const auto units = lift::divide_exactly(whole, unit);
  if (const auto kept = units ? lift::narrowed(*units, high - low, Sign::Unsigned, scope) : units)
    return unit * *kept;
  if (const auto kept = lift::narrowed(whole, high, Sign::Unsigned, scope))
    return unit * sym::floor_div(*kept, unit);
  if (high > 60) return std::nullopt;
  return unit * sym::floor_div(sym::mod(exact(context, operand), power_of_two(high)), unit);
}

Maybe shifted_right(Context& context, Instruction& instruction) {
  const auto count = static_cast<unsigned>(literal_operand(instruction).getZExtValue());
  llvm::Value* operand = instruction.getOperand(0);
  if (count >= bits_of(operand)) return std::nullopt;
  const Sign sign = instruction.getOpcode() == Instruction::AShr ? Sign::Signed : Sign::Unsigned;
  // A shift up and down again is how LLVM narrows a number in place.
  if (const auto quotient =
          lift::divide_exactly(congruent(context, operand), power_of_two(count))) {
    const unsigned bits = bits_of(operand) - count;
    const Maybe expr = lift::narrowed(*quotient, bits, sign, context.out.scope());
    return expr || bits != 32 || sign != Sign::Signed
               ? expr
               : context.out.let_index(lift::as_int(*quotient));
  }
  const Maybe number = sign == Sign::Signed ? exact(context, operand) : natural(context, operand);
  return number ? Maybe(sym::floor_div(*number, power_of_two(count))) : std::nullopt;
}

Maybe divided(Context& context, Instruction& instruction) {
  const unsigned opcode = instruction.getOpcode();
  const bool is_signed = opcode == Instruction::SDiv || opcode == Instruction::SRem;
  const auto operand = [&](unsigned number) {
    llvm::Value* value = instruction.getOperand(number);
    return is_signed ? Maybe(exact(context, value)) : natural(context, value);
  };
  const Maybe dividend = operand(0);
  const Maybe divisor = dividend ? operand(1) : std::nullopt;
  const lift::Scope& scope = context.out.scope();
  if (!divisor || !scope.ensure(*divisor - 1)) return std::nullopt;
  const auto divide =
      opcode == Instruction::SDiv || opcode == Instruction::UDiv ? sym::floor_div : sym::mod;
  if (instruction.isExact() || scope.ensure(*dividend)) return divide(*dividend, *divisor);
  if (!lift::confirm_fit(*dividend, 64, scope)) return std::nullopt;
  return sym::select(*dividend, divide(*dividend, *divisor), -divide(-*dividend, *divisor));
}

Maybe of_intrinsic(Context& context, llvm::IntrinsicInst& call) {
  namespace in = llvm::Intrinsic;
  const in::ID id = call.getIntrinsicID();
  const bool is_signed = id == in::smin || id == in::smax || id == in::abs;
  const auto operand = [&](unsigned number) {
    llvm::Value* value = call.getArgOperand(number);
    return is_signed ? Maybe(exact(context, value)) : natural(context, value);
  };
  const Maybe first = operand(0);
  const Maybe second = !first ? first : id == in::abs ? -*first : operand(1);
  const lift::Scope& scope = context.out.scope();
  if (!second || (id == in::abs && !lift::confirm_fit(*first, 64, scope))) return std::nullopt;
  // LLVM counts a loop that it knows to run by `max(n, 1)`.
  if (id == in::umax && *second == 1 && scope.bets().is_invariant(*first) &&
      scope.ensure(*first - 1))
    return first;
  if (id == in::smin || id == in::umin) return scope.facts().simplify(sym::min(*first, *second));
  return scope.facts().simplify(id == in::usub_sat ? sym::max(*first - *second, 0)
                                                   : sym::max(*first, *second));
}

Maybe choice(Context& context, llvm::Value* test, const std::function<Expr(bool)>& arm) {
  const ir::Value condition = value_of(context, test);
  const Expr first = arm(true);
  const Expr second = arm(false);
  return context.out.choose(condition, first, second);
}

Maybe extended(Context& context, Instruction& instruction) {
  llvm::Value* operand = instruction.getOperand(0);
  const bool is_signed = instruction.getOpcode() == Instruction::SExt;
  if (bits_of(operand) == 1)
    return choice(context, operand, [&](bool truth) { return !truth ? 0 : is_signed ? -1 : 1; });
  return exact(context, operand,
               is_signed || instruction.hasNonNeg() ? Sign::Signed : Sign::Unsigned);
}

/// The operations that commute with wrapping.
Maybe ring_operation(Instruction& instruction, const std::function<Expr(llvm::Value*)>& expr_of) {
  const auto both = [&](auto combine) {
    const Expr left = expr_of(instruction.getOperand(0));
    return combine(left, expr_of(instruction.getOperand(1)));
  };
  switch (instruction.getOpcode()) {
    case Instruction::Add:
    case Instruction::Or:
      return both(std::plus<>());
    case Instruction::Sub:
      return both(std::minus<>());
    case Instruction::Mul:
      return both(std::multiplies<>());
    case Instruction::Shl:
      return expr_of(instruction.getOperand(0)) *
             power_of_two(literal_operand(instruction).getZExtValue());
    case Instruction::Xor:
      return literal_operand(instruction).getSExtValue() - expr_of(instruction.getOperand(0));
    case Instruction::Trunc:
    case Instruction::Freeze:
      return expr_of(instruction.getOperand(0));
    default:
      return std::nullopt;
  }
}

Maybe derived(Context& context, Instruction& instruction) try {
  switch (instruction.getOpcode()) {
    case Instruction::Sub: {
      auto* first = llvm::dyn_cast<llvm::PtrToIntInst>(instruction.getOperand(0));
      auto* second = llvm::dyn_cast<llvm::PtrToIntInst>(instruction.getOperand(1));
      if (!first || !second) break;
      const Address minuend = address_of(context, first->getOperand(0));
      return distance(context, minuend, address_of(context, second->getOperand(0)));
    }
    case Instruction::SExt:
    case Instruction::ZExt:
      return extended(context, instruction);
    case Instruction::And:
      return masked(context, instruction);
    case Instruction::AShr:
    case Instruction::LShr:
      return shifted_right(context, instruction);
    case Instruction::SDiv:
    case Instruction::UDiv:
    case Instruction::SRem:
    case Instruction::URem:
      return divided(context, instruction);
    case Instruction::Select:
      return choice(context, instruction.getOperand(0), [&](bool truth) {
        return exact(context, instruction.getOperand(truth ? 1 : 2));
      });
    case Instruction::Call:
      return of_intrinsic(context, llvm::cast<llvm::IntrinsicInst>(instruction));
    default:
      break;
  }
  return ring_operation(instruction,
                        [&](llvm::Value* operand) { return congruent(context, operand); });
} catch (const sym::Overflow&) {
  return std::nullopt;
}

/// Where data decides the range, only the source's own promise that it does not wrap is left.
Maybe by_promise(Context& context, llvm::Value* value, Sign sign) try {
  auto* instruction = llvm::dyn_cast<Instruction>(value);
  if (!instruction || !context.census.is_transparent(value)) return std::nullopt;
  // These give no more than their operands have.
  if (llvm::isa<llvm::SExtInst, llvm::ZExtInst, llvm::SelectInst>(value) && sign == Sign::Signed)
    return congruent(context, value);
  if (!llvm::isa<llvm::OverflowingBinaryOperator>(value) ||
      !(sign == Sign::Signed ? instruction->hasNoSignedWrap() : instruction->hasNoUnsignedWrap()))
    return std::nullopt;
  return ring_operation(*instruction,
                        [&](llvm::Value* operand) { return exact(context, operand, sign); });
} catch (const sym::Overflow&) {
  return std::nullopt;
}

std::optional<ir::Value> unsigned_test(Context& context, llvm::Value* lesser, llvm::Value* greater,
                                       Expr gap) {
  const Expr low = exact(context, lesser);
  const Expr high = exact(context, greater);
  const lift::Scope& scope = context.out.scope();
  // A size is not negative, but a difference may be: that is how LLVM tests both ends of a range.
  const auto is_natural = [&](Expr number) {
    return number.as_symbol() ? scope.ensure(number) : scope.proves(number);
  };
  if (is_natural(low) && scope.ensure(high)) return ir::less_equal(low + gap, high);
  if (scope.proves(high) || (!low.as_constant() && scope.ensure(high)))
    return ir::less_equal(0, low) && ir::less_equal(low + gap, high);
  if (scope.proves(low)) return ir::less(high, 0) || ir::less_equal(low + gap, high);
  if (bits_of(lesser) == 64) return std::nullopt;
  const Expr unsigned_low = exact(context, lesser, Sign::Unsigned);
  return ir::less_equal(unsigned_low + gap, exact(context, greater, Sign::Unsigned));
}

}  // namespace

Expr congruent(Context& context, llvm::Value* value) {
  value = resolved(context, value);
  if (const auto* literal = llvm::dyn_cast<llvm::ConstantInt>(value))
    return literal->getSExtValue();
  if (llvm::isa<llvm::UndefValue>(value)) return 0;
  if (const Maybe known = context.out.find(value, &Binding::congruent)) return *known;
  Maybe expr;
  if (context.census.is_transparent(value))
    expr = derived(context, *llvm::cast<Instruction>(value));
  if (!expr || expr->size() > kLargestExpression) {
    expr = opaque(context, value, Sign::Signed);
    context.out.binding(value).as_signed = expr;
  }
  return *(context.out.binding(value).congruent = expr);
}

Expr exact(Context& context, llvm::Value* value, Sign sign) {
  value = resolved(context, value);
  const auto form = sign == Sign::Signed ? &Binding::as_signed : &Binding::as_unsigned;
  const Expr whole = congruent(context, value);
  if (const Maybe known = context.out.find(value, form)) return *known;
  Maybe expr = lift::narrowed(whole, bits_of(value), sign, context.out.scope());
  if (!expr) expr = by_promise(context, value, sign);
  if (!expr && sign == Sign::Signed && bits_of(value) == 32 && context.census.is_inside(value) &&
      !context.sketch.bets.is_invariant(whole))
    expr = context.out.let_index(lift::as_int(whole));
  if (!expr) expr = opaque(context, value, sign);
  return *(context.out.binding(value).*form = expr);
}

std::optional<ir::Value> index_test(Context& context, llvm::ICmpInst& comparison) try {
  if (!context.census.is_index(&comparison)) return std::nullopt;
  llvm::Value* left = comparison.getOperand(0);
  llvm::Value* right = comparison.getOperand(1);
  const llvm::CmpInst::Predicate predicate = comparison.getPredicate();
  if (llvm::ICmpInst::isGT(predicate) || llvm::ICmpInst::isGE(predicate)) std::swap(left, right);
  const bool is_strict = comparison.isStrictPredicate();
  if (comparison.isUnsigned()) {
    // Adding to a word of data might wrap.
    const bool has_room =
        bits_of(left) < 64 || context.out.scope().extreme(exact(context, left), lift::End::High);
    return has_room ? unsigned_test(context, left, right, is_strict ? 1 : 0) : std::nullopt;
  }
  const Expr first = exact(context, left);
  const Expr second = exact(context, right);
  if (comparison.isSigned())
    return is_strict ? ir::less(first, second) : ir::less_equal(first, second);
  const ir::Value is_same = lift::same_index(first, second, context.out.scope());
  return comparison.isTrueWhenEqual() ? is_same : !is_same;
} catch (const sym::Overflow&) {
  return std::nullopt;
}

}  // namespace levada::plugin
