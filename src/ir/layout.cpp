#include <numeric>

#include "ir/value.hpp"
#include "support/error.hpp"

namespace levada::ir {

Layout dense_layout(std::vector<Expr> shape, const std::vector<int>& order) {
  if (order.size() != shape.size()) throw InternalError("a layout's order must name each axis");
  std::vector<Expr> strides(shape.size(), Expr(1));
  for (std::size_t place = order.size(); place > 1; --place) {
    const int faster = order[place - 1];
    strides.at(order[place - 2]) = strides.at(faster) * shape[faster];
  }
  return {std::move(shape), std::move(strides)};
}

Layout dense_layout(std::vector<Expr> shape) {
  std::vector<int> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  return dense_layout(std::move(shape), order);
}

View View::whole(Container container, const std::vector<Expr>& shape) {
  const std::vector<Expr> zeros(shape.size());
  View view{{container, zeros}, {}};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    view.axes.push_back({shape[axis], zeros});
    view.axes.back().step[axis] = 1;
  }
  return view;
}

std::vector<Expr> View::shape() const {
  std::vector<Expr> extents;
  for (const Axis& axis : axes) extents.push_back(axis.extent);
  return extents;
}

Memlet View::at(const std::vector<Expr>& indices) const {
  if (indices.size() != rank()) throw InternalError("a view needs one index for each axis");
  Memlet element = origin;
  for (std::size_t axis = 0; axis < rank(); ++axis) {
    for (std::size_t place = 0; place < element.subscripts.size(); ++place) {
      const Expr step = axes[axis].step.at(place);
      if (step != 0) element.subscripts[place] = element.subscripts[place] + step * indices[axis];
    }
  }
  return element;
}

std::vector<Expr> View::strides(const Layout& layout) const {
  std::vector<Expr> distances;
  for (const Axis& axis : axes) {
    Expr distance;
    for (std::size_t place = 0; place < axis.step.size(); ++place) {
      distance = distance + axis.step[place] * layout.strides.at(place);
    }
    distances.push_back(distance);
  }
  return distances;
}

}  // namespace levada::ir
