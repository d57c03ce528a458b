#include "driver/capture/time_loops.hpp"

#include <algorithm>

#include "analysis/bindings.hpp"
#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "runtime/capture/plan.hpp"

namespace levada::driver {
namespace {

using namespace ir;

/// Whether some nest under `node` has bounds that do not depend on `step`.
bool has_steady_work(const NodePtr& node, Symbol step) {
  if (is_work(*node)) {
    return node->location.line != 0 && !any_node(node, [&](const Node& inner) {
             const Loop* loop = inner.as_loop();
             return loop && (loop->begin.uses(step) || loop->end.uses(step));
           });
  }
  bool found = false;
  for_each_child(*node,
                 [&](const NodePtr& child) { found = found || has_steady_work(child, step); });
  return found;
}

/// The first steps of a triangular nest are unlike the others, and passes rely on its bounds.
bool has_like_steps(const NodePtr& node) {
  const Loop* loop = node->as_loop();
  return !loop || has_steady_work(loop->body, loop->index);
}

NodePtr visit(const NodePtr& node, std::vector<NodePtr>& before, const TimeLoopRewrite& rewrite) {
  if (node->as_loop() || node->as<While>())
    return is_sequential_nest(*node) && has_like_steps(node) ? rewrite(node, before) : node;
  const std::size_t outer = before.size();
  const NodePtr result = map_children(node, [&](const NodePtr& child) {
    NodePtr rewritten = visit(child, before, rewrite);
    if (node->as<Sequence>()) before.push_back(child);
    return rewritten;
  });
  before.resize(outer);
  return result;
}

/// A step begins by opening the arrays that the last one has left in variables.
void add_carried_arrays(const Node& loop, std::span<const NodePtr> before, const Labels& labels,
                        const Scaffold& make, Exit& exit) {
  std::set<Name> unavailable;
  if (loop.as_loop()) unavailable.insert(name_of(loop.as_loop()->index));
  for (const NodePtr& node : nodes_of(body_of(loop))) {
    const auto* open = node->as<Open>();
    if (!open && !node->as<Let>()) break;
    std::set<Name> used;
    add_names_used(node, used);
    bool is_safe =
        std::ranges::none_of(used, [&](Name name) { return unavailable.contains(name); });
    analysis::for_each_access(
        *node, [&](const analysis::Access& read) { is_safe &= read.subscripts->empty(); });
    if (open) {
      is_safe &=
          open->container.dtype != DType::Reference &&
          std::ranges::any_of(before, [&](const NodePtr& earlier) {
            return earlier->as<Point>() && earlier->as<Point>()->reference == open->reference;
          });
    }
    if (!is_safe) {
      unavailable.insert(*name_defined_by(*node));
      continue;
    }
    exit.preparation.push_back(make.node(node->kind));
    if (open) exit.outputs.push_back(Item::of_variable(*node, labels));
  }
}

}  // namespace

std::vector<NodePtr> map_time_loops(std::span<const NodePtr> nodes, std::vector<NodePtr> earlier,
                                    const TimeLoopRewrite& rewrite) {
  std::vector<NodePtr> result;
  for (const NodePtr& node : nodes) {
    result.push_back(visit(node, earlier, rewrite));
    earlier.push_back(node);
  }
  return result;
}

Exit state_between_steps(const Function& function, const NodePtr& loop,
                         std::span<const NodePtr> before, const Labels& labels,
                         const Scaffold& make) {
  const analysis::Binder binder(loop);
  std::set<Container> written;
  for (const Container target : analysis::effects_of(loop).writes) {
    if (target.dtype != DType::Reference) written.insert(binder.root(target));
  }
  const std::set<Container> with_addresses = written_with_addresses(loop);
  Exit exit;
  for (const Parameter& parameter : function.parameters) {
    const auto* array = std::get_if<ArrayParameter>(&parameter.kind);
    if (array && written.contains(array->container))
      exit.outputs.push_back(Item::array(parameter.name, array->container, array->layout));
  }
  for (const NodePtr& node : before) {
    const auto definition = definition_in(*node);
    if (definition && written.contains(definition->container) &&
        !with_addresses.contains(definition->container))
      exit.outputs.push_back(Item::of_variable(*node, labels));
  }
  add_carried_arrays(*loop, before, labels, make, exit);
  return exit;
}

Expr steps_of(const Node& loop) {
  return loop.as_loop() ? loop.as_loop()->end - loop.as_loop()->begin
                        : runtime::capture::kMostSteps;
}

NodePtr some_steps(const Node& loop, Expr skipped, Expr count, NodeId left, Names& names) {
  const NodePtr body = replace_nodes(body_of(loop), [&](const NodePtr& node) {
    const auto* jump = node->as<Break>();
    return jump && jump->target == loop.id ? with_kind(*node, Break{left}) : node;
  });
  const Loop* counted = loop.as_loop();
  if (!counted) return with_kind(loop, For{{names.symbol(), 0, count, body}});
  const Expr begin = counted->begin + skipped;
  return with_kind(loop, For{{counted->index, begin, sym::min(counted->end, begin + count), body}});
}

}  // namespace levada::driver
