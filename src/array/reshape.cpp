#include "array/reshape.hpp"

#include <algorithm>

#include "array/creation.hpp"
#include "array/layout.hpp"
#include "array/shape.hpp"
#include "ir/reasoning.hpp"

namespace levada::array {
namespace {

View reversed(const View& array) { return with_axes(array, plain_order(rank_of(array), Order::F)); }

/// `array`'s memory under another layout. The container lists its axes in `order`, slowest first,
/// which is all that tells the order of strides that are known only at run time.
View alias_in_order(Builder& builder, DType dtype, const ir::Layout& layout, const View& array,
                    const Axes& order) {
  const View alias =
      builder.alias(dtype, {pick(layout.shape, order), pick(layout.strides, order)}, array.origin);
  Axes places = order;
  for (int place = 0; place < std::ssize(order); ++place) places[order[place]] = place;
  return with_axes(alias, places);
}

/// Fails if the product of `extents` would wrap, and so might pass for a smaller one.
void check_product(Builder& builder, const Shape& extents, const ir::Failure& failure) {
  Expr product = 1;
  for (const Expr& extent : extents) {
    if (product != Expr(1)) {
      builder.check(!ir::apply(Op::MultiplyOverflows, {ir::index(product), ir::index(extent)}),
                    failure);
    }
    product = product * extent;
  }
}

/// `size(from) / size(known)`, with common extents cancelled so that the quotient stays simple.
Expr missing_extent(Shape from, const Shape& known) {
  Expr divisor = 1;
  for (const Expr& extent : known) {
    const auto twin = std::ranges::find(from, extent);
    if (twin == from.end()) {
      divisor = divisor * extent;
    } else {
      from.erase(twin);
    }
  }
  return sym::floor_div(sym::product(from), divisor);
}

/// `shape` with its negative extent worked out, once it is checked to be as large as `from`.
Shape completed(Builder& builder, const Shape& from, Shape shape) {
  const ir::Failure mismatch =
      shape_failure("ValueError", "cannot reshape array of shape {} into shape {}", {from, shape});
  const auto by_sign = [&](Expr extent, Expr given, Expr inferred) {
    if (builder.holds(ir::less_equal(0, extent))) return given;
    return builder.holds(ir::less(extent, 0)) ? inferred : sym::select(extent, given, inferred);
  };
  Shape known;
  Expr unknowns = 0;
  for (const Expr& extent : shape) {
    known.push_back(by_sign(extent, extent, 1));
    unknowns = unknowns + by_sign(extent, 0, 1);
  }
  builder.check(ir::less_equal(unknowns, 1),
                {"ValueError", "can only specify one unknown dimension", {}});
  if (unknowns != Expr(0)) {
    builder.check(ir::equal(unknowns, 0) || !is_empty(known), mismatch);
    const Expr missing = missing_extent(from, known);
    for (Expr& extent : shape) extent = compact_extent(builder, by_sign(extent, extent, missing));
  }
  const Expr size = sym::product(from);
  if (!builder.facts().proves_equal(sym::product(shape), size)) {
    check_product(builder, known, mismatch);
    builder.check(ir::equal(sym::product(shape), size), mismatch);
  }
  return shape;
}

/// The same container's view, if only axes of extent 1 come or go.
std::optional<View> with_same_axes(Builder& builder, View array, const Shape& shape) {
  std::erase_if(array.axes, [&](const View::Axis& axis) { return is_one(builder, axis.extent); });
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (is_one(builder, shape[axis])) {
      array = with_unit_axis(std::move(array), axis);
    } else if (axis < rank_of(array) && same(builder, array.axes[axis].extent, shape[axis])) {
      array.axes[axis].extent = shape[axis];
    } else {
      return std::nullopt;
    }
  }
  return array.rank() == shape.size() ? std::optional(array) : std::nullopt;
}

/// Evenly spaced elements, which any axes may share out.
struct Run {
  Expr length;
  Expr stride;
  int axis;  ///< The fastest of those that make it.
};

/// The longest runs that neighbouring axes are known to make, fastest first.
std::vector<Run> runs_of(Builder& builder, const View& array) {
  const std::vector<Expr> strides = strides_of(builder, array);
  std::vector<Run> runs;
  for (const int axis : plain_order(rank_of(array), Order::F)) {
    const Expr extent = array.axes[axis].extent;
    if (is_one(builder, extent)) continue;
    if (!runs.empty() && same(builder, strides[axis], runs.back().length * runs.back().stride)) {
      runs.back().length = runs.back().length * extent;
    } else {
      runs.push_back({extent, strides[axis], axis});
    }
  }
  return runs;
}

/// When a view can have a new shape, and its strides if so.
struct Regrouping {
  Value possible;
  std::vector<Expr> strides;
  bool may_keep_runs = false;  ///< Whether the new axes may part where the old ones do.
};

/// NumPy's rule in full: wherever the even spacing breaks, a new axis must begin.
Regrouping general_regrouping(Builder& builder, const View& array, const Shape& shape) {
  const std::vector<Expr> new_blocks = ir::dense_layout(shape).strides;
  Regrouping result{ir::boolean(true), new_blocks};
  Expr block = 1;
  std::optional<Expr> even_stride;
  for (const auto& [length, stride, fastest] : runs_of(builder, array)) {
    if (even_stride) {
      Value joins = ir::less(length, 2) || ir::less(block, 2) || ir::equal(stride, *even_stride);
      for (const Expr& start : new_blocks) {
        const Value parts_here = ir::equal(start, block);
        joins = joins || parts_here;
        result.may_keep_runs |= start != Expr(1) && decide(parts_here, builder.facts()) != false;
      }
      result.possible = result.possible && joins;
    }
    // The slowest run that starts within a new axis's block sets that axis's stride.
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const Expr within = sym::floor_div(stride * new_blocks[axis], block);
      result.strides[axis] =
          even_stride ? sym::select(new_blocks[axis] - block, within, result.strides[axis])
                      : within;
    }
    even_stride = builder.facts().simplify(
        even_stride ? sym::select(length - 2, length * stride, *even_stride) : length * stride);
    block = block * length;
  }
  result.possible = result.possible || is_empty(array.shape());
  return result;
}

