#include <algorithm>

#include "analysis/cost.hpp"
#include "analysis/effects.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "machine/capacities.hpp"
#include "transform/editing.hpp"
#include "transform/nests/iterations.hpp"
#include "transform/nests/nests.hpp"
#include "transform/nests/ranges.hpp"
#include "transform/nests/strides.hpp"
#include "transform/recipes/catalog.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using sym::Facts;

/// The elements of the shortest side of a tile.
constexpr std::int64_t kLeastSide = 16;
/// The iterations that share each load. More would spill the partial sums.
constexpr std::int64_t kJammedRows = 4;
constexpr int kMaxJammedNodes = 40;
/// Beyond this much work for each shared load, the loads do not matter.
constexpr int kMaxCostPerLoad = 12;

/// The loop over tiles of `size` iterations, without a body, and the loop over one tile.
std::pair<Loop, Loop> strip_mined(const Loop& loop, Expr size, Names& names) {
  const Symbol tile = names.symbol();
  const Expr first = loop.begin + size * Expr(tile);
  return {{tile, 0, sym::ceil_div(loop.end - loop.begin, size), nullptr},
          {loop.index, first, sym::min(first + size, loop.end), loop.body}};
}

/// As many as keep a tile in the first cache, but few enough to give each processor one.
Expr tile_rows(const Loop& loop) {
  const machine::Capacities& machine = machine::capacities();
  const Expr last = sym::max(loop.end - loop.begin, 1) - 1;
  const Expr share = (sym::floor_div(last, machine.processors * kLeastSide) + 1) * kLeastSide;
  return sym::min(share, std::max<std::int64_t>(machine.l1_bytes / (12 * kLeastSide), 4));
}

/// The lines of a transposed array, `jump` bytes apart, that are read at once. A jump that is a
/// multiple of a large power of two puts them all in a few sets of the cache.
Expr tile_columns(Expr jump, const NodePtr& nest) {
  constexpr std::int64_t kCrowdingJump = 1024;
  if (uses_any(jump, analysis::symbols_defined_in(nest))) return kLeastSide;
  const std::int64_t roomy = std::max(machine::capacities().l1_bytes / 256, kLeastSide);
  return sym::select(sym::mod(jump, kCrowdingJump) - 1, roomy, kLeastSide);
}

/// Copies of one sequence, which are independent, with their long loops merged.
NodePtr jammed(const std::vector<NodePtr>& copies) {
  std::vector<NodePtr> nodes;
  for (std::size_t place = 0; place < nodes_of(copies.front()).size(); ++place) {
    const NodePtr& first = nodes_of(copies.front())[place];
    std::vector<NodePtr> parts;
    for (const NodePtr& copy : copies) parts.push_back(nodes_of(copy)[place]);
    if (!has_long_loop(first)) {
      std::ranges::move(parts, std::back_inserter(nodes));
      continue;
    }
    std::vector<Accumulator> accumulators;
    for (NodePtr& part : parts) {
      if (const auto* reduce = part->as<Reduce>())
        std::ranges::copy(reduce->accumulators, std::back_inserter(accumulators));
      part = part->as_loop()->body;
    }
    Loop loop = *first->as_loop();
    loop.body = jammed(parts);
    nodes.push_back(accumulators.empty() ? with_loop(first, loop)
                                         : with_kind(*first, Reduce{loop, accumulators, {}}));
  }
  return with_nodes(copies.front(), std::move(nodes));
}

class NestTiler {
 public:
  NestTiler(const Function& function, Names& names, const Settings& settings)
      : layouts_(layouts_of(function)), names_(names), settings_(settings) {}

  NodePtr visit(const NodePtr& node, const Facts& facts) {
    if (!has_long_loop(node)) return node;
    if (is_free_parallel(*node) && has_long_loop(node->as_loop()->body) &&
        !has_few_trips(*node->as_loop()) && is_plain(node) && facts.fits(node->as_loop()->begin) &&
        facts.fits(node->as_loop()->end)) {
      try {
        if (const NodePtr result = transposed_in_tiles(node, facts)) return result;
        if (const NodePtr result = with_rows_jammed(node)) return result;
      } catch (const sym::Overflow&) {
        return node;
      }
    }
    return map_children(node, facts, [&](const NodePtr& child, const Facts& inside) {
      return visit(child, inside);
    });
  }

