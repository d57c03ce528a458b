#pragma once

#include <vector>

#include "ir/program.hpp"
#include "transform/remarks.hpp"

namespace levada::driver {

/// What an optimized loop nest has over the code that clang makes of the original.
struct Gain {
  bool has_threads = false;
  bool is_reshaped = false;  ///< It is quicker on one thread too.
  /// Its threads have much to do for each element that they touch, or go over them many times.
  bool has_long_work = false;
  bool has_scalar_loop = false;
};

/// With `may_alone_reorder`, clang must keep the order of the sums that the optimizer need not.
Gain gain_of(const ir::Program& optimized, const std::vector<transform::Remark>& by_passes,
             bool may_alone_reorder);

}  // namespace levada::driver
