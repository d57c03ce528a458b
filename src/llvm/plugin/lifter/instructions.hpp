#pragma once

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Instructions.h>

#include "llvm/plugin/lifter/call_kinds.hpp"

// Small questions about one instruction.
namespace levada::plugin {

inline bool is_word(const llvm::Value* value) {
  return value->getType()->isIntegerTy() && !value->getType()->isIntegerTy(1) &&
         dtype_for(value->getType());
}

inline bool is_sum(const llvm::Instruction& instruction) {
  const auto* bits = llvm::dyn_cast<llvm::PossiblyDisjointInst>(&instruction);
  return instruction.getOpcode() == llvm::Instruction::Add || (bits && bits->isDisjoint());
}

/// Its arguments, if it is a call.
inline llvm::User::op_range operands_of(llvm::Instruction& instruction) {
  auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
  return call ? call->args() : instruction.operands();
}

inline std::pair<llvm::Value*, std::int64_t> at_constant_offset(llvm::LoadInst& load) {
  std::int64_t offset = 0;
  llvm::Value* base = llvm::GetPointerBaseWithConstantOffset(load.getPointerOperand(), offset,
                                                             load.getDataLayout());
  return {base, offset};
}

}  // namespace levada::plugin
