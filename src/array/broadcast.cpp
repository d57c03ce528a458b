#include "array/broadcast.hpp"

#include <algorithm>

#include "array/shape.hpp"

namespace levada::array {
namespace {

bool cannot_be_one(const Builder& builder, Expr extent) {
  return extent == Expr(0) || builder.facts().proves_less(1, extent);
}

Expr broadcast_extent(Builder& builder, Expr n, Expr m, const ir::Failure& failure) {
  if (n == m || m == Expr(1)) return n;
  if (n == Expr(1)) return m;
  if (same(builder, n, m)) return m.as_constant() || m.size() < n.size() ? m : n;
  if (same(builder, n, 1)) return m;
  if (same(builder, m, 1)) return n;
  const bool n_stays = cannot_be_one(builder, n);
  const bool m_stays = cannot_be_one(builder, m);
  Value compatible = ir::equal(n, m);
  if (!n_stays) compatible = compatible || ir::equal(n, 1);
  if (!m_stays) compatible = compatible || ir::equal(m, 1);
  builder.check(compatible, failure);
  if (n_stays) return n;
  if (m_stays) return m;
  return compact_extent(builder, sym::select(n - 2, n, n * m));
}

/// 1 if an axis of `extent` elements is walked to fill `target`, and 0 if it is repeated.
Expr pace(Builder& builder, Expr extent, Expr target) {
  if (extent == target) return 1;
  if (extent == Expr(1)) return 0;
  if (cannot_be_one(builder, extent) || same(builder, extent, target)) return 1;
  if (same(builder, extent, 1)) return 0;
  return sym::select(extent - 2, 1, 0);
}

}  // namespace

Shape broadcast_shapes(Builder& builder, const std::vector<Shape>& shapes,
                       const std::optional<ir::Failure>& failure) {
  std::string message = "operands could not be broadcast together with shapes";
  std::size_t rank = 0;
  for (const Shape& shape : shapes) {
    message += " {}";
    rank = std::max(rank, shape.size());
  }
  const ir::Failure mismatch = failure.value_or(shape_failure("ValueError", message, shapes));
  Shape result(rank, 1);
  for (const Shape& shape : shapes) {
    auto joint = result.end() - std::ssize(shape);
    for (const Expr& extent : shape) {
      *joint = broadcast_extent(builder, *joint, extent, mismatch);
      ++joint;
    }
  }
  return result;
}

void check_broadcast(Builder& builder, const Shape& from, const Shape& to,
                     const ir::Failure& failure) {
  if (from.size() > to.size()) builder.fail(failure);
  auto next = to.end() - std::ssize(from);
  for (const Expr& extent : from) {
    const Expr target = *next++;
    if (extent == Expr(1) || same(builder, extent, target) || same(builder, extent, 1)) continue;
    const Value equal = ir::equal(extent, target);
    builder.check(cannot_be_one(builder, extent) ? equal : equal || ir::equal(extent, 1), failure);
  }
}

View fitted(Builder& builder, View source, const Shape& shape) {
  const ir::Failure mismatch =
      shape_failure("ValueError", "could not broadcast input array from shape {} into shape {}",
                    {source.shape(), shape});
  while (source.rank() > shape.size()) {
    builder.check(ir::equal(source.axes.front().extent, 1), mismatch);
    source.axes.erase(source.axes.begin());
  }
  check_broadcast(builder, source.shape(), shape, mismatch);
  return source;
}

View stretched(Builder& builder, const View& array, const Shape& shape) {
  View result = padded(array, static_cast<int>(shape.size()));
  for (int axis = 0; axis < rank_of(result); ++axis) {
    const Expr step = pace(builder, result.axes[axis].extent, shape[axis]);
    result = sliced(std::move(result), axis, 0, shape[axis], step);
  }
  return result;
}

View broadcast_to(Builder& builder, const View& array, const Shape& shape) {
  for (const Expr& extent : shape) {
    builder.check(ir::less_equal(0, extent),
                  {"ValueError", "all elements of broadcast shape must be non-negative", {}});
  }
  check_broadcast(builder, array.shape(), shape,
                  shape_failure("ValueError", "could not broadcast shape {} to requested shape {}",
                                {array.shape(), shape}));
  return stretched(builder, array, shape);
}

}  // namespace levada::array
