#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "transform/accumulators.hpp"
#include "transform/editing.hpp"
#include "transform/nests/expansion.hpp"
#include "transform/nests/iterations.hpp"
#include "transform/nests/ranges.hpp"
#include "transform/on_request/on_request.hpp"
#include "transform/on_request/ordering.hpp"
#include "transform/passes.hpp"
#include "transform/recipes/catalog.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using sym::Facts;
using Nodes = std::vector<NodePtr>;

constexpr std::size_t kMostStatements = 64;
constexpr std::array<std::string_view, 3> kTileSides{"first", "second", "third"};
/// The sides of a tile unless the recipe gives them. The innermost loop is kept long.
constexpr std::int64_t kOuterSide = 32;
constexpr std::int64_t kInnerSide = 256;

const NodePtr& only_statement(const NodePtr& loop) {
  return nodes_of(loop->as_loop()->body).front();
}

class Reshaper {
 public:
  Reshaper(const Function& function, Names& names, const Settings& settings)
      : function_(function), aliasing_(function), names_(names), settings_(settings) {}

  NodePtr visit(const NodePtr& node, const Facts& facts) {
    if (!any_node(node, [](const Node& inner) { return inner.as_loop(); })) return node;
    const NodePtr result = map_children(
        node, facts,
        [&](const NodePtr& child, const Facts& inside) { return visit(child, inside); });
    try {
      return is_reshapeable(result, facts) ? reshaped(result, facts) : result;
    } catch (const sym::Overflow&) {
      return result;
    }
  }

 private:
  NodePtr reshaped(const NodePtr& node, const Facts& facts) {
    Nodes loops = distributed(node, facts);
    bool is_changed = loops.size() > 1 && settings_.decide("distribute", *node, false);
    if (is_changed) settings_.remark(*node, fmt::format("loop split into {}", loops.size()));

    // The other two need a nest to itself, so they bring the distribution with them.
    for (NodePtr& loop : loops) {
      for (const auto step : {&Reshaper::interchanged, &Reshaper::tiled}) {
        if (NodePtr result = (this->*step)(loop, facts)) {
          loop = std::move(result);
          is_changed = true;
        }
      }
    }
    if (!is_changed) return node;
    return with_parallel_loops(NodeMaker(names_, *node).sequence(std::move(loops)), facts,
                               function_, names_, settings_.reorder);
  }

  /// As many loops as the body can be shared among, with no array to carry values between them.
  Nodes distributed(const NodePtr& node, const Facts& facts) {
    const Loop& loop = *node->as_loop();
    const Nodes& body = nodes_of(loop.body);
    if (body.size() < 2 || body.size() > kMostStatements) return {node};
    const NodeMaker make(names_, *node);
    const Ordering ordering(node, aliasing_, facts, names_);

    std::vector<Piece> pieces(1);
    for (auto statement = body.begin(); statement != body.end(); ++statement) {
      pieces.back().push_back(*statement);
      if ((*statement)->as<Let>() || (*statement)->as<Allocate>()) continue;
      const Piece before(body.begin(), statement + 1);
      const Piece after(statement + 1, body.end());
      if (!after.empty() && Expansion({before, after}, aliasing_).array_count() == 0 &&
          ordering.can_overtake(make.sequence(before), make.sequence(after)))
        pieces.emplace_back();
    }
    Expansion expansion(pieces, aliasing_);
    if (pieces.size() == 1 || expansion.array_count() != 0) return {node};

    Nodes loops;
    for (const Piece& piece : pieces) {
      Piece own = expansion.rewrite(piece, 0, {0, 0}, names_).body;
      if (own.empty()) continue;
      const NodePtr copy = iteration(make.sequence(std::move(own)), loop.index, loop.index, names_);
      loops.push_back(
          without_idle_accumulators(with_loop(node, {loop.index, loop.begin, loop.end, copy})));
    }
    return loops;
  }

  /// `node` with a long loop as all of its body, which the `Let`s before that loop have gone into.
  NodePtr tightened(const NodePtr& node, const Facts& facts) const {
    if (!is_reshapeable(node, facts)) return nullptr;
    Loop outer = *node->as_loop();
    Nodes lets = nodes_of(outer.body);
    if (lets.empty() || !is_reshapeable(lets.back(), facts_inside(facts, *node, outer.body)) ||
        has_few_trips(*lets.back()->as_loop()))
      return nullptr;
    const NodePtr last = lets.back();
    lets.pop_back();

    Loop inner = *last->as_loop();
    const std::set<Container> written = analysis::effects_of(last).writes;
    const auto is_written = [&](Container read) {
      return std::ranges::any_of(written,
                                 [&](Container each) { return aliasing_.may_overlap(each, read); });
    };
    for (const NodePtr& statement : lets) {
      const auto* let = statement->as<Let>();
      if (!let || inner.begin.uses(let->symbol) || inner.end.uses(let->symbol) ||
          std::ranges::any_of(analysis::effects_of(statement).reads, is_written))
        return nullptr;
    }
    std::ranges::copy(nodes_of(inner.body), std::back_inserter(lets));
    inner.body = with_nodes(inner.body, std::move(lets));
    outer.body = with_nodes(outer.body, {with_loop(last, inner)});
    return with_loop(node, outer);
  }

