#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Instructions.h>

#include "llvm/plugin/lifter/control.hpp"

namespace levada::plugin {
namespace {

using llvm::BasicBlock;

llvm::SmallVector<BasicBlock*> next_in(const llvm::Loop& loop, BasicBlock* block,
                                       const llvm::LoopInfo& loops) {
  llvm::SmallVector<BasicBlock*> next;
  if (const llvm::Loop* inner = loops.getLoopFor(block); inner != &loop) {
    inner->getExitBlocks(next);
  } else {
    llvm::append_range(next, llvm::successors(block));
  }
  llvm::erase_if(next, [&](BasicBlock* other) { return !loop.contains(other); });
  return next;
}

BasicBlock* meeting_point(Control& control, BasicBlock* first, BasicBlock* second,
                          const llvm::Loop& loop) {
  std::set<BasicBlock*> passed;
  for (BasicBlock* block = first; block; block = join_after(control, block, loop))
    passed.insert(block);
  while (!passed.contains(second)) second = join_after(control, second, loop);
  return second;
}

}  // namespace

BasicBlock* join_after(Control& control, BasicBlock* block, const llvm::Loop& loop) {
  if (block == loop.getLoopLatch()) return nullptr;
  const llvm::LoopInfo& loops = control.context.analyses.loops;
  // An inner header has one join in its own loop, and another as a part of this one.
  BasicBlock*& known = control.joins.try_emplace({block, &loop}, nullptr).first->second;
  if (known == block) throw lift::Unliftable("it has a goto into the middle of a loop");
  if (known) return known;
  known = block;
  BasicBlock* join = nullptr;
  for (BasicBlock* next : next_in(loop, block, loops)) {
    join_after(control, next, loop);
    join = join ? meeting_point(control, join, next, loop) : next;
  }
  return known = join;
}

}  // namespace levada::plugin
