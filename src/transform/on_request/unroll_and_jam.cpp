#include <fmt/core.h>

#include <algorithm>

#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"
#include "transform/motion.hpp"
#include "transform/nests/iterations.hpp"
#include "transform/nests/ranges.hpp"
#include "transform/nests/strides.hpp"
#include "transform/on_request/groups.hpp"
#include "transform/on_request/on_request.hpp"
#include "transform/on_request/ordering.hpp"
#include "transform/recipes/catalog.hpp"
#include "transform/time_tiling/time_tiling.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using sym::Facts;
using Nodes = std::vector<NodePtr>;

constexpr std::int64_t kUsualFactor = 4;

/// Some statements of a sequence: one that holds a long loop, or a run of those that hold none.
struct Part {
  std::size_t first;
  std::size_t count;
  /// Empty unless the copies of the statement become one. Then the parts of each of its bodies.
  std::vector<std::vector<Part>> bodies = {};
};
using Plan = std::vector<Part>;

NodePtr statements_of(const NodePtr& sequence, const Part& part) {
  const auto first = nodes_of(sequence).begin() + static_cast<std::ptrdiff_t>(part.first);
  return with_nodes(sequence, {first, first + static_cast<std::ptrdiff_t>(part.count)});
}

bool merges_loops(const Plan& plan) {
  return std::ranges::any_of(plan, [](const Part& part) {
    const bool is_loop = part.bodies.size() == 1;
    return is_loop || std::ranges::any_of(part.bodies, merges_loops);
  });
}

/// The range that all copies share repeats a bound for each, so repeated jams would make it huge.
bool has_modest_bounds(const Loop& loop, const Ordering& ordering) {
  constexpr int kMostChoices = 2;
  int choices = 0;
  for (const Expr& bound : {loop.begin, loop.end}) {
    if (ordering.is_invariant(bound)) continue;
    sym::for_each_atom(bound, [&](const sym::Atom& atom) {
      choices += atom.kind == sym::AtomKind::Symbol ? 0 : 1;
    });
  }
  return choices <= kMostChoices;
}

Plan plan_of(const NodePtr& sequence, const Ordering& ordering);

std::vector<Plan> plans_inside(const NodePtr& node, const Ordering& ordering) {
  if (const auto* choice = node->as<IfElse>(); choice && ordering.is_invariant(choice->condition))
    return {plan_of(choice->then, ordering), plan_of(choice->otherwise, ordering)};
  const Loop* loop = node->as_loop();
  // A parallel loop has to stay one.
  const bool can_merge =
      loop && has_modest_bounds(*loop, ordering) &&
      (node->as<For>() ? ordering.can_follow(node, loop->index)
                       : is_free_parallel(*node) && ordering.keeps_apart(node, loop->index));
  if (!can_merge) return {};
  return {plan_of(loop->body, ordering.within(*loop))};
}

/// All iterations of a group will run one part before any runs the next.
Plan plan_of(const NodePtr& sequence, const Ordering& ordering) {
  const Nodes& nodes = nodes_of(sequence);
  Plan plan;
  for (std::size_t place = 0; place < nodes.size(); ++place) {
    if (place == 0 || has_long_loop(nodes[place]) || has_long_loop(nodes[place - 1]))
      plan.push_back({place, 0});
    ++plan.back().count;
  }
  for (const Part& part : plan) {
    if (part.first == 0) continue;
    if (!ordering.can_overtake(statements_of(sequence, {0, part.first}),
                               statements_of(sequence, part)))
      return {{0, nodes.size()}};
  }
  for (Part& part : plan) {
    if (has_long_loop(nodes[part.first])) part.bodies = plans_inside(nodes[part.first], ordering);
  }
  return plan;
}

/// Makes one body of those of several iterations.
class Jammer {
 public:
  Jammer(const Node& loop, const analysis::Aliasing& aliasing, Names& names)
      : are_independent_(!loop.as<For>()), aliasing_(aliasing), names_(names), make_(names, loop) {}

