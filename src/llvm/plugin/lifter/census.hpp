#pragma once

#include <map>
#include <set>
#include <vector>

#include "llvm/plugin/lifted.hpp"

namespace llvm {
class Instruction;
class LoadInst;
class PHINode;
}  // namespace llvm

namespace levada::plugin {

/// What one attempt at a nest has found out too late, for the next to start with.
struct Lessons {
  std::set<llvm::Value*> unhoisted;  ///< Loads from a fixed address that the nest may write to.
  std::set<llvm::Value*> restless;   ///< Loads that cannot be made ahead of their own loop either.
  /// Loads of one row of a table that the nest also subscripts, with the table's stride.
  std::map<llvm::Value*, std::int64_t> rows;
  std::map<llvm::Value*, ir::DType> dtypes;  ///< What a mere copy of bytes moves.
  std::set<Edge> avoided;                    ///< The guard is to rule these out.

  std::size_t size() const {
    return unhoisted.size() + restless.size() + rows.size() + dtypes.size() + avoided.size();
  }
};

/// A phi that only ever has the value of one load from a fixed address.
struct Steady {
  llvm::LoadInst* load;
  std::vector<llvm::Value*> initial;  ///< The guard must find these to be equal to it.
};

/// What the instructions of a nest are to it, as far as that shows without lifting them.
class Census {
 public:
  Census(llvm::Loop& root, const Analyses& analyses, const Lessons& lessons);

  bool is_inside(const llvm::Value* value) const;
  /// An `alloca` that lives within one iteration.
  bool is_local(llvm::Value* value) const { return locals_.contains(value); }
  /// It does not touch memory or control, so it may be computed wherever it is needed.
  bool is_arithmetic(llvm::Value* value) const;
  /// Integer arithmetic that the index algebra can follow.
  bool is_transparent(llvm::Value* value) const;

  /// What a phi is, if all its edges bring the same computation. Any other value is itself.
  llvm::Value* plain(llvm::Value* value, int depth = 0) const;

  /// A load that the guard makes.
  bool is_hoisted(llvm::Value* value);
  /// The original loop makes it in its first iteration, at a constant offset from a known pointer.
  bool is_sure(llvm::LoadInst* load);
  const Steady* steady(llvm::Value* value);
  /// It can be had just before `loop`, and stays the same throughout.
  bool is_invariant(llvm::Value* value, const llvm::Loop& loop);

  /// A phi of the loop's header that moves by the same step in each iteration.
  bool is_induction(llvm::Value* value, const llvm::Loop& loop);
  /// An integer or a pointer that is a linear function of the loop's inductions.
  bool is_counter(llvm::Value* value, const llvm::Loop& loop, int depth = 0);
  /// An integer that goes into an address, a size or the count of a loop.
  bool is_subscript(llvm::Value* value) const { return subscripts_.contains(value); }
  /// It can be an index expression without a bet on the size of mere data. Of a condition: all that
  /// it compares can.
  bool is_index(llvm::Value* value, int depth = 0);
  /// Whether each of two phis flows into the other, as those of one variable do.
  bool are_kin(llvm::PHINode* first, llvm::PHINode* second);

 private:
  void find_locals();
  void find_subscripts();
  void note_exit_test(llvm::Value* condition, const llvm::Loop& loop);
  void note_subscript(llvm::Value* value, int depth_outside = 0);
  bool is_fixed(llvm::Value* value);
  bool runs_in_each_iteration(const llvm::Instruction& instruction, const llvm::Loop& loop) const;
  bool precedes_all_stores(const llvm::Instruction& load) const;
  std::optional<Steady> find_steady(llvm::PHINode* phi);
  const std::set<llvm::Value*>& ancestors(llvm::PHINode* phi);

  llvm::Loop& root_;
  const Analyses& analyses_;
  const Lessons lessons_;
  std::set<llvm::Value*> locals_;
  std::set<llvm::Value*> subscripts_;
  std::map<llvm::Value*, bool> fixed_;
  std::map<std::pair<llvm::Value*, const llvm::Loop*>, bool> invariant_;
  std::map<llvm::Value*, std::optional<Steady>> steady_;
  std::map<llvm::Value*, std::set<llvm::Value*>> ancestors_;
};

}  // namespace levada::plugin