/// Whether no stride is longer than one before it, where that can be seen.
Value has_c_order(const ir::Layout& layout) {
  const auto& [shape, strides] = layout;
  const auto size = [&](std::size_t axis) { return sym::max(strides[axis], -strides[axis]); };
  Value sorted = ir::boolean(true);
  for (std::size_t late = 1; late < shape.size(); ++late) {
    for (std::size_t early = 0; early < late; ++early) {
      sorted = sorted && (ir::less(shape[early], 2) || ir::less(shape[late], 2) ||
                          ir::less_equal(size(late), size(early)));
    }
  }
  return sorted || is_empty(shape);
}

/// A view where `regrouping` is possible and a copy where not, chosen at run time if need be.
View view_or_copy(Builder& builder, const View& array, const Shape& shape,
                  const Regrouping& regrouping) {
  const DType dtype = array.dtype();
  ir::Layout layout = ir::dense_layout(shape);
  if (builder.holds(!regrouping.possible)) {
    const View packed = copy(builder, array, dtype, Order::C);
    if (const auto same_axes = with_same_axes(builder, packed, shape)) return *same_axes;
    return builder.alias(dtype, layout, packed.origin);
  }
  const Value possible = builder.let(regrouping.possible);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Expr strided = builder.facts().simplify(regrouping.strides[axis]);
    layout.strides[axis] = builder.let_index(
        ir::apply(Op::Select, {possible, ir::index(strided), ir::index(layout.strides[axis])}));
  }
  if (regrouping.may_keep_runs && !std::ranges::is_sorted(axis_order(builder, array))) {
    builder.check(has_c_order(layout),
                  {"CompileError",
                   "this reshape turns out to be a view that is not in C order; reshape the result "
                   "of `ravel` instead",
                   {}});
  }
  const ir::Memlet reference = builder.variable(DType::Reference);
  const auto point_at = [&](const View& target) {
    builder.emit(ir::Block{ir::Point{reference, target.origin}});
  };
  builder.if_else(
      possible, [&] { point_at(array); }, [&] { point_at(copy(builder, array, dtype, Order::C)); });
  return builder.open(dtype, layout, reference);
}

/// A reshape that reads and writes in C order.
struct Reshaping {
  View source;
  Shape shape;
  bool is_reversed;  ///< Whether its axes are those asked for, backwards.
};

