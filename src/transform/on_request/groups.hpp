#pragma once

#include <functional>
#include <vector>

#include "ir/program.hpp"

namespace levada::transform {

/// Makes one body of those of several iterations, which come in order and share no name.
using Join = std::function<ir::NodePtr(const std::vector<ir::NodePtr>&)>;

/// A loop over groups of `size` iterations of `node`, and then one over those that are left.
ir::NodePtr in_groups(const ir::NodePtr& node, std::int64_t size, const Join& join,
                      ir::Names& names);

/// The statements of each sequence, after those of the one before.
ir::NodePtr concatenated(const std::vector<ir::NodePtr>& sequences);

}  // namespace levada::transform
