#include <llvm/IR/Constants.h>
#include <llvm/IR/Instructions.h>

#include "ir/reasoning.hpp"
#include "llvm/plugin/lifter/context.hpp"

namespace levada::plugin {
namespace {

using ir::apply;
using ir::cast;
using ir::DType;
using ir::Op;
using ir::Value;
using llvm::CmpInst;
using llvm::Instruction;

std::optional<Value> literal_of(const llvm::Value* value, DType dtype) {
  if (llvm::isa<llvm::UndefValue>(value)) return ir::integer(0, dtype);
  if (const auto* whole = llvm::dyn_cast<llvm::ConstantInt>(value))
    return ir::integer(whole->getSExtValue(), dtype);
  const auto* real = llvm::dyn_cast<llvm::ConstantFP>(value);
  if (!real) return std::nullopt;
  if (!real->isNaN()) return ir::floating(real->getValueAPF().convertToDouble(), dtype);
  const std::int64_t bits = real->getValueAPF().bitcastToAPInt().getSExtValue();
  return ir::bitcast(ir::integer(bits, bits_for(dtype)), dtype);
}

Value signed_quotient(Context& context, const Value& dividend, const Value& divisor) {
  const sym::Facts& facts = context.out.scope().facts();
  if (ir::interval(dividend, facts).low >= 0 && ir::interval(divisor, facts).low >= 0)
    return apply(Op::FloorDivide, {dividend, divisor});
  const Value multiple = apply(Op::Subtract, {dividend, apply(Op::Fmod, {dividend, divisor})});
  return apply(Op::FloorDivide, {multiple, divisor});
}

Value binary(Context& context, Instruction& instruction) {
  const Value left = value_of(context, instruction.getOperand(0));
  const Value right = value_of(context, instruction.getOperand(1));
  const auto plain = [&](Op op) {
    if (left.dtype() != DType::Bool || ir::result_type(op, std::array{DType::Bool, DType::Bool}))
      return apply(op, {left, right});
    throw lift::Unliftable("it does arithmetic on single bits");
  };
  const auto without_sign = [&](Op op) {
    return cast(apply(op, {as_unsigned(left), as_unsigned(right)}), left.dtype());
  };
  switch (instruction.getOpcode()) {
    case Instruction::Add:
    case Instruction::FAdd:
      return plain(Op::Add);
    case Instruction::Sub:
    case Instruction::FSub:
      return plain(Op::Subtract);
    case Instruction::Mul:
    case Instruction::FMul:
      return plain(Op::Multiply);
    case Instruction::FDiv:
      return plain(Op::Divide);
    case Instruction::SRem:
    case Instruction::FRem:
      return plain(Op::Fmod);
    case Instruction::SDiv:
      return signed_quotient(context, left, right);
    case Instruction::UDiv:
      return without_sign(Op::FloorDivide);
    case Instruction::URem:
      return without_sign(Op::Remainder);
    case Instruction::Shl:
      return plain(Op::ShiftLeft);
    case Instruction::AShr:
      return plain(Op::ShiftRight);
    case Instruction::LShr:
      return without_sign(Op::ShiftRight);
    case Instruction::And:
      return plain(Op::And);
    case Instruction::Or:
      return plain(Op::Or);
    default:
      return plain(Op::Xor);
  }
}

Value converted(Context& context, Instruction& instruction, DType dtype) {
  llvm::Value* operand = instruction.getOperand(0);
  if (instruction.getOpcode() == Instruction::PtrToInt)
    return cast(number_of(context, address_of(context, operand)), dtype);
  const Value from = value_of(context, operand);
  const bool is_bit = from.dtype() == DType::Bool;
  switch (instruction.getOpcode()) {
    case Instruction::BitCast:
      return ir::bitcast(from, dtype);
    case Instruction::ZExt:
    case Instruction::UIToFP:
      return cast(is_bit || instruction.hasNonNeg() ? from : as_unsigned(from), dtype);
    case Instruction::SExt:
    case Instruction::SIToFP:
      return cast(is_bit ? apply(Op::Negate, {cast(from, DType::Int32)}) : from, dtype);
    case Instruction::FPToUI:
      return cast(cast(from, as_unsigned(ir::integer(0, dtype)).dtype()), dtype);
    case Instruction::Trunc:
      if (dtype == DType::Bool)
        return cast(apply(Op::And, {from, ir::integer(1, from.dtype())}), dtype);
      return cast(from, dtype);
    default:
      return cast(from, dtype);
  }
}

Value float_test(CmpInst::Predicate predicate, const Value& left, const Value& right) {
  switch (predicate) {
    case CmpInst::FCMP_FALSE:
      return ir::boolean(false);
    case CmpInst::FCMP_OEQ:
      return apply(Op::Equal, {left, right});
    case CmpInst::FCMP_UNE:
      return apply(Op::NotEqual, {left, right});
    case CmpInst::FCMP_OLT:
      return apply(Op::Less, {left, right});
    case CmpInst::FCMP_OLE:
      return apply(Op::LessEqual, {left, right});
    case CmpInst::FCMP_OGT:
      return apply(Op::Less, {right, left});
    case CmpInst::FCMP_OGE:
      return apply(Op::LessEqual, {right, left});
    case CmpInst::FCMP_ONE:
      return apply(Op::Less, {left, right}) || apply(Op::Less, {right, left});
    case CmpInst::FCMP_ORD:
      return apply(Op::Equal, {left, left}) && apply(Op::Equal, {right, right});
    default:
      return !float_test(CmpInst::getInversePredicate(predicate), left, right);
  }
}

Value integer_test(Context& context, llvm::ICmpInst& comparison) {
  if (comparison.getOperand(0)->getType()->isPointerTy()) return pointer_test(context, comparison);
  if (auto test = index_test(context, comparison)) return *std::move(test);
  Value left = value_of(context, comparison.getOperand(0));
  Value right = value_of(context, comparison.getOperand(1));
  if (comparison.isEquality())
    return apply(comparison.isTrueWhenEqual() ? Op::Equal : Op::NotEqual, {left, right});
  const CmpInst::Predicate predicate = comparison.getPredicate();
  // A signed bit that is set is -1.
  const bool is_reversed = left.dtype() == DType::Bool && comparison.isSigned();
  if ((llvm::ICmpInst::isGT(predicate) || llvm::ICmpInst::isGE(predicate)) != is_reversed)
    std::swap(left, right);
  const Op op = comparison.isStrictPredicate() ? Op::Less : Op::LessEqual;
  return comparison.isSigned() ? apply(op, {left, right})
                               : apply(op, {as_unsigned(left), as_unsigned(right)});
}

Value computed(Context& context, llvm::Value* value) {
  const DType dtype = dtype_of(value);
  if (auto literal = literal_of(value, dtype)) return *std::move(literal);
  // A test of sizes that was moved out of the loop says something about the loops inside.
  if (dtype != DType::Bool || !context.census.is_index(value)) {
    if (const auto source = source_of(context, value)) return typed_input(context, *source, dtype);
  }
  if (auto* load = llvm::dyn_cast<llvm::LoadInst>(value)) {
    Value early = lift_load(context, *load);
    context.early.emplace_back(load, place_read_by(context, *load).container);
    return early;
  }
  if (!context.census.is_arithmetic(value)) throw InternalError("a value is used out of its scope");

  auto& instruction = *llvm::cast<Instruction>(value);
  const auto operand = [&](unsigned number) {
    return value_of(context, instruction.getOperand(number));
  };
  if (instruction.isBinaryOp()) return binary(context, instruction);
  if (instruction.isCast()) return converted(context, instruction, dtype);
  switch (instruction.getOpcode()) {
    case Instruction::FNeg:
      return apply(Op::Negate, {operand(0)});
    case Instruction::Select:
      return apply(Op::Select, {operand(0), operand(1), operand(2)});
    case Instruction::ICmp:
      return integer_test(context, llvm::cast<llvm::ICmpInst>(instruction));
    case Instruction::FCmp: {
      const CmpInst::Predicate predicate = llvm::cast<CmpInst>(instruction).getPredicate();
      const bool is_ordered = instruction.hasNoNaNs() && predicate != CmpInst::FCMP_UNE &&
                              predicate != CmpInst::FCMP_TRUE;
      const Value left = operand(0);
      return float_test(is_ordered ? CmpInst::getOrderedPredicate(predicate) : predicate, left,
                        operand(1));
    }
    case Instruction::Call:
      return arithmetic_call(context, llvm::cast<llvm::CallBase>(instruction));
    default:
      return operand(0);
  }
}

}  // namespace

DType bits_for(DType dtype) {
  const int size = ir::size_in_bytes(dtype);
  return size == 8   ? DType::Int64
         : size == 4 ? DType::Int32
         : size == 2 ? DType::Int16
                     : DType::Int8;
}

Value as_unsigned(const Value& value) {
  switch (value.dtype()) {
    case DType::Int8:
      return cast(value, DType::UInt8);
    case DType::Int16:
      return cast(value, DType::UInt16);
    case DType::Int32:
      return cast(value, DType::UInt32);
    case DType::Int64:
      return cast(value, DType::UInt64);
    default:
      return value;
  }
}

Value value_of(Context& context, llvm::Value* value) {
  value = resolved(context, value);
  if (auto known = context.out.find(value, &lift::Binding::value)) return *std::move(known);
  Value result = computed(context, value);
  context.out.binding(value).value = result;
  return result;
}

}  // namespace levada::plugin
