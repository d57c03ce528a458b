#include <algorithm>
#include <span>

#include "analysis/cost.hpp"
#include "analysis/dependence.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "machine/capacities.hpp"
#include "transform/matrix_vector/matrix_vector.hpp"
#include "transform/matrix_vector/sums.hpp"
#include "transform/motion.hpp"
#include "transform/queries.hpp"
#include "transform/recipes/catalog.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using analysis::Effects;
using sym::Facts;

/// The most loops in one pass, and the most nodes that are looked past for the next.
constexpr std::size_t kMostLoops = 6;
constexpr std::size_t kMaxDistance = 24;
/// With fewer rows to each processor, its own sums would cost about as much as the matrix.
constexpr std::int64_t kLeastRowsInStretch = 16;
/// Keeps the sums of two processors out of one cache line.
constexpr std::int64_t kGapBytes = 128;

/// An array, and the axis along which it is cut into rows.
using Matrix = std::pair<Container, std::size_t>;

/// Those in which each iteration of `rows` reads a row of its own.
std::set<Matrix> matrices_of(const Loop& rows) {
  const std::set<Symbol> inner = analysis::symbols_defined_in(rows.body);
  std::set<Matrix> matrices;
  for (const Memlet& element : loads_in(rows.body)) {
    if (std::ranges::none_of(inner, [&](Symbol symbol) { return uses(element, symbol); })) continue;
    for (std::size_t axis = 0; axis < element.subscripts.size(); ++axis) {
      if (element.subscripts[axis].uses(rows.index)) matrices.emplace(element.container, axis);
    }
  }
  return matrices;
}

/// Loops over the same rows, which stand side by side in a sequence.
struct Group {
  std::size_t first;
  std::size_t count = 1;
};

class PassSharer {
 public:
  PassSharer(const Function& function, Names& names, const Settings& settings)
      : aliasing_(function), names_(names), settings_(settings) {}

  /// Whatever is inside a parallel loop has threads already, so it is left alone.
  NodePtr visit(const NodePtr& node, const Facts& facts) {
    if (is_parallel(*node) || node->as<Block>()) return node;
    const NodePtr result = map_children(
        node, facts,
        [&](const NodePtr& child, const Facts& inside) { return visit(child, inside); });
    if (!result->as<Sequence>()) return result;
    std::vector<NodePtr> nodes = nodes_of(result);
    for (std::size_t position = 0; position < nodes.size(); ++position) {
      if (as_column_sum(*nodes[position]) && walks_rows(nodes[position])) {
        position = share_around(nodes, position, facts);
      }
    }
    return with_nodes(result, std::move(nodes));
  }

 private:
  /// Whether the loop can be run a stretch of rows at a time, in any order.
  bool walks_rows(const NodePtr& node) const {
    const Loop* rows = node->as_loop();
    if (!rows || (rows->end - rows->begin).as_constant()) return false;
    if (const auto sum = as_column_sum(*node)) {
      return sum->store->combine == Op::Add && !reads_target(*sum, aliasing_);
    }
    const Effects effects = analysis::effects_of(node);
    return !node->as<For>() && !effects.may_fail && effects.addressed.empty() &&
           !can_end_early(rows->body) &&
           !any_node(node, [](const Node& inner) { return inner.as<Open>(); });
  }

  /// Whether two neighbors may change places. `later` may fail if nobody could then see `earlier`.
  bool commute(const NodePtr& earlier, const NodePtr& later) const {
    const Effects a = analysis::effects_of(earlier);
    const Effects b = analysis::effects_of(later);
    const auto is_visible = [&](Container c) { return aliasing_.is_visible_to_caller(c); };
    const auto is_reference = [](Container c) { return c.dtype == DType::Reference; };
    if (a.may_fail || a.may_jump_out || b.may_jump_out ||
        (b.may_fail && std::ranges::any_of(a.writes, is_visible)) ||
        std::ranges::any_of(a.writes, is_reference) ||
        std::ranges::any_of(b.writes, is_reference)) {
      return false;
    }
    return !may_overlap(a.writes, b.reads, aliasing_) &&
           !may_overlap(a.writes, b.writes, aliasing_) &&
           !may_overlap(a.reads, b.writes, aliasing_) &&
           std::ranges::none_of(
               a.defined, [&](Container c) { return b.touches(c) || b.defined.contains(c); }) &&
           !intersect(analysis::symbols_defined_in(earlier), analysis::symbols_used_in(later));
  }

