#include <algorithm>

#include "ir/walk.hpp"
#include "transform/editing.hpp"
#include "transform/passes.hpp"

namespace levada::transform {
namespace {

using namespace ir;

constexpr std::int64_t kMaxTrips = 4;
constexpr std::size_t kMaxUnrolledBlocks = 24;
// The same for a recipe.
constexpr std::int64_t kMostTripsAsked = 32;
constexpr std::size_t kMostBlocksAsked = 400;

std::vector<NodePtr> unrolled(const NodePtr& node, Names& names, const Settings& settings) {
  if (node->as<Sequence>()) {
    std::vector<NodePtr> nodes;
    for (const NodePtr& child : nodes_of(node))
      std::ranges::move(unrolled(child, names, settings), std::back_inserter(nodes));
    return {with_nodes(node, std::move(nodes))};
  }
  const NodePtr result = ir::map_children(
      node, [&](const NodePtr& child) { return unrolled(child, names, settings).front(); });
  const Loop* loop = result->as_loop();
  if (!loop) return {result};
  const std::int64_t trips = (loop->end - loop->begin).as_constant().value_or(0);
  const std::vector<NodePtr>& body = nodes_of(loop->body);
  const bool is_flat = std::ranges::all_of(
      body, [](const NodePtr& block) { return block->as<Let>() || block->as<Store>(); });
  if (!is_flat || trips < 1 || trips > kMostTripsAsked || body.size() * trips > kMostBlocksAsked)
    return {result};
  if (trips > kMaxTrips || body.size() * trips > kMaxUnrolledBlocks) {
    if (!settings.decide("write out loop", *result, false)) return {result};
    settings.remark(*result, "loop written out in full", Remark::Kind::Minor);
  }

  std::vector<NodePtr> nodes;
  for (std::int64_t trip = 0; trip < trips; ++trip) {
    std::ranges::move(instantiate(body, {{loop->index, loop->begin + trip}}, names),
                      std::back_inserter(nodes));
  }
  return nodes;
}

}  // namespace

NodePtr unroll_short_loops(const Function& function, Names& names, const Settings& settings) {
  return unrolled(function.body, names, settings).front();
}

}  // namespace levada::transform
