#include "llvm/plugin/guard/guard.hpp"

#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/CodeExtractor.h>

#include <algorithm>
#include <cstddef>

#include "llvm/plugin/backend.hpp"
#include "llvm/plugin/guard/facts.hpp"
#include "runtime/native/abi.h"

namespace levada::plugin {
namespace {

using llvm::BasicBlock;
using llvm::Value;

/// Gives the block that now leads to the loop.
BasicBlock* detach_loop(BasicBlock* preheader) {
  BasicBlock* original = preheader->splitBasicBlock(preheader->getTerminator(), "levada.original");
  preheader->getTerminator()->eraseFromParent();
  return original;
}

/// So that small calls, and a recursion above all, do not pay for the stack that it takes.
void move_to_a_function(const std::vector<BasicBlock*>& blocks) {
  llvm::CodeExtractor extractor(blocks, nullptr, false, nullptr, nullptr, nullptr, false, true,
                                nullptr, "levada.guard");
  const llvm::CodeExtractorAnalysisCache cache(*blocks.front()->getParent());
  if (llvm::Function* moved = extractor.extractCodeRegion(cache)) {
    moved->removeFnAttr(llvm::Attribute::AlwaysInline);
    moved->addFnAttr(llvm::Attribute::NoInline);
  }
}

class Guard {
 public:
  explicit Guard(const Lifted& lifted)
      : lifted_(lifted),
        nest_(*lifted.nest),
        original_(detach_loop(lifted.preheader)),
        builder_(lifted.preheader),
        facts_(lifted, builder_, original_) {
    builder_.SetCurrentDebugLocation(original_->getTerminator()->getDebugLoc());
  }

  void write(const Compiled& compiled) {
    facts_.test_work(compiled.least_work);
    facts_.go_on_if(builder_.CreateIsNotNull(declare_run(*original_->getModule()).getCallee()));
    test_bets();
    std::size_t cells = std::max<std::size_t>(LEVADA_MAX_FAILURE_VALUES, nest_.surveyed.size());
    for (const auto& dtypes : lifted_.sketch.results) cells = std::max(cells, dtypes.size());
    results_ = facts_.scratch(cells * sizeof(levada_cell));
    constexpr std::uint32_t kCostlyFailures = 16;
    Value* failures = is_costly() ? facts_.give_up_after(kCostlyFailures) : nullptr;
    if (nest_.survey) survey(compiled.survey);

    Value* form = run(compiled.nest, nest_.task, {});
    std::vector<BasicBlock*> rest = facts_.rest();
    llvm::SwitchInst* choice = builder_.CreateSwitch(form, original_);
    for (std::uint32_t number = 0; number < lifted_.exits.size(); ++number) {
      auto* block = BasicBlock::Create(builder_.getContext(), "levada.done", original_->getParent(),
                                       original_);
      choice->addCase(builder_.getInt32(number), block);
      builder_.SetInsertPoint(block);
      if (failures) builder_.CreateStore(builder_.getInt32(0), failures);
      leave(lifted_.exits[number]);
      rest.push_back(block);
    }
    move_to_a_function(rest);
  }

 private:
  bool is_costly() const {
    return nest_.survey ||
           std::ranges::any_of(nest_.task.operands, [](const lift::Operand& operand) {
             return std::ranges::any_of(operand.axes, &lift::Axis::follows);
           });
  }

  Value* at(Value* start, std::size_t bytes) {
    return builder_.CreateConstGEP1_64(builder_.getInt8Ty(), start, bytes);
  }

  Value* result(std::size_t place, llvm::Type* type) {
    Value* cell = at(results_, place * sizeof(levada_cell));
    if (type->isPointerTy())
      return builder_.CreateIntToPtr(builder_.CreateLoad(builder_.getInt64Ty(), cell), type);
    if (type->isIntegerTy(1))
      return builder_.CreateIsNotNull(builder_.CreateLoad(builder_.getInt8Ty(), cell));
    return builder_.CreateLoad(type, cell);
  }

