#pragma once

#include "ir/node.hpp"

namespace levada::transform {

/// `root` with `to` in the place of `from`, as an accumulator too.
ir::NodePtr with_container(const ir::NodePtr& root, ir::Container from, ir::Container to);

}  // namespace levada::transform
