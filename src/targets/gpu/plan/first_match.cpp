#include "ir/walk.hpp"
#include "targets/gpu/plan/planner.hpp"
#include "transform/nests/ranges.hpp"
#include "transform/parallelism/loop_parts.hpp"
#include "transform/parallelism/probe.hpp"

namespace levada::gpu {

using namespace ir;

NodePtr plan_first_match(const NodePtr& node, const sym::Facts& facts, Planner& planner) {
  const Loop& loop = *node->as_loop();
  if (!transform::can_end_early(loop.body) || transform::has_few_trips(loop) ||
      !transform::has_countable_range(loop, facts))
    return nullptr;
  const transform::NodeMaker make(planner.names, *node);
  std::vector<NodePtr> nodes;
  const Memlet first = planner.variable(identity(Op::Minimum, DType::Int64), make, nodes);
  const NodePtr probe =
      transform::probe_of(node, first.container, facts, planner.layouts, planner.names);
  if (!probe || !nodes.emplace_back(as_search(probe, planner))) return nullptr;

  const Symbol found = planner.names.symbol();
  const NodePtr last = with_loop(node, {loop.index, found, Expr(found) + 1, loop.body});
  nodes.push_back(make.block(Let{found, load(first)}));
  nodes.push_back(make(IfElse{less(found, loop.end), make.sequence({last}), make.sequence()}));
  return make.sequence(std::move(nodes));
}

}  // namespace levada::gpu
