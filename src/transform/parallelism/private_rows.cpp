#include <algorithm>

#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"
#include "transform/motion.hpp"
#include "transform/nests/iterations.hpp"
#include "transform/nests/ranges.hpp"
#include "transform/nests/strides.hpp"
#include "transform/parallelism/coverage.hpp"
#include "transform/parallelism/parallelism.hpp"

// Line solvers often keep their coefficients in arrays as large as the grid, though each line reads
// only what it has just written. Only the last step's values can be seen, so that step runs as
// written, and in the others each line has a row of its own that stays in the cache.
namespace levada::transform {
namespace {

using namespace ir;
using sym::Facts;

/// The last step is a second copy of the body.
constexpr int kMostNodes = 250;

/// Whether the elements of `array` that `node` writes depend on neither data nor `unknown`.
bool writes_fixed_elements(const NodePtr& node, Container array, const std::set<Symbol>& unknown) {
  if (!analysis::effects_of(node).writes.contains(array)) return true;
  bool is_fixed = true;
  const auto note = [&](Symbol symbol) { is_fixed &= !unknown.contains(symbol); };
  if (const auto* store = node->as<Store>()) {
    for_each_symbol(load(store->target), note);
  } else if (const auto* choice = node->as<IfElse>()) {
    is_fixed = !choice->condition->reads_memory;
    for_each_symbol(choice->condition, note);
  } else if (const Loop* loop = node->as_loop()) {
    is_fixed = !uses_any(loop->begin, unknown) && !uses_any(loop->end, unknown);
  }
  for_each_child(*node, [&](const NodePtr& child) {
    is_fixed = is_fixed && writes_fixed_elements(child, array, unknown);
  });
  return is_fixed;
}

/// The axis on which an iteration of `map` has one subscript of its own in all its accesses.
std::optional<std::size_t> axis_of_rows(const Loop& map, Container array) {
  std::vector<ArrayAccess> accesses = array_accesses({map.body});
  std::erase_if(accesses, [&](const ArrayAccess& one) { return one.element.container != array; });
  const std::set<Symbol> inner = analysis::symbols_defined_in(map.body);
  const std::vector<Expr>& first = accesses.front().element.subscripts;
  for (std::size_t axis = 0; axis < first.size(); ++axis) {
    const auto agrees = [&](const ArrayAccess& one) {
      return one.element.subscripts[axis] == first[axis];
    };
    if (first[axis].uses(map.index) && !uses_any(first[axis], inner) &&
        std::ranges::all_of(accesses, agrees))
      return axis;
  }
  return std::nullopt;
}

/// Other lines run in vectors as they are, and would not repay a second copy of the step.
bool has_recurrence_in(const NodePtr& line, Container array) {
  return any_node(line, [&](const Node& node) {
    return node.as<For>() && !has_few_trips(*node.as_loop()) &&
           analysis::effects_of(node.as_loop()->body).writes.contains(array);
  });
}

class RowPrivatizer {
 public:
  RowPrivatizer(const Function& function, Names& names, const Settings& settings)
      : aliasing_(function), layouts_(layouts_of(function)), names_(names), settings_(settings) {}

  NodePtr visit(const NodePtr& node, const Facts& facts) {
    if (node->schedule() || !has_long_loop(node)) return node;
    if (const NodePtr result = node->as<For>() ? with_private_rows(node, facts) : nullptr)
      return result;
    return map_children(node, facts, [&](const NodePtr& child, const Facts& inside) {
      return visit(child, inside);
    });
  }

 private:
  NodePtr with_private_rows(const NodePtr& node, const Facts& facts) try {
    const Loop& steps = *node->as_loop();
    if (has_few_trips(steps) || !facts.fits(steps.end) || !is_plain(node) ||
        has_more_nodes(node, kMostNodes))
      return nullptr;
    std::set<Symbol> unknown = analysis::lets_in(steps.body);
    unknown.insert(steps.index);
    const analysis::Effects effects = analysis::effects_of(steps.body);
    NodePtr body = steps.body;
    for (const Container array : effects.writes) {
      const auto layout = layouts_.find(array);
      if (layout == layouts_.end() || layout->second.shape.size() != 2 ||
          effects.defined.contains(array) || !effects.reads.contains(array) ||
          has_other_name(array, effects, aliasing_) ||
          !writes_fixed_elements(steps.body, array, unknown))
        continue;
      if (const NodePtr changed = in_rows(body, array, facts_inside(facts, *node, steps.body)))
        body = changed;
    }
    if (body == steps.body || !settings_.decide("privatize rows", *node)) return nullptr;
    settings_.remark(*node, "until the last step, one row stands in for each grid of work values");
    const NodeMaker make(names_, *node);
    const NodePtr last = iteration(steps.body, steps.index, steps.end - 1, names_);
    return make.sequence({with_loop(node, {steps.index, steps.begin, steps.end - 1, body}),
                          make(IfElse{less(steps.begin, steps.end), last, make.sequence()})});
  } catch (const sym::Overflow&) {
    return nullptr;
  }

  /// Null unless only maps touch `array`, and each iteration writes its row before it reads it.
  NodePtr in_rows(const NodePtr& body, Container array, Facts facts) {
    const Layout& layout = layouts_.at(array);
    std::vector<NodePtr> nodes = nodes_of(body);
    for (NodePtr& node : nodes) {
      learn_from(facts, *node);
      const analysis::Effects effects = analysis::effects_of(node);
      if (!effects.touches(array)) continue;
      if (!node->as<Map>() || !effects.reads.contains(array)) return nullptr;
      Loop map = *node->as_loop();
      const auto axis = axis_of_rows(map, array);
      if (!axis || !has_recurrence_in(map.body, array) ||
          !Coverage(map.body, facts_inside(facts, *node, map.body), array, layout, names_)
               .writes_before_reading(Box::whole(layout)))
        return nullptr;
      const Container row = names_.container(array.dtype);
      const std::size_t along = 1 - *axis;
      const auto in_row = [&](const Memlet& memlet) {
        return memlet.container == array ? Memlet{row, {memlet.subscripts[along]}} : memlet;
      };
      std::vector<NodePtr> line = nodes_of(rewrite_tree(map.body, {.memlet = in_row}));
      line.insert(
          line.begin(),
          NodeMaker(names_, *node).block(Allocate{row, dense_layout({layout.shape[along]})}));
      map.body = with_nodes(map.body, std::move(line));
      node = with_loop(node, map);
    }
    return with_nodes(body, std::move(nodes));
  }

  analysis::Aliasing aliasing_;
  Layouts layouts_;
  Names& names_;
  const Settings& settings_;
};

}  // namespace

NodePtr privatize_rows(const Function& function, Names& names, const Settings& settings) {
  return RowPrivatizer(function, names, settings).visit(function.body, entry_facts(function));
}

}  // namespace levada::transform
