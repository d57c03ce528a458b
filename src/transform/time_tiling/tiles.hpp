#pragma once

#include <optional>

#include "transform/time_tiling/skew.hpp"

namespace levada::transform {

/// A time loop, with all that is known of it.
struct TimeLoop {
  ir::NodePtr node;
  StepBuffers buffers;
  TimeStep step;
  Skew rows;
  std::optional<Skew> columns;
};

/// What a recipe asks for. A zero leaves the size to be worked out from the caches.
struct TileSizes {
  std::int64_t depth = 0;        ///< The steps in a block.
  std::int64_t front_bytes = 0;  ///< In the rows that a front advances at a time.
  std::int64_t band = 0;         ///< The columns in a band.
};

/// The loops over blocks of steps, phases, stripes, bands of columns, fronts and steps.
ir::NodePtr write_tiles(const TimeLoop& loop, const TileSizes& asked, ir::Names& names);

}  // namespace levada::transform
