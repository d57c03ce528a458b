#include "array/layout.hpp"

#include <algorithm>

#include "array/shape.hpp"
#include "support/error.hpp"

namespace levada::array {
namespace {

/// The only axis of its container that `axis` moves along.
std::optional<int> container_axis(const View::Axis& axis) {
  const auto moves = [](Expr step) { return step != Expr(0); };
  if (std::ranges::count_if(axis.step, moves) != 1) return std::nullopt;
  return static_cast<int>(std::ranges::find_if(axis.step, moves) - axis.step.begin());
}

/// Whether one step along `outer` passes over all of `inner`, with no gap. This reads the order of
/// a dense layout from its form, which spares the facts a proof about products.
bool encloses(const ir::Layout& layout, int outer, int inner) {
  Axes others = all_axes(static_cast<int>(layout.shape.size()));
  std::erase_if(others, [&](int axis) { return axis == inner || layout.shape[axis] == Expr(1); });
  Expr span = layout.strides[inner] * layout.shape[inner];
  while (layout.strides[outer] != span) {
    const auto next =
        std::ranges::find_if(others, [&](int axis) { return layout.strides[axis] == span; });
    if (next == others.end()) return false;
    span = span * layout.shape[*next];
    others.erase(next);
  }
  return true;
}

Expr magnitude(Builder& builder, Expr stride) {
  if (builder.holds(ir::less_equal(0, stride))) return stride;
  if (builder.holds(ir::less_equal(stride, 0))) return -stride;
  return sym::max(stride, -stride);
}

std::optional<bool> is_shorter(Builder& builder, Expr stride, Expr other) {
  const Expr size = magnitude(builder, stride);
  const Expr other_size = magnitude(builder, other);
  if (builder.holds(ir::less_equal(other_size, size))) return false;
  if (builder.holds(ir::less(size, other_size))) return true;
  return std::nullopt;
}

/// Whether axis `early` has a smaller stride than the later axis `late`, against C order.
bool is_inverted(Builder& builder, const View& array, int early, int late) {
  const std::vector<Expr> strides = strides_of(builder, array);
  if (strides[late] == Expr(0)) return false;
  if (strides[early] == Expr(0)) return true;
  const auto first = container_axis(array.axes[early]);
  const auto second = container_axis(array.axes[late]);
  if (!first || !second || first == second) {
    return is_shorter(builder, strides[early], strides[late]).value_or(false);
  }
  const ir::Layout layout = builder.layout(array.origin.container);
  if (encloses(layout, *first, *second)) return false;
  if (encloses(layout, *second, *first)) return true;
  if (const auto known = is_shorter(builder, strides[early], strides[late])) return *known;
  // Slicing keeps the order of a container's axes. One with unknown strides lists the slowest
  // first.
  return is_shorter(builder, layout.strides[*first], layout.strides[*second])
      .value_or(*first > *second);
}

/// Whether two axes must leave C order: all operands that have a say agree that they should.
std::optional<bool> vote(Builder& builder, const std::vector<View>& operands, int one, int other,
                         bool repeats_count) {
  std::optional<bool> inverted;
  for (const View& operand : operands) {
    const std::vector<Expr> strides = strides_of(builder, operand);
    const auto has_say = [&](int axis) {
      const Expr extent = operand.axes[axis].extent;
      // Only beside other operands can an axis of one element change the outcome.
      const bool single = operands.size() > 1 ? same(builder, extent, 1) : is_one(builder, extent);
      return !single && (repeats_count || strides[axis] != Expr(0));
    };
    if (!has_say(one) || !has_say(other)) continue;
    if (!is_inverted(builder, operand, std::min(one, other), std::max(one, other))) return false;
    inverted = true;
  }
  return inverted;
}

/// An insertion sort that passes over the axes on which nobody has a say. Where those end up
/// depends on the direction of `axes`, and NumPy uses both.
Axes sorted(Builder& builder, const std::vector<View>& operands, Axes axes, bool repeats_count) {
  for (auto moving = axes.begin(); moving != axes.end(); ++moving) {
    auto place = moving;
    for (auto before = moving; before != axes.begin();) {
      const auto inverted = vote(builder, operands, *--before, *moving, repeats_count);
      if (inverted == false) break;
      if (inverted == true) place = before;
    }
    std::rotate(place, moving, moving + 1);
  }
  return axes;
}

}  // namespace

std::vector<Expr> strides_of(const Builder& builder, const View& array) {
  return array.strides(builder.layout(array.origin.container));
}

Value is_contiguous(const Builder& builder, const View& array, Order order) {
  const Shape shape = array.shape();
  const std::vector<Expr> strides = strides_of(builder, array);
  const std::vector<Expr> dense =
      ir::dense_layout(shape, plain_order(rank_of(array), order)).strides;
  Value packed = ir::boolean(true);
  for (int axis = 0; axis < rank_of(array); ++axis) {
    if (builder.facts().proves_equal(strides[axis], dense[axis])) continue;
    packed = packed && (ir::equal(strides[axis], dense[axis]) || ir::less(shape[axis], 2));
  }
  return packed || is_empty(shape);
}

Order closest_order(Builder& builder, const View& array) {
  const Value c = is_contiguous(builder, array, Order::C);
  const Value f = is_contiguous(builder, array, Order::F);
  if (builder.holds(c) || builder.holds(!f)) return Order::C;
  if (builder.holds(f && !c)) return Order::F;
  throw Refusal("order 'A' depends on a layout that is known only at run time; write 'C' or 'F'");
}

Axes plain_order(int rank, Order order) {
  Axes axes = all_axes(rank);
  if (order == Order::F) std::ranges::reverse(axes);
  return axes;
}

Axes axis_order(Builder& builder, const View& array, Order order) {
  if (order == Order::K) return concatenation_order(builder, {array});
  if (order == Order::A) order = rank_of(array) > 1 ? closest_order(builder, array) : Order::C;
  return plain_order(rank_of(array), order);
}

Axes iteration_order(Builder& builder, const std::vector<View>& operands, int rank) {
  std::vector<View> aligned;
  for (const View& operand : operands) aligned.push_back(padded(operand, rank));
  Axes axes = sorted(builder, aligned, plain_order(rank, Order::F), false);
  std::ranges::reverse(axes);
  return axes;
}

Axes concatenation_order(Builder& builder, const std::vector<View>& arrays) {
  return sorted(builder, arrays, all_axes(rank_of(arrays.front())), true);
}

}  // namespace levada::array