  NodePtr join(const Nodes& copies, const Plan& plan) {
    Nodes nodes;
    for (const Part& part : plan) {
      Nodes own;
      for (const NodePtr& copy : copies) own.push_back(statements_of(copy, part));
      if (!part.bodies.empty()) {
        for (NodePtr& each : own) each = nodes_of(each).front();
        own.front()->as_loop() ? add_loop(own, part.bodies[0], nodes)
                               : add_choice(own, part.bodies, nodes);
      } else if (are_independent_) {
        add_by_turns(own, nodes);
      } else {
        std::ranges::copy(nodes_of(with_updates_in_registers(concatenated(own))),
                          std::back_inserter(nodes));
      }
    }
    return with_nodes(copies.front(), std::move(nodes));
  }

 private:
  void add_choice(const Nodes& copies, const std::vector<Plan>& plans, Nodes& out) {
    Nodes thens;
    Nodes otherwises;
    for (const NodePtr& copy : copies) {
      thens.push_back(copy->as<IfElse>()->then);
      otherwises.push_back(copy->as<IfElse>()->otherwise);
    }
    const Node& first = *copies.front();
    out.push_back(with_kind(first, IfElse{first.as<IfElse>()->condition, join(thens, plans[0]),
                                          join(otherwises, plans[1])}));
  }

  /// One loop over the range that all copies have, and loops for what each has before and after it.
  void add_loop(const Nodes& copies, const Plan& plan, Nodes& out) {
    Loop common = *copies.front()->as_loop();
    Nodes bodies;
    std::vector<Accumulator> accumulators;
    for (const NodePtr& copy : copies) {
      const Loop& loop = *copy->as_loop();
      common.begin = sym::max(common.begin, loop.begin);
      common.end = sym::min(common.end, loop.end);
      bodies.push_back(loop.body);
      if (!copy->as<Reduce>()) continue;
      for (const Accumulator& each : copy->as<Reduce>()->accumulators) {
        if (std::ranges::count(accumulators, each) == 0) accumulators.push_back(each);
      }
    }
    const auto add_stretch = [&](const NodePtr& copy, Expr begin, Expr end) {
      const Loop& loop = *copy->as_loop();
      out.push_back(with_loop(
          copy, {loop.index, begin, end, iteration(loop.body, loop.index, loop.index, names_)}));
    };

    for (const NodePtr& copy : copies) {
      const Loop& loop = *copy->as_loop();
      if (loop.begin != common.begin)
        add_stretch(copy, loop.begin, sym::min(loop.end, common.begin));
    }
    common.body = join(bodies, plan);
    out.push_back(accumulators.empty()
                      ? with_loop(copies.front(), common)
                      : with_kind(*copies.front(), Reduce{common, accumulators, {}}));
    for (const NodePtr& copy : copies) {
      const Loop& loop = *copy->as_loop();
      if (loop.end != common.end) add_stretch(copy, sym::max(common.begin, common.end), loop.end);
    }
  }

  /// Takes a statement from each copy in turn. Their stores to arrays wait until all have loaded,
  /// since the C compiler would load again after each.
  void add_by_turns(const Nodes& copies, Nodes& out) {
    for (std::size_t place = 0; place < nodes_of(copies.front()).size(); ++place) {
      Nodes stores;
      for (const NodePtr& copy : copies) {
        const NodePtr& node = nodes_of(copy)[place];
        const auto* store = node->as<Store>();
        if (!store || store->target.subscripts.empty() || !store->value->reads_memory) {
          out.push_back(node);
          continue;
        }
        const Memlet held = add_variable(store->target, store->combine.has_value(), out);
        out.push_back(with_kind(*node, Block{Store{held, store->value, store->combine}}));
        stores.push_back(with_kind(*node, Block{Store{store->target, load(held), std::nullopt}}));
      }
      std::ranges::move(stores, std::back_inserter(out));
    }
  }

