#include <algorithm>

#include "analysis/dependence.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "machine/capacities.hpp"
#include "transform/editing.hpp"
#include "transform/nests/iterations.hpp"
#include "transform/nests/nests.hpp"
#include "transform/nests/ranges.hpp"
#include "transform/nests/sink.hpp"
#include "transform/passes.hpp"
#include "transform/recipes/catalog.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using sym::Facts;

constexpr int kMaxNestNodes = 300;
constexpr std::size_t kMaxPieces = 12;
constexpr std::size_t kMaxExpandedArrays = 12;
/// Strips start at multiples of this, so that they fill whole vectors and cache lines.
constexpr std::int64_t kAlignment = 32;
/// Up to this length, a sum spends most of its time outside its vector loop.
constexpr std::int64_t kShortSum = 64;
constexpr const char* kReordered = "loops reordered, to walk through memory in order";

bool is_small_plain_nest(const NodePtr& node) {
  return node->as_loop() && !has_more_nodes(node, kMaxNestNodes) && is_plain(node) &&
         has_long_loop(node->as_loop()->body);
}

/// The loop that is the whole body of `outer`, if its bounds are the same each time.
NodePtr rectangular_inner(const Loop& outer) {
  const std::vector<NodePtr>& body = nodes_of(outer.body);
  const Loop* inner = body.size() == 1 ? body.front()->as_loop() : nullptr;
  return inner && !inner->begin.uses(outer.index) && !inner->end.uses(outer.index) ? body.front()
                                                                                   : nullptr;
}

NodePtr swapped(const NodePtr& outer, const NodePtr& inner) {
  Loop first = *inner->as_loop();
  Loop second = *outer->as_loop();
  const NodePtr wrapper = second.body;
  second.body = first.body;
  first.body = with_nodes(wrapper, {with_loop(outer, second)});
  return with_loop(inner, first);
}

/// In a dense layout, a longer stride is a product of more extents.
std::size_t degree(Expr stride) {
  std::size_t most = 0;
  for (const sym::Term& term : stride.terms()) most = std::max(most, term.factors.size());
  return most;
}

class LoopOrderer {
 public:
  LoopOrderer(const Function& function, Names& names, const Settings& settings)
      : function_(function), layouts_(layouts_of(function)), names_(names), settings_(settings) {}

  using Step = NodePtr (LoopOrderer::*)(const NodePtr&, const Facts&);

  /// Applies `step` to each nest, from the inside out.
  NodePtr visit(const NodePtr& node, const Facts& facts, Step step) {
    if (!has_long_loop(node) || (node->as_loop() && !has_long_loop(node->as_loop()->body)))
      return node;
    const NodePtr result = map_children(
        node, facts,
        [&](const NodePtr& child, const Facts& inside) { return visit(child, inside, step); });
    try {
      return is_small_plain_nest(result) ? (this->*step)(result, facts) : result;
    } catch (const sym::Overflow&) {
      return result;
    }
  }

  NodePtr reorder(const NodePtr& node, const Facts& facts) {
    if (node->as<For>()) return interchange(node, facts);
    const auto sinking = plan(node, facts);
    if (!sinking || sinking->after().all >= sinking->before().all ||
        (sinking->after().far >= sinking->before().far && !walks_both_ways(node)))
      return by_stride(node);
    Expansion expansion(sinking->pieces(), aliasing());
    if (expansion.array_count() > 0 || sinking->scatters_threads()) return node;
    settings_.remark(*node, kReordered);
    return sinking->write({node->as_loop()->begin, node->as_loop()->end}, expansion, 0, names_);
  }

  NodePtr sink_strips(const NodePtr& node, const Facts& facts) {
    const Loop& loop = *node->as_loop();
    const auto sinking = has_few_trips(loop) ? std::nullopt : plan(node, facts);
    if (!sinking) return node;
    const Value gains = gains_by_strips(node, *sinking, facts);
    const bool is_usual = decide(gains, facts) != false;
    if (!is_usual && !settings_.advisor) return node;
    Expansion expansion(sinking->pieces(), aliasing());
    if (!can_expand(node, expansion) || !settings_.decide("sink in strips", *node, is_usual))
      return node;

    const NodePtr strips = in_strips(node, *sinking, expansion);
    if (!is_usual || as_boolean(gains) == true) return strips;
    const NodeMaker make(names_, *node);
    return make(IfElse{gains, make.sequence({strips}), make.sequence({node})});
  }