  /// `original` inside the loop that was in it, if that is legal.
  NodePtr swapped(const NodePtr& original, const Facts& facts) {
    const NodePtr node = tightened(original, facts);
    if (!node) return nullptr;
    const NodePtr& next = only_statement(node);
    const Loop& outer = *node->as_loop();
    const Loop& inner = *next->as_loop();
    if (!unit_slope(inner.begin, outer.index) || !unit_slope(inner.end, outer.index) ||
        !Ordering(node, aliasing_, facts, names_).can_follow(next, inner.index))
      return nullptr;

    const Range range{outer.begin, outer.end};
    const Range all = hull({inner.begin, inner.end}, outer.index, range);
    const Range own = narrowed(narrowed(range, inner.index - inner.begin, outer.index),
                               inner.end - 1 - inner.index, outer.index);
    if (!facts.fits(all.begin) || !facts.fits(all.end)) return nullptr;
    const NodePtr sunk = with_loop(node, {outer.index, own.begin, own.end, inner.body});
    const Loop raised{inner.index, all.begin, all.end, with_nodes(outer.body, {sunk})};
    // It may now carry what the sequential loop did.
    return node->as<For>() ? with_kind(*next, For{raised}) : with_loop(next, raised);
  }

  /// `nest` once the loop in it has gone `depth` loops further in, or as far as it may.
  NodePtr sunk_further(const NodePtr& nest, const Facts& facts, std::int64_t depth) {
    Loop top = *nest->as_loop();
    const Facts inside = facts_inside(facts, *nest, top.body);
    const NodePtr next = depth > 0 ? swapped(only_statement(nest), inside) : nullptr;
    if (!next) return nest;
    top.body = with_nodes(top.body, {sunk_further(next, inside, depth - 1)});
    return with_loop(nest, top);
  }

  NodePtr interchanged(const NodePtr& node, const Facts& facts) {
    const NodePtr once = swapped(node, facts);
    if (!once || !settings_.decide("interchange", *node, false)) return nullptr;
    settings_.remark(*node, "loops interchanged: this one goes inwards");
    if (sunk_further(once, facts, 1) == once) return once;
    return sunk_further(once, facts, settings_.choose(knob("interchange", "depth"), *node, 1) - 1);
  }

  /// The loops from `node` inwards that form a box and may run in any order.
  Nodes band_of(NodePtr node, Facts facts) {
    Nodes band;
    std::vector<Ordering> orderings;
    while (band.size() + 1 < kTileSides.size()) {
      const NodePtr tight = tightened(node, facts);
      if (!tight) break;
      const NodePtr& next = only_statement(tight);
      const Loop& inner = *next->as_loop();
      band.push_back(tight);
      orderings.emplace_back(tight, aliasing_, facts, names_);
      for (std::size_t level = 0; level < band.size(); ++level) {
        const Symbol index = band[level]->as_loop()->index;
        if (inner.begin.uses(index) || inner.end.uses(index) ||
            !orderings[level].can_follow(only_statement(band[level]), inner.index))
          return band;
      }
      facts = facts_inside(facts, *tight, tight->as_loop()->body);
      node = next;
    }
    band.push_back(node);
    return band;
  }

  NodePtr tiled(const NodePtr& node, const Facts& facts) {
    const Nodes band = band_of(node, facts);
    if (band.size() < 2 || !settings_.decide("tile loops", *node, false)) return nullptr;
    const NodeMaker make(names_, *node);

    Nodes tiles;
    Nodes points;
    std::vector<std::string> sides;
    bool is_parallel = true;
    for (const NodePtr& level : band) {
      const Loop& loop = *level->as_loop();
      const std::int64_t side =
          settings_.choose(knob("tile loops", kTileSides.at(points.size())), *node,
                           level == band.back() ? kInnerSide : kOuterSide);
      sides.push_back(side == 0 ? "all" : std::to_string(side));
      is_parallel &= !level->as<For>();
      if (side == 0) {
        points.push_back(level);
        continue;
      }
      const Symbol tile = names_.symbol();
      const Expr first = loop.begin + side * Expr(tile);
      const Loop over{tile, 0, sym::ceil_div(loop.end - loop.begin, side), loop.body};
      tiles.push_back(is_parallel ? with_loop(level, over) : with_kind(*level, For{over}));
      points.push_back(
          with_loop(level, {loop.index, first, sym::min(first + side, loop.end), loop.body}));
    }

    std::ranges::copy(points, std::back_inserter(tiles));
    NodePtr nest = tiles.back();
    for (auto level = tiles.rbegin() + 1; level != tiles.rend(); ++level) {
      Loop loop = *(*level)->as_loop();
      loop.body = make.sequence({nest});
      nest = with_loop(*level, loop);
    }
    settings_.remark(*node, fmt::format("loops tiled, {} at a time", fmt::join(sides, " by ")));
    return nest;
  }

  const Function& function_;
  analysis::Aliasing aliasing_;
  Names& names_;
  const Settings& settings_;
};

}  // namespace

NodePtr reshape_nests(const Function& function, Names& names, const Settings& settings) {
  if (!settings.advisor) return function.body;
  return Reshaper(function, names, settings).visit(function.body, entry_facts(function));
}

}  // namespace levada::transform