  Value* is_in_range(ir::Symbol input) {
    const sym::Interval range = lifted_.sketch.bets.range(input);
    Value* above = builder_.CreateSub(facts_.input(input),
                                      builder_.getInt64(static_cast<std::uint64_t>(range.low)));
    return builder_.CreateICmpULE(
        above, builder_.getInt64(static_cast<std::uint64_t>(range.high - range.low)));
  }

  void test_bets() {
    const lift::Bets& bets = lifted_.sketch.bets;
    std::vector<Value*> tests{builder_.getTrue()};
    for (const auto& [input, source] : lifted_.inputs)
      if (bets.is_input(input)) tests.push_back(is_in_range(input));
    for (const auto* list : {&bets.conditions(), &bets.requirements()})
      for (const ir::Expr& bet : *list)
        tests.push_back(builder_.CreateIsNotNeg(facts_.number(bet)));
    for (std::size_t number = 0; number < lifted_.readings.size(); ++number) {
      for (Value* earlier : lifted_.readings[number].equals) {
        Value* now = facts_.read(number);
        tests.push_back(builder_.CreateICmpEQ(now, builder_.CreateFreeze(earlier)));
      }
    }
    facts_.go_on_if(builder_.CreateAnd(tests));
  }

  void survey(llvm::Constant* compiled) {
    facts_.go_on_if(builder_.CreateIsNotNeg(run(compiled, *nest_.survey, nest_.spared)));
    std::vector<Value*> tests;
    for (std::size_t place = 0; place < nest_.surveyed.size(); ++place) {
      // Where there was no access at all, the lowest subscript comes out as 0 and the highest as
      // -1.
      Value* end = result(place, builder_.getInt64Ty());
      for (const auto& [none, instead] :
           {std::pair<std::int64_t, std::int64_t>{INT64_MAX, 0}, {INT64_MIN, -1}}) {
        end = builder_.CreateSelect(
            builder_.CreateICmpEQ(end, builder_.getInt64(static_cast<std::uint64_t>(none))),
            builder_.getInt64(static_cast<std::uint64_t>(instead)), end);
      }
      facts_.set_input(nest_.surveyed[place], end);
      tests.push_back(is_in_range(nest_.surveyed[place]));
    }
    facts_.go_on_if(builder_.CreateAnd(tests));
  }

  void describe(Value* entry, Value* origin, const lift::Operand& operand) {
    Value* axes = facts_.scratch(operand.axes.size() * sizeof(levada_axis));
    for (std::size_t place = 0; place < operand.axes.size(); ++place) {
      const lift::Axis& axis = operand.axes[place];
      const std::pair<std::size_t, ir::Expr> fields[] = {
          {offsetof(levada_axis, extent), axis.extent},
          {offsetof(levada_axis, stride), axis.stride},
          {offsetof(levada_axis, follows), axis.follows ? 1 : 0},
          {offsetof(levada_axis, offset), axis.offset}};
      for (const auto& [offset, expr] : fields) {
        Value* number = facts_.number(expr);
        builder_.CreateStore(number, at(axes, place * sizeof(levada_axis) + offset));
      }
    }
    const unsigned flags =
        (operand.is_written ? LEVADA_WRITTEN : 0) | (operand.is_movable ? LEVADA_MOVABLE : 0);
    builder_.CreateStore(origin, at(entry, offsetof(levada_operand, origin)));
    builder_.CreateStore(axes, at(entry, offsetof(levada_operand, axes)));
    builder_.CreateStore(builder_.getInt32(operand.axes.size()),
                         at(entry, offsetof(levada_operand, rank)));
    builder_.CreateStore(builder_.getInt32(operand.element_bytes),
                         at(entry, offsetof(levada_operand, element_bytes)));
    builder_.CreateStore(builder_.getInt32(flags), at(entry, offsetof(levada_operand, flags)));
  }

