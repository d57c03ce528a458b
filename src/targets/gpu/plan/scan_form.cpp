#include "targets/gpu/plan/scan_form.hpp"

#include <algorithm>

#include "analysis/dependence.hpp"
#include "ir/walk.hpp"
#include "transform/accumulators.hpp"
#include "transform/motion.hpp"
#include "transform/nests/ranges.hpp"
#include "transform/parallelism/loop_parts.hpp"

namespace levada::gpu {
namespace {

using namespace ir;
using analysis::Effects;

std::vector<const Store*> stores_to(const NodePtr& root, Container target) {
  std::vector<const Store*> stores;
  for_each_node(root, [&](const NodePtr& node) {
    if (node->as<Store>() && node->as<Store>()->target.container == target)
      stores.push_back(node->as<Store>());
  });
  return stores;
}

/// Where the last statement is `a[i] = f(a[i - 1])`, a register carries that element.
Loop with_carried_element(Loop loop, const transform::NodeMaker& make, Planner& planner,
                          std::vector<NodePtr>& before) {
  std::vector<NodePtr> body = nodes_of(loop.body);
  const Store* store = body.empty() ? nullptr : body.back()->as<Store>();
  if (!store || store->target.subscripts.empty()) return loop;
  const Memlet target = store->target;
  const std::set<Symbol> lets = analysis::symbols_defined_in(loop.body);
  const Value previous = substitute(load(target), {{loop.index, Expr(loop.index) - 1}});
  const auto is_previous = [&](const transform::ArrayAccess& access) {
    return load(access.element) == previous;
  };
  if (std::ranges::any_of(target.subscripts, [&](Expr one) { return uses_any(one, lets); }) ||
      stores_to(loop.body, target.container).size() != 1 ||
      transform::has_other_name(target.container, analysis::effects_of(loop.body),
                                planner.aliasing))
    return loop;
  // A read that always runs is in bounds in the first iteration too.
  std::vector<NodePtr> always;
  std::ranges::copy_if(body, std::back_inserter(always),
                       [](const NodePtr& node) { return node->as<Let>() || node->as<Store>(); });
  if (std::ranges::none_of(transform::array_accesses(always), is_previous)) return loop;

  const Memlet carried =
      planner.variable(substitute(previous, {{loop.index, loop.begin}}), make, before);
  const Value value =
      store->combine ? apply(*store->combine, {load(target), store->value}) : store->value;
  body.back() = make.block(Store{carried, value, std::nullopt});
  body.push_back(make.block(Store{target, load(carried), std::nullopt}));
  loop.body = rewrite_tree(make.sequence(std::move(body)), {.value = [&](const Value& one) {
                             return one == previous ? load(carried) : one;
                           }});
  return loop;
}

/// `body` without its stores to arrays, and without the `Let`s and branches that only served those.
NodePtr without_array_stores(NodePtr body, const Planner& planner) {
  for (NodePtr before; before != body;) {
    const std::set<Symbol> used = analysis::symbols_used_in(before = body);
    const auto is_idle = [&](const NodePtr& node) {
      if (const auto* store = node->as<Store>())
        return !planner.registers.contains(store->target.container);
      if (const auto* branch = node->as<IfElse>())
        return nodes_of(branch->then).empty() && nodes_of(branch->otherwise).empty();
      return node->as<Let>() && !used.contains(node->as<Let>()->symbol);
    };
    const std::function<NodePtr(const NodePtr&)> sweep = [&](const NodePtr& original) {
      const NodePtr node = map_children(original, sweep);
      if (!node->as<Sequence>()) return node;
      std::vector<NodePtr> nodes = nodes_of(node);
      std::erase_if(nodes, is_idle);
      return with_nodes(node, std::move(nodes));
    };
    body = sweep(body);
  }
  return body;
}

/// Whether `terms` may read something that an earlier statement of `body` has written.
bool reads_own_stores(const NodePtr& body, const NodePtr& terms, const Planner& planner) {
  std::set<NodeId> kept;
  for_each_node(terms, [&](const NodePtr& node) { kept.insert(node->id); });
  std::vector<Container> written;
  return any_node(body, [&](const Node& node) {
    bool is_stale = false;
    analysis::for_each_access(node, [&](const analysis::Access& access) {
      if (planner.registers.contains(access.container)) return;
      if (access.writes) return written.push_back(access.container);
      is_stale |= kept.contains(node.id) && std::ranges::any_of(written, [&](Container one) {
                    return planner.may_overlap(one, access.container);
                  });
    });
    return is_stale;
  });
}

/// The arrays that are filled a row at a time, by a sequence that takes the row's number from a
/// counter and adds one to that. So no two iterations write the same row.
std::set<Container> filled_by_counter(Scan& scan, Container counter, const Bounds& bounds,
                                      const Planner& planner) {
  std::set<Container> filled;
  const std::vector<const Store*> steps = stores_to(scan.terms, counter);
  if (counter.dtype != DType::Int64 || steps.size() != 1 || steps[0]->combine != Op::Add ||
      steps[0]->value != index(1))
    return filled;
  const Effects effects = analysis::effects_of(scan.body);
  const Value count = load({counter, {}});
  for_each_node(scan.body, [&](const NodePtr& sequence) {
    if (!sequence->as<Sequence>()) return;
    const std::vector<NodePtr>& nodes = nodes_of(sequence);
    const auto step = std::ranges::find_if(nodes, [&](const NodePtr& node) {
      return node->as<Store>() && node->as<Store>()->target.container == counter;
    });
    const auto let = std::find_if(nodes.begin(), step, [&](const NodePtr& node) {
      return node->as<Let>() && node->as<Let>()->value == count;
    });
    if (step == nodes.end() || let == step) return;
    const Symbol row = (*let)->as<Let>()->symbol;
    // `min(row, last)` is the row, so long as the count stays low enough.
    const auto is_row = [&](const Store* store) {
      if (store->target.subscripts.empty()) return false;
      const Expr first = store->target.subscripts.front();
      if (first == Expr(row)) return true;
      const sym::Atom* atom = first.terms().empty() ? nullptr : &first.terms()[0].factors[0];
      if (!atom || atom->kind != sym::AtomKind::Min || first != to_expr(*atom)) return false;
      const Expr last = atom->operands[0] + atom->operands[1] - row;
      if (bounds.varies(last)) return false;
      scan.stays_apart = scan.stays_apart && apply(Op::LessEqual, {count, index(last + 1)});
      return true;
    };
    for (Container array : effects.writes) {
      if (!effects.reads.contains(array) &&
          !transform::has_other_name(array, effects, planner.aliasing) &&
          std::ranges::all_of(stores_to(scan.body, array), is_row))
        filled.insert(array);
    }
  });
  return filled;
}

}  // namespace

std::optional<Scan> as_scan(const NodePtr& node, const sym::Facts& facts, Planner& planner) {
  const Bounds bounds(node);
  std::vector<Loop> nest = {*node->as_loop()};
  while (nodes_of(nest.back().body).size() == 1 && nodes_of(nest.back().body)[0]->as<For>()) {
    const Loop& inner = nest.emplace_back(*nodes_of(nest.back().body)[0]->as_loop());
    if (bounds.varies(inner.begin) || bounds.varies(inner.end)) return std::nullopt;
  }
  const auto is_more_than_plain = [](const Node& inner) {
    return inner.as_loop() ||
           (inner.as<Allocate>() && inner.as<Allocate>()->placement != Placement::Register);
  };
  if (!transform::is_plain(nest.back().body) || any_node(nest.back().body, is_more_than_plain) ||
      std::ranges::all_of(nest, transform::has_few_trips) ||
      !std::ranges::all_of(
          nest, [&](const Loop& loop) { return transform::has_countable_range(loop, facts); }))
    return std::nullopt;

  const transform::NodeMaker make(planner.names, *node);
  Scan scan{.before = {},
            .index = planner.names.symbol(),
            .trips = 1,
            .body = {},
            .terms = {},
            .totals = {}};
  if (nest.size() == 1) nest[0] = with_carried_element(nest[0], make, planner, scan.before);
  scan.body = nest.back().body;
  scan.terms = without_array_stores(scan.body, planner);
  if (reads_own_stores(scan.body, scan.terms, planner)) return std::nullopt;
  for (const auto& [container, usage] : outer_usage(scan.terms)) {
    if (!usage.writes) continue;
    const auto sum = transform::as_accumulation(scan.terms, container);
    if (!sum ||
        (!planner.settings.reorder && transform::depends_on_order(sum->combiner, container.dtype)))
      return std::nullopt;
    scan.terms = sum->body;
    scan.totals.push_back({container, sum->combiner});
  }
  std::set<Container> ignored;
  for (const Accumulator& total : scan.totals) {
    ignored.insert(total.container);
    ignored.merge(filled_by_counter(scan, total.container, bounds, planner));
  }
  if (scan.totals.empty()) return std::nullopt;
  sym::Facts inside = facts;
  for (const Loop& loop : nest) {
    if (analysis::carries_dependence(loop, planner.aliasing, inside, ignored)) return std::nullopt;
    inside.declare_index(loop.index, loop.begin, loop.end);
  }

  std::vector<NodePtr> indices;
  for (auto loop = nest.rbegin(); loop != nest.rend(); ++loop) {
    const Expr extent = sym::max(loop->end - loop->begin, 0);
    const Expr steps = floor_div(scan.index, scan.trips);
    indices.push_back(make.block(Let{
        loop->index, index(loop->begin + (loop + 1 == nest.rend() ? steps : mod(steps, extent)))}));
    scan.trips = scan.trips * extent;
  }
  for (NodePtr* code : {&scan.body, &scan.terms}) {
    std::vector<NodePtr> nodes = indices;
    std::ranges::copy(nodes_of(*code), std::back_inserter(nodes));
    *code = make.sequence(std::move(nodes));
  }
  return scan;
}

}  // namespace levada::gpu
