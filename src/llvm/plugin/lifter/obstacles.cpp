#include <fmt/core.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/IntrinsicInst.h>

#include "llvm/plugin/lifted.hpp"
#include "llvm/plugin/lifter/call_kinds.hpp"

namespace levada::plugin {
namespace {

using llvm::Instruction;

constexpr std::size_t kMostInstructions = 4000;
constexpr unsigned kDeepest = 12;
constexpr unsigned kMostCases = 64;

bool is_pure_call(const llvm::Value* value, const llvm::TargetLibraryInfo& library) {
  const auto* call = llvm::dyn_cast<llvm::CallBase>(value);
  return call && kind_of(*call, library) == CallKind::Pure;
}

/// A call may give several numbers, which are then taken out one by one.
bool is_part_of_result(const Instruction& instruction, const llvm::TargetLibraryInfo& library) {
  const auto* field = llvm::dyn_cast<llvm::ExtractValueInst>(&instruction);
  const auto* lane = llvm::dyn_cast<llvm::ExtractElementInst>(&instruction);
  return ((field && field->getNumIndices() == 1) ||
          (lane && llvm::isa<llvm::ConstantInt>(lane->getIndexOperand()))) &&
         is_pure_call(instruction.getOperand(0), library) && dtype_for(instruction.getType());
}

std::optional<std::string> obstacle_in_call(const llvm::CallBase& call, CallKind kind) {
  if (kind != CallKind::Unknown) return std::nullopt;
  if (call.isInlineAsm()) return "it has inline assembly";
  if (!call.getCalledFunction()) return "it calls a function through a pointer";
  const std::string name = llvm::demangle(call.getCalledFunction()->getName());
  return fmt::format("it calls {}, which may have other effects",
                     name.substr(0, name.find('(', 1)));
}

std::optional<std::string> obstacle_in_type(llvm::Type* type) {
  if (dtype_for(type) || type->isVoidTy() || type->isLabelTy() || type->isMetadataTy() ||
      (type->isPointerTy() && type->getPointerAddressSpace() == 0))
    return std::nullopt;
  if (type->isVectorTy()) return "it computes with vectors already";
  if (type->isX86_FP80Ty()) return "it computes with long double";
  std::string name;
  llvm::raw_string_ostream(name) << *type;
  return fmt::format("it computes with the type {}", name);
}

std::optional<std::string> obstacle_in(const Instruction& instruction,
                                       const llvm::TargetLibraryInfo& library) {
  if (instruction.isVolatile()) return "it has a volatile access";
  if (instruction.isAtomic()) return "it has an atomic access";
  if (instruction.isEHPad()) return "it handles exceptions";
  if (llvm::isa<llvm::IndirectBrInst, llvm::CallBrInst>(instruction))
    return "it has a computed goto";
  if (instruction.isTerminator() && instruction.getNumSuccessors() > kMostCases)
    return fmt::format("it has a switch of over {} cases", kMostCases);
  if (llvm::isa<llvm::VAArgInst>(instruction)) return "it reads variable arguments";
  if (llvm::isa<llvm::IntToPtrInst>(instruction)) return "it makes a pointer of an integer";
  const auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction);
  if (store && store->getValueOperand()->getType()->isPointerTy()) return "it stores a pointer";
  if (is_part_of_result(instruction, library)) return std::nullopt;

  bool is_taken_apart = false;
  if (const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction)) {
    const CallKind kind = kind_of(*call, library);
    if (auto cause = obstacle_in_call(*call, kind); cause || kind == CallKind::Hint) return cause;
    if (kind == CallKind::Pure && call->getType()->isPointerTy())
      return "a call gives it a pointer";
    is_taken_apart = llvm::all_of(call->users(), [&](const llvm::User* user) {
      return is_part_of_result(*llvm::cast<Instruction>(user), library);
    });
  }
  for (const llvm::Use& operand : instruction.operands())
    if (auto cause = obstacle_in_type(operand->getType())) return cause;
  return is_taken_apart ? std::nullopt : obstacle_in_type(instruction.getType());
}

}  // namespace

std::optional<std::string> obstacle_in(llvm::Loop& loop, const llvm::TargetLibraryInfo& library) {
  for (const llvm::Loop* inner : loop.getLoopsInPreorder()) {
    if (llvm::findOptionMDForLoop(inner, "llvm.loop.parallel_accesses") ||
        llvm::getBooleanLoopAttribute(inner, "llvm.loop.vectorize.enable"))
      return "a pragma says how to vectorize it";
    if (inner->getLoopDepth() - loop.getLoopDepth() >= kDeepest)
      return fmt::format("it is more than {} loops deep", kDeepest);
  }
  std::size_t count = 0;
  for (const llvm::BasicBlock* block : loop.blocks()) {
    for (const Instruction& instruction : *block) {
      if (auto cause = obstacle_in(instruction, library)) return cause;
      if (++count > kMostInstructions)
        return fmt::format("it has over {} instructions", kMostInstructions);
    }
  }
  return std::nullopt;
}

}  // namespace levada::plugin
