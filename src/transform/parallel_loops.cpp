#include <algorithm>

#include "analysis/dependence.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "transform/accumulators.hpp"
#include "transform/backing.hpp"
#include "transform/editing.hpp"
#include "transform/passes.hpp"
#include "transform/promotion.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using sym::Facts;

class ParallelLoopFinder {
 public:
  ParallelLoopFinder(const Function& function, Names& names, const Settings& settings)
      : aliasing_(function),
        layouts_(readable_layouts(function)),
        registers_(registers_in(function.body)),
        names_(names),
        settings_(settings) {}

  NodePtr visit(const NodePtr& node, const Facts& facts) {
    if (!any_node(node, [](const Node& inner) { return inner.as<For>(); })) return node;
    const NodePtr result = map_children(
        node, facts,
        [&](const NodePtr& child, const Facts& inside) { return visit(child, inside); });
    return result->as<For>() ? visit_loop(result, facts) : result;
  }

 private:
  NodePtr visit_loop(const NodePtr& node, const Facts& facts) {
    const Loop& loop = *node->as_loop();
    const Value runs = less(loop.begin, loop.end);
    Facts running = facts;
    assume(running, runs);
    auto promotion = promote_element(node, running, aliasing_, layouts_, names_);
    if (!promotion) return as_parallel(node, facts);

    const NodeMaker make(names_, *node);
    std::vector<NodePtr> nodes = std::move(promotion->before);
    for (const NodePtr& made : nodes) {
      if (made->as<Allocate>()) registers_.insert(made->as<Allocate>()->container);
    }
    nodes.push_back(visit_loop(promotion->loop, running));
    nodes.push_back(promotion->after);
    const NodePtr all = make.sequence(std::move(nodes));
    return decide(runs, facts) == true ? all : make(IfElse{runs, all, make.sequence()});
  }

  NodePtr as_parallel(const NodePtr& node, const Facts& facts) const {
    Loop loop = *node->as_loop();
    const analysis::Effects effects = analysis::effects_of(loop.body);
    const auto in_order = [&](const char* reason) {
      settings_.remark_on_keeping(*node, std::string("loop runs in order: ") + reason);
      return node;
    };
    if (effects.may_jump_out) return in_order("it can leave early, or makes a call with effects");

    std::vector<Accumulator> accumulators;
    std::set<Container> combined;
    for (Container written : effects.writes) {
      // After a failure the caller must find exactly the earlier iterations' writes.
      if (effects.may_fail && aliasing_.is_visible_to_caller(written)) {
        return in_order("it can raise after writing to an array that the caller sees");
      }
      if (effects.defined.contains(written) || !registers_.contains(written)) continue;
      const auto accumulation = as_accumulation(loop.body, written);
      if (!accumulation)
        return in_order("a variable carries its value from one iteration to the next");
      if (!settings_.reorder && depends_on_order(accumulation->combiner, written.dtype)) {
        return in_order("reorder=False keeps the order of its sum");
      }
      loop.body = accumulation->body;
      accumulators.push_back({written, accumulation->combiner});
      combined.insert(written);
    }
    if (analysis::carries_dependence(loop, aliasing_, facts, combined)) {
      return in_order("an iteration may touch an array element that another writes");
    }
    if (accumulators.empty()) return with_kind(*node, Map{loop, {}});
    return with_kind(*node, Reduce{loop, std::move(accumulators), {}});
  }

  analysis::Aliasing aliasing_;
  std::map<Container, Layout> layouts_;
  std::set<Container> registers_;
  Names& names_;
  const Settings& settings_;
};

}  // namespace

NodePtr with_parallel_loops(const NodePtr& nest, const Facts& facts, const Function& function,
                            Names& names, bool reorder) {
  const Settings settings{.reorder = reorder};
  return ParallelLoopFinder(function, names, settings).visit(nest, facts);
}

NodePtr find_parallel_loops(const Function& function, Names& names, const Settings& settings) {
  return ParallelLoopFinder(function, names, settings).visit(function.body, entry_facts(function));
}

}  // namespace levada::transform
