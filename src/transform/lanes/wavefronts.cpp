#include <fmt/core.h>

#include <algorithm>

#include "analysis/effects.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "transform/backing.hpp"
#include "transform/lanes/lanes.hpp"
#include "transform/lanes/predication.hpp"
#include "transform/lanes/relays.hpp"
#include "transform/lanes/sweep.hpp"
#include "transform/lanes/tallies.hpp"
#include "transform/recipes/catalog.hpp"
#include "transform/simplify.hpp"

// Rows go in groups, and lane `r` of a group takes its column `j` at the time `j + skew * r`. While
// every lane is inside its row, a step is one vector. The triangles before and after that, and
// groups that are not full, run row by row. Each lane keeps its own tallies, such as the largest
// change, and its own failure. After the group they are taken in the order of the rows.
namespace levada::transform {
namespace {

using namespace ir;
using sym::Facts;

constexpr std::int64_t kNever = std::int64_t{1} << 61;
constexpr std::int64_t kMostMargin = 2;

/// The tests on the place of a cell, such as for the edge of the grid.
int count_place_tests(const NodePtr& root, const Sweep& sweep) {
  const auto is_place = [&](Expr expr) {
    return expr.uses(sweep.rows.index) || expr.uses(sweep.columns->as_loop()->index);
  };
  int count = 0;
  for_each_node(root, [&](const NodePtr& node) {
    for_each_value(*node, [&](const Value& value) {
      const auto* test = value.as<Tasklet>();
      count += test && is_comparison(test->op) &&
               std::ranges::any_of(test->operands, [&](const Value& side) {
                 return is_place(as_expr(side).value_or(0));
               });
    });
    for_each_expr(*node, [&](Expr expr) {
      sym::for_each_atom(expr, [&](const sym::Atom& atom) {
        count += atom.kind != sym::AtomKind::Symbol && is_place(sym::to_expr(atom));
      });
    });
  });
  return count;
}

/// What holds of a cell that is at least `margin` from every edge.
Facts facts_within(Facts facts, const Sweep& sweep, std::int64_t margin) {
  for (const Loop* loop : {&sweep.rows, sweep.columns->as_loop()})
    facts.declare_index(loop->index, loop->begin + margin, loop->end - margin);
  return facts;
}

/// The least distance from the edges at which the most tests are decided.
std::int64_t best_margin(const Sweep& sweep, const Facts& facts) {
  std::int64_t best = 0;
  int fewest = count_place_tests(sweep.cell, sweep);
  for (std::int64_t margin = 1; margin <= kMostMargin && fewest > 0; ++margin) {
    const int tests =
        count_place_tests(simplify_sequence(sweep.cell, facts_within(facts, sweep, margin)), sweep);
    if (tests < fewest) best = margin;
    fewest = std::min(fewest, tests);
  }
  return best;
}

/// `least`, or more where the lanes would otherwise all fall into one set of the cache.
Value spread_skew(const Sweep& sweep, std::int64_t least,
                  const std::map<Container, Layout>& layouts) {
  constexpr std::int64_t kPeriod = 2048;
  constexpr std::int64_t kLine = 64;
  const auto layout = layouts.find(sweep.written.container);
  if (layout == layouts.end()) return index(least);
  const Symbol row = sweep.rows.index;
  const Symbol column = sweep.columns->as_loop()->index;
  Expr apart = 0;
  for (std::size_t axis = 0; axis < sweep.written.subscripts.size(); ++axis) {
    const Expr subscript = sweep.written.subscripts[axis];
    const Expr next = substitute(subscript, {{row, Expr(row) + 1}, {column, Expr(column) - least}});
    apart = apart + (next - subscript).as_constant().value_or(0) * layout->second.strides[axis];
  }
  const std::int64_t size = size_in_bytes(sweep.written.container.dtype);
  const Value collides = less(sym::mod(apart * size + kLine / 2 - 1, kPeriod), kLine - 1);
  return apply(Op::Select, {collides, index(least + kLine / size), index(least)});
}

std::vector<NodePtr> lane_start(Predicator& predicator, const Tallies& tallies,
                                const NodeMaker& make) {
  std::vector<NodePtr> blocks{make.block(Store{predicator.state(), index(0), std::nullopt})};
  for (const auto& [variable, combiner] : tallies.accumulators)
    predicator.put_at_home(variable, identity(combiner, variable.dtype), blocks);
  if (tallies.record) {
    for (const Container variable : tallies.record->registers)
      predicator.put_at_home(variable, load({variable, {}}), blocks);
  }
  return blocks;
}

std::vector<NodePtr> lane_finish(Predicator& predicator, const Tallies& tallies,
                                 const NodeMaker& make) {
  std::vector<NodePtr> nodes = predicator.failure_checks();
  for (const auto& [variable, combiner] : tallies.accumulators)
    nodes.push_back(make.block(Store{{variable, {}}, predicator.at_home(variable), combiner}));
  if (!tallies.record) return nodes;
  const auto& [value, is_greatest, registers] = *tallies.record;
  std::vector<Value> compared{load({value, {}}), predicator.at_home(value)};
  if (!is_greatest) std::ranges::reverse(compared);
  std::vector<NodePtr> take;
  for (const Container variable : registers)
    take.push_back(make.block(Store{{variable, {}}, predicator.at_home(variable), std::nullopt}));
  nodes.push_back(make(IfElse{apply(Op::Less, compared), make.sequence(take), make.sequence()}));
  return nodes;
}

class WaveWriter {
 public:
  WaveWriter(const NodePtr& node, const Sweep& sweep, std::int64_t height, std::int64_t margin,
             Symbol lane, Names& names)
      : sweep_(sweep),
        columns_(*sweep.columns->as_loop()),
        height_(height),
        margin_(margin),
        lane_(lane),
        group_(names.symbol()),
        names_(names),
        make_(names, *node) {}

