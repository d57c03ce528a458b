#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>

#include "llvm/plugin/lifter/census.hpp"
#include "llvm/plugin/lifter/instructions.hpp"

namespace levada::plugin {
namespace {

using llvm::dyn_cast;
using llvm::Instruction;
using llvm::isa;
using llvm::Value;

/// As `i + 1` is 1 on an edge where `i` has been found to be 0.
bool is_folded_from(const Instruction& sum, const llvm::Use& literal,
                    const llvm::DominatorTree& dominators) {
  const auto* step = is_sum(sum) ? dyn_cast<llvm::ConstantInt>(sum.getOperand(1)) : nullptr;
  if (!step) return false;
  const llvm::APInt needed = llvm::cast<llvm::ConstantInt>(literal)->getValue() - step->getValue();
  for (const llvm::User* user : sum.getOperand(0)->users()) {
    const auto* test = dyn_cast<llvm::ICmpInst>(user);
    const auto* other =
        test && test->isEquality() ? dyn_cast<llvm::ConstantInt>(test->getOperand(1)) : nullptr;
    if (!other || other->getValue() != needed) continue;
    for (const llvm::User* taker : test->users()) {
      const auto* branch = dyn_cast<llvm::BranchInst>(taker);
      if (branch && dominators.dominates(
                        llvm::BasicBlockEdge(branch->getParent(),
                                             branch->getSuccessor(test->isTrueWhenEqual() ? 0 : 1)),
                        literal))
        return true;
    }
  }
  return false;
}

}  // namespace

Value* Census::plain(Value* value, int depth) const {
  constexpr int kDeepestMerge = 4;
  auto* phi = dyn_cast<llvm::PHINode>(value);
  if (!phi || depth == kDeepestMerge || !is_inside(phi) ||
      analyses_.loops.isLoopHeader(phi->getParent()))
    return value;
  Instruction* common = nullptr;
  for (Value* incoming : phi->incoming_values()) {
    if (isa<llvm::ConstantInt>(incoming)) continue;
    auto* own = dyn_cast<Instruction>(plain(incoming, depth + 1));
    if (!own || !is_inside(own) || !is_arithmetic(own) ||
        !analyses_.loops.getLoopFor(own->getParent())->contains(phi) ||
        (common && !own->isIdenticalToWhenDefined(common)))
      return value;
    // It may promise only what each of them does.
    const unsigned flags = own->getRawSubclassOptionalData();
    const unsigned shared = common ? flags & common->getRawSubclassOptionalData() : flags;
    if (shared == flags) common = own;
    if (shared != common->getRawSubclassOptionalData()) return value;
  }
  const auto agrees = [&](const llvm::Use& incoming) {
    return !isa<llvm::ConstantInt>(incoming) ||
           is_folded_from(*common, incoming, analyses_.dominators);
  };
  return common && llvm::all_of(phi->incoming_values(), agrees) ? common : value;
}

const Steady* Census::steady(Value* value) {
  auto* phi = dyn_cast<llvm::PHINode>(value);
  if (!phi || !is_inside(phi) || phi->getType()->isFloatingPointTy()) return nullptr;
  const auto [known, is_new] = steady_.emplace(value, std::nullopt);
  if (is_new) known->second = find_steady(phi);
  return known->second ? &*known->second : nullptr;
}

std::optional<Steady> Census::find_steady(llvm::PHINode* phi) {
  Steady found{nullptr, {}};
  std::set<Value*> seen{phi};
  for (std::vector<llvm::PHINode*> pending{phi}; !pending.empty();) {
    llvm::PHINode* next = pending.back();
    pending.pop_back();
    for (Value* incoming : next->incoming_values()) {
      if (!seen.insert(incoming).second) continue;
      auto* load = dyn_cast<llvm::LoadInst>(incoming);
      if (!is_inside(incoming)) {
        if (!load && !isa<llvm::PHINode>(incoming)) return std::nullopt;
        found.initial.push_back(incoming);
      } else if (auto* other = dyn_cast<llvm::PHINode>(incoming)) {
        pending.push_back(other);
      } else if (is_hoisted(incoming) &&
                 (!found.load || at_constant_offset(*found.load) == at_constant_offset(*load))) {
        if (!found.load || is_sure(load)) found.load = load;
      } else {
        return std::nullopt;
      }
    }
  }
  const auto is_from_elsewhere = [&](Value* initial) {
    auto* load = dyn_cast<llvm::LoadInst>(initial);
    return load && at_constant_offset(*load).second != at_constant_offset(*found.load).second;
  };
  if (!found.load || llvm::any_of(found.initial, is_from_elsewhere)) return std::nullopt;
  return found;
}

const std::set<Value*>& Census::ancestors(llvm::PHINode* phi) {
  const auto [known, is_new] = ancestors_.try_emplace(phi);
  for (std::vector<Instruction*> pending{phi}; is_new && !pending.empty();) {
    Instruction* next = pending.back();
    pending.pop_back();
    for (Value* operand : operands_of(*next)) {
      if (operand->getType() == phi->getType() && is_inside(operand) &&
          known->second.insert(operand).second)
        pending.push_back(llvm::cast<Instruction>(operand));
    }
  }
  return known->second;
}

bool Census::are_kin(llvm::PHINode* first, llvm::PHINode* second) {
  return ancestors(first).contains(second) && ancestors(second).contains(first);
}

}  // namespace levada::plugin