Reshaping in_c_order(Builder& builder, const View& array, const Shape& shape, Order order) {
  if (order == Order::K) {
    builder.fail({"ValueError", "order 'K' is not permitted for reshaping", {}});
  }
  if (order == Order::A) order = closest_order(builder, array);
  Shape extents = completed(builder, array.shape(), shape);
  if (order == Order::C) return {array, extents, false};
  std::ranges::reverse(extents);
  return {reversed(array), extents, true};
}

View in_reading_order(Builder& builder, const View& array, Order order) {
  return with_axes(array, order == Order::K ? iteration_order(builder, {array}, rank_of(array))
                                            : axis_order(builder, array, order));
}

}  // namespace

View transpose(Builder& builder, const View& array, const Axes& axes) {
  if (axes.size() != array.rank()) builder.fail({"ValueError", "axes don't match array", {}});
  Axes order;
  for (const int given : axes) {
    const int axis = checked_axis(builder, given, rank_of(array));
    if (std::ranges::count(order, axis) > 0) {
      builder.fail({"ValueError", "repeated axis in transpose", {}});
    }
    order.push_back(axis);
  }
  return with_axes(array, order);
}

View diagonal(Builder& builder, const View& array, Expr offset, int first, int second) {
  if (array.rank() < 2) {
    builder.fail({"ValueError", "diag requires an array of at least two dimensions", {}});
  }
  first = checked_axis(builder, first, rank_of(array));
  second = checked_axis(builder, second, rank_of(array));
  if (first == second) builder.fail({"ValueError", "axis1 and axis2 cannot be the same", {}});
  const auto smaller = [&](Expr x, Expr y) {
    return builder.holds(ir::less_equal(x, y)) ? x : sym::min(x, y);
  };
  const auto larger = [&](Expr x, Expr y) {
    return builder.holds(ir::less_equal(y, x)) ? x : sym::max(x, y);
  };
  const Expr rows = array.axes[first].extent;
  const Expr columns = array.axes[second].extent;
  offset = compact(builder, smaller(larger(offset, -rows), columns));
  const Expr column = builder.facts().simplify(larger(offset, 0));
  const Expr row = column - offset;
  const Expr length = compact_extent(builder, smaller(rows - row, columns - column));

  const View square = sliced(sliced(array, first, row, length), second, column, length);
  View::Axis along = square.axes[first];
  for (std::size_t i = 0; i < along.step.size(); ++i) {
    along.step[i] = along.step[i] + square.axes[second].step[i];
  }
  Axes others = all_axes(rank_of(array));
  std::erase_if(others, [&](int axis) { return axis == first || axis == second; });
  View result = with_axes(square, others);
  result.axes.push_back(along);
  return result;
}

View windows(Builder& builder, const View& array, int axis, Expr size) {
  View result = array;
  View::Axis& starts = result.axes[checked_axis(builder, axis, rank_of(array))];
  starts.extent = compact_extent(builder, starts.extent - size + 1);
  result.axes.push_back({compact_extent(builder, size), starts.step});
  return result;
}

View complex_part(Builder& builder, const View& array, bool imaginary) {
  const DType dtype = real_part(array.dtype());
  if (!is_complex(array.dtype())) {
    if (!imaginary) return array;
    return tabulate(builder, array.shape(), dtype, axis_order(builder, array, Order::A),
                    [&](const Indices&) { return ir::integer(0, dtype); });
  }
  ir::Layout layout{array.shape(), strides_of(builder, array)};
  for (Expr& stride : layout.strides) stride = stride * 2;
  layout.shape.emplace_back(2);
  layout.strides.emplace_back(1);
  Axes order = axis_order(builder, array);
  order.push_back(rank_of(array));
  View pairs = alias_in_order(builder, dtype, layout, array, order);
  pairs = sliced(std::move(pairs), rank_of(array), imaginary ? 1 : 0, 1);
  pairs.axes.pop_back();
  return pairs;
}

