#include "targets/regions/ranges.hpp"

#include <algorithm>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "targets/regions/counter.hpp"
#include "transform/editing.hpp"

namespace levada::regions {
namespace {

using namespace ir;
using transform::NodeMaker;

/// With more, they are the optimizer's own, as the corners of time tiles are.
constexpr std::size_t kMostWatched = 8;
constexpr std::int64_t kFar = std::int64_t{1} << 50;

/// The symbols that a subscript is computed from, through index expressions and loop bounds.
std::set<Symbol> placing_symbols(const NodePtr& region) {
  std::set<Symbol> found;
  const auto note = [&](Expr expr) { found.insert(expr.symbols().begin(), expr.symbols().end()); };
  std::vector<NodePtr> nodes;
  for_each_node(region, [&](const NodePtr& node) {
    nodes.push_back(node);
    analysis::for_each_access(*node, [&](const analysis::Access& access) {
      if (access.subscripts) std::ranges::for_each(*access.subscripts, note);
    });
  });
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    const auto* let = (*node)->as<Let>();
    if (let && found.contains(let->symbol) && as_expr(let->value)) note(*as_expr(let->value));
    if (const Loop* loop = (*node)->as_loop(); loop && found.contains(loop->index)) {
      note(loop->begin);
      note(loop->end);
    }
  }
  return found;
}

}  // namespace

Watched with_watched_cursors(const NodePtr& region, const Origins& origins, Names& names) {
  const std::set<Symbol> placing = placing_symbols(region);
  std::map<Symbol, std::pair<Container, Container>> registers;
  std::set<Symbol> unwatched;
  const std::function<void(const NodePtr&, const Node&)> choose = [&](const NodePtr& node,
                                                                      const Node& loop) {
    if (const auto* let = node->as<Let>(); let && placing.contains(let->symbol)) {
      // Watching would slow down a gather or a vector loop.
      const bool is_innermost =
          !analysis::effects_of(loop.as_loop() ? loop.as_loop()->body : loop.as<While>()->body)
               .has_loop;
      if (as_expr(let->value) ||
          (is_innermost && (loop.schedule() || origins.is_looked_up(let->symbol)))) {
        unwatched.insert(let->symbol);
      } else {
        registers.try_emplace(let->symbol);
      }
    }
    if (node->as_loop()) unwatched.insert(node->as_loop()->index);
    for_each_child(*node, [&](const NodePtr& child) {
      choose(child, node->as_loop() || node->as<While>() ? *node : loop);
    });
  };
  if (region->as_loop() || region->as<While>()) choose(region, *region);
  std::erase_if(registers, [&](const auto& entry) { return unwatched.contains(entry.first); });
  Watched watched{.before = {}, .region = region, .readings = {}, .ranges = {}};
  if (registers.size() > kMostWatched) return watched;

  const NodeMaker make(names, *region);
  for (auto& [symbol, pair] : registers) {
    const auto define = [&](Container& kept, std::int64_t initial) {
      kept = names.container(DType::Int64);
      const Symbol reading = names.symbol();
      watched.before.push_back(make.block(Allocate{kept, {}, Placement::Register}));
      watched.before.push_back(make.block(Store{{kept, {}}, index(initial), {}}));
      watched.readings.push_back(make.block(Let{reading, load({kept, {}})}));
      return reading;
    };
    watched.ranges[symbol] = {define(pair.first, kFar), define(pair.second, -kFar)};
  }
  const std::function<NodePtr(const NodePtr&)> watch = [&](const NodePtr& node) {
    const NodePtr inside = map_children(node, watch);
    if (node->as<Sequence>()) {
      std::vector<NodePtr> nodes;
      for (const NodePtr& child : nodes_of(inside)) {
        nodes.push_back(child);
        const auto found =
            child->as<Let>() ? registers.find(child->as<Let>()->symbol) : registers.end();
        if (found == registers.end()) continue;
        const NodeMaker beside(names, *child);
        nodes.push_back(
            beside.block(Store{{found->second.first, {}}, index(found->first), Op::Minimum}));
        nodes.push_back(
            beside.block(Store{{found->second.second, {}}, index(found->first), Op::Maximum}));
      }
      return with_nodes(inside, std::move(nodes));
    }
    if (!node->schedule() || inside == node) return inside;
    std::vector<Accumulator> extremes;
    for (const Symbol symbol : analysis::symbols_defined_in(node)) {
      if (const auto found = registers.find(symbol); found != registers.end())
        extremes.insert(extremes.end(),
                        {{found->second.first, Op::Minimum}, {found->second.second, Op::Maximum}});
    }
    return with_accumulators(inside, extremes);
  };
  watched.region = watch(region);
  return watched;
}

NodePtr with_ranges_as_loops(const NodePtr& region, const Ranges& ranges) {
  const auto found = region->as<Let>() ? ranges.find(region->as<Let>()->symbol) : ranges.end();
  if (found == ranges.end())
    return map_children(region,
                        [&](const NodePtr& child) { return with_ranges_as_loops(child, ranges); });
  const auto [least, most] = found->second;
  return with_kind(*region,
                   For{{found->first, least, Expr(most) + 1, with_kind(*region, Sequence{})}});
}

}  // namespace levada::regions
