#include "transform/time_tiling/time_tiling.hpp"

#include <algorithm>

#include "analysis/effects.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "machine/foreign.hpp"
#include "transform/editing.hpp"
#include "transform/nests/ranges.hpp"
#include "transform/nests/strides.hpp"
#include "transform/recipes/catalog.hpp"
#include "transform/single_exit.hpp"
#include "transform/time_tiling/tiles.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using sym::Facts;

constexpr std::size_t kMaxStepNodes = 200;
/// More steps than a `While` will ever take.
constexpr std::int64_t kEndless = std::int64_t{1} << 56;

/// Whether data picks the row that a map writes in each step, as in sums by label. No step then
/// goes over what the last one did.
bool scatters_rows(const TimeStep& step, const Skew& skew) {
  std::set<Symbol> loaded;
  for (const Scalar& scalar : step.scalars) {
    const auto* let = scalar.node->as<Let>();
    if (let && let->value->reads_memory) loaded.insert(let->symbol);
    if (let)
      for_each_symbol(let->value, [&](Symbol used) {
        if (loaded.contains(used)) loaded.insert(let->symbol);
      });
  }
  const auto is_scattered = [&](const ArrayAccess& access) {
    return access.writes && uses_any(access.element, loaded);
  };
  return std::ranges::any_of(skew.placings, [&](const Placing& placing) {
    return placing.map && std::ranges::any_of(array_accesses({placing.map}), is_scattered);
  });
}

class TimeTiler {
 public:
  TimeTiler(const Function& function, Names& names, const Settings& settings)
      : aliasing_(function), layouts_(layouts_of(function)), names_(names), settings_(settings) {
    for_each_node(function.body, [&](const NodePtr& node) { note_register(node); });
  }

  /// Whatever is inside a parallel loop has threads already, so it is left alone.
  NodePtr visit(const NodePtr& node, const Facts& facts) {
    if (is_parallel(*node) || !holds_map(node)) return node;
    if ((node->as<For>() || (node->as<While>() && can_end_early(body_of(*node)))) &&
        nodes_of(body_of(*node)).size() <= kMaxStepNodes) {
      auto [nodes, loop, after] = with_single_exit(node, names_);
      for (const NodePtr& earlier : nodes) note_register(earlier);
      if (const NodePtr result = tiled(counted(loop), facts)) {
        nodes.push_back(result);
        nodes.insert(nodes.end(), after.begin(), after.end());
        return NodeMaker(names_, *node).sequence(std::move(nodes));
      }
    }
    return map_children(node, facts, [&](const NodePtr& child, const Facts& inside) {
      return visit(child, inside);
    });
  }

 private:
  static bool holds_map(const NodePtr& node) {
    return any_node(node, [](const Node& inner) { return inner.as<Map>(); });
  }

  void note_register(const NodePtr& node) {
    const auto* allocate = node->as<Allocate>();
    if (allocate && allocate->placement == Placement::Register)
      registers_.insert(allocate->container);
  }

  NodePtr counted(const NodePtr& loop) {
    if (!loop->as<While>()) return loop;
    return with_kind(*loop, For{{names_.symbol(), 0, kEndless, body_of(*loop)}});
  }

  NodePtr tiled(const NodePtr& node, const Facts& facts) {
    const Loop& loop = *node->as_loop();
    const analysis::Effects effects = analysis::effects_of(node);
    const auto skips = [&](const Node& inner) {
      return inner.as<Continue>() && inner.as<Continue>()->target == node->id;
    };
    if (effects.may_fail || effects.may_jump_out || !facts.fits(loop.begin) ||
        !facts.fits(loop.end) || is_broken_from(loop.body) || any_node(loop.body, skips))
      return nullptr;
    const auto buffers = fix_buffers(node, aliasing_, facts, names_);
    const auto step = buffers ? split_into_stages(*buffers, registers_, names_) : std::nullopt;
    if (!step || step->stages.empty()) return nullptr;

    Facts inside = facts;
    for (const NodePtr& earlier : buffers->before) learn_from(inside, *earlier);
    inside.declare_index(loop.index, loop.begin, loop.end);
    std::set<Symbol> varying{loop.index};
    for (const Scalar& scalar : step->scalars) {
      if (scalar.node->as<Let>()) learn_from(inside, *scalar.node);
      varying.merge(analysis::symbols_defined_in(scalar.node));
    }
    const auto skew = find_skew(step->stages, *buffers, layouts_, varying, inside);
    if (!skew) return nullptr;
    // A lone map whose rows never meet is simply moved out of the loop, later.
    const bool is_lone =
        step->stages.size() == 1 && skew->growth.both() == 0 && buffers->opens.empty();
    if (!settings_.decide("tile time", *node, !is_lone && !scatters_rows(*step, *skew)))
      return nullptr;
    settings_.remark(*node,
                     "time loop tiled: each part of the grid takes many steps while in cache");
    const auto columns = find_skew(step->stages, *buffers, layouts_, varying, inside, &*skew);
    const auto size = [&](std::string_view name) {
      return settings_.choose(knob("tile time", name), *node, 0);
    };
    const TileSizes asked{size("depth"), size("front bytes"), columns ? size("band") : 0};
    return write_tiles({node, *buffers, *step, *skew, columns}, asked, names_);
  }

  analysis::Aliasing aliasing_;
  std::map<Container, Layout> layouts_;
  std::set<Container> registers_;
  Names& names_;
  const Settings& settings_;
};

}  // namespace

bool jams_tiled_rows() { return machine::foreign().has_value(); }

NodePtr tile_time(const Function& function, Names& names, const Settings& settings) {
  return TimeTiler(function, names, settings).visit(function.body, entry_facts(function));
}

}  // namespace levada::transform
