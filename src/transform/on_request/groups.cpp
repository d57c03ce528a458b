#include "transform/on_request/groups.hpp"

#include <algorithm>

#include "ir/walk.hpp"
#include "transform/editing.hpp"
#include "transform/nests/iterations.hpp"

namespace levada::transform {

using namespace ir;

NodePtr in_groups(const NodePtr& node, std::int64_t size, const Join& join, Names& names) {
  const Loop& loop = *node->as_loop();
  const Symbol group = names.symbol();
  const Expr groups = sym::floor_div(sym::max(loop.end - loop.begin, 0), size);
  std::vector<NodePtr> copies;
  copies.reserve(size);
  for (std::int64_t member = 0; member < size; ++member)
    copies.push_back(
        iteration(loop.body, loop.index, loop.begin + size * Expr(group) + member, names));
  return NodeMaker(names, *node)
      .sequence({with_loop(node, {group, 0, groups, join(copies)}),
                 with_loop(node, {loop.index, loop.begin + size * groups, loop.end, loop.body})});
}

NodePtr concatenated(const std::vector<NodePtr>& sequences) {
  std::vector<NodePtr> nodes;
  for (const NodePtr& each : sequences)
    std::ranges::copy(nodes_of(each), std::back_inserter(nodes));
  return with_nodes(sequences.front(), std::move(nodes));
}

}  // namespace levada::transform
