#include <algorithm>

#include "analysis/dependence.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"
#include "transform/nests/ranges.hpp"
#include "transform/passes.hpp"
#include "transform/recipes/catalog.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using sym::Facts;

/// Strips start at multiples of this, so that they fill whole vectors and cache lines.
constexpr std::int64_t kAlignment = 64;
/// Where each iteration walks its own row of memory, a strip has few enough for the cache.
constexpr std::int64_t kRowsInStrip = 8;

class MapMover {
 public:
  MapMover(const Function& function, Names& names, int strips, const Settings& settings)
      : aliasing_(function),
        layouts_(layouts_of(function)),
        names_(names),
        strips_(strips),
        settings_(settings) {}

  /// Whatever is inside a parallel loop has threads already, so it is left alone.
  NodePtr visit(const NodePtr& node, const Facts& facts) {
    if (is_parallel(*node) || node->as<Block>()) return node;
    const NodePtr result = map_children(
        node, facts,
        [&](const NodePtr& child, const Facts& inside) { return visit(child, inside); });
    const bool moves = result->as<For>() && is_legal(result, facts) &&
                       settings_.decide("move maps outwards", *result);
    return moves ? moved(result) : result;
  }

 private:
  bool is_legal(const NodePtr& node, const Facts& facts) const {
    const std::vector<NodePtr>& body = nodes_of(node->as_loop()->body);
    if (body.empty() || !body.back()->as<Map>()) return false;
    if (!std::all_of(body.begin(), body.end() - 1,
                     [](const NodePtr& inner) { return inner->as<Let>(); }))
      return false;
    const Loop& map = *body.back()->as_loop();
    const analysis::Footprint footprint(node);
    for (const Expr& bound : {map.begin, map.end}) {
      if (uses_any(bound, footprint.inner_symbols)) return false;
    }
    if (analysis::effects_of(node).may_fail || can_end_early(map.body) ||
        (strips_ == 0 ? (map.end - map.begin).as_constant().has_value() : is_surely_short(map))) {
      return false;
    }
    // The accesses of the `Let`s stand for every index of the map, since nothing constrains it.
    return !analysis::Dependences(aliasing_, facts)
                .may_conflict_ahead(map.index, footprint, footprint);
  }

  bool strides_through_rows(const Loop& map) const {
    int strided = 0;
    int contiguous = 0;
    for (const analysis::Site& site : analysis::Footprint(map.body).sites) {
      const auto layout = layouts_.find(site.access.container);
      if (!site.access.subscripts || layout == layouts_.end()) continue;
      for (std::size_t axis = 0; axis < site.access.subscripts->size(); ++axis) {
        if (!(*site.access.subscripts)[axis].uses(map.index)) continue;
        const auto stride = layout->second.strides[axis].as_constant();
        ++(stride && std::abs(*stride) <= kAlignment ? contiguous : strided);
      }
    }
    return strided > contiguous;
  }

  NodePtr moved(const NodePtr& node) {
    const NodeMaker make(names_, *node);
    Loop sequential = *node->as_loop();
    std::vector<NodePtr> body = nodes_of(sequential.body);
    const NodePtr map_node = body.back();
    Loop outer = *map_node->as_loop();

    if (strips_ == 0 || analysis::effects_of(outer.body).has_loop) {
      body.back() = outer.body;
    } else {
      const Expr count = outer.end - outer.begin;
      const std::int64_t asked = settings_.choose(knob("move maps outwards", "width"), *node, 0);
      const Expr width = asked != 0 ? Expr(asked)
                         : strides_through_rows(outer)
                             ? kRowsInStrip
                             : sym::ceil_div(sym::max(count, 1), strips_ * kAlignment) * kAlignment;
      const Symbol strip = names_.symbol();
      const Expr first = outer.begin + strip * width;
      body.back() =
          with_loop(map_node, {outer.index, first, sym::min(first + width, outer.end), outer.body});
      outer = {strip, 0, sym::floor_div(count + width - 1, width), nullptr};
    }
    sequential.body = with_nodes(sequential.body, std::move(body));
    outer.body = make.sequence({with_loop(node, sequential)});
    return make(Map{outer, {}});
  }

  analysis::Aliasing aliasing_;
  std::map<Container, Layout> layouts_;
  Names& names_;
  std::int64_t strips_;
  const Settings& settings_;
};

}  // namespace

NodePtr move_maps_outwards(const Function& function, Names& names, int strips,
                           const Settings& settings) {
  return MapMover(function, names, strips, settings).visit(function.body, entry_facts(function));
}

}  // namespace levada::transform
