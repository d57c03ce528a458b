#pragma once

#include <optional>

#include "transform/time_tiling/skew.hpp"

namespace levada::transform {

/// A time loop, with all that is known of it.
struct TimeLoop {
  ir::NodePtr node;
  StepBuffers buffers;
  Step step;
  Skew rows;
  std::optional<Skew> columns;
};

/// The loops over blocks of steps, phases, stripes, bands of columns, fronts and steps.
ir::NodePtr write_tiles(const TimeLoop& loop, ir::Names& names);

}  // namespace levada::transform
