#pragma once

#include "runtime/device/gpu.hpp"
#include "sparse/device/schedule.hpp"

namespace levada::sparse::device {

/// A matrix on a device.
///
/// Blocks are stored column-major. So a block row is one dense panel, and a kernel can walk its
/// columns, the *strips*, without regard to where blocks end. A *task* is a panel that is not
/// empty, or a piece of a long one. Each piece leaves a *part*, which a second kernel adds up.
struct Panels {
  using Memory = runtime::device::Pool::Memory;

  Panels(runtime::device::Gpu& gpu, const Blocks& matrix);
  void upload_values(runtime::device::Gpu& gpu, const Blocks& matrix) const;

  Pattern pattern;
  long parts = 0;
  long listed_rows = 0;

  Memory starts;   ///< Each task's first strip, and then the end of the last.
  Memory targets;  ///< Its block row, or the complement of its part. Null if no row is listed.
  Memory x_rows;   ///< For each block, the row of X that its first strip meets.
  Memory values;
  /// For each block row that is empty or split, three longs: that row, and the range of its parts.
  Memory listed;
};

}  // namespace levada::sparse::device