  Memlet add_variable(const Memlet& element, bool starts_as_element, Nodes& out) {
    const Memlet variable{names_.container(element.container.dtype), {}};
    out.push_back(make_.block(Allocate{variable.container, {}, Placement::Register}));
    if (starts_as_element) out.push_back(make_.block(Store{variable, load(element), std::nullopt}));
    return variable;
  }

  /// Whether `sequence` writes `element` more than once, and touches its memory in no other way.
  bool is_updated_alone(const Memlet& element, const NodePtr& sequence) const {
    const std::set<Symbol> inner = analysis::symbols_defined_in(sequence);
    if (element.subscripts.empty() ||
        analysis::effects_of(sequence).defined.contains(element.container) ||
        uses_any(element, inner))
      return false;
    int writes = 0;
    for (const analysis::Site& site : analysis::Footprint(sequence).sites) {
      const analysis::Access& access = site.access;
      if (!aliasing_.may_overlap(access.container, element.container)) continue;
      if (access.container != element.container || *access.subscripts != element.subscripts)
        return false;
      writes += access.writes ? 1 : 0;
    }
    return writes > 1;
  }

  NodePtr with_updates_in_registers(NodePtr sequence) {
    if (any_node(sequence, [](const Node& node) { return node.as_loop(); })) return sequence;
    Nodes before;
    Nodes after;
    for (std::size_t place = 0; place < nodes_of(sequence).size(); ++place) {
      const auto* store = nodes_of(sequence)[place]->as<Store>();
      if (!store || !is_updated_alone(store->target, sequence)) continue;
      const Memlet element = store->target;
      const Memlet held = add_variable(element, true, before);
      after.push_back(make_.block(Store{element, load(held), std::nullopt}));
      sequence = rewrite_tree(
          sequence, {.memlet = [&](const Memlet& each) { return each == element ? held : each; }});
    }
    return concatenated({with_nodes(sequence, before), sequence, with_nodes(sequence, after)});
  }

  bool are_independent_;
  const analysis::Aliasing& aliasing_;
  Names& names_;
  NodeMaker make_;
};

/// A loop over tiles has the site of the loop over one tile, which is the one that a recipe means.
bool is_over_tiles(const Node& node) {
  const Loop& outer = *node.as_loop();
  return any_node(outer.body, [&](const Node& inner) {
    return inner.as_loop() && inner.location.site == node.location.site &&
           inner.as_loop()->begin.uses(outer.index);
  });
}

/// The sum in a map over rows, if it is the only long loop there and is short and plain.
const Reduce* lone_sum_in(const Node& node) {
  constexpr int kMostNodes = 40;
  constexpr std::size_t kMostSums = 3;
  if (!node.as<Map>()) return nullptr;
  const Nodes& body = nodes_of(node.as_loop()->body);
  if (std::ranges::count_if(body, has_long_loop) != 1) return nullptr;
  const auto* sum = (*std::ranges::find_if(body, has_long_loop))->as<Reduce>();
  if (!sum || sum->accumulators.size() > kMostSums) return nullptr;
  int size = 0;
  const bool is_unfit = any_node(sum->body, [&](const Node& inner) {
    return ++size > kMostNodes || inner.as_loop() || inner.as<IfElse>();
  });
  return is_unfit ? nullptr : sum;
}

/// Whether the rows share a load although their ranges differ, which keeps the passes for pairs and
/// dots away.
bool gains_by_sharing(const Loop& rows, const Reduce& sum, const Layouts& layouts) {
  const std::set<Symbol> inner = analysis::symbols_defined_in(rows.body);
  if (uses_any(sum.begin, inner) || uses_any(sum.end, inner)) return false;
  if (!sum.begin.uses(rows.index) && !sum.end.uses(rows.index)) return false;
  const Motion down(rows, layouts);
  const Motion along(sum, layouts);
  bool gains = false;
  for (const auto& [element, writes] : array_accesses({sum.body})) {
    const Pace pace = along.pace(element);
    // An operand that is new for every pair costs more than sharing the other saves.
    if (writes || (pace != Pace::Still && down.pace(element) > Pace::Unit)) return false;
    gains |= down.pace(element) == Pace::Still && pace == Pace::Unit;
  }
  return gains;
}

