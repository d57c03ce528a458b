#include "llvm/plugin/lifter/control.hpp"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Instructions.h>

#include <algorithm>
#include <span>

#include "ir/reasoning.hpp"
#include "lift/conditions.hpp"

namespace levada::plugin {
namespace {

using ir::Value;
using llvm::BasicBlock;

/// As a failed assertion does, or a `throw`.
bool ends_in_failure(const BasicBlock* block) {
  constexpr int kFarthest = 4;
  for (int count = 0; block && count < kFarthest; ++count, block = block->getUniqueSuccessor()) {
    const auto* call = llvm::dyn_cast<llvm::InvokeInst>(block->getTerminator());
    if (llvm::isa<llvm::UnreachableInst>(block->getTerminator()) || (call && call->doesNotReturn()))
      return true;
  }
  return false;
}

/// Without those that are proved, or now bet, never to be taken.
std::vector<Way> possible(Context& context, std::vector<Way> ways) {
  for (auto way = ways.begin(); way != ways.end() && ways.size() > 1;) {
    const lift::Scope& scope = context.out.scope();
    const bool is_unlikely =
        context.lessons.avoided.contains(way->edge) ||
        (!context.root.contains(way->edge.to) && ends_in_failure(way->edge.to));
    if (is_unlikely ? lift::ensure(way->condition, false, scope)
                    : ir::decide(way->condition, scope.facts()) == false) {
      context.out.frame().scope.assume(way->condition, false);
      way = ways.erase(way);
    } else {
      ++way;
    }
  }
  return ways;
}

void return_by(Context& context, const Way& way) {
  Lifted::Exit exit{way.edge, {}};
  std::vector<ir::DType> dtypes;
  ir::Return result{static_cast<std::uint32_t>(context.lifted.exits.size()), {}};
  const auto give = [&](const Value& value) {
    result.operands.emplace_back(value);
    dtypes.push_back(value.dtype());
  };
  for (const Carried& phi : way.arrive()) {
    exit.is_returned.push_back(!phi.parts.empty());
    if (!phi.parts.empty()) give(phi.base ? number_of(context, address_in(phi)) : phi.parts[0]);
  }
  if (context.sketch.errors) give(ir::load({*context.sketch.errors, {}}));
  context.lifted.exits.push_back(std::move(exit));
  context.sketch.results.push_back(std::move(dtypes));
  context.out.emit(std::move(result));
}

void leave(Control& control, const Way& way) {
  Context& context = control.context;
  if (!context.root.contains(way.edge.to)) return return_by(context, way);
  lift::Writer& out = context.out;
  Escape escape{way.edge, way.arrive()};
  OpenLoop& left = *std::ranges::find_if(
      control.loops, [&](const OpenLoop& open) { return !open.loop->contains(way.edge.to); });
  for (Carried& phi : escape.arrival) {
    for (Value& part : phi.parts) {
      if (out.predates(part, left.first_name)) continue;
      const ir::Memlet kept = left.registers.emplace_back(out.new_register(part.dtype()));
      out.write(kept, part);
      part = ir::load(kept);
    }
  }
  left.escapes.push_back(std::move(escape));
  out.write(left.outcome, ir::index(std::ssize(left.escapes)));
  out.emit(ir::Break{left.id});
}

std::optional<Arrival> walk(Control& control, BasicBlock* block, BasicBlock* stop);

void enter(Context& context, BasicBlock* block, const Arrival& arrival) {
  const std::vector<llvm::PHINode*> phis = phis_of(context, block);
  for (std::size_t place = 0; place < arrival.size(); ++place)
    bind(context, phis[place], arrival[place]);
}

/// Each of these writes the code up to `join`. It gives nothing if no path gets there.
std::optional<Arrival> follow(Control& control, const Way& way, BasicBlock* join) {
  if (!control.loops.back().loop->contains(way.edge.to)) {
    leave(control, way);
    return std::nullopt;
  }
  Arrival arrival = way.arrive();
  if (way.edge.to == join) return arrival;
  enter(control.context, way.edge.to, arrival);
  return walk(control, way.edge.to, join);
}

std::optional<Arrival> fork(Control& control, std::span<const Way> ways, BasicBlock* join) {
  if (ways.empty()) return std::nullopt;
  if (ways.size() == 1) return follow(control, ways[0], join);
  lift::Writer& out = control.context.out;
  const ir::Location location = out.location;
  const Value& condition = ways[0].condition;
  const auto write_arm = [&](bool truth) {
    out.open();
    out.frame().scope.assume(condition, truth);
    auto arrival = truth ? follow(control, ways[0], join) : fork(control, ways.subspan(1), join);
    out.location = location;
    return std::pair(out.close(), std::move(arrival));
  };
  auto [then, first] = write_arm(true);
  auto [otherwise, second] = write_arm(false);
  if (first && second) {
    return merge(control, condition, {std::move(then), ways[0].edge, *std::move(first)},
                 {std::move(otherwise), ways[1].edge, *std::move(second)}, join);
  }
  out.emit_if(first ? !condition : condition, (first ? otherwise : then).nodes);
  out.splice(std::move(first ? then : otherwise));
  return first ? first : second;
}

void lift_block(Control& control, BasicBlock* block) {
  if (block->size() > control.instructions_left)
    throw lift::Unliftable("its branches are too tangled");
  control.instructions_left -= block->size();
  for (llvm::Instruction& instruction : *block)
    if (!llvm::isa<llvm::PHINode>(instruction)) lift_instruction(control.context, instruction);
}

/// With no `stop`, it ends with the latch.
std::optional<Arrival> walk(Control& control, BasicBlock* block, BasicBlock* stop) {
  Context& context = control.context;
  llvm::Loop& loop = *control.loops.back().loop;
  while (true) {
    BasicBlock* join = join_after(control, block, loop);
    llvm::Loop* own = context.analyses.loops.getLoopFor(block);
    if (own == &loop) lift_block(control, block);
    if (!join) return Arrival{};
    const std::vector<Way> ways =
        possible(context, own == &loop ? ways_from(context, block) : lift_loop(control, *own));
    auto arrival = fork(control, ways, join);
    if (!arrival || join == stop) return arrival;
    enter(context, join, *arrival);
    block = join;
  }
}

Value is_case(Context& context, llvm::Value* tested, const llvm::ConstantInt& label) {
  if (!context.census.is_index(tested) || tested->getType()->isIntegerTy(1)) {
    const Value value = value_of(context, tested);
    return ir::apply(ir::Op::Equal, {value, ir::integer(label.getSExtValue(), value.dtype())});
  }
  return ir::equal(exact(context, tested), label.getSExtValue());
}

}  // namespace

std::vector<Way> ways_from(Context& context, BasicBlock* block) {
  std::vector<Way> ways;
  const auto add = [&](const Value& condition, BasicBlock* to) {
    // An inner loop takes its phis from its preheader by itself.
    const bool is_header = context.analyses.loops.isLoopHeader(to);
    const Edge edge{block, to};
    const auto same = std::ranges::find(ways, edge, &Way::edge);
    if (same != ways.end()) {
      same->condition = same->condition || condition;
    } else {
      ways.push_back({condition, edge, [&context, edge, is_header] {
                        return is_header ? Arrival{} : arrival_by(context, edge);
                      }});
    }
  };
  llvm::Instruction* end = block->getTerminator();
  auto* branch = llvm::dyn_cast<llvm::BranchInst>(end);
  if (auto* cases = llvm::dyn_cast<llvm::SwitchInst>(end)) {
    Value is_other = ir::boolean(true);
    for (const auto& entry : cases->cases()) {
      const Value condition = is_case(context, cases->getCondition(), *entry.getCaseValue());
      add(condition, entry.getCaseSuccessor());
      is_other = is_other && !condition;
    }
    add(is_other, cases->getDefaultDest());
  } else if (branch && branch->isConditional()) {
    const Value condition = value_of(context, branch->getCondition());
    add(condition, branch->getSuccessor(0));
    add(!condition, branch->getSuccessor(1));
  } else {
    // Of the calls that may throw, only an allocation gets here, and that is taken to succeed.
    add(ir::boolean(true), end->getSuccessor(0));
  }
  return ways;
}

void lift_body(Control& control) {
  if (!walk(control, control.loops.back().loop->getHeader(), nullptr))
    throw lift::Unliftable("it never repeats");
}

void leave_by_any(Control& control, const std::vector<Way>& ways) {
  lift::Writer& out = control.context.out;
  for (const Way& way : ways) {
    if (control.loops.back().loop->contains(way.edge.to)) continue;
    out.open();
    out.frame().scope.assume(way.condition, true);
    leave(control, way);
    out.emit_if(way.condition, out.close().nodes);
  }
}

void lift_root(Context& context) {
  constexpr std::size_t kMostCopies = 4;
  Control control{context, 200};
  for (const BasicBlock* block : context.root.blocks())
    control.instructions_left += kMostCopies * block->size();
  for (const Way& way : lift_loop(control, context.root)) return_by(context, way);
  if (context.lifted.exits.empty()) throw lift::Unliftable("it never ends");
  if (!ir::falls_through(context.out.frame().nodes.back())) return;
  // The loop returns in its last iteration at the latest, which the verifier cannot know.
  ir::Return never;
  for (const ir::DType dtype : context.sketch.results[0])
    never.operands.emplace_back(ir::integer(0, dtype));
  context.out.emit(std::move(never));
}

}  // namespace levada::plugin
