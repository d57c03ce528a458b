#pragma once

#include <vector>

#include "ir/program.hpp"
#include "transform/remarks.hpp"

namespace levada::driver {

/// What an optimized loop nest has over the code that clang makes of the original.
struct Gain {
  bool has_threads = false;
  bool is_reshaped = false;      ///< It is quicker on one thread too.
  bool has_costly_body = false;  ///< Its threads have much to do for each element.
  bool repeats = false;          ///< Their loop lies in another.
  bool has_scalar_loop = false;
};

/// With `may_alone_reorder`, clang must keep the order of the sums that the optimizer need not.
Gain gain_of(const ir::Program& lifted, const ir::Program& optimized,
             const std::vector<transform::Remark>& by_passes, bool may_alone_reorder);

/// For ranking nests, whose sizes are not known: each such loop is taken to be equally long.
double typical_work(const ir::NodePtr& node);

}  // namespace levada::driver
