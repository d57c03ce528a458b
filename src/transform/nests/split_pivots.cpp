#include <algorithm>

#include "analysis/effects.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"
#include "transform/nests/iterations.hpp"
#include "transform/nests/nests.hpp"
#include "transform/nests/ranges.hpp"
#include "transform/nests/strides.hpp"
#include "transform/passes.hpp"
#include "transform/simplify.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using sym::Facts;

/// Each split makes three copies of a body.
constexpr int kMostNodes = 60;

/// The one iteration that writes a row or an element which the others read, if there is just one.
std::optional<Expr> pivot_of(const NodePtr& node) {
  const Loop& loop = *node->as_loop();
  const std::set<Symbol> inner = analysis::symbols_defined_in(node);
  const std::set<Container> own = analysis::effects_of(node).defined;
  const std::vector<ArrayAccess> accesses = array_accesses({loop.body});
  std::optional<Expr> pivot;
  for (const auto& [written, writes] : accesses) {
    if (!writes || own.contains(written.container)) continue;
    for (const auto& [other, also_writes] : accesses) {
      if (also_writes || other.container != written.container) continue;
      for (std::size_t axis = 0; axis < written.subscripts.size(); ++axis) {
        const Expr at = other.subscripts[axis] - written.subscripts[axis] + loop.index;
        if (uses_any(other.subscripts[axis], inner) || uses_any(at, inner)) continue;
        if (pivot.value_or(at) != at) return std::nullopt;
        pivot = at;
      }
    }
  }
  return pivot;
}

class PivotSplitter {
 public:
  PivotSplitter(const Function& function, Names& names, const Settings& settings)
      : function_(function), names_(names), settings_(settings) {}

  NodePtr visit(const NodePtr& node, const Facts& facts) {
    if (!any_node(node, [](const Node& inner) { return inner.as<For>(); })) return node;
    const NodePtr parts = node->as<For>() ? split(node, facts) : nullptr;
    return map_children(
        parts ? parts : node, facts,
        [&](const NodePtr& child, const Facts& inside) { return visit(child, inside); });
  }

 private:
  /// Null unless the loops on both sides of the pivot are parallel.
  NodePtr split(const NodePtr& node, const Facts& facts) try {
    const Loop& loop = *node->as_loop();
    if (has_more_nodes(node, kMostNodes) || !is_plain(node) || has_few_trips(loop)) return nullptr;
    const auto pivot = pivot_of(node);
    if (!pivot || !facts.fits(*pivot) || facts.proves_less(*pivot, loop.begin) ||
        facts.proves_less_equal(loop.end, *pivot))
      return nullptr;

    const NodeMaker make(names_, *node);
    const auto part = [&](Expr begin, Expr end) {
      const NodePtr body = iteration(loop.body, loop.index, loop.index, names_);
      const NodePtr copy = make.sequence({with_loop(node, {loop.index, begin, end, body})});
      return with_parallel_loops(simplify_sequence(copy, facts), facts, with_body(copy), names_,
                                 settings_.reorder);
    };
    const NodePtr before = part(loop.begin, sym::min(*pivot, loop.end));
    const NodePtr after = part(sym::max(*pivot + 1, loop.begin), loop.end);
    const auto stays_in_order = [&](const Node& one) {
      return one.id == node->id && one.as<For>();
    };
    if (any_node(before, stays_in_order) || any_node(after, stays_in_order)) return nullptr;

    std::vector<NodePtr> nodes = nodes_of(before);
    nodes.push_back(
        make(IfElse{less_equal(loop.begin, *pivot) && less(*pivot, loop.end),
                    iteration(loop.body, loop.index, *pivot, names_), make.sequence()}));
    std::ranges::copy(nodes_of(after), std::back_inserter(nodes));
    settings_.remark(*node, "range split around the one iteration that the others depend on",
                     Remark::Kind::Split);
    return simplify_sequence(make.sequence(std::move(nodes)), facts);
  } catch (const sym::Overflow&) {
    return nullptr;
  }

  /// The function, with the definitions of `copy` in sight of its analyses.
  Function with_body(const NodePtr& copy) const {
    Function result = function_;
    result.body = with_nodes(function_.body, {copy, function_.body});
    return result;
  }

  const Function& function_;
  Names& names_;
  const Settings& settings_;
};

}  // namespace

NodePtr split_at_pivots(const Function& function, Names& names, const Settings& settings) {
  return PivotSplitter(function, names, settings).visit(function.body, entry_facts(function));
}

}  // namespace levada::transform
