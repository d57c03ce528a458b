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

struct Step {
  /// What does not depend on any array that the loop writes, and so can run many steps ahead.
  std::vector<ir::NodePtr> scalars;
  std::vector<Stage> stages;
};

/// Nothing if the stages share a variable with the scalars, or write one that outlives them.
/// `registers` are those of the whole function.
std::optional<Step> split_into_stages(const StepBuffers& buffers,
                                      const std::set<ir::Container>& registers);

}  // namespace levada::transform