  /// Starts a group of rows. The first group is short, so that the second starts past the margin.
  void open_group(const Value& skew) {
    const Expr start = sweep_.rows.begin - (height_ - margin_) % height_;
    groups_ = sym::ceil_div(sweep_.rows.end - start, height_);
    top_ = start + height_ * Expr(group_);
    skew_ = let(skew);
    const Expr lag = skew_ * lane_;
    const Expr from = over_rows(Op::Maximum, columns_.begin + margin_ + lag);
    const Expr to = over_rows(Op::Minimum, columns_.end - margin_ + lag);
    const Value has_wave = less_equal(sweep_.rows.begin + margin_, top_) &&
                           less_equal(top_ + height_, sweep_.rows.end - margin_) && less(from, to);
    wave_begin_ = let(apply(Op::Select, {has_wave, index(from), index(kNever)}));
    wave_end_ = let(apply(Op::Select, {has_wave, index(to), index(kNever)}));
    add_rows(sweep_.prelude);
  }

  void add(const std::vector<NodePtr>& nodes) {
    nodes_.insert(nodes_.end(), nodes.begin(), nodes.end());
  }
  void add_rows(std::vector<NodePtr> blocks) { nodes_.push_back(each_row(std::move(blocks))); }
  void add_lanes(std::vector<NodePtr> blocks) {
    nodes_.push_back(make_(Map{{lane_, 0, height_, make_.sequence(std::move(blocks))}, {}}));
  }

  /// The two triangles share one copy of `anywhere`, in a loop with the wave in its middle.
  void add_wave(std::vector<NodePtr> anywhere, const Relay& interior) {
    const Symbol side = names_.symbol();
    const Symbol time = names_.symbol();
    const Expr lag = skew_ * lane_;
    const Value is_before = equal(side, 0);
    const auto step = [&](const std::vector<NodePtr>& blocks, Expr at) {
      const NodePtr cell = substitute(
          make_.sequence(blocks), {{sweep_.rows.index, top_ + lane_}, {columns_.index, at - lag}});
      return make_(Map{{lane_, 0, height_, cell}, {}});
    };
    std::vector<NodePtr> wave = interior.allocations;
    if (!interior.start.empty()) wave.push_back(step(interior.start, wave_begin_));
    wave.push_back(
        make_(For{{time, wave_begin_, wave_end_, make_.sequence({step(interior.cell, time)})}}));

    std::vector<NodePtr> around = std::exchange(nodes_, {});
    const Expr from = let(apply(Op::Select, {is_before, index(-kNever), index(wave_end_)}));
    const Expr to = let(apply(Op::Select, {is_before, index(wave_begin_), index(kNever)}));
    add_rows({each_cell(sym::max(columns_.begin, from - lag), sym::min(columns_.end, to - lag),
                        std::move(anywhere))});
    nodes_.push_back(make_(IfElse{is_before && less(wave_begin_, wave_end_),
                                  make_.sequence(std::move(wave)), make_.sequence()}));
    const NodePtr sides = make_.sequence(std::exchange(nodes_, std::move(around)));
    nodes_.push_back(make_(For{{side, 0, 2, sides}}));
  }