/// Whether `node` runs over the rows of a small stencil, and a row loads what the next one does.
bool shares_neighbors(const Node& node) {
  constexpr std::size_t kMostBlocks = 60;
  constexpr std::size_t kMostAccesses = 12;
  const auto* rows = node.as<Map>();
  const Map* row =
      rows && nodes_of(rows->body).size() == 1 ? nodes_of(rows->body)[0]->as<Map>() : nullptr;
  if (!row || has_few_trips(*rows) || row->begin.uses(rows->index) || row->end.uses(rows->index))
    return false;
  const Nodes& blocks = nodes_of(row->body);
  const std::vector<ArrayAccess> accesses = array_accesses(blocks);
  const auto is_flat = [](const NodePtr& block) { return block->as<Let>() || block->as<Store>(); };
  const auto is_shared = [&](const ArrayAccess& access) {
    const ArrayAccess below{substitute(access.element, {{rows->index, Expr(rows->index) + 1}}),
                            access.writes};
    return below != access && std::ranges::count(accesses, below) != 0;
  };
  return blocks.size() <= kMostBlocks && accesses.size() <= kMostAccesses &&
         std::ranges::all_of(blocks, is_flat) && is_reproducible(row->body) &&
         std::ranges::count_if(accesses, is_shared) > 1;
}

bool is_jammed_tile(const Node& node) {
  return node.as<For>() && node.as<For>()->revisits && jams_tiled_rows();
}

}  // namespace

NodePtr unroll_and_jam(const Function& function, Names& names, const Settings& settings) {
  const auto may_gain = [](const Node& node) { return lone_sum_in(node) || is_jammed_tile(node); };
  if (!settings.advisor && (settings.for_device || !any_node(function.body, may_gain)))
    return function.body;
  // There a grid's rows are in the cache, so a stencil waits for its loads. The short rows of a
  // volume gain nothing.
  bool is_top_of_tile = false;
  const analysis::Aliasing aliasing(function);
  const Layouts layouts = layouts_of(function);
  const auto jammed = [&](const NodePtr& node, const Facts& facts) {
    const Loop& loop = *node->as_loop();
    if (!has_long_loop(loop.body) || is_over_tiles(*node)) return node;
    const Reduce* sum = settings.for_device ? nullptr : lone_sum_in(*node);
    const bool is_usual = (sum && gains_by_sharing(loop, *sum, layouts)) ||
                          (is_top_of_tile && shares_neighbors(*node));
    if (!is_usual && !settings.advisor) return node;
    const Plan plan = plan_of(loop.body, Ordering(node, aliasing, facts, names));
    if (!merges_loops(plan) || !settings.decide("unroll and jam", *node, is_usual)) return node;

    const std::int64_t most = (loop.end - loop.begin).as_constant().value_or(kUsualFactor);
    const std::int64_t factor = settings.choose(knob("unroll and jam", "factor"), *node,
                                                std::clamp<std::int64_t>(most, 2, kUsualFactor));
    settings.remark(*node,
                    fmt::format("{} iterations at a time go through the loops inside", factor));
    Jammer jammer(*node, aliasing, names);
    return in_groups(
        node, factor, [&](const Nodes& copies) { return jammer.join(copies, plan); }, names);
  };
  const Rewrite visit = [&](const NodePtr& node, const Facts& facts) {
    if (!has_long_loop(node)) return node;
    const bool was_top = is_top_of_tile;
    is_top_of_tile = is_jammed_tile(*node) || (was_top && !node->schedule());
    const NodePtr result = map_children(node, facts, visit);
    is_top_of_tile = was_top;
    try {
      return is_reshapeable(result, facts) ? jammed(result, facts) : result;
    } catch (const sym::Overflow&) {
      return result;
    }
  };
  return visit(function.body, entry_facts(function));
}

}  // namespace levada::transform
