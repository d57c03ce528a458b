#include <algorithm>

#include "analysis/cost.hpp"
#include "analysis/reach.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "machine/capacities.hpp"
#include "transform/editing.hpp"
#include "transform/parallelism/loop_parts.hpp"
#include "transform/parallelism/parallelism.hpp"
#include "transform/parallelism/probe.hpp"
#include "transform/renaming.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using sym::Facts;

constexpr std::int64_t kFewTrips = 4;
/// Once blocks are large enough for threads, none is more than this part of the range.
constexpr std::int64_t kSmallestPart = 8;

/// Vector units have no integer division.
bool suits_vectors(const NodePtr& body) {
  return !any_node(body, [](const Node& node) {
    bool divides = false;
    for_each_value(node, [&](const Value& value) {
      for (const Op op : {Op::FloorDivide, Op::Remainder, Op::Fmod, Op::Gcd})
        divides |= as_tasklet(value, op) != nullptr;
    });
    for_each_expr(node, [&](Expr expr) {
      sym::for_each_atom(expr, [&](const sym::Atom& atom) {
        divides |= atom.kind == sym::AtomKind::FloorDiv || atom.kind == sym::AtomKind::Mod;
      });
    });
    return divides || node.as_loop() || node.as<Break>() || node.as<Continue>();
  });
}

NodePtr with_jumps_to(const NodePtr& node, NodeId old, NodeId breaks, NodeId continues) {
  if (node->as<Break>() && node->as<Break>()->target == old) return with_kind(*node, Break{breaks});
  if (node->as<Continue>() && node->as<Continue>()->target == old)
    return with_kind(*node, Continue{continues});
  return ir::map_children(
      node, [&](const NodePtr& child) { return with_jumps_to(child, old, breaks, continues); });
}

/// Writes the code that takes a loop's range one stretch at a time.
class Stretches {
 public:
  Stretches(const Node& origin, Names& names)
      : range_(*origin.as_loop()), location_(origin.location), names_(names), make_(names, origin) {
    next_ = variable(index(range_.begin));
  }

  /// A register that is defined before the rest.
  Memlet variable(const Value& initial) {
    Memlet cell{names_.container(initial.dtype()), {}};
    nodes_.push_back(make_.block(Allocate{cell.container, {}, Placement::Register}));
    nodes_.push_back(assign(cell, initial));
    return cell;
  }
  NodePtr assign(const Memlet& cell, const Value& value) const {
    return make_.block(Store{cell, value, std::nullopt});
  }
  NodePtr leave_if(const Value& condition, NodeId target) const {
    return make_(IfElse{condition, make_.sequence({make_(Break{target})}), make_.sequence()});
  }

  /// Runs `loop` over the next `width` indices, or leaves `target` if there are none.
  std::vector<NodePtr> advance(const NodePtr& loop, const Value& width, NodeId target) const {
    const Symbol start = names_.symbol();
    const Symbol count = names_.symbol();
    const Expr stop = Expr(start) + count;
    return {make_.block(Let{start, load(next_)}), leave_if(less_equal(range_.end, start), target),
            make_.block(Let{count, apply(Op::Minimum, {width, index(range_.end - start)})}),
            with_loop(loop, {range_.index, start, stop, loop->as_loop()->body}),
            assign(next_, index(stop))};
  }

  /// Each round takes an index or more, so the range's length bounds their number.
  NodePtr repeat(NodeId id, std::vector<NodePtr> body) const {
    const Loop rounds{names_.symbol(), range_.begin, range_.end, make_.sequence(std::move(body))};
    return make_node(id, location_, For{rounds});
  }

  /// Runs `loop` in blocks until `is_done`. Each adds its `1 / slowness` to the next, up to `ample`
  /// indices or a fixed part of the range.
  std::vector<NodePtr> blocks(const NodePtr& loop, const Value& is_done, const Value& first,
                              std::int64_t slowness, const Value& ample) {
    const NodeId id = names_.node();
    const Memlet width = variable(first);
    const Symbol taken = names_.symbol();
    std::vector<NodePtr> body = advance(loop, load(width), id);
    body.push_back(leave_if(is_done, id));
    const Value part = index(sym::floor_div(range_.end - range_.begin, kSmallestPart));
    const Expr grown = Expr(taken) + sym::floor_div(Expr(taken) + slowness - 1, slowness);
    body.push_back(make_.block(Let{taken, load(width)}));
    body.push_back(
        assign(width, apply(Op::Minimum, {index(grown), apply(Op::Maximum, {part, ample})})));
    return {assign(width, first), repeat(id, std::move(body))};
  }

