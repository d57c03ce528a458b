#include "transform/lanes/sweep.hpp"

#include <algorithm>
#include <map>

#include "analysis/dependence.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "transform/lanes/predication.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using analysis::Footprint;
using analysis::Site;
using sym::Facts;

constexpr int kMostNodes = 250;
/// Different elements in a cell. The questions about dependences grow with its square.
constexpr std::size_t kMostElements = 24;
constexpr std::int64_t kMostSkew = 4;
/// Loop bounds stay within this, so that nothing computed from them overflows.
constexpr std::int64_t kModest = std::int64_t{1} << 60;

bool is_modest(Expr bound, const Facts& facts) {
  const sym::Interval range = facts.interval(bound);
  return -kModest < range.low && range.high < kModest;
}

std::vector<Memlet> elements_in(const NodePtr& root, bool writes) {
  std::vector<Memlet> elements;
  for_each_node(root, [&](const NodePtr& node) {
    analysis::for_each_access(*node, [&](const analysis::Access& access) {
      const Memlet element{access.container, *access.subscripts};
      if (access.writes == writes && std::ranges::count(elements, element) == 0)
        elements.push_back(element);
    });
  });
  return elements;
}

bool find_recurrence(Sweep& sweep) {
  const Symbol column = sweep.columns->as_loop()->index;
  const std::vector<Memlet> reads = elements_in(sweep.cell, false);
  for (const Memlet& written : elements_in(sweep.cell, true)) {
    sweep.written = written;
    sweep.previous = substitute(written, {{column, Expr(column) - 1}});
    if (sweep.previous != written && std::ranges::count(reads, sweep.previous) != 0) return true;
  }
  return false;
}

/// Whether the prelude only defines symbols that hold for a whole sweep, and sets elements.
bool has_plain_prelude(const Sweep& sweep, const analysis::Aliasing& aliasing,
                       const std::set<Container>& writes) {
  const Loop& columns = *sweep.columns->as_loop();
  return std::ranges::all_of(sweep.prelude, [&](const NodePtr& node) {
    const auto* let = node->as<Let>();
    if (!let) return node->as<Store>() && !node->as<Store>()->target.subscripts.empty();
    const auto is_written = [&](Container read) {
      return std::ranges::any_of(writes,
                                 [&](Container c) { return aliasing.may_overlap(c, read); });
    };
    const bool is_needed = analysis::symbols_used_in(sweep.cell).contains(let->symbol);
    return !columns.begin.uses(let->symbol) && !columns.end.uses(let->symbol) &&
           !(is_needed && std::ranges::any_of(analysis::effects_of(node).reads, is_written));
  });
}

/// The sites that have subscripts, once each and whatever their conditions.
std::vector<Site> distinct_sites(const Footprint& footprint, const std::set<Container>& ignored) {
  std::vector<Site> sites;
  for (const Site& site : footprint.sites) {
    const analysis::Access& access = site.access;
    const auto is_same = [&](const Site& other) {
      return other.access.container == access.container && other.access.writes == access.writes &&
             *other.access.subscripts == *access.subscripts;
    };
    if (!ignored.contains(access.container) && std::ranges::none_of(sites, is_same))
      sites.push_back({access, {}});
  }
  return sites;
}

/// Roughly, in cycles. A comparison and its choice are one instruction, or overlap.
int latency_of(const Tasklet& tasklet) {
  constexpr int kArithmetic = 3;
  if (is_comparison(tasklet.op) || tasklet.operands.back().dtype() == DType::Bool) return 0;
  if (is_whole(tasklet.operands.back().dtype())) return info(tasklet.op).cost;
  return kArithmetic * info(tasklet.op).cost;
}

}  // namespace

