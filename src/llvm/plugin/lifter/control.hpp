#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "llvm/plugin/lifter/context.hpp"

// From basic blocks and phis to a tree of loops and branches.
namespace levada::plugin {

/// What a phi gets along one edge. A number has one part, and a pointer has its offsets. A value
/// that the guard already has, on an edge out of the nest, has none.
struct Carried {
  std::vector<ir::Value> parts;
  std::optional<lift::BaseId> base = std::nullopt;
};

/// One for each of `phis_of` a block.
using Arrival = std::vector<Carried>;

/// One of the ways on from a block or a loop. Their conditions exclude each other.
struct Way {
  ir::Value condition;
  Edge edge;
  std::function<Arrival()> arrive;
};

/// A way out of a loop other than its normal end. Some of its parts are loads of registers.
struct Escape {
  Edge edge;
  Arrival arrival;
};

struct OpenLoop {
  llvm::Loop* loop;
  ir::NodeId id;
  std::uint32_t first_name;
  ir::Memlet outcome;  ///< The number of the escape that was taken, from 1.
  std::vector<Escape> escapes = {};
  std::vector<ir::Memlet> registers = {};  ///< For the escapes.
  /// The registers of its phis, which others of the same variable may use in between.
  std::vector<std::pair<llvm::PHINode*, ir::Memlet>> homes = {};
};

struct Control {
  Context& context;
  std::size_t instructions_left;  ///< Blocks that two arms share are written in both.
  std::deque<OpenLoop> loops = {};
  std::map<std::pair<llvm::BasicBlock*, const llvm::Loop*>, llvm::BasicBlock*> joins = {};
};

// phis.cpp

/// Those that stand for nothing else.
std::vector<llvm::PHINode*> phis_of(Context& context, llvm::BasicBlock* block);
/// Whether its parts are index expressions.
bool has_indices(Context& context, llvm::PHINode* phi);
Carried carried(Context& context, llvm::Value* value, llvm::PHINode* phi);
Arrival arrival_by(Context& context, Edge edge);
Address address_in(const Carried& pointer);
/// Reads the parts that are loads.
void read_back(Context& context, Carried& given);
void bind(Context& context, llvm::PHINode* phi, const Carried& given);
/// The register of the same variable in a loop further out, unless that is `taken`.
std::optional<ir::Memlet> home_of_kin(Control& control, llvm::PHINode* phi,
                                      const std::vector<ir::Memlet>& taken);

/// One side of a branch, written up to where the two meet.
struct Arm {
  lift::Frame frame;
  Edge edge;
  Arrival arrival;
};
/// Writes the branch, and gives what the phis of `join` get from it.
Arrival merge(Control& control, const ir::Value& condition, Arm first, Arm second,
              llvm::BasicBlock* join);

// joins.cpp

/// The first block of `loop` that all paths from `block` to the latch pass. The header of an inner
/// loop stands for all of that.
llvm::BasicBlock* join_after(Control& control, llvm::BasicBlock* block, const llvm::Loop& loop);

// control.cpp

/// Writes the innermost open loop's blocks, up to the latch's branch.
void lift_body(Control& control);
std::vector<Way> ways_from(Context& context, llvm::BasicBlock* block);
/// Writes a branch for each of the ways that leads out of the innermost open loop.
void leave_by_any(Control& control, const std::vector<Way>& ways);

// counts.cpp

struct Count {
  Expr trips;
  /// Whether the latch has no other test. Else the loop ends by an escape, in the last trip if not
  /// before.
  bool is_plain;
  llvm::PHINode* counter = nullptr;
};

/// The value of an induction is `start + step * trip`.
struct Induction {
  llvm::PHINode* phi;
  Carried start;
  ir::Value step;
  bool never_wraps;
};
std::vector<Induction> inductions_of(Context& context, llvm::Loop& loop);
std::optional<Count> count_of(Context& context, llvm::Loop& loop,
                              const std::vector<Induction>& inductions);

// loops.cpp

/// Writes a loop, and gives the ways on from its end.
std::vector<Way> lift_loop(Control& control, llvm::Loop& loop);

}  // namespace levada::plugin
