#pragma once

#include "ir/node.hpp"

namespace levada::transform {

/// `node` with a site for each of its loops and products, in the order of the text, counting from
/// `next`. Other nodes take that of the nearest such node around them. What has no source line is
/// left out.
ir::NodePtr number_sites(const ir::NodePtr& node, std::uint32_t& next);

}  // namespace levada::transform
