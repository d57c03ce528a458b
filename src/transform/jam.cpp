#include <algorithm>

#include "analysis/aliasing.hpp"
#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"
#include "transform/passes.hpp"
#include "transform/recipes/catalog.hpp"

namespace levada::transform {
namespace {

using namespace ir;

/// Enough rows at once to keep memory busy, and few enough for the registers.
constexpr std::int64_t kRows = 4;

/// The one store of a `For` around a `Map`, if each run of the map adds to the same elements.
const Store* repeated_update(const Loop& loop, const analysis::Aliasing& aliasing) {
  const std::vector<NodePtr>& body = nodes_of(loop.body);
  const Map* map = body.size() == 1 ? body.front()->as<Map>() : nullptr;
  if (!map || nodes_of(map->body).size() != 1 || map->begin.uses(loop.index) ||
      map->end.uses(loop.index))
    return nullptr;
  const Store* store = nodes_of(map->body).front()->as<Store>();
  if (!store || !store->combine || (loop.end - loop.begin).as_constant() ||
      (map->end - map->begin).as_constant())
    return nullptr;
  const auto& subscripts = store->target.subscripts;
  bool is_apart =
      std::ranges::none_of(subscripts, [&](Expr subscript) { return subscript.uses(loop.index); });
  for_each_value(store->value, [&](const Value& value) {
    const auto* read = value.as<Load>();
    is_apart &= !read || !aliasing.may_overlap(read->source.container, store->target.container);
  });
  return is_apart ? store : nullptr;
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
  for (std::int64_t row = 0; row < rows; ++row) {
    const Value term =
        substitute(store.value, {{loop.index, loop.begin + rows * Expr(group) + row}});
    blocks.push_back(make.block(Store{partial, term, store.combine}));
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
    return jammed(node, *store, settings.choose(knob("jam updates", "rows"), *node, kRows), names);
  };
  return visit(function.body);
}

}  // namespace levada::transform