  const Memlet& next() const { return next_; }
  NodePtr with_variables(const std::vector<NodePtr>& rest) {
    std::ranges::copy(rest, std::back_inserter(nodes_));
    return make_.sequence(std::move(nodes_));
  }

 private:
  Loop range_;
  Location location_;
  Names& names_;
  NodeMaker make_;
  std::vector<NodePtr> nodes_;
  Memlet next_;
};

class Searcher {
 public:
  Searcher(const Function& function, Names& names, const Settings& settings)
      : layouts_(layouts_of(function)), reaches_(function), names_(names), settings_(settings) {}

  NodePtr visit(const NodePtr& node, const Facts& facts, bool has_threads) {
    if (!any_node(node, could_search)) return node;
    const Loop* loop = node->as_loop();
    if (loop && could_search(*node) && has_countable_range(*loop, facts) &&
        !facts.proves_less_equal(loop->end - loop->begin, kFewTrips)) {
      const NodePtr result = node->as<For>() ? first_match(node, facts, has_threads)
                                             : truth_test(node, facts, has_threads);
      if (result) {
        settings_.remark(*node, "searched in growing blocks, up to the one that has the answer");
        return result;
      }
    }
    return visit_inside(node, facts, has_threads);
  }

 private:
  static bool could_search(const Node& node) {
    if (const auto* reduce = node.as<Reduce>())
      return reduce->accumulators.front().container.dtype == DType::Bool;
    return node.as<For>();
  }

  NodePtr visit_inside(const NodePtr& node, const Facts& facts, bool has_threads) {
    const Schedule* schedule = node->schedule();
    if (schedule && schedule->vector) return node;
    const bool takes_threads =
        schedule && !has_threads &&
        (schedule->threaded_work ||
         !facts.proves_less_equal(node->as_loop()->end - node->as_loop()->begin, kFewTrips));
    NodePtr result = map_children(node, facts, [&](const NodePtr& child, const Facts& inside) {
      return visit(child, inside, has_threads || takes_threads);
    });
    if (result == node || !takes_threads || schedule->threaded_work) return result;
    // Blocks hide how much work there is.
    return with_schedule(result, {.threaded_work = analysis::work_of(node), .uniform = false});
  }

  /// How many iterations of `node` have about this much work, and at least one.
  static Value iterations_for(const NodePtr& node, std::int64_t work) {
    const Loop& loop = *node->as_loop();
    const Value trips = as_real(loop.end - loop.begin);
    const Value whole = apply(Op::Maximum, {analysis::work_of(node), trips});
    const Value share = apply(Op::Divide, {trips, apply(Op::Maximum, {whole, real(1)})});
    const Value count = apply(Op::Multiply, {share, real(static_cast<double>(work))});
    return cast(apply(Op::Maximum, {count, real(1)}), DType::Int64);
  }

  /// `blocks`, in which `loop` now covers a part of its range, with the searches inside that.
  std::vector<NodePtr> with_inner_searches(std::vector<NodePtr> blocks, const NodePtr& loop,
                                           const Facts& facts, bool has_threads) {
    const NodePtr whole = visit_inside(loop, facts, has_threads);
    const std::function<NodePtr(const NodePtr&)> replace = [&](const NodePtr& node) {
      if (node->id != loop->id) return ir::map_children(node, replace);
      Loop part = *node->as_loop();
      part.body = whole->as_loop()->body;
      Schedule schedule = *whole->schedule();
      if (schedule.threaded_work) {
        const auto length = [](const Loop& one) { return as_real(one.end - one.begin); };
        const Value share = apply(Op::Divide, {length(part), length(*loop->as_loop())});
        schedule.threaded_work = apply(Op::Multiply, {*schedule.threaded_work, share});
      }
      return with_schedule(with_loop(node, part), schedule);
    };
    blocks.back() = replace(blocks.back());
    return blocks;
  }

