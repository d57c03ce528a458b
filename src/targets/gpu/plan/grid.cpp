#include <algorithm>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "targets/gpu/plan/planner.hpp"

namespace levada::gpu {
namespace {

using namespace ir;

constexpr std::size_t kGridAxes = 3;

/// The parallel loop that ends `body`, if each thread in it can repeat what comes before.
NodePtr last_loop(const NodePtr& body, const analysis::Effects& whole,
                  const std::set<Container>& own, const Planner& planner) {
  const std::vector<NodePtr>& nodes = nodes_of(body);
  if (nodes.empty()) return nullptr;
  const auto is_stable = [&](Container read) {
    return own.contains(read) || std::ranges::none_of(whole.writes, [&](Container written) {
             return planner.may_overlap(read, written);
           });
  };
  const auto is_repeatable = [&](const NodePtr& node) {
    const analysis::Effects effects = analysis::effects_of(node);
    return !effects.has_loop && std::ranges::includes(own, effects.writes) &&
           std::ranges::all_of(effects.reads, is_stable) && !any_node(node, [](const Node& inner) {
             return inner.as<Allocate>() && inner.as<Allocate>()->placement != Placement::Register;
           });
  };
  if (!std::all_of(nodes.begin(), nodes.end() - 1, is_repeatable)) return nullptr;
  const NodePtr& last = nodes.back();
  if (last->schedule()) return last;
  if (last->as<Sequence>()) return last_loop(last, whole, own, planner);
  const auto* branch = last->as<IfElse>();
  if (!branch || !nodes_of(branch->otherwise).empty()) return nullptr;
  const NodePtr test =
      with_kind(*last, IfElse{branch->condition, branch->otherwise, branch->otherwise});
  return is_repeatable(test) ? last_loop(branch->then, whole, own, planner) : nullptr;
}

/// One loop for two, if only `Let`s lie between them and the inner range is always the same.
NodePtr merged(const NodePtr& outer_node, const NodePtr& inner_node, Planner& planner) {
  const Loop& outer = *outer_node->as_loop();
  const Loop& inner = *inner_node->as_loop();
  const std::vector<NodePtr>& between = nodes_of(outer.body);
  const Bounds bounds(outer_node);
  if (between.back() != inner_node || bounds.varies(inner.begin) || bounds.varies(inner.end) ||
      !std::all_of(between.begin(), between.end() - 1,
                   [](const NodePtr& node) { return node->as<Let>(); }) ||
      transform::can_end_early(inner.body))
    return nullptr;
  const transform::NodeMaker make(planner.names, *outer_node);
  const Symbol position = planner.names.symbol();
  const Expr width = sym::max(inner.end - inner.begin, 0);
  const Expr row = floor_div(position, width);
  std::vector<NodePtr> body = {
      make.block(Let{outer.index, index(outer.begin + row)}),
      make.block(Let{inner.index, index(inner.begin + position - row * width)})};
  body.insert(body.end(), between.begin(), between.end() - 1);
  std::ranges::copy(nodes_of(inner.body), std::back_inserter(body));
  return with_loop(outer_node, {position, 0, sym::max(outer.end - outer.begin, 0) * width,
                                make.sequence(std::move(body))});
}

/// The innermost wide loops go to teams.
NodePtr with_teams(const NodePtr& node) {
  if (is_wide(*node) && !any_node(node->as_loop()->body, is_wide))
    return with_schedule(node, {.threaded_work = {}, .spread = Spread::Team});
  return map_children(node, with_teams);
}

NodePtr spread(NodePtr nest, bool searches, Planner& planner) {
  if (obstacle_to_kernel(nest, planner)) return nullptr;
  std::vector<NodePtr> levels = grid_levels(nest, planner);
  while (levels.size() > kGridAxes) {
    const NodePtr shorter = merged(levels[0], levels[1], planner);
    if (!shorter) break;
    levels = grid_levels(nest = shorter, planner);
  }
  levels.resize(std::min(levels.size(), kGridAxes));

  NodePtr result;
  for (std::size_t axis = 0; axis < levels.size(); ++axis) {
    const NodePtr& level = levels[levels.size() - 1 - axis];
    const NodePtr filled = axis > 0   ? replaced(level, levels[levels.size() - axis], result)
                           : searches ? level
                                      : map_children(level, with_teams);
    const auto along = static_cast<Spread>(static_cast<std::size_t>(Spread::GridX) + axis);
    result = with_schedule(
        filled, {.threaded_work = {}, .spread = along, .searches = searches && level == nest});
  }
  return result;
}

}  // namespace

std::vector<NodePtr> grid_levels(const NodePtr& nest, const Planner& planner) {
  const analysis::Effects whole = analysis::effects_of(nest);
  const std::set<Container> own = transform::registers_in(nest);
  const std::vector<Accumulator> accumulators = accumulators_of(*nest);
  const auto is_the_grids = [&](const Accumulator& one) {
    return std::ranges::count(accumulators, one) > 0;
  };
  const Bounds bounds(nest);
  std::vector<NodePtr> levels = {nest};
  while (const NodePtr next = last_loop(levels.back()->as_loop()->body, whole, own, planner)) {
    const Loop& loop = *next->as_loop();
    // A failure is reported with the number of its iteration, which takes a box.
    const bool has_known_range = whole.may_fail ? !bounds.varies(loop.end - loop.begin)
                                                : bounds.most(loop.end - loop.begin).has_value();
    if (!has_known_range || !std::ranges::all_of(accumulators_of(*next), is_the_grids)) break;
    levels.push_back(next);
  }
  while (levels.size() > 1 && !is_wide(*levels.back())) levels.pop_back();
  return levels;
}

NodePtr as_kernel(const NodePtr& nest, Planner& planner) { return spread(nest, false, planner); }

NodePtr as_search(const NodePtr& nest, Planner& planner) { return spread(nest, true, planner); }

}  // namespace levada::gpu
