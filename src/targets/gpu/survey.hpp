#pragma once

#include <map>
#include <set>
#include <vector>

#include "analysis/bounds.hpp"
#include "ir/node.hpp"
#include "transform/nests/strides.hpp"

// Questions about code for a device, which both the passes and the printer ask.
namespace levada::gpu {

using analysis::Bounds;

bool is_kernel(const ir::Node& node);
/// A `Map` or a `Reduce` with more iterations than are written out.
bool is_wide(const ir::Node& node);

struct Usage {
  bool reads = false;
  bool writes = false;
};
/// The containers from outside `root` whose data it uses, by whatever name. For a `Reference`, that
/// is the data of the arrays that it leads to.
std::map<ir::Container, Usage> outer_usage(const ir::NodePtr& root);

/// Whether neighboring iterations of `loop` are mostly far apart in memory, so that neighboring
/// threads had better share one of them.
bool favors_teams(const ir::Loop& loop, const transform::Layouts& layouts);

}  // namespace levada::gpu