  /// Gives the form of the result, or -1.
  Value* run(llvm::Constant* compiled, const lift::Task& task,
             const std::vector<lift::Operand>& others) {
    std::vector<lift::Operand> operands = task.operands;
    operands.insert(operands.end(), others.begin(), others.end());
    for (const Reading& reading : lifted_.readings) {
      const auto bytes = original_->getDataLayout().getTypeStoreSize(reading.type);
      operands.push_back({reading.base, reading.offset, static_cast<int>(bytes), {}, false, false});
    }
    // A pointer may have brought `errno`, which math calls write, and which the runtime puts back.
    const bool may_meet_errno =
        lifted_.sketch.errors ||
        std::ranges::any_of(task.operands, [](const lift::Operand& operand) {
          return operand.is_written && operand.axes.empty() && operand.dtype == ir::DType::Int32;
        });
    const std::size_t count = operands.size() + (may_meet_errno ? 1 : 0);
    Value* table = facts_.scratch(count * sizeof(levada_operand));
    if (may_meet_errno) {
      describe(at(table, operands.size() * sizeof(levada_operand)), errno_address(),
               {0, 0, sizeof(int), {}, true, false});
    }
    for (std::size_t place = 0; place < operands.size(); ++place) {
      Value* start = facts_.base(operands[place].base);
      Value* origin = builder_.CreatePtrAdd(start, facts_.number(operands[place].origin));
      describe(at(table, place * sizeof(levada_operand)), origin, operands[place]);
    }
    Value* scalars = facts_.scratch(task.scalars.size() * sizeof(levada_cell));
    for (std::size_t place = 0; place < task.scalars.size(); ++place) {
      Value* scalar = facts_.input(task.scalars[place]);
      if (scalar->getType()->isIntegerTy(1))
        scalar = builder_.CreateZExt(scalar, builder_.getInt8Ty());
      builder_.CreateStore(scalar, at(scalars, place * sizeof(levada_cell)));
    }
    facts_.test_overflow();
    return builder_.CreateCall(declare_run(*original_->getModule()),
                               {compiled, table, builder_.getInt64(count), scalars, results_});
  }

  void leave(const Lifted::Exit& exit) {
    std::size_t count = 0;
    std::vector<Value*> values;
    for (llvm::PHINode& phi : exit.edge.to->phis()) {
      values.push_back(exit.is_returned[values.size()]
                           ? result(count++, phi.getType())
                           : phi.getIncomingValueForBlock(exit.edge.from));
    }
    if (lifted_.sketch.errors) set_errno(result(count, builder_.getInt32Ty()));
    auto value = values.begin();
    for (llvm::PHINode& phi : exit.edge.to->phis())
      phi.addIncoming(*value++, builder_.GetInsertBlock());
    builder_.CreateBr(exit.edge.to);
  }

  Value* errno_address() {
    return builder_.CreateCall(
        original_->getModule()->getOrInsertFunction("__errno_location", builder_.getPtrTy()));
  }

  void set_errno(Value* number) {
    Value* place = errno_address();
    Value* old = builder_.CreateLoad(number->getType(), place);
    builder_.CreateStore(builder_.CreateSelect(builder_.CreateIsNull(number), old, number), place);
  }

  const Lifted& lifted_;
  const lift::Nest& nest_;
  BasicBlock* original_;
  llvm::IRBuilder<> builder_;
  GuardFacts facts_;
  Value* results_ = nullptr;
};

}  // namespace

void insert_guard(const Lifted& lifted, const Compiled& compiled) {
  llvm::Function& host = *lifted.preheader->getParent();
  for (const auto claim :
       {llvm::Attribute::Memory, llvm::Attribute::NoFree, llvm::Attribute::NoSync})
    host.removeFnAttr(claim);
  Guard(lifted).write(compiled);
}

}  // namespace levada::plugin
