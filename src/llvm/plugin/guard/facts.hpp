#pragma once

#include <llvm/IR/IRBuilder.h>

#include <unordered_map>

#include "llvm/plugin/lifted.hpp"

namespace levada::plugin {

/// Computes what a guard needs to know, each thing at its first need. The code is one chain of
/// blocks, any of which may leave for the original loop.
class GuardFacts {
 public:
  GuardFacts(const Lifted& lifted, llvm::IRBuilder<>& builder, llvm::BasicBlock* original)
      : lifted_(lifted), builder_(builder), original_(original) {}

  void go_on_if(llvm::Value* condition);
  /// Stack memory, as aligned as a `levada_cell`.
  llvm::Value* scratch(std::size_t bytes);

  /// For a test that is costly. Once it has failed `patience` times in a row, which is a power of
  /// two, only one call in that many goes on to it. Gives the counter, which a success is to clear.
  llvm::Value* give_up_after(std::uint32_t patience);
  /// Goes on if the nest has that much work.
  void test_work(double least);
  /// The blocks since then. The first has their scratch memory.
  const std::vector<llvm::BasicBlock*>& rest() const { return rest_; }
  llvm::Value* input(ir::Symbol symbol);
  void set_input(ir::Symbol symbol, llvm::Value* value) { inputs_[symbol] = value; }
  llvm::Value* base(lift::BaseId id) { return from(lifted_.bases.at(id)); }

  llvm::Value* read(std::size_t number);
  /// It may have wrapped, until `test_overflow`.
  llvm::Value* number(ir::Expr expr);
  void test_overflow();

 private:
  llvm::Value* from(const Source& source);
  llvm::Value* load_as(llvm::LoadInst& load);
  llvm::Value* peek(const Reading& reading);

  llvm::Value* atom(const sym::Atom& part);
  llvm::Value* checked(llvm::Intrinsic::ID operation, llvm::Value* left, llvm::Value* right);
  llvm::Value* estimate(const ir::Value& work);

  const Lifted& lifted_;
  llvm::IRBuilder<>& builder_;
  llvm::BasicBlock* original_;
  std::map<Source, llvm::Value*> sources_;
  std::map<ir::Symbol, llvm::Value*> inputs_;
  std::unordered_map<ir::Expr, llvm::Value*> numbers_;
  std::vector<llvm::Value*> overflows_;
  bool is_worth_it_ = false;
  std::vector<llvm::BasicBlock*> rest_;
  llvm::Value* small_calls_ = nullptr;
};

/// A function that makes `call` with its arguments that are not constants, and returns `part` of
/// the result. Integers and pointers are passed as words.
llvm::Function* routine_for(llvm::CallBase& call, std::size_t part);

}  // namespace levada::plugin
