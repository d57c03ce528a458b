#include <algorithm>
#include <map>

#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"
#include "transform/motion.hpp"
#include "transform/storage/storage.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using analysis::Effects;
using sym::Facts;

/// The most nodes from the allocation of a temporary to its copy.
constexpr std::size_t kMaxDistance = 64;

/// A perfect nest of maps around `target = source`.
struct Copy {
  std::vector<const Loop*> loops;
  Memlet target;
  Memlet source;

  /// Where the element of the source with these subscripts goes.
  std::vector<Expr> place_of(const std::vector<Expr>& subscripts) const {
    sym::Substitution indices;
    for (std::size_t axis = 0; axis < subscripts.size(); ++axis) {
      if (const auto index = source.subscripts[axis].as_symbol())
        indices.emplace(*index, subscripts[axis]);
    }
    std::vector<Expr> place = target.subscripts;
    for (Expr& subscript : place) subscript = substitute(subscript, indices);
    return place;
  }
};

std::optional<Copy> as_copy(NodePtr node) {
  std::vector<const Loop*> loops;
  while (node->as<Map>() && nodes_of(node->as_loop()->body).size() == 1) {
    loops.push_back(node->as_loop());
    node = nodes_of(loops.back()->body).front();
  }
  const auto* store = node->as<Store>();
  const auto* read = store && !store->combine ? store->value.as<Load>() : nullptr;
  if (!read || loops.empty()) return std::nullopt;
  return Copy{loops, store->target, read->source};
}

/// Whether each element of the source goes to one of a box, and its lines stay contiguous.
bool moves_all(const Copy& copy, const Layout& source, const Layout& target, const Facts& facts) {
  std::size_t matched = 0;
  for (std::size_t axis = 0; axis < source.shape.size(); ++axis) {
    const Expr index = copy.source.subscripts[axis];
    if (index == Expr(0) && source.shape[axis] == Expr(1)) continue;
    const auto loop =
        std::ranges::find(copy.loops, index, [](const Loop* each) { return Expr(each->index); });
    if (loop == copy.loops.end() || (*loop)->begin != Expr(0) ||
        std::ranges::count(copy.source.subscripts, index) != 1 ||
        !facts.proves_equal((*loop)->end, source.shape[axis]))
      return false;
    const auto uses_index = [&](Expr subscript) { return subscript.uses((*loop)->index); };
    const std::vector<Expr>& places = copy.target.subscripts;
    if (std::ranges::count_if(places, uses_index) != 1) return false;
    const std::size_t to = std::ranges::find_if(places, uses_index) - places.begin();
    const Expr shift = places[to] - index;
    if (std::ranges::any_of(copy.loops,
                            [&](const Loop* each) { return shift.uses(each->index); }) ||
        (source.strides[axis] == Expr(1) && target.strides[to] != Expr(1)))
      return false;
    ++matched;
  }
  return matched == copy.loops.size();
}

NodePtr in_final_place(const NodePtr& root, const Copy& copy) {
  const Container temporary = copy.source.container;
  const std::function<NodePtr(const NodePtr&)> with_steps = [&](const NodePtr& node) {
    if (!node->as<Product>()) return ir::map_children(node, with_steps);
    Product product = *node->as<Product>();
    const std::vector<Expr> corner =
        copy.place_of(std::vector<Expr>(copy.source.subscripts.size()));
    for (View* view : {&product.result, &product.left, &product.right}) {
      if (view->origin.container != temporary) continue;
      for (View::Axis& axis : view->axes) {
        axis.step = copy.place_of(axis.step);
        std::ranges::transform(axis.step, corner, axis.step.begin(), std::minus{});
      }
    }
    return with_kind(*node, Block{product});
  };
  return rewrite_tree(with_steps(root), {.memlet = [&](const Memlet& memlet) {
                        if (memlet.container != temporary) return memlet;
                        return Memlet{copy.target.container, copy.place_of(memlet.subscripts)};
                      }});
}

class CopyForwarder {
 public:
  CopyForwarder(const Function& function, const Settings& settings)
      : aliasing_(function), layouts_(layouts_of(function)), settings_(settings) {
    for_each_node(function.body, [&](const NodePtr& node) {
      if (node->as<Product>()) return;
      analysis::for_each_address_taken(*node, [&](Container taken) { pinned_.insert(taken); });
    });
  }

