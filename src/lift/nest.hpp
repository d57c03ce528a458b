#pragma once

#include <optional>
#include <vector>

#include "lift/arrays.hpp"

namespace levada::lift {

/// As `levada_operand` of runtime/native/abi.h, in terms of inputs.
struct Operand {
  BaseId base;  ///< A fixed one.
  Expr origin;
  int element_bytes;
  std::vector<Axis> axes;
  bool is_written;
  bool is_movable;
  ir::DType dtype = ir::DType::UInt8;
  bool is_open = false;  ///< As in `Array`.
};

/// A program, and what its guard calls it with.
struct Task {
  ir::Program program;
  std::vector<Operand> operands;
  std::vector<Symbol> scalars;
};

/// It may run once the inputs are in their ranges, and all the sketch's bets and requirements hold.
struct Nest {
  Task task;
  std::optional<Task> survey;
  std::vector<Symbol> surveyed;  ///< The inputs that the survey returns.
  /// What the nest writes, as far as that is known before the survey, which must not read it.
  std::vector<Operand> spared;
  ir::Value work;  ///< As `analysis::work_of`, over the other inputs.
};

/// Tidies the sketch, and finds its arrays. With `may_move`, a packed copy may stand in for any of
/// them, as a device needs. Throws `Unliftable`.
Nest nest_from(Sketch& sketch, bool may_move);

}  // namespace levada::lift