  /// Whether one row of each loop has no bearing on another row of the other.
  bool can_interleave(const NodePtr& one, const NodePtr& other, Facts facts) const {
    const Loop& a = *one->as_loop();
    const Loop& b = *other->as_loop();
    if (!facts.proves_equal(a.begin, b.begin) || !facts.proves_equal(a.end, b.end)) return false;
    facts.declare_index(a.index, a.begin, a.end);
    const analysis::Dependences dependences(aliasing_, facts);
    const analysis::Footprint first(a.body);
    const analysis::Footprint second(substitute(b.body, {{b.index, a.index}}));
    // A column sum reaches its target only at the end, so no other loop may touch that at all.
    const auto spares_sum = [&](const NodePtr& summing, const NodePtr& beside) {
      const auto sum = as_column_sum(*summing);
      const Effects effects = analysis::effects_of(beside);
      return !sum || (!may_overlap({sum->store->target.container}, effects.reads, aliasing_) &&
                      !may_overlap({sum->store->target.container}, effects.writes, aliasing_));
    };
    return spares_sum(one, other) && spares_sum(other, one) &&
           !intersect(analysis::symbols_defined_in(one), analysis::symbols_defined_in(other)) &&
           !dependences.may_conflict_ahead(a.index, first, second) &&
           !dependences.may_conflict_ahead(a.index, second, first);
  }

  /// Reorders `nodes` so that two groups become one. Of what lies between, whatever depends on the
  /// earlier group goes after both, and the rest before.
  std::optional<Group> bring_together(std::vector<NodePtr>& nodes, Group early, Group late) const {
    const auto at = [&](std::size_t position) { return nodes.begin() + std::ptrdiff_t(position); };
    std::vector<NodePtr> before;
    std::vector<NodePtr> after;
    const std::vector<NodePtr> earlier(at(early.first), at(early.first + early.count));
    const std::vector<NodePtr> later(at(late.first), at(late.first + late.count));
    const auto can_pass = [&](const NodePtr& node, const std::vector<NodePtr>& passed) {
      return std::ranges::all_of(passed, [&](const NodePtr& one) { return commute(one, node); });
    };
    for (auto node = at(early.first + early.count); node != at(late.first); ++node) {
      (can_pass(*node, earlier) && can_pass(*node, after) ? before : after).push_back(*node);
    }
    if (!std::ranges::all_of(later, [&](const NodePtr& node) { return can_pass(node, after); })) {
      return std::nullopt;
    }
    auto next = at(early.first);
    for (const auto& part : {before, earlier, later, after})
      next = std::ranges::copy(part, next).out;
    return Group{early.first + before.size(), early.count + late.count};
  }

  /// Adds the nearest loop over the same matrix that can join `group`.
  bool widen(std::vector<NodePtr>& nodes, Group& group, const Facts& entry) const {
    const std::span<const NodePtr> members(&nodes[group.first], group.count);
    std::set<Matrix> matrices;
    for (const NodePtr& member : members) matrices.merge(matrices_of(*member->as_loop()));
    const std::size_t last = group.first + group.count - 1;
    for (std::size_t distance = 1; distance <= kMaxDistance; ++distance) {
      for (const std::size_t position : {group.first - distance, last + distance}) {
        if (position >= nodes.size()) continue;  // which includes those before the first
        const NodePtr& node = nodes[position];
        if (!walks_rows(node) || !intersect(matrices_of(*node->as_loop()), matrices)) continue;
        // A check between the two ends up before both, or else they stay apart.
        Facts facts = entry;
        for (std::size_t n = 0; n < std::max(position, last); ++n) learn_from(facts, *nodes[n]);
        const auto fits = [&](const NodePtr& member) {
          return can_interleave(member, node, facts);
        };
        if (!std::ranges::all_of(members, fits)) continue;
        const auto both = position > last ? bring_together(nodes, group, {position})
                                          : bring_together(nodes, {position}, group);
        if (!both) continue;
        group = *both;
        return true;
      }
    }
    return false;
  }

  /// Gives the position of what has become of the column sum at `position`.
  std::size_t share_around(std::vector<NodePtr>& nodes, std::size_t position, const Facts& facts) {
    const NodePtr seed = nodes[position];
    const ColumnSum sum = *as_column_sum(*seed);
    std::vector<NodePtr> as_written = nodes;
    Group group{position};
    while (group.count < kMostLoops && widen(nodes, group, facts)) {
    }
    const bool gains = group.count > 1 || as_tasklet(sum.store->value, Op::Multiply);
    if (!settings_.decide("share matrix passes", *seed, gains)) {
      nodes = std::move(as_written);
      return position;
    }

    const auto first = nodes.begin() + std::ptrdiff_t(group.first);
    const std::vector<NodePtr> loops(first, first + std::ptrdiff_t(group.count));
    const machine::Capacities& machine = machine::capacities();
    const Expr rows = seed->as_loop()->end - seed->as_loop()->begin;
    const std::int64_t bytes = size_in_bytes(sum.store->value.dtype());

    const Value elements = apply(Op::Multiply, {as_real(rows), as_real(sum.width())});
    const Value is_large = less_equal(kLeastRowsInStretch * machine.processors, rows) &&
                           apply(Op::Less, {as_real(machine.l2_bytes / 2 / bytes), elements});
    settings_.remark(*seed, group.count > 1
                                ? "one pass over the matrix serves several loops, if it is large"
                                : "column sums shared out by rows, if the matrix is large");
    const NodeMaker make(names_, *seed);
    const Symbol height = names_.symbol();
    std::vector<NodePtr> shared = in_stretches(loops, height, make);
    // A block stays in the first cache if it can, from one loop to the next.
    const std::int64_t block_bytes =
        settings_.choose(knob("share matrix passes", "block bytes"), *seed, machine.l1_bytes / 2);
    shared.insert(shared.begin(), let_block_rows(height, block_bytes / bytes, sum.width(), make));
    *first = make(IfElse{is_large, make.sequence(std::move(shared)), make.sequence(loops)});
    nodes.erase(first + 1, first + std::ptrdiff_t(group.count));
    return group.first;
  }