View reinterpret(Builder& builder, const View& array, DType dtype) {
  if (dtype == array.dtype()) return array;
  ir::Layout layout{array.shape(), strides_of(builder, array)};
  const int from = size_in_bytes(array.dtype());
  const int to = size_in_bytes(dtype);
  Axes order = axis_order(builder, array);
  if (from == to) return alias_in_order(builder, dtype, layout, array, order);
  if (array.rank() == 0) {
    builder.fail({"ValueError", "Changing the dtype of a 0d array must keep its itemsize", {}});
  }
  const Expr last = layout.shape.back();
  builder.check(ir::equal(layout.strides.back(), 1) || ir::equal(last, 1) || is_empty(layout.shape),
                {"ValueError",
                 "To change to a dtype of a different size, the last axis must be contiguous",
                 {}});
  const auto is_whole = [&](Expr count) { return ir::equal(sym::mod(count * from, to), 0); };
  const auto rescaled = [&](Expr count) {
    return compact(builder, from > to ? count * (from / to) : sym::floor_div(count, to / from));
  };
  builder.check(is_whole(last),
                {"ValueError",
                 "When changing to a larger dtype, its size must be a divisor of the total size in "
                 "bytes of the last axis of the array.",
                 {}});
  for (int axis = 0; axis + 1 < rank_of(array); ++axis) {
    builder.check(is_whole(layout.strides[axis]) || ir::less(layout.shape[axis], 2),
                  {"CompileError",
                   "a view whose rows lie a fraction of an element apart is not supported; copy "
                   "the array first",
                   {}});
    layout.strides[axis] = rescaled(layout.strides[axis]);
  }
  layout.shape.back() = compact_extent(builder, rescaled(last));
  layout.strides.back() = 1;
  std::ranges::stable_partition(order, [&](int axis) { return axis + 1 < rank_of(array); });
  return alias_in_order(builder, dtype, layout, array, order);
}

std::optional<View> regrouped(Builder& builder, const View& array, const Shape& shape) {
  if (auto same_axes = with_same_axes(builder, array, shape)) return same_axes;
  const std::vector<Run> runs = runs_of(builder, array);
  ir::Layout layout = ir::dense_layout(shape);
  Axes order = all_axes(static_cast<int>(shape.size()));
  if (!runs.empty() && as_boolean(is_empty(shape)) != true) {
    auto run = runs.begin();
    Expr covered = 1;
    Axes sources(shape.size());
    for (const int axis : plain_order(static_cast<int>(shape.size()), Order::F)) {
      layout.strides[axis] = run->stride * covered;
      sources[axis] = run->axis;
      covered = covered * shape[axis];
      if (run + 1 != runs.end() && same(builder, covered, run->length)) {
        ++run;
        covered = 1;
      }
    }
    if (run + 1 != runs.end()) return std::nullopt;
    if (runs.size() > 1) {
      const Axes before = axis_order(builder, array);
      std::ranges::stable_sort(order, {},
                               [&](int axis) { return std::ranges::find(before, sources[axis]); });
    }
  }
  return alias_in_order(builder, array.dtype(), layout, array, order);
}

View reshape(Builder& builder, const View& array, const Shape& shape, Order order) {
  const auto [source, extents, is_reversed] = in_c_order(builder, array, shape, order);
  std::optional<View> result = regrouped(builder, source, extents);
  if (!result) {
    result = view_or_copy(builder, source, extents, general_regrouping(builder, source, extents));
  }
  return is_reversed ? reversed(*result) : *result;
}

Value reshapes_in_place(Builder& builder, const View& array, const Shape& shape, Order order) {
  const Reshaping plain = in_c_order(builder, array, shape, order);
  if (regrouped(builder, plain.source, plain.shape)) return ir::boolean(true);
  return general_regrouping(builder, plain.source, plain.shape).possible;
}

Value ravels_in_place(Builder& builder, const View& array, Order order) {
  // Unlike `reshape`, `ravel` never gives a view with gaps.
  return is_contiguous(builder, in_reading_order(builder, array, order), Order::C);
}

View ravel(Builder& builder, const View& array, Order order) {
  const View source = in_reading_order(builder, array, order);
  const Shape flat = {compact_extent(builder, sym::product(array.shape()))};
  const Value contiguous = ravels_in_place(builder, array, order);
  if (!builder.holds(contiguous)) return view_or_copy(builder, source, flat, {contiguous, {1}});
  if (const auto same_axes = with_same_axes(builder, source, flat)) return *same_axes;
  return builder.alias(array.dtype(), ir::dense_layout(flat), array.origin);
}

}  // namespace levada::array