  NodePtr truth_test(NodePtr node, const Facts& facts, bool has_threads) {
    const Reduce reduce = *node->as<Reduce>();
    const bool is_flat = !analysis::effects_of(reduce.body).has_loop;
    const std::int64_t flat_width = machine::capacities().l1_bytes / 16;
    if (!is_truth_test(reduce) || is_slight(node, flat_width) ||
        (is_flat && facts.proves_less_equal(reduce.end - reduce.begin, flat_width)))
      return nullptr;

    // A loop around this one may own the accumulators, which then cannot be read.
    Stretches stretches(*node, names_);
    const NodeMaker make(names_, *node);
    Value is_done = boolean(true);
    std::vector<NodePtr> results;
    for (const auto& [container, combiner] : reduce.accumulators) {
      const Memlet own = stretches.variable(identity(combiner, DType::Bool));
      node = with_container(node, container, own.container);
      is_done = is_done && (combiner == Op::Or ? load(own) : !load(own));
      results.push_back(make.block(Store{{container, {}}, load(own), combiner}));
    }
    const Value first = is_flat ? index(flat_width) : iterations_for(node, flat_width);
    std::vector<NodePtr> nodes = with_inner_searches(
        stretches.blocks(node, is_done, first, 1, ample_width(node)), node, facts, has_threads);
    std::ranges::copy(results, std::back_inserter(nodes));
    return stretches.with_variables(nodes);
  }

  /// Enough to keep all threads busy for much longer than it takes to start them.
  static Value ample_width(const NodePtr& node) {
    const machine::Capacities& machine = machine::capacities();
    return apply(Op::Maximum,
                 {iterations_for(node, 16 * machine.least_threaded_work * machine.processors),
                  index(4 * machine.processors)});
  }

  /// The plain loop takes the first few indices, so an early match costs what it did. Then a probe
  /// finds the index from which the plain loop goes on, only to leave.
  NodePtr first_match(const NodePtr& node, const Facts& facts, bool has_threads) {
    const Loop& loop = *node->as_loop();
    if (searched_.contains(node->id) || !can_end_early(loop.body)) return nullptr;
    Stretches stretches(*node, names_);
    const Value nowhere = identity(Op::Minimum, DType::Int64);
    const Memlet first = stretches.variable(nowhere);
    const NodePtr probe = probe_of(node, first.container, facts, layouts_, names_);
    // It reads past the answer.
    const auto is_readable = [&](Container array) { return reaches_.may_read_any(array); };
    if (!probe || !std::ranges::all_of(analysis::effects_of(probe).reads, is_readable))
      return nullptr;
    const machine::Capacities& machine = machine::capacities();
    const bool has_vectors = suits_vectors(probe->as_loop()->body);
    const std::int64_t few = std::min<std::int64_t>(32, machine.l1_bytes / 64);
    if (has_vectors ? facts.proves_less_equal(loop.end - loop.begin, 4 * few)
                    : has_threads || is_slight(node, machine.least_threaded_work))
      return nullptr;
    searched_.insert(node->id);

    const NodeMaker make(names_, *node);
    const NodeId outer = names_.node();
    const NodeId inner = names_.node();
    Loop plain = loop;
    plain.body = with_jumps_to(loop.body, node->id, outer, inner);
    const Value width =
        has_vectors ? index(few) : iterations_for(node, machine.least_threaded_work);
    std::vector<NodePtr> body =
        stretches.advance(make_node(inner, node->location, For{plain}), width, outer);
    body.push_back(stretches.assign(first, nowhere));
    const Value is_found = apply(Op::Less, {load(first), nowhere});
    // Without vectors there is less gain to pay for looking past the answer.
    const auto blocks = stretches.blocks(probe, is_found, apply(Op::Add, {width, width}),
                                         has_vectors ? 1 : 4, ample_width(node));
    std::ranges::copy(with_inner_searches(blocks, probe, facts, has_threads),
                      std::back_inserter(body));
    body.push_back(stretches.assign(stretches.next(),
                                    apply(Op::Minimum, {load(first), load(stretches.next())})));
    return stretches.with_variables({stretches.repeat(outer, std::move(body))});
  }

  static bool is_slight(const NodePtr& node, std::int64_t most) {
    const Value work = analysis::work_of(node);
    return work.as<Constant>() && work.as<Constant>()->number.real() <= static_cast<double>(most);
  }

  std::map<Container, Layout> layouts_;
  analysis::Reaches reaches_;
  /// A loop that is met again is the version for unusual inputs.
  std::set<NodeId> searched_;
  Names& names_;
  const Settings& settings_;
};

}  // namespace

NodePtr search_in_blocks(const Function& function, Names& names, const Settings& settings) {
  return Searcher(function, names, settings).visit(function.body, entry_facts(function), false);
}

}  // namespace levada::transform