  /// What a column sum needs around its loop, once it adds to a row of sums for each stretch.
  struct OwnSums {
    NodePtr allocate;
    NodePtr clear;
    NodePtr loop;
    NodePtr gather;
  };

  OwnSums own_sums(const NodePtr& node, Symbol stretch, std::int64_t stretches) {
    const NodeMaker make(names_, *node);
    const ColumnSum sum = *as_column_sum(*node);
    const Loop& columns = *sum.columns;
    const Container target = sum.store->target.container;
    const Container sums = names_.container(target.dtype);
    const Memlet own{sums, {stretch, columns.index - columns.begin}};
    const auto each_column = [&](NodePtr inner) {
      return make(
          Map{{columns.index, columns.begin, columns.end, make.sequence({std::move(inner)})}, {}});
    };
    const Expr padded = sym::max(sum.width(), 0) + kGapBytes / size_in_bytes(target.dtype);
    const NodePtr add = make.block(Store{sum.store->target, load(own), Op::Add});
    const auto redirect = [&](const Memlet& memlet) {
      return memlet.container == target ? own : memlet;
    };
    return {make.block(Allocate{sums, dense_layout({stretches, padded})}),
            each_column(make.block(Store{own, identity(Op::Add, target.dtype), std::nullopt})),
            rewrite_tree(node, {.memlet = redirect}),
            make(For{{stretch, 0, stretches, make.sequence({each_column(add)})}})};
  }

  std::vector<NodePtr> in_stretches(const std::vector<NodePtr>& loops, Symbol height,
                                    const NodeMaker& make) {
    const Loop& rows = *loops.front()->as_loop();
    const std::int64_t stretches = machine::capacities().processors;
    const Symbol stretch = names_.symbol();
    const Symbol block = names_.symbol();
    const Expr length = sym::floor_div(rows.end - rows.begin + stretches - 1, stretches);
    const Expr begin = rows.begin + stretch * length;
    const Expr end = sym::min(begin + length, rows.end);
    // Opaque, to keep the bounds of the loops simple.
    const Symbol top = names_.symbol();
    const Symbol bottom = names_.symbol();
    std::vector<NodePtr> one_block{
        make.block(Let{top, apply(Op::Minimum, {index(begin + Expr(block) * height), index(end)})}),
        make.block(Let{bottom, apply(Op::Minimum, {index(Expr(top) + height), index(end)})})};

    std::vector<NodePtr> result;
    std::vector<NodePtr> one_stretch;
    std::vector<NodePtr> gathers;
    std::vector<Accumulator> accumulators;
    for (NodePtr node : loops) {
      if (as_column_sum(*node)) {
        const OwnSums own = own_sums(node, stretch, stretches);
        result.push_back(own.allocate);
        one_stretch.push_back(own.clear);
        gathers.push_back(own.gather);
        node = own.loop;
      } else if (const auto* reduce = node->as<Reduce>()) {
        std::ranges::copy(reduce->accumulators, std::back_inserter(accumulators));
      }
      one_block.push_back(
          with_loop(node, {node->as_loop()->index, top, bottom, node->as_loop()->body}));
    }
    const Expr blocks = sym::floor_div(end - begin + height - 1, height);
    one_stretch.push_back(make(For{{block, 0, blocks, make.sequence(std::move(one_block))}}));
    const Loop all{stretch, 0, stretches, make.sequence(std::move(one_stretch))};
    const Schedule schedule{.threaded_work = analysis::work_of(make.sequence(loops))};
    result.push_back(accumulators.empty() ? make(Map{all, schedule})
                                          : make(Reduce{all, accumulators, schedule}));
    std::ranges::move(gathers, std::back_inserter(result));
    return result;
  }

  analysis::Aliasing aliasing_;
  Names& names_;
  const Settings& settings_;
};

}  // namespace

NodePtr share_matrix_passes(const Function& function, Names& names, const Settings& settings) {
  if (!any_node(function.body, [](const Node& node) { return as_column_sum(node).has_value(); })) {
    return function.body;
  }
  return PassSharer(function, names, settings).visit(function.body, entry_facts(function));
}

}  // namespace levada::transform
