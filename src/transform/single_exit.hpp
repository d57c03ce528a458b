#pragma once

#include <vector>

#include "ir/program.hpp"

namespace levada::transform {

/// A loop whose failures and jumps to outer places first come to its own end, so that code can be
/// put between the two. Those inside a parallel loop stay as they are.
struct SingleExit {
  std::vector<ir::NodePtr> before;
  ir::NodePtr loop;
  std::vector<ir::NodePtr> after;  ///< They go on from the loop's end.
};
SingleExit with_single_exit(const ir::NodePtr& loop, ir::Names& names);

}  // namespace levada::transform
