#include "llvm/plugin/guard/facts.hpp"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include <algorithm>

#include "llvm/plugin/backend.hpp"

namespace levada::plugin {

using llvm::Value;

void GuardFacts::go_on_if(Value* condition) {
  auto* next = llvm::BasicBlock::Create(builder_.getContext(), "levada.guard",
                                        original_->getParent(), original_);
  builder_.CreateCondBr(condition, next, original_);
  if (is_worth_it_) rest_.push_back(next);
  builder_.SetInsertPoint(next);
}

Value* GuardFacts::scratch(std::size_t bytes) {
  llvm::BasicBlock& entry =
      rest_.empty() ? original_->getParent()->getEntryBlock() : *rest_.front();
  llvm::IRBuilder<> at_entry(&entry, entry.getFirstInsertionPt());
  return at_entry.CreateAlloca(llvm::ArrayType::get(builder_.getInt64Ty(), (bytes + 7) / 8));
}

void GuardFacts::test_work(double least) {
  Value* work = estimate(lifted_.nest->work);
  is_worth_it_ = true;
  llvm::BasicBlock* test = builder_.GetInsertBlock();
  go_on_if(builder_.CreateFCmpOGE(work, llvm::ConstantFP::get(work->getType(), least)));
  // Only a small call can feel what is spilled around the rest.
  test->getTerminator()->setMetadata(
      llvm::LLVMContext::MD_prof,
      llvm::MDBuilder(builder_.getContext()).createUnlikelyBranchWeights());
  if (small_calls_) builder_.CreateStore(builder_.getInt32(0), small_calls_);
  // What the estimate needed is computed again with tests, which a small call is spared.
  numbers_.clear();
}

Value* GuardFacts::estimate(const ir::Value& work) {
  if (const auto* literal = work.as<ir::Constant>())
    return llvm::ConstantFP::get(builder_.getDoubleTy(), literal->number.real());
  if (const auto count = ir::as_expr(work))
    return builder_.CreateSIToFP(number(*count), builder_.getDoubleTy());
  const auto& [op, operands] = *work.as<ir::Tasklet>();
  Value* first = estimate(operands[0]);
  if (op == ir::Op::Cast) return first;
  Value* second = estimate(operands[1]);
  return op == ir::Op::Add ? builder_.CreateFAdd(first, second)
                           : builder_.CreateFMul(first, second);
}

Value* GuardFacts::input(ir::Symbol symbol) {
  if (!inputs_.contains(symbol)) {
    Value* value = from(lifted_.inputs.at(symbol));
    inputs_[symbol] = lifted_.sketch.bets.is_input(symbol)
                          ? builder_.CreateSExt(value, builder_.getInt64Ty())
                          : value;
  }
  return inputs_.at(symbol);
}

Value* GuardFacts::read(std::size_t number) { return from({Source::Kind::Read, nullptr, number}); }

/// It goes by the source's own pointers, since no bet has been tested yet.
Value* GuardFacts::load_as(llvm::LoadInst& load) {
  std::int64_t offset = 0;
  Value* start = llvm::GetPointerBaseWithConstantOffset(load.getPointerOperand(), offset,
                                                        load.getDataLayout());
  auto* earlier = llvm::dyn_cast<llvm::LoadInst>(start);
  if (earlier && lifted_.loop->contains(earlier)) start = load_as(*earlier);
  Value* address =
      builder_.CreatePtrAdd(start, builder_.getInt64(static_cast<std::uint64_t>(offset)));
  return builder_.CreateFreeze(
      builder_.CreateAlignedLoad(load.getType(), address, load.getAlign()));
}

Value* GuardFacts::from(const Source& source) {
  if (sources_.contains(source)) return sources_.at(source);
  const auto as_word = [&](Value* pointer) {
    return builder_.CreatePtrToInt(pointer, builder_.getInt64Ty());
  };
  Value* value = nullptr;
  switch (source.kind) {
    case Source::Kind::Given:
      // It may have been computed ahead of a test that keeps the loop from using it.
      value = llvm::isa<llvm::Constant>(source.value) ? source.value
                                                      : builder_.CreateFreeze(source.value);
      break;
    case Source::Kind::Read: {
      const Reading& reading = lifted_.readings[source.first];
      value = reading.sure ? load_as(*reading.sure) : peek(reading);
      break;
    }
    case Source::Kind::Number:
      value = as_word(base(source.first));
      break;
    case Source::Kind::Distance:
      value = as_word(base(source.first));
      value = builder_.CreateSub(value, as_word(base(source.second)));
      break;
    case Source::Kind::Routine:
      value = as_word(routine_for(*llvm::cast<llvm::CallBase>(source.value), source.first));
      break;
  }
  return sources_[source] = value;
}

Value* GuardFacts::peek(const Reading& reading) {
  llvm::Type* type = reading.type;
  Value* start = base(reading.base);
  Value* address = builder_.CreatePtrAdd(start, number(reading.offset));
  // It is a system call, which small calls must not each pay for.
  constexpr std::uint32_t kSmallCalls = 256;
  if (!is_worth_it_ && !small_calls_) small_calls_ = give_up_after(kSmallCalls);
  llvm::Module& module = *original_->getModule();
  llvm::FunctionCallee function = declare_peek(module);
  go_on_if(builder_.CreateIsNotNull(function.getCallee()));
  Value* copy = scratch(8);
  Value* bytes = builder_.getInt64(module.getDataLayout().getTypeStoreSize(type));
  go_on_if(builder_.CreateIsNotNull(builder_.CreateCall(function, {copy, address, bytes})));
  return builder_.CreateLoad(type, copy);
}

Value* GuardFacts::give_up_after(std::uint32_t patience) {
  auto* counter = new llvm::GlobalVariable(
      *original_->getModule(), builder_.getInt32Ty(), false, llvm::GlobalValue::InternalLinkage,
      builder_.getInt32(0), "levada.failures", nullptr, llvm::GlobalValue::GeneralDynamicTLSModel);
  Value* place = builder_.CreateThreadLocalAddress(counter);
  Value* count = builder_.CreateLoad(builder_.getInt32Ty(), place);
  builder_.CreateStore(builder_.CreateAdd(count, builder_.getInt32(1)), place);
  Value* is_early = builder_.CreateICmpULT(count, builder_.getInt32(patience));
  go_on_if(
      builder_.CreateOr(is_early, builder_.CreateIsNull(builder_.CreateAnd(count, patience - 1))));
  return place;
}

Value* GuardFacts::checked(llvm::Intrinsic::ID operation, Value* left, Value* right) {
  if (!is_worth_it_) {
    return operation == llvm::Intrinsic::sadd_with_overflow ? builder_.CreateAdd(left, right)
                                                            : builder_.CreateMul(left, right);
  }
  Value* both = builder_.CreateBinaryIntrinsic(operation, left, right);
  overflows_.push_back(builder_.CreateExtractValue(both, 1));
  return builder_.CreateExtractValue(both, 0);
}

void GuardFacts::test_overflow() {
  if (!overflows_.empty()) go_on_if(builder_.CreateNot(builder_.CreateOr(overflows_)));
  overflows_.clear();
}

Value* GuardFacts::number(ir::Expr expr) {
  if (numbers_.contains(expr)) return numbers_.at(expr);
  const auto literal = [&](std::int64_t constant) {
    return builder_.getInt64(static_cast<std::uint64_t>(constant));
  };
  Value* sum =
      expr.constant_term() != 0 || expr.terms().empty() ? literal(expr.constant_term()) : nullptr;
  for (const sym::Term& term : expr.terms()) {
    Value* product = term.coefficient != 1 ? literal(term.coefficient) : nullptr;
    for (const sym::Atom& factor : term.factors) {
      Value* value = to_expr(factor) == expr ? atom(factor) : number(to_expr(factor));
      product = product ? checked(llvm::Intrinsic::smul_with_overflow, product, value) : value;
    }
    sum = sum ? checked(llvm::Intrinsic::sadd_with_overflow, sum, product) : product;
  }
  return numbers_[expr] = sum;
}

Value* GuardFacts::atom(const sym::Atom& part) {
  if (part.kind == sym::AtomKind::Symbol) return input(part.symbol);
  std::vector<Value*> operands;
  for (const ir::Expr& operand : part.operands) operands.push_back(number(operand));
  if (part.kind == sym::AtomKind::Select)
    return builder_.CreateSelect(builder_.CreateIsNotNeg(operands[0]), operands[1], operands[2]);
  if (part.kind == sym::AtomKind::Min || part.kind == sym::AtomKind::Max) {
    return builder_.CreateBinaryIntrinsic(
        part.kind == sym::AtomKind::Min ? llvm::Intrinsic::smin : llvm::Intrinsic::smax,
        operands[0], operands[1]);
  }
  // Every divisor has been bet to be positive, which may not have been tested yet.
  Value* one = builder_.getInt64(1);
  Value* divisor = builder_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, operands[1], one);
  if (is_worth_it_) overflows_.push_back(builder_.CreateICmpSLT(operands[1], one));
  Value* remainder = builder_.CreateSRem(operands[0], divisor);
  Value* borrow = builder_.CreateAShr(remainder, 63);
  if (part.kind == sym::AtomKind::Mod)
    return builder_.CreateAdd(remainder, builder_.CreateAnd(borrow, divisor));
  return builder_.CreateAdd(builder_.CreateSDiv(operands[0], divisor), borrow);
}

}  // namespace levada::plugin
