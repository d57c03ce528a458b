#include <algorithm>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "targets/gpu/plan/planner.hpp"

namespace levada::gpu {
namespace {

using namespace ir;

/// How many sums fill a large device, and the fewest terms that are worth a part.
struct Appetite {
  std::int64_t sums;
  std::int64_t terms;
};
constexpr Appetite kForThreads{1 << 17, 64};
constexpr Appetite kForTeams{1 << 10, 4096};
constexpr std::int64_t kFewestParts = 4;

/// The one loop in `body`, if it is a `Reduce` that runs at most once.
NodePtr only_sum(const NodePtr& body) {
  std::vector<NodePtr> loops;
  const std::function<void(const NodePtr&)> visit = [&](const NodePtr& node) {
    node->as_loop() || node->as<While>() ? loops.push_back(node) : for_each_child(*node, visit);
  };
  visit(body);
  return loops.size() == 1 && loops[0]->as<Reduce>() && is_wide(*loops[0]) ? loops[0] : nullptr;
}

/// What runs of `node` up to `sum`, with `ending` in the place of that. Null if `sum` is not in it.
NodePtr up_to(const NodePtr& node, const NodePtr& sum, const NodePtr& ending) {
  if (node == sum) return ending;
  if (const auto* branch = node->as<IfElse>()) {
    const NodePtr then = up_to(branch->then, sum, ending);
    const NodePtr otherwise = up_to(branch->otherwise, sum, ending);
    const NodePtr nothing = with_nodes(then ? branch->otherwise : branch->then, {});
    return then || otherwise ? with_kind(*node, IfElse{branch->condition, then ? then : nothing,
                                                       otherwise ? otherwise : nothing})
                             : nullptr;
  }
  if (!node->as<Sequence>()) return nullptr;
  std::vector<NodePtr> nodes;
  for (const NodePtr& child : nodes_of(node)) {
    const NodePtr cut = up_to(child, sum, ending);
    nodes.push_back(cut ? cut : child);
    if (cut) return with_nodes(node, std::move(nodes));
  }
  return nullptr;
}

}  // namespace

NodePtr with_split_sums(const NodePtr& nest, const NodePtr& plain, Planner& planner) {
  const std::vector<NodePtr> levels = grid_levels(nest, planner);
  const Loop& innermost = *levels.back()->as_loop();
  const NodePtr sum = nest->as<Map>() ? only_sum(innermost.body) : nullptr;
  if (!sum || analysis::effects_of(nest).may_fail) return nullptr;
  const Reduce& reduce = *sum->as<Reduce>();
  const Bounds bounds(nest);
  Expr sums = 1;
  Expr position = 0;
  for (const NodePtr& level : levels) {
    const Loop& loop = *level->as_loop();
    if (bounds.varies(loop.end - loop.begin)) return nullptr;
    sums = sums * sym::max(loop.end - loop.begin, 0);
    position = position * (loop.end - loop.begin) + loop.index - loop.begin;
  }
  const Expr terms = reduce.end - reduce.begin;
  const Appetite appetite = favors_teams(innermost, planner.layouts) ? kForTeams : kForThreads;
  if (bounds.varies(terms) ||
      terms.as_constant().value_or(INT64_MAX) < kFewestParts * appetite.terms)
    return nullptr;

  const transform::NodeMaker make(planner.names, *nest);
  const Symbol parts = planner.names.symbol();
  const Symbol length = planner.names.symbol();
  const Symbol part = planner.names.symbol();
  const Symbol term = planner.names.symbol();
  std::vector<NodePtr> split = {
      make.block(Let{length, index(floor_div(terms + parts - 1, parts))})};
  std::vector<NodePtr> first;
  std::vector<NodePtr> kept;
  std::vector<NodePtr> second;
  for (const auto& [container, combiner] : reduce.accumulators) {
    const Memlet variable{container, {}};
    const Memlet partial{planner.names.container(container.dtype), {part, position}};
    const Layout layout = dense_layout({parts, sums});
    planner.layouts.emplace(partial.container, layout);
    split.push_back(make.block(Allocate{partial.container, layout}));
    first.push_back(make.block(Store{variable, identity(combiner, container.dtype), std::nullopt}));
    kept.push_back(make.block(Store{partial, load(variable), std::nullopt}));
    second.push_back(make.block(Store{variable, load(partial), combiner}));
  }
  const Expr start = Expr(part) * length;
  first.push_back(
      with_loop(sum, {term, 0, sym::min(length, terms - start),
                      substitute(reduce.body, {{reduce.index, reduce.begin + start + term}})}));
  std::ranges::copy(kept, std::back_inserter(first));

  // Each part repeats what comes before the sum, so that must have no effect.
  const auto usage = outer_usage(up_to(innermost.body, sum, sum));
  if (std::ranges::any_of(usage, [](const auto& entry) { return entry.second.writes; }))
    return nullptr;
  const NodePtr one_part =
      replaced(nest, innermost.body, up_to(innermost.body, sum, make.sequence(first)));
  const NodePtr total = replaced(
      nest, sum, make(Reduce{{part, 0, parts, make.sequence(second)}, reduce.accumulators, {}}));
  for (const NodePtr& loop : {make(Map{{part, 0, parts, make.sequence({one_part})}, {}}), total}) {
    if (!split.emplace_back(as_kernel(loop, planner))) return nullptr;
  }
  if (!planner.settings.decide("split sums", *nest)) return nullptr;
  const Value wanted =
      index(sym::min(floor_div(appetite.sums, sums), floor_div(terms, appetite.terms)));
  return make.sequence({make.block(Let{parts, wanted}),
                        make(IfElse{less(parts, kFewestParts), make.sequence({plain}),
                                    make.sequence(std::move(split))})});
}

}  // namespace levada::gpu
