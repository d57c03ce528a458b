#pragma once

#include <map>
#include <optional>
#include <vector>

#include "symbolic/facts.hpp"
#include "transform/time_tiling/stages.hpp"
#include "transform/time_tiling/step_buffers.hpp"

namespace levada::transform {

/// How far from both ends of a stretch of rows some work must stay, if all that it depends on is to
/// lie within the stretch.
struct Margins {
  std::int64_t low = 0;
  std::int64_t high = 0;
  std::int64_t both() const { return low + high; }
};

/// Where a stage lies on the axis of rows.
struct Placing {
  /// The map whose iteration `i` is row `slope * i + row`. If null, the whole stage is at `row`.
  ir::NodePtr map;
  std::int64_t slope = 1;
  ir::Expr row;
  Margins margins = {};  ///< In the first step.
};

/// The stages of a time step, laid along a ring of rows. On a ring, periodic boundaries are as near
/// as any other neighbors.
struct Skew {
  ir::Expr rows;
  ir::Expr row_bytes;  ///< Over all the arrays that have rows.
  std::vector<Placing> placings;
  Margins widest;  ///< Of any stage in the first step.
  Margins growth;  ///< With each further step.
  /// The size of an element, if the rows are single elements and so run in vectors. Else 0.
  int element_bytes = 0;
};

/// Nothing unless each stage touches only rows near its own, of the arrays that the loop writes.
/// `facts` hold in the loop's body, and `varying` are the symbols that change from step to step.
/// Given the skew of the rows as `outer`, this finds that of the columns, and calls them rows.
std::optional<Skew> find_skew(const std::vector<Stage>& stages, const StepBuffers& buffers,
                              const std::map<ir::Container, ir::Layout>& layouts,
                              const std::set<ir::Symbol>& varying, const sym::Facts& facts,
                              const Skew* outer = nullptr);

}  // namespace levada::transform
