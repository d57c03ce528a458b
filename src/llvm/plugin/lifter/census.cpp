#include "llvm/plugin/lifter/census.hpp"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Operator.h>
#include <llvm/Support/KnownBits.h>

#include "llvm/plugin/lifter/instructions.hpp"

namespace levada::plugin {
namespace {

using llvm::dyn_cast;
using llvm::Instruction;
using llvm::isa;
using llvm::Value;

constexpr int kDeepestFormula = 10;

bool is_used_only_in(Value* pointer, const llvm::Loop& loop) {
  return llvm::all_of(pointer->users(), [&](llvm::User* user) {
    auto* instruction = llvm::cast<Instruction>(user);
    if (loop.contains(instruction) || instruction->isLifetimeStartOrEnd()) return true;
    return isa<llvm::GetElementPtrInst>(user) && is_used_only_in(user, loop);
  });
}

}  // namespace

Census::Census(llvm::Loop& root, const Analyses& analyses, const Lessons& lessons)
    : root_(root), analyses_(analyses), lessons_(lessons) {
  find_locals();
  find_subscripts();
}

bool Census::is_inside(const Value* value) const {
  const auto* instruction = dyn_cast<Instruction>(value);
  return instruction && root_.contains(instruction);
}

void Census::find_locals() {
  for (llvm::BasicBlock* block : root_.blocks()) {
    for (Instruction& instruction : *block) {
      if (!instruction.isLifetimeStartOrEnd()) continue;
      Value* memory = instruction.getOperand(1);
      if (!isa<llvm::AllocaInst>(memory) || !is_used_only_in(memory, root_))
        throw lift::Unliftable("an array that is declared in it is used on the way out");
      locals_.insert(memory);
    }
  }
}

bool Census::is_arithmetic(Value* value) const {
  if (const auto* call = dyn_cast<llvm::CallBase>(value))
    return kind_of(*call, analyses_.library) == CallKind::Arithmetic;
  return isa<llvm::BinaryOperator, llvm::UnaryOperator, llvm::CastInst, llvm::CmpInst,
             llvm::SelectInst, llvm::FreezeInst, llvm::GetElementPtrInst>(value);
}

bool Census::is_transparent(Value* value) const {
  auto* instruction = dyn_cast<Instruction>(value);
  if (!instruction || !is_word(value)) return false;
  const bool is_outside = !is_inside(value);
  if (const auto* call = dyn_cast<llvm::IntrinsicInst>(value)) {
    return isa<llvm::MinMaxIntrinsic>(call) || call->getIntrinsicID() == llvm::Intrinsic::abs ||
           call->getIntrinsicID() == llvm::Intrinsic::usub_sat;
  }
  if (!is_arithmetic(value)) return false;
  const auto* literal =
      dyn_cast<llvm::ConstantInt>(instruction->getOperand(instruction->getNumOperands() - 1));
  // Before the loop, an address or a quotient is best taken as it comes.
  const auto is_address = [](const llvm::Use& operand) { return isa<llvm::PtrToIntInst>(operand); };
  if (is_outside && llvm::any_of(instruction->operands(), is_address)) return false;
  switch (instruction->getOpcode()) {
    case Instruction::Add:
    case Instruction::Sub:
    case Instruction::Mul:
    case Instruction::Freeze:
      return true;
    case Instruction::Trunc:
      return is_word(instruction->getOperand(0));
    case Instruction::SExt:
    case Instruction::ZExt:
      return !is_outside || is_word(instruction->getOperand(0));
    case Instruction::Or:
      return is_sum(*instruction);
    case Instruction::Xor:
      // Within a mask, it is a subtraction, as in `1 - (step & 1)`.
      return literal && literal->getValue().isMask() &&
             llvm::computeKnownBits(instruction->getOperand(0), instruction->getDataLayout())
                 .getMaxValue()
                 .ule(literal->getValue());
    case Instruction::Shl:
      return literal && literal->getValue().ule(60);
    case Instruction::And:
      return literal && literal->getValue().isShiftedMask() &&
             (!is_outside || literal->getValue().getActiveBits() >= 31);
    case Instruction::AShr:
      return literal && literal->getValue().ule(60) && (!is_outside || literal->getValue().uge(24));
    case Instruction::LShr:
      return literal && literal->getValue().ule(60) && !is_outside;
    case Instruction::SDiv:
    case Instruction::UDiv:
    case Instruction::SRem:
    case Instruction::URem:
    case Instruction::Select:
      return !is_outside;
    default:
      return false;
  }
}

bool Census::runs_in_each_iteration(const Instruction& instruction, const llvm::Loop& loop) const {
  llvm::SmallVector<llvm::BasicBlock*> ends{loop.getLoopLatch()};
  loop.getExitingBlocks(ends);
  return llvm::all_of(ends, [&](const llvm::BasicBlock* end) {
    return analyses_.dominators.dominates(instruction.getParent(), end);
  });
}

/// The guard can compute it.
bool Census::is_fixed(Value* value) {
  if (!is_inside(value)) {
    Value* object = value->getType()->isPointerTy() ? llvm::getUnderlyingObject(value) : value;
    return !is_local(object) && !lessons_.rows.contains(object);
  }
  const auto [known, is_new] = fixed_.emplace(value, false);
  if (!is_new) return known->second;
  auto& instruction = *llvm::cast<Instruction>(value);
  if (auto* load = dyn_cast<llvm::LoadInst>(value)) {
    return known->second = !lessons_.unhoisted.contains(load) && !lessons_.rows.contains(load) &&
                           is_fixed(load->getPointerOperand()) &&
                           (!load->getType()->isFloatingPointTy() || is_sure(load));
  }
  if (isa<llvm::PHINode>(value)) return known->second = steady(value) != nullptr;
  return known->second = (is_transparent(value) || isa<llvm::GetElementPtrInst>(value)) &&
                         llvm::all_of(operands_of(instruction),
                                      [&](Value* operand) { return is_fixed(operand); });
}

bool Census::is_hoisted(Value* value) {
  return isa<llvm::LoadInst>(value) && is_inside(value) && is_fixed(value);
}

bool Census::precedes_all_stores(const Instruction& load) const {
  return llvm::all_of(root_.blocks(), [&](const llvm::BasicBlock* block) {
    return llvm::all_of(*block, [&](const Instruction& other) {
      return !isa<llvm::StoreInst, llvm::MemIntrinsic>(other) ||
             analyses_.dominators.dominates(&load, &other);
    });
  });
}

bool Census::is_sure(llvm::LoadInst* load) {
  Value* base = at_constant_offset(*load).first;
  auto* earlier = dyn_cast<llvm::LoadInst>(base);
  return is_inside(load) && runs_in_each_iteration(*load, root_) &&
         (!is_inside(base) || (earlier && is_sure(earlier) && precedes_all_stores(*earlier)));
}

bool Census::is_invariant(Value* value, const llvm::Loop& loop) {
  value = plain(value);
  auto* instruction = dyn_cast<Instruction>(value);
  if (!instruction || !loop.contains(instruction) || is_fixed(value)) return true;
  const auto [known, is_new] = invariant_.emplace(std::pair(value, &loop), false);
  if (!is_new) return known->second;
  const bool may_move = isa<llvm::LoadInst>(value) ? !lessons_.restless.contains(value) &&
                                                         runs_in_each_iteration(*instruction, loop)
                                                   : is_arithmetic(value);
  return known->second = may_move && llvm::all_of(operands_of(*instruction), [&](Value* operand) {
                           return !is_local(operand) && is_invariant(operand, loop);
                         });
}

bool Census::is_induction(Value* value, const llvm::Loop& loop) {
  auto* phi = dyn_cast<llvm::PHINode>(value);
  if (!phi || phi->getParent() != loop.getHeader() || steady(phi) ||
      (!is_word(phi) && !phi->getType()->isPointerTy()))
    return false;
  Value* link = plain(phi->getIncomingValueForBlock(loop.getLoopLatch()));
  for (int length = 0; link != phi; ++length) {
    auto* step = dyn_cast<Instruction>(link);
    if (!step || length == kDeepestFormula ||
        !(is_sum(*step) || step->getOpcode() == Instruction::Sub ||
          isa<llvm::GetElementPtrInst>(step)))
      return false;
    const unsigned moving = is_sum(*step) && is_invariant(step->getOperand(0), loop) ? 1 : 0;
    for (const llvm::Use& operand : step->operands())
      if (operand.getOperandNo() != moving && !is_invariant(operand, loop)) return false;
    link = plain(step->getOperand(moving));
  }
  return true;
}

bool Census::is_counter(Value* value, const llvm::Loop& loop, int depth) {
  value = plain(value);
  if (is_induction(value, loop)) return true;
  auto* instruction = dyn_cast<Instruction>(value);
  if (!instruction || !loop.contains(instruction) || depth == kDeepestFormula) return false;
  const unsigned opcode = instruction->getOpcode();
  const bool is_linear =
      is_sum(*instruction) || opcode == Instruction::Sub || opcode == Instruction::Mul ||
      opcode == Instruction::Shl ||
      isa<llvm::TruncInst, llvm::SExtInst, llvm::ZExtInst, llvm::FreezeInst>(value);
  if (!(is_linear && is_transparent(value)) && !isa<llvm::GetElementPtrInst>(value)) return false;
  bool moves = false;
  for (Value* operand : instruction->operands()) {
    if (is_invariant(operand, loop)) continue;
    if (!is_counter(operand, loop, depth + 1)) return false;
    moves = true;
  }
  return moves;
}

void Census::find_subscripts() {
  for (llvm::BasicBlock* block : root_.blocks()) {
    for (Instruction& instruction : *block) {
      auto* call = dyn_cast<llvm::CallBase>(&instruction);
      const bool has_size = isa<llvm::GetElementPtrInst, llvm::AllocaInst>(instruction) ||
                            (call && kind_of(*call, analyses_.library) == CallKind::Allocate);
      for (Value* operand : operands_of(instruction))
        if (has_size || operand->getType()->isPointerTy()) note_subscript(operand);
      if (auto* bulk = dyn_cast<llvm::MemIntrinsic>(&instruction))
        note_subscript(bulk->getLength());
    }
  }
  for (const llvm::Loop* loop : root_.getLoopsInPreorder()) {
    llvm::SmallVector<llvm::BasicBlock*> exiting;
    loop->getExitingBlocks(exiting);
    for (llvm::BasicBlock* block : exiting) {
      auto* branch = dyn_cast<llvm::BranchInst>(block->getTerminator());
      if (branch && branch->isConditional()) note_exit_test(branch->getCondition(), *loop);
    }
  }
}

void Census::note_exit_test(Value* condition, const llvm::Loop& loop) {
  if (!is_inside(condition) || !condition->getType()->isIntegerTy(1) || !is_arithmetic(condition))
    return;
  auto& test = *llvm::cast<Instruction>(condition);
  if (!isa<llvm::ICmpInst>(test)) {
    for (Value* operand : operands_of(test)) note_exit_test(operand, loop);
    return;
  }
  const auto is_linear = [&](Value* side) {
    return is_counter(side, loop) || is_invariant(side, loop);
  };
  if (!llvm::all_of(test.operands(), is_linear) || is_invariant(condition, loop)) return;
  for (Value* side : test.operands()) note_subscript(side);
}

void Census::note_subscript(Value* value, int depth_outside) {
  auto* step = dyn_cast<llvm::GEPOperator>(value);
  if ((!step && !is_word(value)) || isa<llvm::Constant>(value) || !subscripts_.insert(value).second)
    return;
  auto* instruction = dyn_cast<Instruction>(value);
  const bool is_outside = !is_inside(value);
  if (is_outside && depth_outside > 4 * kDeepestFormula) return;
  if (step || is_transparent(value) || (!is_outside && isa<llvm::PHINode>(value))) {
    for (Value* operand : operands_of(*instruction))
      note_subscript(operand, depth_outside + (is_outside ? 1 : 0));
  }
}

bool Census::is_index(Value* value, int depth) {
  value = plain(value);
  if (const auto* literal = dyn_cast<llvm::ConstantInt>(value))
    return literal->getValue().getSignificantBits() <= 48;
  if (const Steady* same = steady(value); same && !is_subscript(value)) value = same->load;
  if (is_subscript(value) || (value->getType()->isPointerTy() && is_inside(value))) return true;
  auto* instruction = dyn_cast<Instruction>(value);
  const bool is_logic = value->getType()->isIntegerTy(1) &&
                        (isa<llvm::BinaryOperator, llvm::SelectInst, llvm::FreezeInst>(value) ||
                         (isa<llvm::ICmpInst>(value) && is_word(instruction->getOperand(0))));
  if ((is_logic || is_transparent(value)) && depth < kDeepestFormula / 2 &&
      llvm::all_of(operands_of(*instruction),
                   [&](Value* operand) { return is_index(operand, depth + 1); }))
    return true;
  return is_word(value) && value->getType()->getIntegerBitWidth() <= 32 && !is_transparent(value) &&
         (!is_inside(value) || is_hoisted(value));
}

}  // namespace levada::plugin