  NodePtr close() { return make_(For{{group_, 0, groups_, make_.sequence(std::move(nodes_))}}); }

 private:
  Expr let(const Value& value) {
    if (const auto expr = as_expr(value)) return *expr;
    const Symbol symbol = names_.symbol();
    nodes_.push_back(make_.block(Let{symbol, value}));
    return symbol;
  }

  NodePtr each_row(std::vector<NodePtr> blocks) const {
    const NodePtr body =
        substitute(make_.sequence(std::move(blocks)), {{sweep_.rows.index, top_ + lane_}});
    return make_(For{{lane_, sym::max(sweep_.rows.begin - top_, 0),
                      sym::min(sweep_.rows.end - top_, height_), body}});
  }

  NodePtr each_cell(Expr begin, Expr end, std::vector<NodePtr> blocks) const {
    return make_(For{{columns_.index, begin, end, make_.sequence(std::move(blocks))}});
  }

  /// The least or greatest value of `expr` over the rows of a full group. It rises with the lane.
  Expr over_rows(Op extreme, Expr expr) {
    if (!expr.uses(sweep_.rows.index)) {
      return substitute(expr, {{lane_, extreme == Op::Minimum ? 0 : height_ - 1}});
    }
    const Memlet found{names_.container(DType::Int64), {}};
    const Value start = index(extreme == Op::Minimum ? kNever : -kNever);
    add({make_.block(Allocate{found.container, {}, Placement::Register}),
         make_.block(Store{found, start, std::nullopt})});
    add_rows({make_.block(Store{found, index(expr), extreme})});
    return let(load(found));
  }

  const Sweep& sweep_;
  const Loop& columns_;
  std::int64_t height_;  ///< The rows in a group.
  std::int64_t margin_;
  Symbol lane_;
  Symbol group_;
  Names& names_;
  NodeMaker make_;
  Expr groups_;
  Expr top_;  ///< The row in lane zero.
  Expr skew_;
  Expr wave_begin_;
  Expr wave_end_;
  std::vector<NodePtr> nodes_;
};

class SweepSkewer {
 public:
  SweepSkewer(const Function& function, Names& names, const Settings& settings)
      : aliasing_(function),
        layouts_(backed_layouts(function)),
        readable_(readable_layouts(function)),
        registers_(registers_in(function.body)),
        names_(names),
        settings_(settings) {}

  NodePtr visit(const NodePtr& node, const Facts& facts, bool in_parallel) {
    if (!any_node(node, [](const Node& inner) { return inner.as<For>(); })) return node;
    if (const NodePtr result = node->as<For>() ? skewed(node, facts, in_parallel) : nullptr)
      return result;
    return map_children(node, facts, [&](const NodePtr& child, const Facts& inside) {
      return visit(child, inside, in_parallel || is_parallel(*node));
    });
  }

 private:
  /// `blocks` without the guards that `facts` make needless.
  std::vector<NodePtr> specialized(const NodePtr& node, const std::vector<NodePtr>& blocks,
                                   Symbol lane, std::int64_t height, const Facts& facts) const {
    const NodePtr simpler = simplify_sequence(NodeMaker(names_, *node).sequence(blocks), facts);
    const std::set<Container> registers = registers_in(simpler);
    Predicator predicator({lane, height, readable_, registers}, names_, *node);
    predicator.add(simpler, facts);
    return predicator.take_stretch();
  }

