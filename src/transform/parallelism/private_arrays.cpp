#include <algorithm>
#include <numeric>

#include "analysis/dependence.hpp"
#include "analysis/reach.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "transform/accumulators.hpp"
#include "transform/editing.hpp"
#include "transform/motion.hpp"
#include "transform/parallelism/coverage.hpp"
#include "transform/parallelism/loop_parts.hpp"
#include "transform/parallelism/parallelism.hpp"
#include "transform/passes.hpp"
#include "transform/queries.hpp"
#include "transform/renaming.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using analysis::Effects;
using sym::Facts;

/// An array of so few elements is better made private even in a loop that stays in order.
constexpr std::int64_t kFewElements = 32;
/// The most arrays that one loop may write, and the most loops that are studied in a function.
constexpr std::size_t kMostArrays = 24;
constexpr int kMostLoops = 64;

bool has_few_elements(const Layout& layout) {
  std::int64_t count = 1;
  return std::ranges::all_of(layout.shape, [&](Expr extent) {
    count *= std::min(extent.as_constant().value_or(kFewElements + 1), kFewElements + 1);
    return count <= kFewElements;
  });
}

/// The containers whose address is taken by anything but a product, which knows their layout.
std::set<Container> lent_in(const NodePtr& root) {
  std::set<Container> lent;
  for_each_node(root, [&](const NodePtr& node) {
    if (!node->as<Product>())
      analysis::for_each_address_taken(*node, [&](Container taken) { lent.insert(taken); });
  });
  return lent;
}

class Privatizer {
 public:
  Privatizer(const Function& function, Names& names, const Settings& settings)
      : aliasing_(function),
        layouts_(layouts_of(function)),
        reaches_(function),
        lent_(lent_in(function.body)),
        names_(names),
        settings_(settings) {}

  NodePtr visit(const NodePtr& node, const Facts& facts) {
    if (!any_node(node, [](const Node& inner) { return inner.as<For>(); })) return node;
    path_.push_back(node);
    NodePtr result = map_children(node, facts, [&](const NodePtr& child, const Facts& inside) {
      return visit(child, inside);
    });
    if (result->as<For>()) result = visit_loop(result, facts);
    path_.pop_back();
    return result;
  }

 private:
  NodePtr visit_loop(const NodePtr& node, const Facts& facts) try {
    Loop loop = *node->as_loop();
    const Effects effects = analysis::effects_of(loop.body);
    const std::set<Container> candidates = candidates_in(loop, effects);
    if (candidates.empty() || ++loops_ > kMostLoops) return node;

    const Loop original = loop;
    if (could_share_out(loop, facts, candidates)) {
      for (Container array : candidates) make_private(loop, array, *node, facts, true);
      if (loop.body != original.body && !could_share_out(loop, facts, {})) loop = original;
    }
    if (loop.body == original.body) {
      for (Container array : candidates) {
        if (has_few_elements(layouts_.at(array))) make_private(loop, array, *node, facts, false);
      }
    }
    if (loop.body != original.body)
      settings_.remark(*node, "each iteration gets a work array of its own", Remark::Kind::Minor);
    return with_loop(node, loop);
  } catch (const sym::Overflow&) {
    return node;
  }

  /// The arrays that the iterations share, and that the body does not begin by reading.
  std::set<Container> candidates_in(const Loop& loop, const Effects& effects) const {
    std::set<Container> found;
    std::ranges::copy_if(effects.writes, std::inserter(found, found.end()), [&](Container array) {
      return !effects.defined.contains(array) && effects.reads.contains(array) &&
             array.dtype != DType::Reference && layouts_.contains(array) &&
             !layouts_.at(array).shape.empty();
    });
    if (found.empty() || found.size() > kMostArrays) return {};
    const std::set<Container> lent = lent_in(loop.body);
    std::erase_if(found, [&](Container array) {
      bool is_read_first = false;
      any_node(loop.body, [&](const Node& node) {
        is_read_first = reads(node, array);
        return is_read_first || (node.as<Store>() && node.as<Store>()->target.container == array);
      });
      return is_read_first || lent.contains(array) || has_part_for_each_iteration(loop, array) ||
             has_other_name(array, effects, aliasing_);
    });
    return found;
  }

