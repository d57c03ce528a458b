#include "transform/parallelism/scatter_form.hpp"

#include <algorithm>

#include "analysis/dependence.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "transform/accumulators.hpp"
#include "transform/backing.hpp"
#include "transform/editing.hpp"
#include "transform/motion.hpp"
#include "transform/parallelism/loop_parts.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using analysis::Effects;
using sym::Facts;

constexpr std::int64_t kFewTrips = 4;
constexpr std::size_t kMostWritten = 32;

/// Whether some update of `array` goes to an element that many iterations share, in a pattern that
/// an exchange of loops would not take apart.
bool is_scattered(const Loop& loop, Container array) {
  const std::vector<NodePtr>& body = nodes_of(loop.body);
  const std::set<Symbol> values = analysis::lets_in(loop.body);
  const auto is_irregular = [&](Expr expr) {
    return !sym::as_linear(expr, loop.index) || uses_any(expr, values);
  };
  const auto follows = [&](Expr expr) { return expr.uses(loop.index); };
  const auto is_fixed = [&](Expr expr) { return !follows(expr) && !is_irregular(expr); };
  const Map* map = body.back()->as<Map>();
  const bool is_exchangeable =
      map && is_fixed(map->begin) && is_fixed(map->end) && !(map->end - map->begin).as_constant() &&
      std::all_of(body.begin(), body.end() - 1, [](const NodePtr& one) { return one->as<Let>(); });
  const std::set<Symbol> inner = analysis::symbols_defined_in(loop.body);
  // As `i + k` does, it stays the same along a diagonal of the nest.
  const auto slides = [&](Expr expr) { return follows(expr) && uses_any(expr, inner); };
  return any_node(loop.body, [&](const Node& node) {
    const auto* store = node.as<Store>();
    if (!store || store->target.container != array) return false;
    const std::vector<Expr>& subscripts = store->target.subscripts;
    return std::ranges::any_of(subscripts, is_irregular) ||
           (!is_exchangeable &&
            (std::ranges::none_of(subscripts, follows) || std::ranges::any_of(subscripts, slides)));
  });
}

}  // namespace

ScatterFinder::ScatterFinder(const Function& function, Names& names, bool reorder)
    : aliasing_(function),
      layouts_(backed_layouts(function)),
      registers_(registers_in(function.body)),
      names_(names),
      reorder_(reorder) {}

std::optional<Scatter> ScatterFinder::find(const NodePtr& node, const Facts& facts) const {
  Scatter scatter{*node->as_loop()};
  Loop& loop = scatter.loop;
  const Effects effects = analysis::effects_of(loop.body);
  std::vector<Container> written;
  std::ranges::set_difference(effects.writes, effects.defined, std::back_inserter(written));
  if (effects.may_jump_out || written.size() > kMostWritten) return std::nullopt;
  const auto could_be_target = [&](Container array) {
    return !registers_.contains(array) && layouts_.contains(array) &&
           !effects.addressed.contains(array) && !has_part_for_each_iteration(loop, array) &&
           !has_other_name(array, effects, aliasing_);
  };
  const auto invites = [&](Container one) {
    return could_be_target(one) && is_scattered(loop, one);
  };
  if (std::ranges::none_of(written, invites) || !has_countable_range(loop, facts) ||
      facts.proves_less_equal(loop.end - loop.begin, kFewTrips))
    return std::nullopt;

  loop.body = with_sums_from_zero(loop.body, facts_inside(facts, *node, loop.body));
  std::set<Container> combined;
  for (Container one : written) {
    const bool is_register = registers_.contains(one);
    const auto sum =
        is_register || could_be_target(one) ? as_accumulation(loop.body, one) : std::nullopt;
    if (!sum && is_register) return std::nullopt;
    if (!sum) continue;
    if (!reorder_ && depends_on_order(sum->combiner, one.dtype)) return std::nullopt;
    loop.body = sum->body;
    (is_register ? scatter.accumulators : scatter.targets).push_back({one, sum->combiner});
    combined.insert(one);
  }
  const auto is_visible = [&](Container one) { return aliasing_.is_visible_to_caller(one); };
  scatter.replays = effects.may_fail && std::ranges::any_of(effects.writes, is_visible);
  // An inner alias may write to the caller's memory too.
  const auto is_undone = [&](Container one) {
    return combined.contains(one) ||
           (effects.defined.contains(one) && aliasing_.origins(one) == std::vector{one});
  };
  if (scatter.targets.empty() ||
      (scatter.replays && !std::ranges::all_of(effects.writes, is_undone)) ||
      analysis::carries_dependence(loop, aliasing_, facts, combined))
    return std::nullopt;
  return scatter;
}

