#include <algorithm>

#include "analysis/effects.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "targets/gpu/plan/planner.hpp"

namespace levada::gpu {
namespace {

using namespace ir;
using sym::Facts;
using transform::Scatter;

NodePtr as_reduce(const Node& original, const Scatter& scatter) {
  std::vector<Accumulator> accumulators = scatter.accumulators;
  std::ranges::copy(scatter.targets, std::back_inserter(accumulators));
  return with_kind(original, Reduce{scatter.loop, std::move(accumulators), {}});
}

/// The inner loops that only add to the arrays of the outer one become parallel too.
NodePtr with_inner_scatters(const NodePtr& node, const Facts& facts, const Scatter& outer,
                            const Planner& planner) {
  if (!any_node(node, [](const Node& inner) { return inner.as<For>(); })) return node;
  const auto scatter = node->as<For>() ? planner.scatters.find(node, facts) : std::nullopt;
  const bool joins = scatter && std::ranges::all_of(scatter->targets, [&](const Accumulator& one) {
                       return std::ranges::count(outer.targets, one) > 0;
                     });
  return transform::map_children(joins ? as_reduce(*node, *scatter) : node, facts,
                                 [&](const NodePtr& child, const Facts& inside) {
                                   return with_inner_scatters(child, inside, outer, planner);
                                 });
}

/// `node` without its updates of what the scatter adds to.
NodePtr without_updates(const NodePtr& node, const std::vector<Accumulator>& updated) {
  const auto is_updated = [&](Container one) {
    return std::ranges::count(updated, one, &Accumulator::container) > 0;
  };
  if (node->as<Store>() && is_updated(node->as<Store>()->target.container))
    return with_kind(*node, Sequence{});
  NodePtr result =
      map_children(node, [&](const NodePtr& child) { return without_updates(child, updated); });
  if (!result->as<Reduce>()) return result;
  Reduce reduce = *result->as<Reduce>();
  std::erase_if(reduce.accumulators,
                [&](const Accumulator& one) { return is_updated(one.container); });
  return with_kind(*node, reduce);
}

}  // namespace

NodePtr plan_scatter(const NodePtr& loop, const Facts& facts, Planner& planner) {
  const std::optional<Scatter> scatter = planner.scatters.find(loop, facts);
  if (!scatter) return nullptr;
  const NodePtr whole = as_reduce(*loop, *scatter);
  const NodePtr kernel = as_kernel(with_inner_scatters(whole, facts, *scatter, planner), planner);
  if (!kernel) return nullptr;
  const auto remark = [&] {
    planner.settings.remark(*loop,
                            "the device's threads add to the arrays atomically, in no fixed order");
  };
  if (!scatter->replays) {
    remark();
    return kernel;
  }

  const transform::NodeMaker make(planner.names, *loop);
  std::vector<NodePtr> nodes;
  const Memlet fails = planner.variable(boolean(false), make, nodes);
  Loop checks = scatter->loop;
  checks.body = transform::without_failures(
      without_updates(checks.body, accumulators_of(*whole)),
      {make.block(Store{fails, boolean(true), Op::Or}), make(Continue{loop->id})}, planner.names);
  if (!checks.body ||
      !nodes.emplace_back(
          as_search(with_kind(*loop, Reduce{checks, {{fails.container, Op::Or}}, {}}), planner)))
    return nullptr;
  nodes.push_back(make(IfElse{!load(fails), make.sequence({kernel}), make.sequence({loop})}));
  remark();
  return make.sequence(std::move(nodes));
}

}  // namespace levada::gpu
