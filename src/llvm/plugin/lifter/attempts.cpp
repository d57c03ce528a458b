#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Operator.h>

#include "ir/walk.hpp"
#include "llvm/plugin/lifter/call_kinds.hpp"
#include "llvm/plugin/lifter/context.hpp"

namespace levada::plugin {
namespace {

using llvm::Instruction;

constexpr int kMostAttempts = 8;

/// A liberty is taken only if each operation that it bears on grants it.
void read_liberties(Context& context, Liberties liberties) {
  bool reassociates = true;
  bool contracts = true;
  bool approximates = true;
  bool has_sums = false;
  bool sets_errno = false;
  for (llvm::BasicBlock* block : context.root.blocks()) {
    for (const Instruction& instruction : *block) {
      const unsigned opcode = instruction.getOpcode();
      const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
      if (call && math_op_of(*call, context.analyses.library)) {
        approximates = approximates && call->hasApproxFunc();
        sets_errno = sets_errno || may_set_errno(*call, context.analyses.library);
      }
      const llvm::Intrinsic::ID id = call ? call->getIntrinsicID() : llvm::Intrinsic::not_intrinsic;
      if (opcode != Instruction::FAdd && opcode != Instruction::FSub &&
          opcode != Instruction::FMul && id != llvm::Intrinsic::fmuladd &&
          id != llvm::Intrinsic::fma)
        continue;
      has_sums = true;
      reassociates = reassociates && instruction.hasAllowReassoc();
      contracts = contracts && instruction.hasAllowContract();
    }
  }
  context.lifted.reorder = liberties.reorder || (has_sums && reassociates);
  context.lifted.contracts = has_sums && contracts;
  context.lifted.exact_math = !approximates;
  if (!sets_errno) return;
  const ir::Memlet errors = context.out.new_register(ir::DType::Int32);
  context.sketch.errors = errors.container;
  context.out.add(context.out.allocation(errors));
  context.out.emit(ir::Block{ir::Store{errors, ir::integer(0, ir::DType::Int32), std::nullopt}});
}

/// A survey must find the very subscripts that the nest will use, also where they come of floats.
void give_up_liberties_for_survey(Lifted& lifted) {
  ir::for_each_node(lifted.nest->survey->program.functions[0].body, [&](const ir::NodePtr& node) {
    const auto* store = node->as<ir::Store>();
    if (store && ir::is_float(store->value.dtype())) lifted.reorder = false;
    ir::for_each_operand(*node, [&](const ir::Value& root) {
      ir::for_each_value(root, [&](const ir::Value& value) {
        const auto* tasklet = value.as<ir::Tasklet>();
        if (!tasklet || !ir::is_float(value.dtype())) return;
        if (tasklet->op == ir::Op::Add || tasklet->op == ir::Op::Subtract) lifted.contracts = false;
        if (ir::info(tasklet->op).cost > ir::info(ir::Op::Sqrt).cost) lifted.exact_math = true;
      });
    });
  });
}

/// False if it has learned something that calls for another.
bool attempt(llvm::Loop& loop, const Analyses& analyses, Liberties liberties, Lessons& lessons,
             Lifted& lifted) {
  const std::size_t known = lessons.size();
  Context context(loop, analyses, lessons, lifted);
  const llvm::Function& host = *loop.getHeader()->getParent();
  const std::string name = llvm::demangle(host.getName());
  lifted.sketch.name = name.substr(0, name.find('(', 1));
  lifted.loop = &loop;
  lifted.preheader = loop.getLoopPreheader();
  locate(context, loop.getStartLoc().get());
  if (lifted.sketch.files.empty())
    lifted.sketch.files.push_back(host.getParent()->getSourceFileName());
  lifted.location = context.out.location;
  try {
    read_liberties(context, liberties);
    lift_root(context);
  } catch (const lift::Unliftable&) {
    draw_lessons(context, nullptr);
    if (lessons.size() == known) throw;
    return false;
  }
  context.out.location = lifted.location;
  lifted.sketch.body = context.out.make(ir::Sequence{context.out.frame().nodes});
  draw_lessons(context, lifted.sketch.body);
  return lessons.size() == known;
}

}  // namespace

std::unique_ptr<Lifted> lift_nest(llvm::Loop& loop, const Analyses& analyses,
                                  Liberties liberties) try {
  for (const llvm::Loop* inner : loop.getLoopsInPreorder())
    if (!inner->isLoopSimplifyForm()) throw lift::Unliftable("it has a computed goto");
  Lessons lessons;
  for (int count = 0; count < kMostAttempts; ++count) {
    auto lifted = std::make_unique<Lifted>();
    if (!attempt(loop, analyses, liberties, lessons, *lifted)) continue;
    lifted->nest = lift::nest_from(lifted->sketch, liberties.may_move);
    if (lifted->nest->survey) give_up_liberties_for_survey(*lifted);
    return lifted;
  }
  throw lift::Unliftable("its pointers are too tangled");
} catch (const sym::Overflow&) {
  throw lift::Unliftable("its subscripts may pass 64 bits");
}

}  // namespace levada::plugin
