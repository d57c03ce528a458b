#include <algorithm>

#include "analysis/aliasing.hpp"
#include "analysis/cost.hpp"
#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"
#include "transform/matrix_vector/matrix_vector.hpp"
#include "transform/matrix_vector/sums.hpp"
#include "transform/nests/ranges.hpp"
#include "transform/recipes/catalog.hpp"

namespace levada::transform {
namespace {

using namespace ir;

/// A dearer update is bound by its arithmetic, and not by its target.
constexpr int kMostCost = 12;

/// The one store of a `For` around a `Map`, if each run of the map updates the same elements.
const Store* repeated_update(const Loop& loop, const analysis::Aliasing& aliasing) {
  const std::vector<NodePtr>& body = nodes_of(loop.body);
  const Map* map = body.size() == 1 ? body.front()->as<Map>() : nullptr;
  if (!map || nodes_of(map->body).empty() || map->begin.uses(loop.index) ||
      map->end.uses(loop.index) || is_surely_short(loop) || is_surely_short(*map))
    return nullptr;
  const std::vector<NodePtr>& blocks = nodes_of(map->body);
  const Store* store = blocks.back()->as<Store>();
  if (!store || !std::all_of(blocks.begin(), blocks.end() - 1,
                             [](const NodePtr& block) { return block->as<Let>(); }))
    return nullptr;
  std::set<Symbol> varying = analysis::symbols_defined_in(map->body);
  varying.insert(loop.index);
  bool is_apart = !uses_any(store->target, varying);
  bool reads_target = false;
  for (const Memlet& read : loads_in(map->body)) {
    reads_target |= read == store->target;
    is_apart &=
        read == store->target || !aliasing.may_overlap(read.container, store->target.container);
  }
  const int cost = analysis::cost_of(map->body);
  const bool is_update = store->combine ? blocks.size() == 1 && !reads_target
                                        : reads_target && cost <= kMostCost &&
                                              store->target.container.dtype != DType::Float16;
  return is_apart && is_update ? store : nullptr;
}

NodePtr jammed(const NodePtr& node, const Store& store, std::int64_t rows, Names& names) {
  const NodeMaker make(names, *node);
  const Loop& loop = *node->as_loop();
  const NodePtr& map = nodes_of(loop.body).front();
  const Expr groups = sym::floor_div(sym::max(loop.end - loop.begin, 0), rows);
  const Symbol group = names.symbol();

  const Memlet partial{names.container(store.target.container.dtype), {}};
  std::vector<NodePtr> blocks{make.block(Allocate{partial.container, {}, Placement::Register}),
                              make.block(Store{partial, load(store.target), std::nullopt})};
  const auto in_partial = [&](const Memlet& each) { return each == store.target ? partial : each; };
  const NodePtr update = rewrite_tree(map->as_loop()->body, {.memlet = in_partial});
  for (std::int64_t row = 0; row < rows; ++row) {
    const Expr place = loop.begin + rows * Expr(group) + row;
    std::ranges::move(instantiate(nodes_of(update), {{loop.index, place}}, names),
                      std::back_inserter(blocks));
  }
  blocks.push_back(make.block(Store{store.target, load(partial), std::nullopt}));
  Loop wide = *map->as_loop();
  wide.body = make.sequence(std::move(blocks));
  return make.sequence(
      {with_loop(node, {group, 0, groups, make.sequence({with_loop(map, wide)})}),
       with_loop(node, {loop.index, loop.begin + rows * groups, loop.end, loop.body})});
}

}  // namespace

NodePtr jam_updates(const Function& function, Names& names, const Settings& settings) {
  const analysis::Aliasing aliasing(function);
  const std::function<NodePtr(const NodePtr&)> visit = [&](const NodePtr& node) {
    const Store* store = node->as<For>() ? repeated_update(*node->as_loop(), aliasing) : nullptr;
    if (!store || !settings.decide("jam updates", *node)) return ir::map_children(node, visit);
    return jammed(node, *store, settings.choose(knob("jam updates", "rows"), *node, kRowsAbreast),
                  names);
  };
  return visit(function.body);
}

}  // namespace levada::transform
