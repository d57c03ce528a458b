#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "ir/node.hpp"

// Small questions that several passes ask about one node or value.
namespace levada::transform {

/// Whether `node` is a `Map` or a `Reduce`.
bool is_parallel(const ir::Node& node);

/// None unless `node` is a `Reduce`.
std::vector<ir::Accumulator> accumulators_of(const ir::Node& node);

/// Whether `node` itself, its children aside, reads `container` or combines into it.
bool reads(const ir::Node& node, ir::Container container);

/// The symbol of any type that `value` is just a use of.
std::optional<ir::Symbol> as_symbol(const ir::Value& value);

/// Whether the set `second` has an item of `first`.
bool intersect(const auto& first, const auto& second) {
  return std::ranges::any_of(first, [&](const auto& item) { return second.contains(item); });
}

}  // namespace levada::transform