  /// Whether nothing links the iterations but `ignored` and what they only add to.
  bool could_share_out(const Loop& loop, const Facts& facts, std::set<Container> ignored) const {
    const Effects effects = analysis::effects_of(loop.body);
    if (effects.may_jump_out) return false;
    for (Container written : effects.writes) {
      if (effects.defined.contains(written) || ignored.contains(written)) continue;
      const auto sum = as_accumulation(loop.body, written);
      if (sum && (settings_.reorder || !depends_on_order(sum->combiner, written.dtype))) {
        ignored.insert(written);
      } else if (effects.may_fail && aliasing_.is_visible_to_caller(written)) {
        return false;
      }
    }
    return !analysis::carries_dependence(loop, aliasing_, facts, ignored);
  }

  /// Changes the body only if it can. With `may_copy`, margins that no iteration writes are copied
  /// in, and the last iteration copies out what it wrote.
  void make_private(Loop& loop, Container array, const Node& origin, Facts facts, bool may_copy) {
    const Layout& layout = layouts_.at(array);
    facts.declare_index(loop.index, loop.begin, loop.end);
    Coverage coverage(loop.body, facts, array, layout, names_);
    const Box whole = Box::whole(layout);
    const Box core = coverage.core();
    const bool copies_in = !coverage.writes_before_reading(whole);
    const bool copies_out = is_read_later(array);
    if (!may_copy && (copies_in || copies_out)) return;
    if (copies_in && !(reaches_.may_read_any(array) && coverage.writes_before_reading(core)))
      return;
    const Value is_last = less_equal(loop.end - 1, loop.index);
    assume(facts, is_last);
    if (copies_out && (can_end_early(loop.body) || !coverage.writes_all(core, facts))) return;

    const NodeMaker make(names_, origin);
    const Container own = names_.container(array.dtype);
    std::vector<std::size_t> axes(layout.shape.size());
    std::iota(axes.begin(), axes.end(), 0);
    std::vector nodes{
        make.block(Allocate{own, is_allocation(array) ? layout : dense_layout(layout.shape)})};
    if (copies_in) {
      const NodePtr copy = copy_of_box(own, array, whole, axes, origin, names_);
      const auto write = as_box_write(copy, own);
      if (!write) return;
      std::ranges::copy(only_frame(*copy, *write, coverage.untouched(), names_),
                        std::back_inserter(nodes));
    }
    const NodePtr renamed = with_container(loop.body, array, own);
    std::ranges::copy(nodes_of(renamed), std::back_inserter(nodes));
    if (copies_out) {
      const NodePtr copy = copy_of_box(array, own, core, axes, origin, names_);
      nodes.push_back(make(IfElse{is_last, make.sequence({copy}), make.sequence()}));
    }
    loop.body = with_nodes(loop.body, std::move(nodes));
  }

  static bool allocates(const NodePtr& node, Container array) {
    return node->as<Sequence>() && std::ranges::any_of(nodes_of(node), [&](const NodePtr& child) {
             return child->as<Allocate>() && child->as<Allocate>()->container == array;
           });
  }

  bool is_allocation(Container array) const {
    return std::ranges::any_of(path_, [&](const NodePtr& node) { return allocates(node, array); });
  }

  /// Whether anything but the loop at the end of the path may see what that loop leaves in `array`.
  bool is_read_later(Container array) const {
    if (lent_.contains(array) || !is_allocation(array)) return true;
    bool is_read_beside = false;
    for (std::size_t depth = path_.size() - 1;; --depth) {
      const NodePtr& parent = path_[depth - 1];
      bool is_past = false;
      bool is_read_next = false;
      is_read_beside |= reads(*parent, array);
      for_each_child(*parent, [&](const NodePtr& child) {
        if (child == path_[depth] && !std::exchange(is_past, true)) return;
        if (!any_node(child, [&](const Node& node) { return reads(node, array); })) return;
        is_read_beside = true;
        is_read_next |= is_past && parent->as<Sequence>();
      });
      const bool repeats = is_loop(*parent);
      if (is_read_next || (repeats && is_read_beside)) return true;
      if (allocates(parent, array)) return false;
    }
  }

  analysis::Aliasing aliasing_;
  std::map<Container, Layout> layouts_;
  analysis::Reaches reaches_;
  std::set<Container> lent_;
  Names& names_;
  const Settings& settings_;
  /// From the function's body to the node being visited, as they were before this pass.
  std::vector<NodePtr> path_;
  int loops_ = 0;
};

}  // namespace

NodePtr privatize_arrays(const Function& function, Names& names, const Settings& settings) {
  Function changed = function;
  changed.body = Privatizer(function, names, settings).visit(function.body, entry_facts(function));
  if (changed.body == function.body) return function.body;
  // Where nothing reads the shared array any more, its copies and its first values go.
  changed.body = remove_dead_code(changed, names);
  return find_parallel_loops(changed, names, settings);
}

}  // namespace levada::transform