NodePtr ScatterFinder::with_sums_from_zero(const NodePtr& original, const Facts& facts) const {
  if (original->as<Block>()) return original;
  const NodePtr node = map_children(original, facts, [&](const NodePtr& child, const Facts& in) {
    return with_sums_from_zero(child, in);
  });
  if (!node->as<Sequence>()) return node;
  std::vector<NodePtr> nodes = nodes_of(node);
  Facts here = facts;
  for (auto at = nodes.begin(); at != nodes.end(); learn_from(here, **at++)) {
    const auto* allocate = (*at)->as<Allocate>();
    if (allocate && allocate->placement == Placement::Register && at + 1 != nodes.end())
      start_from_zero(allocate->container, std::span(at + 1, nodes.end()), here);
  }
  return with_nodes(node, std::move(nodes));
}

void ScatterFinder::start_from_zero(Container variable, std::span<NodePtr> scope,
                                    const Facts& facts) const {
  const auto* first = scope.front()->as<Store>();
  const Load* element = first ? first->value.as<Load>() : nullptr;
  if (!element || first->combine || first->target.container != variable) return;
  const auto last = std::ranges::find_if(scope, [&](const NodePtr& node) {
    const auto* store = node->as<Store>();
    return store && !store->combine && store->target == element->source &&
           store->value == load(first->target);
  });
  if (last == scope.end() || last == scope.begin() || element->source.subscripts.empty()) return;
  const NodeMaker make(names_, *scope.front());
  const NodePtr between = make.sequence({scope.begin() + 1, last});
  const auto sum = as_accumulation(between, variable);
  if (!sum || sum->body != between || can_end_early(between) ||
      (!reorder_ && depends_on_order(sum->combiner, variable.dtype)) ||
      analysis::effects_of(make.sequence({last + 1, scope.end()})).touches(variable))
    return;
  const analysis::Footprint footprint(between);
  const analysis::Dependences dependences(aliasing_, facts);
  const analysis::Site site{{element->source.container, &element->source.subscripts, true}, {}};
  if (std::ranges::any_of(footprint.sites, [&](const analysis::Site& other) {
        return dependences.may_conflict(footprint, site, footprint, other);
      }))
    return;
  *last = make.block(Store{element->source, load(first->target), sum->combiner});
  scope.front() =
      make.block(Store{first->target, identity(sum->combiner, variable.dtype), std::nullopt});
}

NodePtr without_failures(const NodePtr& node, const std::vector<NodePtr>& give_up, Names& names) {
  const NodeMaker make(names, *node);
  if (node->as<Raise>()) return make.sequence(give_up);
  if (const auto* check = node->as<Check>())
    return make(IfElse{!check->condition, make.sequence(give_up), make.sequence()});
  if (is_parallel(*node) || node->as<Block>())
    return analysis::effects_of(node).may_fail ? nullptr : node;
  bool is_possible = true;
  const NodePtr result = ir::map_children(node, [&](const NodePtr& child) {
    const NodePtr changed = without_failures(child, give_up, names);
    is_possible &= changed != nullptr;
    return changed ? changed : child;
  });
  return is_possible ? result : nullptr;
}

}  // namespace levada::transform
