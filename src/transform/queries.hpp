#pragma once

#include <algorithm>

#include "ir/node.hpp"

// Small questions that several passes ask about one node.
namespace levada::transform {

/// Whether `node` itself, its children aside, reads `container` or combines into it.
bool reads(const ir::Node& node, ir::Container container);

/// Whether the set `second` has an item of `first`.
bool intersect(const auto& first, const auto& second) {
  return std::ranges::any_of(first, [&](const auto& item) { return second.contains(item); });
}

}  // namespace levada::transform
