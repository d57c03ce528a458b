#include "transform/contraction.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"

namespace levada::transform {
namespace {

using namespace ir;

/// The axis along which every access to `array` has the same subscript, which is the loop's index
/// but for a constant factor and shift.
std::optional<std::size_t> axis_of_index(const Loop& loop, Container array, std::size_t rank) {
  std::vector<bool> follows(rank, true);
  const std::vector<Expr>* first = nullptr;
  for_each_node(loop.body, [&](const NodePtr& node) {
    analysis::for_each_access(*node, [&](const analysis::Access& access) {
      if (access.container != array) return;
      if (!first) first = access.subscripts;
      for (std::size_t axis = 0; axis < rank; ++axis) {
        const Expr subscript = (*access.subscripts)[axis];
        const auto linear = sym::as_linear(subscript, loop.index);
        if (subscript != (*first)[axis] || !linear || !linear->rest.as_constant() ||
            linear->slope.as_constant().value_or(0) == 0)
          follows[axis] = false;
      }
    });
  });
  const auto found = std::find(follows.begin(), follows.end(), true);
  return found == follows.end() ? std::nullopt
                                : std::optional<std::size_t>(found - follows.begin());
}

Layout without_axis(const Layout& layout, std::size_t dropped) {
  std::vector<Expr> shape = layout.shape;
  shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(dropped));
  std::vector<int> order = axis_order(layout);
  std::erase(order, static_cast<int>(dropped));
  for (int& axis : order) axis -= axis > static_cast<int>(dropped) ? 1 : 0;
  return dense_layout(std::move(shape), order);
}

bool is_written_in_parallel(Container array, const NodePtr& body) {
  return any_node(body, [&](const Node& node) {
    return is_parallel(node) && analysis::effects_of(node.as_loop()->body).writes.contains(array);
  });
}

/// Null if the array must stay as it is.
NodePtr with_slice_inside(const NodePtr& node, const Node& allocation, std::size_t axis,
                          Names& names) {
  Allocate slice = *allocation.as<Allocate>();
  const Container array = slice.container;
  slice.layout = without_axis(slice.layout, axis);
  const bool is_single =
      std::ranges::all_of(slice.layout.shape, [](Expr extent) { return extent == Expr(1); });
  // No thread may write a register from outside its loop, even if just one iteration does.
  if (is_single && is_written_in_parallel(slice.container, node->as_loop()->body)) return nullptr;
  // In another version of the code it may stay an array, and passes tell registers by their names.
  if (is_single) slice = {names.container(array.dtype), {}, Placement::Register};

  Loop loop = *node->as_loop();
  loop.body = rewrite_tree(
      loop.body, {.memlet = [&](Memlet memlet) {
        if (memlet.container != array) return memlet;
        if (is_single) return Memlet{slice.container, {}};
        memlet.subscripts.erase(memlet.subscripts.begin() + static_cast<std::ptrdiff_t>(axis));
        return memlet;
      }});
  std::vector<NodePtr> body = nodes_of(loop.body);
  body.insert(body.begin(), with_kind(allocation, Block{slice}));
  loop.body = with_nodes(loop.body, std::move(body));
  return with_loop(node, loop);
}

/// Each version of some code gets an array of its own, which it may then shrink in its own way.
NodePtr with_array_in_arms(const NodePtr& choice, const NodePtr& allocation) {
  const Container array = allocation->as<Allocate>()->container;
  return ir::map_children(choice, [&](const NodePtr& arm) {
    if (!analysis::effects_of(arm).touches(array)) return arm;
    std::vector<NodePtr> nodes = nodes_of(arm);
    nodes.insert(nodes.begin(), allocation);
    return with_nodes(arm, std::move(nodes));
  });
}

}  // namespace

std::vector<int> axis_order(const Layout& layout) {
  std::vector<int> left(layout.shape.size());
  std::iota(left.rbegin(), left.rend(), 0);
  std::vector<int> order;
  for (Expr stride = 1; !left.empty();) {
    auto next = std::ranges::find(left, stride, [&](int axis) { return layout.strides[axis]; });
    if (next == left.end()) next = left.begin();
    stride = stride * layout.shape[*next];
    order.insert(order.begin(), *next);
    left.erase(next);
  }
  return order;
}

std::vector<NodePtr> contract_temporaries(std::vector<NodePtr> nodes, Names& names) {
  std::map<Container, std::set<std::size_t>> users;
  std::set<Container> addressed;
  for (std::size_t position = 0; position < nodes.size(); ++position) {
    analysis::Effects effects = analysis::effects_of(nodes[position]);
    effects.reads.merge(effects.writes);
    for (Container container : effects.reads) users[container].insert(position);
    addressed.merge(effects.addressed);
  }
  for (NodePtr& node : nodes) {
    const auto* allocate = node->as<Allocate>();
    if (!allocate || allocate->container.dtype == DType::Reference ||
        addressed.contains(allocate->container))
      continue;
    const std::set<std::size_t>& found = users[allocate->container];
    if (found.size() != 1) continue;
    NodePtr& user = nodes[*found.begin()];
    if (const auto* choice = user->as<IfElse>();
        choice && !choice->condition->reads_memory && !allocate->layout.shape.empty()) {
      user = with_array_in_arms(user, std::exchange(node, nullptr));
      continue;
    }
    const Loop* loop = user->as_loop();
    const auto axis = loop
                          ? axis_of_index(*loop, allocate->container, allocate->layout.shape.size())
                          : std::nullopt;
    const NodePtr shrunk = axis ? with_slice_inside(user, *node, *axis, names) : nullptr;
    if (!shrunk) continue;
    user = shrunk;
    node = nullptr;
  }
  std::erase(nodes, nullptr);
  return nodes;
}

}  // namespace levada::transform
