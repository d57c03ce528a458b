#include <fmt/core.h>

#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"
#include "transform/nests/ranges.hpp"
#include "transform/on_request/groups.hpp"
#include "transform/on_request/on_request.hpp"
#include "transform/recipes/catalog.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using sym::Facts;

constexpr int kMostNodes = 60;
constexpr std::int64_t kUsualFactor = 4;

bool can_unroll(const Node& node, const Facts& facts) {
  const auto* loop = node.as<For>();
  if (!loop || has_few_trips(*loop) || !facts.fits(loop->begin) || !facts.fits(loop->end))
    return false;
  int size = 0;
  return !any_node(loop->body, [&](const Node& inner) {
    const auto* made = inner.as<Allocate>();
    const bool is_variable =
        made && made->placement == Placement::Register && made->container.dtype != DType::Reference;
    return ++size > kMostNodes ||
           !(is_variable || inner.as<Let>() || inner.as<Store>() || inner.as<Check>() ||
             inner.as<IfElse>() || inner.as<Sequence>());
  });
}

}  // namespace

NodePtr unroll_loops(const Function& function, Names& names, const Settings& settings) {
  if (!settings.advisor) return function.body;
  const Rewrite visit = [&](const NodePtr& node, const Facts& facts) {
    if (!any_node(node, [](const Node& inner) { return inner.as<For>(); })) return node;
    if (!can_unroll(*node, facts) || !settings.decide("unroll", *node, false))
      return map_children(node, facts, visit);
    const std::int64_t factor = settings.choose(knob("unroll", "factor"), *node, kUsualFactor);
    settings.remark(*node, fmt::format("loop unrolled {} times", factor));
    return in_groups(node, factor, concatenated, names);
  };
  return visit(function.body, entry_facts(function));
}

}  // namespace levada::transform