  bool has_interchanged() const { return has_interchanged_; }

 private:
  static Value gains_by_strips(const NodePtr& node, const Sinking& sinking, const Facts& facts) {
    const Loop& loop = *node->as_loop();
    // The arrays cost something too, so a small gain is none.
    if (2 * sinking.after().far < sinking.before().far) return boolean(true);

    // A short sum fills no vector, but the sums of neighboring windows do.
    const auto& window = sinking.window();
    if (!window || sinking.after().far > sinking.before().far || !facts.fits(*window) ||
        uses_any(*window, analysis::symbols_defined_in(node)) ||
        !any_node(loop.body, [](const Node& inner) {
          return inner.as_loop() && !is_window(*inner.as_loop());
        }))
      return boolean(false);
    return less_equal(*window, kShortSum) && less_equal(*window, loop.end - loop.begin);
  }

  static bool can_expand(const NodePtr& node, const Expansion& expansion) {
    const std::set<Symbol> inner = analysis::symbols_defined_in(node);
    const auto is_fixed_row = [&](const Layout& layout) {
      return layout.shape.size() == 1 && !uses_any(layout.shape[0], inner);
    };
    return expansion.array_count() <= kMaxExpandedArrays &&
           std::ranges::all_of(expansion.widened(), is_fixed_row);
  }

  NodePtr in_strips(const NodePtr& node, const Sinking& sinking, Expansion& expansion) {
    const Loop& loop = *node->as_loop();
    const std::int64_t asked = settings_.choose(knob("sink in strips", "width"), *node, 0);
    // Wide strips help the prefetcher, but private arrays grow with them.
    const machine::Capacities& machine = machine::capacities();
    const std::int64_t fitting = machine.l1_bytes / (expansion.widened().empty() ? 64 : 512);
    const std::int64_t alignment = std::clamp<std::int64_t>(fitting, 2, kAlignment);
    const std::int64_t slots = std::max<std::int64_t>(fitting / alignment, 1) * alignment;
    const Expr last = sym::max(loop.end - loop.begin, 1) - 1;
    const Expr rounds = sym::floor_div(last, slots * machine.processors) + 1;
    const Expr share =
        (sym::floor_div(last, rounds * machine.processors * alignment) + 1) * alignment;
    // Threads that write narrow strips fight over the cache lines between them.
    const Expr width =
        asked != 0
            ? Expr(asked)
            : sym::max(share, sinking.writes_rows() ? std::max(slots / 2, alignment) : alignment);
    const Symbol strip = names_.symbol();
    const Expr first = loop.begin + strip * width;
    settings_.remark(*node, std::string(kReordered) + ", a strip of columns at a time");
    return with_loop(node, {strip, 0, sym::ceil_div(loop.end - loop.begin, width),
                            sinking.write({first, sym::min(first + width, loop.end)}, expansion,
                                          asked != 0 ? asked : slots, names_)});
  }

  const analysis::Aliasing& aliasing() {
    if (!aliasing_) aliasing_.emplace(function_);
    return *aliasing_;
  }

  std::optional<Sinking> plan(const NodePtr& node, const Facts& facts) const {
    if (!is_free_parallel(*node) || (node->as<Reduce>() && !settings_.reorder)) return std::nullopt;
    Sinking sinking(node, facts, layouts_);
    if (!sinking.is_possible() || sinking.pieces().size() > kMaxPieces) return std::nullopt;
    return sinking;
  }

  /// Whether this is a loop over the few columns of narrow arrays, around one over their rows.
  bool walks_both_ways(const NodePtr& node) const {
    const NodePtr inner = rectangular_inner(*node->as_loop());
    if (!inner || !inner->as<Map>()) return false;
    const Motion down(*inner->as_loop(), layouts_);
    const Motion across(*node->as_loop(), layouts_);
    return std::ranges::any_of(array_accesses({inner}), [&](const ArrayAccess& access) {
      return access.writes && down.pace(access.element) == Pace::Near &&
             across.pace(access.element) == Pace::Unit;
    });
  }

