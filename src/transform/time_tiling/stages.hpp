#pragma once

#include <optional>
#include <set>
#include <vector>

#include "transform/time_tiling/step_buffers.hpp"

namespace levada::transform {

/// A part of a time step that works on arrays, and defines nothing that another part uses.
struct Stage {
  std::vector<ir::NodePtr> nodes;
  ir::Value guard;  ///< It runs only where this holds.
};

struct Scalar {
  ir::NodePtr node;
  /// If it may leave the loop: how many stages of the step have run by then.
  std::optional<std::int64_t> leaves_after = std::nullopt;
};

struct TimeStep {
  /// What does not depend on any array that the loop writes, and so can run many steps ahead.
  std::vector<Scalar> scalars;
  std::vector<Stage> stages;
};

/// Nothing if a stage jumps, shares a variable with the scalars, or writes one that outlives it.
/// `registers` are those of the whole function.
std::optional<TimeStep> split_into_stages(const StepBuffers& buffers,
                                          const std::set<ir::Container>& registers,
                                          ir::Names& names);

}  // namespace levada::transform
