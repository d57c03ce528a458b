#include "targets/gpu/survey.hpp"

#include <algorithm>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "transform/nests/ranges.hpp"

namespace levada::gpu {

using namespace ir;

bool is_kernel(const Node& node) {
  if (const auto* product = node.as<Product>())
    return product->implementation == ProductImplementation::Device;
  return node.schedule() && node.schedule()->spread != Spread::None;
}

bool is_wide(const Node& node) {
  return node.schedule() && !transform::has_few_trips(*node.as_loop());
}

std::map<Container, Usage> outer_usage(const NodePtr& root) {
  std::multimap<Container, Container> sources;
  std::set<Container> inner;
  std::vector<std::pair<Container, bool>> pending;  // and whether it is a write
  for_each_node(root, [&](const NodePtr& node) {
    if (const auto definition = definition_in(*node)) inner.insert(definition->container);
    if (const auto* alias = node->as<Alias>())
      sources.emplace(alias->container, alias->source.container);
    if (const auto* open = node->as<Open>()) {
      sources.emplace(open->container, open->reference.container);
    } else if (const auto* point = node->as<Point>()) {
      sources.emplace(point->reference.container, point->target.container);
    } else {
      analysis::for_each_access(*node, [&](const analysis::Access& access) {
        pending.emplace_back(access.container, access.writes);
        if (access.combine) pending.emplace_back(access.container, false);
      });
    }
  });
  std::map<Container, Usage> usage;
  while (!pending.empty()) {
    const auto [container, writes] = pending.back();
    pending.pop_back();
    if (std::exchange(writes ? usage[container].writes : usage[container].reads, true)) continue;
    for (auto [at, end] = sources.equal_range(container); at != end; ++at)
      pending.emplace_back(at->second, writes);
  }
  std::erase_if(usage, [&](const auto& entry) {
    return inner.contains(entry.first) || entry.first == analysis::kListedArrays;
  });
  return usage;
}

bool favors_teams(const Loop& loop, const transform::Layouts& layouts) {
  const transform::Motion motion(loop, layouts);
  const std::set<Container> own = analysis::effects_of(loop.body).defined;
  int balance = 0;
  for_each_node(loop.body, [&](const NodePtr& node) {
    if (!is_wide(*node)) return;
    for (const transform::ArrayAccess& access : transform::array_accesses({node})) {
      const transform::Pace pace = own.contains(access.element.container)
                                       ? transform::Pace::Far
                                       : motion.pace(access.element);
      balance += pace == transform::Pace::Far ? 1 : pace == transform::Pace::Still ? 0 : -1;
    }
  });
  return balance > 0;
}

}  // namespace levada::gpu