  /// Moves a map inwards, past the maps that all accesses agree to have a longer stride.
  NodePtr by_stride(const NodePtr& node) const {
    const NodePtr inner = rectangular_inner(*node->as_loop());
    if (!inner || !node->as<Map>() || !inner->as<Map>() || !is_free_parallel(*node) ||
        !is_free_parallel(*inner) || has_few_trips(*inner->as_loop()))
      return node;
    const Motion outer_motion(*node->as_loop(), layouts_);
    const Motion inner_motion(*inner->as_loop(), layouts_);
    bool is_better = false;
    for (const ArrayAccess& access : array_accesses({inner})) {
      const Expr outer_step = outer_motion.step(access.element);
      const Expr inner_step = inner_motion.step(access.element);
      if (inner_step == Expr(0)) continue;
      if (outer_step == Expr(0) || degree(outer_step) >= degree(inner_step)) return node;
      is_better = true;
    }
    if (!is_better) return node;
    settings_.remark(*node, kReordered);
    const NodePtr result = swapped(node, inner);
    Loop top = *result->as_loop();
    top.body = with_nodes(top.body, {by_stride(nodes_of(top.body).front())});
    return with_loop(result, top);
  }

  /// Moves a sequential loop that walks along rows into the loop that it holds.
  NodePtr interchange(const NodePtr& node, const Facts& facts) {
    const Loop& outer = *node->as_loop();
    const NodePtr inner = rectangular_inner(outer);
    if (!inner || inner->as<Reduce>() || has_few_trips(outer) ||
        has_long_loop(inner->as_loop()->body))
      return node;
    const Motion outer_motion(outer, layouts_);
    const Motion inner_motion(*inner->as_loop(), layouts_);
    Traffic before;
    Traffic after;
    bool is_sum = true;
    for (const auto& [element, writes] : array_accesses({inner})) {
      is_sum &= !writes || outer_motion.pace(element) == Pace::Still;
      before.add(inner_motion.pace(element), writes);
      after.add(outer_motion.pace(element), writes);
    }
    if (after.far >= before.far || !can_swap(node, inner, facts)) return node;

    Loop rows = *inner->as_loop();
    Loop columns = outer;
    columns.body = rows.body;
    rows.body = with_nodes(outer.body, {with_loop(node, columns)});
    // A vector loop is not given up for a recurrence.
    if (inner->as<Map>() && !is_sum &&
        analysis::carries_dependence(columns, aliasing(), facts_inside(facts, *inner, nullptr)))
      return node;
    settings_.remark(*node, kReordered);
    has_interchanged_ = true;
    return with_kind(*inner, For{rows});
  }

  /// Whether no iteration conflicts with one that is later in `node` but earlier in `inner`.
  bool can_swap(const NodePtr& node, const NodePtr& inner, const Facts& facts) {
    const Loop& outer = *node->as_loop();
    const Loop& loop = *inner->as_loop();
    const Symbol later = names_.symbol();
    const analysis::Footprint now(loop.body);
    const analysis::Footprint afterwards(with_loop(
        node,
        {later, outer.index + Expr(1), outer.end, substitute(loop.body, {{outer.index, later}})}));
    const Facts inside = facts_inside(facts_inside(facts, *node, outer.body), *inner, loop.body);
    return !analysis::Dependences(aliasing(), inside)
                .may_conflict_ahead(loop.index, afterwards, now);
  }

  const Function& function_;
  std::optional<analysis::Aliasing> aliasing_;
  Layouts layouts_;
  Names& names_;
  const Settings& settings_;
  bool has_interchanged_ = false;
};

}  // namespace

NodePtr order_loops(const Function& function, Names& names, const Settings& settings) {
  LoopOrderer orderer(function, names, settings);
  Function result = function;
  result.body = orderer.visit(function.body, entry_facts(function), &LoopOrderer::reorder);
  return orderer.has_interchanged() ? find_parallel_loops(result, names, {settings.reorder})
                                    : result.body;
}

NodePtr sink_in_strips(const Function& function, Names& names, const Settings& settings) {
  return LoopOrderer(function, names, settings)
      .visit(function.body, entry_facts(function), &LoopOrderer::sink_strips);
}

}  // namespace levada::transform