  NodePtr visit(const NodePtr& node, const Facts& facts) {
    if (!any_node(node, [](const Node& inner) { return inner.as<Allocate>(); })) return node;
    const NodePtr result = map_children(node, facts, [&](const NodePtr& child, const auto& inside) {
      return visit(child, inside);
    });
    const bool has_copy =
        result->as<Sequence>() &&
        std::ranges::any_of(nodes_of(result), [](auto& one) { return as_copy(one).has_value(); });
    return has_copy ? without_copies(result, facts) : result;
  }

 private:
  NodePtr without_copies(const NodePtr& sequence, Facts facts) {
    std::map<Container, std::size_t> last_use;
    const std::vector<NodePtr>& old = nodes_of(sequence);
    for (std::size_t position = 0; position < old.size(); ++position) {
      const Effects effects = analysis::effects_of(old[position]);
      for (const Container array : effects.reads) last_use[array] = position;
      for (const Container array : effects.writes) last_use[array] = position;
    }
    std::vector<NodePtr> nodes;
    for (std::size_t position = 0; position < old.size(); ++position) {
      const auto copy = as_copy(old[position]);
      if (copy && last_use[copy->source.container] == position && forward(*copy, nodes, facts)) {
        settings_.remark(*old[position], "computed in place, with no copy");
      } else {
        learn_from(facts, *nodes.emplace_back(old[position]));
      }
    }
    return with_nodes(sequence, std::move(nodes));
  }

  /// `nodes` are those before the copy.
  bool forward(const Copy& copy, std::vector<NodePtr>& nodes, const Facts& facts) const {
    const Container temporary = copy.source.container;
    const Container target = copy.target.container;
    const auto allocates = [](Container array) {
      return [array](const NodePtr& node) {
        return node->as<Allocate>() && node->as<Allocate>()->container == array;
      };
    };
    const auto nearest = static_cast<std::ptrdiff_t>(std::min(nodes.size(), kMaxDistance));
    const auto allocation = std::find_if(nodes.end() - nearest, nodes.end(), allocates(temporary));
    if (allocation == nodes.end() || pinned_.contains(temporary) || !layouts_.contains(target) ||
        target == temporary ||
        !moves_all(copy, (*allocation)->as<Allocate>()->layout, layouts_.at(target), facts))
      return false;
    const auto first = std::find_if(allocation, nodes.end(), [&](const NodePtr& node) {
      return analysis::effects_of(node).touches(temporary);
    });
    if (!std::all_of(first, nodes.end(), [&](const NodePtr& node) {
          return allocates(target)(node) || can_write_before(copy, node);
        }))
      return false;
    std::transform(first, nodes.end(), first,
                   [&](const NodePtr& node) { return in_final_place(node, copy); });
    if (const auto late = std::find_if(first, nodes.end(), allocates(target)); late != nodes.end())
      std::rotate(first, late, late + 1);
    nodes.erase(allocation);
    return true;
  }

  bool can_write_before(const Copy& copy, const NodePtr& node) const {
    const Container target = copy.target.container;
    const Effects effects = analysis::effects_of(node);
    if (const auto* let = node->as<Let>()) {
      const auto uses_it = [&](Expr expr) { return expr.uses(let->symbol); };
      const Layout& layout = layouts_.at(target);
      if (std::ranges::any_of(copy.target.subscripts, uses_it) ||
          std::ranges::any_of(layout.shape, uses_it))
        return false;
    }
    return !effects.may_fail && !effects.may_jump_out && !effects.defined.contains(target) &&
           !effects.addressed.contains(target) &&
           !may_overlap({target}, effects.reads, aliasing_) &&
           !may_overlap({target}, effects.writes, aliasing_);
  }

  analysis::Aliasing aliasing_;
  std::map<Container, Layout> layouts_;
  std::set<Container> pinned_;  ///< Something relies on their layout.
  const Settings& settings_;
};

}  // namespace

NodePtr forward_copies(const Function& function, Names& /*names*/, const Settings& settings) {
  return CopyForwarder(function, settings).visit(function.body, entry_facts(function));
}

}  // namespace levada::transform