  NodePtr skewed(const NodePtr& node, const Facts& facts, bool in_parallel) {
    const auto sweep = as_sweep(node, aliasing_, registers_, facts);
    if (!sweep) return nullptr;
    for (const Loop* loop : {&sweep->rows, sweep->columns->as_loop()}) {
      if (facts.proves_less(loop->end - loop->begin, kRowsInWave)) return nullptr;
    }
    const Symbol lane = names_.symbol();
    Predicator::Setup setup{lane, kRowsInWave, readable_, registers_};
    setup.has_failures = sweep->may_fail;
    setup.has_jumps = any_node(
        sweep->cell, [](const Node& inner) { return inner.as<Break>() || inner.as<Continue>(); });
    // Another thread may own an element that a cell leaves alone.
    for (const Container written : analysis::effects_of(sweep->cell).writes) {
      if (!in_parallel && !aliasing_.is_visible_to_caller(written)) setup.blendable.insert(written);
    }
    const auto straighten = [&](Predicator& predicator, const NodePtr& body) {
      if (!sweep->may_fail) predicator.assume_running();
      const Predicator::Labels labels = predicator.open_labels(sweep->columns->id);
      predicator.add(body, facts_within(facts, *sweep, 0));
      if (setup.has_jumps) predicator.resume(labels.next);
      return predicator.take_stretch();
    };
    const auto tallies =
        find_tallies(sweep->cell, sweep->carried, settings_.reorder, [&](const NodePtr& body) {
          Predicator trial(setup, names_, *node);
          return straighten(trial, body);
        });
    if (!tallies) return nullptr;
    std::optional<Predicator> predicator;
    const auto straight_cell = [&] {
      predicator.emplace(setup, names_, *node);
      for (const Container variable : sweep->carried) predicator->keep_in_lanes(variable);
      return straighten(*predicator, tallies->body);
    };
    std::vector<NodePtr> cell = straight_cell();
    const bool gains = is_bound_by_latency(*sweep, cell);
    if (!gains && !settings_.advisor) return nullptr;
    auto skew = least_skew(*sweep, kRowsInWave, aliasing_, facts, names_);
    if (!skew || !settings_.decide("skew sweeps", *node, gains)) return nullptr;
    const std::int64_t asked = settings_.choose(knob("skew sweeps", "rows"), *node, kRowsInWave);
    if (const auto other = asked == kRowsInWave
                               ? std::nullopt
                               : least_skew(*sweep, asked, aliasing_, facts, names_)) {
      skew = other;
      setup.width = asked;
      cell = straight_cell();
    }
    const std::int64_t height = setup.width;

    const std::int64_t margin = best_margin(*sweep, facts);
    WaveWriter writer(node, *sweep, height, margin, lane, names_);
    const Relay interior =
        with_relays(specialized(node, cell, lane, height, facts_within(facts, *sweep, margin)),
                    sweep->columns->as_loop()->index, lane, height, aliasing_, names_);
    // With a column to spare, no step waits for the stores of the one before.
    const std::int64_t slack = interior.start.empty() ? 0 : 1;
    writer.open_group(spread_skew(*sweep, *skew + slack, layouts_));
    const NodeMaker make(names_, *node);
    const std::vector<NodePtr> start = lane_start(*predicator, *tallies, make);
    writer.add(predicator->allocations());
    writer.add_lanes(start);
    writer.add_wave(cell, interior);
    writer.add_rows(lane_finish(*predicator, *tallies, make));
    settings_.remark(*node, fmt::format("sweep runs as a wavefront of {} rows", height));
    return writer.close();
  }

  analysis::Aliasing aliasing_;
  std::map<Container, Layout> layouts_;
  std::map<Container, Layout> readable_;
  std::set<Container> registers_;
  Names& names_;
  const Settings& settings_;
};

}  // namespace

NodePtr skew_sweeps(const Function& function, Names& names, const Settings& settings) {
  return SweepSkewer(function, names, settings).visit(function.body, entry_facts(function), false);
}

}  // namespace levada::transform
