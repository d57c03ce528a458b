#include "driver/scaffold.hpp"

#include <algorithm>
#include <numeric>

#include "ir/walk.hpp"

namespace levada::driver {

using namespace ir;

NodePtr Scaffold::for_each_element(
    const Layout& layout, const std::function<NodePtr(const std::vector<Expr>&)>& at) const {
  std::vector<Expr> subscripts;
  for (std::size_t axis = 0; axis < layout.shape.size(); ++axis)
    subscripts.emplace_back(names_.symbol());
  // In a dense layout, each stride is the one before it times an extent.
  std::vector<std::size_t> fastest_first(layout.shape.size());
  std::iota(fastest_first.rbegin(), fastest_first.rend(), 0);
  std::ranges::stable_sort(fastest_first, {}, [&](std::size_t axis) {
    const Expr stride = layout.strides[axis];
    return std::pair(stride.as_constant().value_or(INT64_MAX), stride.size());
  });
  NodePtr nest = at(subscripts);
  for (const std::size_t axis : fastest_first)
    nest = node(Map{{*subscripts[axis].as_symbol(), 0, layout.shape[axis], sequence({nest})}, {}});
  return nest;
}

NodePtr replace_nodes(const NodePtr& root, const std::function<NodePtr(const NodePtr&)>& replace) {
  return replace(
      map_children(root, [&](const NodePtr& child) { return replace_nodes(child, replace); }));
}

}  // namespace levada::driver
