#include <algorithm>

#include "analysis/cost.hpp"
#include "analysis/dependence.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "machine/capacities.hpp"
#include "transform/editing.hpp"
#include "transform/lanes/lanes.hpp"
#include "transform/lanes/sweep.hpp"
#include "transform/nests/ranges.hpp"

// The rows go in blocks, and sweep `t` takes its block `b` at the time `2 * t + b`. The blocks of
// one time lie two apart, so they can run together.
namespace levada::transform {
namespace {

using namespace ir;
using sym::Facts;

/// With two blocks between sweeps, this gives each processor four at a time.
constexpr std::int64_t kBlocksForProcessor = 8;
/// A wavefront gets through its work about this many times sooner than estimated.
constexpr double kWaveSpeed = 4;
constexpr int kMostNodes = 250;

/// The rows at the ends of a block would lose their wavefront to such a test.
bool tests_the_row(const Loop& rows) {
  return any_node(rows.body, [&](const Node& node) {
    bool found = false;
    for_each_value(node, [&](const Value& value) {
      found |= as_expr(value).value_or(0).uses(rows.index) && node.as<IfElse>();
    });
    return found;
  });
}

class Pipeliner {
 public:
  Pipeliner(const Function& function, Names& names, const Settings& settings)
      : aliasing_(function), names_(names), settings_(settings) {}

  /// Whatever is inside a parallel loop has threads already, so it is left alone.
  NodePtr visit(const NodePtr& node, const Facts& facts) {
    if (node->schedule() || !has_long_loop(node)) return node;
    if (const NodePtr result = node->as<For>() ? pipelined(node, facts) : nullptr) return result;
    return map_children(node, facts, [&](const NodePtr& child, const Facts& inside) {
      return visit(child, inside);
    });
  }

 private:
  NodePtr pipelined(const NodePtr& node, const Facts& facts) try {
    const Loop& sweeps = *node->as_loop();
    const std::vector<NodePtr>& body = nodes_of(sweeps.body);
    if (body.size() != 1 || !body.front()->as<For>()) return nullptr;
    const Loop& rows = *body.front()->as_loop();
    if (has_few_trips(sweeps) || rows.begin.uses(sweeps.index) || rows.end.uses(sweeps.index) ||
        !has_long_loop(rows.body) || has_more_nodes(node, kMostNodes) || !is_plain(node) ||
        facts.proves_less(rows.end - rows.begin, 4 * kRowsInWave))
      return nullptr;
    // The count of all blocks must fit too.
    for (const Expr& bound : {4 * sweeps.begin, 4 * sweeps.end, 4 * rows.begin, 4 * rows.end}) {
      if (!facts.fits(bound)) return nullptr;
    }
    // A parallel loop inside has threads however few the sweeps are.
    const bool gains = !tests_the_row(rows) && !any_node(rows.body, [](const Node& inner) {
      return inner.schedule() && !has_few_trips(*inner.as_loop());
    });
    if ((!gains && !settings_.advisor) || !stays_near(sweeps, rows, facts) ||
        !settings_.decide("pipeline sweeps", *node, gains))
      return nullptr;
    settings_.remark(*node, "several sweeps under way at once, each some rows behind the last");
    return in_diagonals(node);
  } catch (const sym::Overflow&) {
    return nullptr;
  }

  /// Whether a row shares nothing with those more than a wave above it in a later sweep.
  bool stays_near(const Loop& sweeps, const Loop& rows, Facts facts) const {
    const Symbol above = names_.symbol();
    facts.declare_index(sweeps.index, sweeps.begin, sweeps.end);
    facts.declare_index(rows.index, rows.begin, rows.end);
    facts.declare(above, {.low = kRowsInWave + 1});
    const analysis::Footprint here(rows.body);
    const analysis::Footprint there(
        substitute(rows.body, {{rows.index, Expr(rows.index) - above}}));
    return !analysis::Dependences(aliasing_, facts).may_conflict_ahead(sweeps.index, here, there);
  }

  NodePtr in_diagonals(const NodePtr& node) const {
    const NodeMaker make(names_, *node);
    const Loop& sweeps = *node->as_loop();
    const NodePtr& inner = nodes_of(sweeps.body).front();
    const Loop& rows = *inner->as_loop();
    // Tasklets, so that the index algebra does not write them out at each use.
    const auto let = [&](std::vector<NodePtr>& nodes, Op limit, Expr expr, Expr bound) -> Expr {
      const Symbol symbol = names_.symbol();
      nodes.push_back(make.block(Let{symbol, apply(limit, {index(expr), index(bound)})}));
      return symbol;
    };

    std::vector<NodePtr> nodes;
    const Expr last = rows.end - rows.begin - 1;
    const std::int64_t wanted = kBlocksForProcessor * machine::capacities().processors;
    const Expr waves = let(nodes, Op::Maximum, sym::floor_div(last, wanted * kRowsInWave) + 1, 1);
    const Expr height = kRowsInWave * waves;
    const Expr blocks = let(nodes, Op::Maximum, sym::floor_div(last, height) + 1, 1);
    const Expr steps = sweeps.end - sweeps.begin;
    const Expr times = 2 * steps + blocks - 2;

    const Symbol time = names_.symbol();
    const Expr start = rows.begin + height * (time - 2 * (sweeps.index - sweeps.begin));
    std::vector<NodePtr> tile;
    const Expr top = let(tile, Op::Minimum, start, rows.end);
    const Expr bottom = let(tile, Op::Minimum, start + height, rows.end);
    // The original bounds stay in sight, for what later passes need to prove.
    tile.push_back(with_loop(
        inner, {rows.index, sym::max(rows.begin, top), sym::min(rows.end, bottom), rows.body}));

    const Value parts = apply(Op::Multiply, {as_real(times), real(kWaveSpeed)});
    const Value work = apply(Op::Divide, {analysis::work_of(node), parts});
    const Loop under_way{sweeps.index,
                         sweeps.begin + sym::max(sym::floor_div(time - blocks, 2) + 1, 0),
                         sweeps.begin + sym::min(sym::floor_div(time, 2) + 1, steps),
                         make.sequence(std::move(tile))};
    const NodePtr diagonal = with_kind(*node, Map{under_way, {.threaded_work = work}});
    nodes.push_back(make(For{{time, 0, times, make.sequence({diagonal})}}));
    return make.sequence(std::move(nodes));
  }

  analysis::Aliasing aliasing_;
  Names& names_;
  const Settings& settings_;
};

}  // namespace

NodePtr pipeline_sweeps(const Function& function, Names& names, const Settings& settings) {
  return Pipeliner(function, names, settings).visit(function.body, entry_facts(function));
}

}  // namespace levada::transform