 private:
  /// Where the innermost loop of a box takes one element from each line of an array, and `node`
  /// walks along those lines, the two go tile by tile.
  NodePtr transposed_in_tiles(const NodePtr& node, const Facts& facts) const {
    std::vector<NodePtr> nest{node};
    const Loop& outer = *node->as_loop();
    while (has_long_loop(nest.back()->as_loop()->body)) {
      const std::vector<NodePtr>& body = nodes_of(nest.back()->as_loop()->body);
      if (body.size() != 1 || !is_free_parallel(*body.front())) return nullptr;
      const Loop& loop = *nest.emplace_back(body.front())->as_loop();
      const bool is_slanted = loop.begin.uses(outer.index) || loop.end.uses(outer.index);
      if ((is_slanted && has_long_loop(loop.body)) ||
          (node->as<Reduce>() && !body.front()->as<Reduce>()))
        return nullptr;
    }
    const Loop& inner = *nest.back()->as_loop();
    const Motion along(outer, layouts_);
    const Motion across(inner, layouts_);
    std::optional<Expr> jump;  // in bytes
    for (const auto& [element, writes] : array_accesses({inner.body})) {
      const Pace pace = along.pace(element);
      if (across.pace(element) == Pace::Far && (pace == Pace::Unit || pace == Pace::Near))
        jump = across.step(element) * size_in_bytes(element.container.dtype);
    }
    const bool is_small = inner.end.as_constant() && inner.begin.as_constant();
    const Facts inside = facts_inside(facts, *node, outer.body);
    const auto is_simple = [&](Expr bound) {
      return unit_slope(bound, outer.index) && inside.fits(bound);
    };
    if (!jump || is_small || !is_simple(inner.begin) || !is_simple(inner.end) ||
        !settings_.decide("tile transposes", *node))
      return nullptr;
    const auto side = [&](std::string_view name, Expr usual) {
      const std::int64_t asked = settings_.choose(knob("tile transposes", name), *node, 0);
      return asked != 0 ? Expr(asked) : usual;
    };

    const NodeMaker make(names_, *node);
    auto [row_tiles, rows] = strip_mined(outer, side("rows", tile_rows(outer)), names_);
    const Range all = hull({inner.begin, inner.end}, outer.index, {rows.begin, rows.end});
    auto [column_tiles, columns] = strip_mined({inner.index, all.begin, all.end, inner.body},
                                               side("columns", tile_columns(*jump, node)), names_);
    if (all.begin != inner.begin) columns.begin = sym::max(columns.begin, inner.begin);
    if (all.end != inner.end) columns.end = sym::min(columns.end, inner.end);
    rows.body = make.sequence({with_loop(nest.back(), columns)});
    column_tiles.body = make.sequence({with_loop(node, rows)});
    NodePtr result = with_loop(nest.back(), column_tiles);
    for (std::size_t depth = nest.size() - 1; depth-- > 0;) {
      Loop loop = depth == 0 ? row_tiles : *nest[depth]->as_loop();
      loop.body = make.sequence({result});
      result = with_loop(nest[depth], loop);
    }
    settings_.remark(*node,
                     "loops tiled for the cache, since their arrays lie in different orders");
    return result;
  }

  /// The loops from `outer` down to a sum, if each holds just the next and has fixed bounds.
  static std::vector<const Loop*> path_to_sum(const Loop& outer) {
    std::set<Symbol> varying{outer.index};
    int size = 0;
    const bool is_unfit = any_node(outer.body, [&](const Node& node) {
      if (const auto* let = node.as<Let>()) varying.insert(let->symbol);
      const auto* made = node.as<Allocate>();
      return ++size > kMaxJammedNodes || (made && made->placement != Placement::Register);
    });
    if (is_unfit) return {};
    std::vector<const Loop*> path{&outer};
    for (;;) {
      const std::vector<NodePtr>& body = nodes_of(path.back()->body);
      if (std::ranges::count_if(body, has_long_loop) != 1) return {};
      const Node& next = **std::ranges::find_if(body, has_long_loop);
      const Loop* loop = next.as_loop();
      if (!loop || uses_any(loop->begin, varying) || uses_any(loop->end, varying)) return {};
      path.push_back(loop);
      if (has_long_loop(loop->body)) continue;
      if (!next.as<Reduce>() || next.as<Reduce>()->accumulators.size() > 2) return {};
      return path;
    }
  }

  /// In a sum over all pairs, several rows take each element of the other operand as it is loaded.
  NodePtr with_rows_jammed(const NodePtr& node) const {
    const Loop& outer = *node->as_loop();
    const std::vector<const Loop*> path = node->as<Map>() ? path_to_sum(outer) : decltype(path){};
    if (path.empty() || path.size() > 3) return nullptr;
    std::vector<Motion> motions;
    motions.reserve(path.size());
    for (const Loop* loop : path) motions.emplace_back(*loop, layouts_);
    int shared = 0;
    for (const auto& [element, writes] : array_accesses({path.back()->body})) {
      const auto moves = [&memlet = element](const Motion& motion) {
        return motion.pace(memlet) != Pace::Still;
      };
      // An operand that is new for every pair costs more than sharing the other saves.
      if (writes || std::ranges::all_of(motions, moves)) return nullptr;
      if (std::all_of(motions.begin() + 1, motions.end(), moves)) ++shared;
    }
    const int cost = analysis::cost_of(path.back()->body);
    if (shared == 0 || cost > kMaxCostPerLoad * shared || !settings_.decide("jam pairs", *node))
      return nullptr;
    const std::int64_t rows = settings_.choose(knob("jam pairs", "rows"), *node, kJammedRows);

    const Symbol group = names_.symbol();
    const Expr groups = sym::floor_div(sym::max(outer.end - outer.begin, 0), rows);
    std::vector<NodePtr> copies;
    copies.reserve(rows);
    for (std::int64_t row = 0; row < rows; ++row) {
      copies.push_back(
          iteration(outer.body, outer.index, outer.begin + rows * Expr(group) + row, names_));
    }
    settings_.remark(*node, "several iterations at a time share what they all read");
    return NodeMaker(names_, *node)
        .sequence(
            {with_loop(node, {group, 0, groups, jammed(copies)}),
             with_loop(node, {outer.index, outer.begin + rows * groups, outer.end, outer.body})});
  }

  Layouts layouts_;
  Names& names_;
  const Settings& settings_;
};

}  // namespace

NodePtr tile_nests(const Function& function, Names& names, const Settings& settings) {
  return NestTiler(function, names, settings).visit(function.body, entry_facts(function));
}

}  // namespace levada::transform
