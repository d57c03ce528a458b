#pragma once

#include <map>
#include <memory>
#include <vector>

#include "lift/nest.hpp"

namespace llvm {
class AAResults;
class BasicBlock;
class DILocation;
class DominatorTree;
class LoadInst;
class Loop;
class LoopInfo;
class TargetLibraryInfo;
class Type;
class Value;
}  // namespace llvm

namespace levada::plugin {

struct Analyses {
  llvm::LoopInfo& loops;
  llvm::DominatorTree& dominators;
  llvm::TargetLibraryInfo& library;
  llvm::AAResults& aliases;
};

struct Edge {
  llvm::BasicBlock* from;
  llvm::BasicBlock* to;
  auto operator<=>(const Edge&) const = default;
};

/// How the guard comes by an input or a fixed pointer.
struct Source {
  enum class Kind : std::uint8_t {
    Given,     ///< `value`, which is defined before the loop.
    Read,      ///< The reading with the number `first`.
    Number,    ///< The base `first`, as an integer.
    Distance,  ///< From the base `second` to the base `first`.
    Routine,   ///< A function that makes the call `value`, and returns part `first` of its result.
  };
  Kind kind;
  llvm::Value* value = nullptr;
  std::size_t first = 0;
  std::size_t second = 0;
  auto operator<=>(const Source&) const = default;
};

/// A load that the guard makes for the nest, which must not change those bytes.
struct Reading {
  lift::BaseId base;
  ir::Expr offset;
  llvm::Type* type;
  /// If the original loop would make it too, whatever the bets come to: its load.
  llvm::LoadInst* sure = nullptr;
  /// Values that were loaded from there earlier, and that it stands for.
  std::vector<llvm::Value*> equals = {};
};

/// A loop nest as a program, with all that its guard needs.
struct Lifted {
  const llvm::Loop* loop = nullptr;
  llvm::BasicBlock* preheader = nullptr;
  ir::Location location;
  lift::Sketch sketch;
  std::optional<lift::Nest> nest;

  std::map<ir::Symbol, Source> inputs;
  std::map<lift::BaseId, Source> bases;
  std::vector<Reading> readings;

  /// One for each form of `Return`. That has an operand for each phi of `to` whose value comes from
  /// within the loop, and then the error number if the sketch has one.
  struct Exit {
    Edge edge;
    std::vector<bool> is_returned;
  };
  std::vector<Exit> exits;

  bool reorder = false;
  bool exact_math = true;
  bool contracts = false;
  /// For remarks, by file and line.
  std::map<std::pair<std::string, std::uint32_t>, const llvm::DILocation*> places;
};

struct Liberties {
  bool reorder;   ///< Whatever the loop's own flags say.
  bool may_move;  ///< As in `lift::nest_from`.
};

/// The loop must be in simplified and loop-closed form. Throws `lift::Unliftable`.
std::unique_ptr<Lifted> lift_nest(llvm::Loop& loop, const Analyses& analyses, Liberties liberties);

/// Why the loop is surely not to be lifted, if a glance at its instructions shows that.
std::optional<std::string> obstacle_in(llvm::Loop& loop, const llvm::TargetLibraryInfo& library);

bool is_in_library(const llvm::DILocation& place);
/// The place in the user's own code that an instruction of the C++ library was inlined at.
const llvm::DILocation* users_place(const llvm::DILocation* place);

}  // namespace levada::plugin