std::optional<Sweep> as_sweep(const NodePtr& node, const analysis::Aliasing& aliasing,
                              const std::set<Container>& registers, const Facts& facts) {
  const Loop& rows = *node->as_loop();
  std::vector<NodePtr> prelude = nodes_of(rows.body);
  if (prelude.empty() || !prelude.back()->as<For>()) return std::nullopt;
  const NodePtr inner = prelude.back();
  const Loop& columns = *inner->as_loop();
  prelude.pop_back();
  int nodes = static_cast<int>(prelude.size());
  if (any_node(columns.body,
               [&](const Node& part) { return ++nodes > kMostNodes || !is_predicable(part); }))
    return std::nullopt;
  const analysis::Effects effects = analysis::effects_of(inner);
  if (effects.may_jump_out || is_broken_from(inner)) return std::nullopt;

  Sweep sweep{rows, inner, prelude, columns.body, {}, {}, {}, effects.may_fail};
  if (!find_recurrence(sweep)) return std::nullopt;
  for (auto block = prelude.rbegin(); block != prelude.rend(); ++block) {
    const auto* let = (*block)->as<Let>();
    if (!let || !analysis::symbols_used_in(sweep.cell).contains(let->symbol)) continue;
    std::vector<NodePtr> blocks = nodes_of(sweep.cell);
    blocks.insert(blocks.begin(), *block);
    sweep.cell = with_nodes(sweep.cell, std::move(blocks));
  }
  const std::set<Container> writes = analysis::effects_of(node).writes;
  for (const Container written : writes) {
    if (effects.may_fail && aliasing.is_visible_to_caller(written)) return std::nullopt;
    if (registers.contains(written) && !effects.defined.contains(written))
      sweep.carried.insert(written);
  }
  const Facts in_row = facts_inside(facts, *node, rows.body);
  const bool is_plain = has_plain_prelude(sweep, aliasing, writes) &&
                        is_modest(rows.begin, facts) && is_modest(rows.end, facts) &&
                        is_modest(columns.begin, in_row) && is_modest(columns.end, in_row);
  return is_plain ? std::optional(sweep) : std::nullopt;
}

std::optional<std::int64_t> least_skew(const Sweep& sweep, std::int64_t height,
                                       const analysis::Aliasing& aliasing, const Facts& facts,
                                       Names& names) {
  const Loop& rows = sweep.rows;
  const Loop& columns = *sweep.columns->as_loop();
  const Footprint here(sweep.cell);
  const std::vector<Site> sites = distinct_sites(here, sweep.carried);
  if (sites.size() > kMostElements) return std::nullopt;
  Facts known = facts;
  known.declare_index(rows.index, rows.begin, rows.end);

  // Both footprints take in the prelude's `Let`s, whose symbols differ from row to row.
  const Footprint whole_row(rows.body);
  const Footprint prelude(with_nodes(rows.body, sweep.prelude));
  Footprint cells(sweep.columns);
  cells.inner_symbols = whole_row.inner_symbols;
  if (analysis::Dependences(aliasing, known).may_conflict_ahead(rows.index, cells, prelude))
    return std::nullopt;

  known.declare_index(columns.index, columns.begin, columns.end);
  const Symbol below = names.symbol();
  const Symbol behind = names.symbol();
  known.declare(below, {1, height - 1});
  known.declare(behind, {.low = 0});
  const analysis::Dependences dependences(aliasing, known);
  for (std::int64_t skew = 1; skew <= kMostSkew; ++skew) {
    // A cell of a later row that the wave would reach no later than this one.
    const Footprint there(substitute(
        sweep.cell, {{rows.index, Expr(rows.index) + below},
                     {columns.index, Expr(columns.index) - skew * Expr(below) - behind}}));
    const auto conflicts = [&](const Site& other) {
      return std::ranges::any_of(sites, [&](const Site& one) {
        return dependences.may_conflict(here, one, there, other);
      });
    };
    if (std::ranges::none_of(distinct_sites(there, sweep.carried), conflicts)) return skew;
  }
  return std::nullopt;
}

bool is_bound_by_latency(const Sweep& sweep, const std::vector<NodePtr>& straight_cell) {
  constexpr int kUnrelated = -(1 << 20);
  std::map<Symbol, int> ready;
  const auto time_of = [&](const Value& root) {
    std::map<const ValueNode*, int> times;
    for_each_value(root, [&](const Value& value) {
      int time = kUnrelated;
      if (const auto* tasklet = value.as<Tasklet>()) {
        for (const Value& operand : tasklet->operands) time = std::max(time, times[operand.get()]);
        time += latency_of(*tasklet);
      } else if (const auto* access = value.as<Load>()) {
        // A register here holds what a guarded load found, which may be the previous cell.
        if (access->source == sweep.previous || access->source.subscripts.empty()) time = 0;
      } else {
        for_each_symbol(value, [&](Symbol symbol) {
          if (ready.contains(symbol)) time = std::max(time, ready.at(symbol));
        });
      }
      times[value.get()] = time;
    });
    return times[root.get()];
  };
  int latency = 0;
  for (const NodePtr& block : straight_cell) {
    for_each_node(block, [&](const NodePtr& node) {
      if (const auto* let = node->as<Let>()) ready[let->symbol] = time_of(let->value);
      const auto* store = node->as<Store>();
      if (store && store->target == sweep.written)
        latency = std::max(latency, time_of(store->value));
    });
  }
  const auto accesses = distinct_sites(Footprint(sweep.cell), sweep.carried).size();
  return latency > static_cast<int>(accesses);
}

}  // namespace levada::transform
