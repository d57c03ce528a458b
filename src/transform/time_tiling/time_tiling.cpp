#include "transform/time_tiling/time_tiling.hpp"

#include <algorithm>

#include "analysis/effects.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"
#include "transform/time_tiling/tiles.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using sym::Facts;

constexpr std::size_t kMaxStepNodes = 200;

class TimeTiler {
 public:
  TimeTiler(const Function& function, Names& names, const Settings& settings)
      : aliasing_(function), layouts_(layouts_of(function)), names_(names), settings_(settings) {
    for_each_node(function.body, [&](const NodePtr& node) {
      const auto* allocate = node->as<Allocate>();
      if (allocate && allocate->placement == Placement::Register)
        registers_.insert(allocate->container);
    });
  }

  /// Whatever is inside a parallel loop has threads already, so it is left alone.
  NodePtr visit(const NodePtr& node, const Facts& facts) {
    if (node->as<Map>() || node->as<Reduce>() || !holds_map(node)) return node;
    if (const NodePtr result = node->as<For>() ? tiled(node, facts) : nullptr) return result;
    return map_children(node, facts, [&](const NodePtr& child, const Facts& inside) {
      return visit(child, inside);
    });
  }

 private:
  static bool holds_map(const NodePtr& node) {
    return any_node(node, [](const Node& inner) { return inner.as<Map>(); });
  }

  NodePtr tiled(const NodePtr& node, const Facts& facts) {
    const Loop& loop = *node->as_loop();
    if (nodes_of(loop.body).size() > kMaxStepNodes || can_end_early(loop.body) ||
        analysis::effects_of(loop.body).may_fail || !facts.fits(loop.begin) ||
        !facts.fits(loop.end))
      return nullptr;
    const auto buffers = fix_buffers(node, aliasing_, facts, names_);
    const auto step = buffers ? split_into_stages(*buffers, registers_) : std::nullopt;
    if (!step || step->stages.empty()) return nullptr;

    Facts inside = facts;
    for (const NodePtr& earlier : buffers->before) learn_from(inside, *earlier);
    inside.declare_index(loop.index, loop.begin, loop.end);
    std::set<Symbol> varying{loop.index};
    for (const NodePtr& scalar : step->scalars) {
      learn_from(inside, *scalar);
      varying.merge(analysis::symbols_defined_in(scalar));
    }
    const auto skew = find_skew(step->stages, *buffers, layouts_, varying, inside);
    // A lone map whose rows never meet is simply moved out of the loop, later.
    if (!skew || (step->stages.size() == 1 && skew->growth.both() == 0 && buffers->opens.empty()))
      return nullptr;
    settings_.remark(*node,
                     "time loop tiled: each part of the grid takes many steps while in cache");
    const auto columns = find_skew(step->stages, *buffers, layouts_, varying, inside, &*skew);
    return write_tiles({node, *buffers, *step, *skew, columns}, names_);
  }

  analysis::Aliasing aliasing_;
  std::map<Container, Layout> layouts_;
  std::set<Container> registers_;
  Names& names_;
  const Settings& settings_;
};

}  // namespace

NodePtr tile_time(const Function& function, Names& names, const Settings& settings) {
  return TimeTiler(function, names, settings).visit(function.body, entry_facts(function));
}

}  // namespace levada::transform
