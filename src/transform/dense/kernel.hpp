#pragma once

#include "transform/dense/update.hpp"
#include "transform/remarks.hpp"

namespace levada::transform::dense {

/// Finished code for `update`. The factors are packed
/// in blocks that fit the caches, and a tile of the target stays in vector registers through the
/// depth of a block. Each element gets its updates in the written order, and nothing is read or
/// written that the loops would not touch. `most_depth` bounds the depth, unless it is zero.
/// Recipes name it by `site`.
std::vector<ir::NodePtr> write_kernel(const Update& update, std::int64_t most_depth,
                                      const ir::Node& site, const Layouts& layouts,
                                      const sym::Facts& facts, ir::Names& names,
                                      const Settings& settings);

}  // namespace levada::transform::dense
