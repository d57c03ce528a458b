#include "array/basic_indexing.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "array/promotion.hpp"
#include "array/shape.hpp"
#include "support/overloaded.hpp"

namespace levada::array {
namespace {

/// No axis is this long, so a slice means the same with its constants cut down to it.
constexpr std::int64_t kBeyondAnyExtent = std::int64_t{1} << 61;

Expr tamed(Expr expr) {
  const auto constant = expr.as_constant();
  return constant ? std::clamp(*constant, -kBeyondAnyExtent, kBeyondAnyExtent) : expr;
}

/// A bound of a slice, counted from the front and clamped to [low, low + extent].
Expr slice_bound(Builder& builder, Expr bound, Expr extent, Expr low) {
  bound = tamed(bound);
  const Expr high = low + extent;
  if (builder.holds(ir::less_equal(0, bound))) {
    return builder.holds(ir::less_equal(bound, high)) ? bound : sym::min(bound, high);
  }
  const Expr from_back = sym::max(bound, low - extent) + extent;
  if (builder.holds(ir::less(bound, 0))) {
    return builder.holds(ir::less_equal(low - extent, bound)) ? bound + extent : from_back;
  }
  return sym::select(bound, sym::min(bound, high), from_back);
}

struct Range {
  Expr start;
  Expr length;
};

/// A forward slice that drops so many elements from each end, as stencils do. Its start needs no
/// clamp, since it is past the end only if nothing is left. Slices that drop equally many then have
/// the same length by its form, whatever the extent.
std::optional<Range> trimmed_range(Builder& builder, const Slice& slice, Expr step, Expr extent) {
  const auto front = tamed(slice.start.value_or(0)).as_constant();
  const auto stop = tamed(slice.stop.value_or(0)).as_constant();
  constexpr std::int64_t kFew = 64;
  if (!front || !stop || *front < 0 || *front > kFew || *stop < -kFew || (slice.stop && *stop >= 0))
    return std::nullopt;
  if (extent.as_constant()) return std::nullopt;
  Expr span = extent - *front + *stop;
  if (!builder.holds(ir::less_equal(0, span))) span = sym::max(span, 0);
  return Range{*front, sym::ceil_div(span, step)};
}

/// The elements of a slice, given the direction of its step.
Range directed_range(Builder& builder, const Slice& slice, Expr step, Expr extent, bool forward) {
  const auto bound = [&](const std::optional<Expr>& given, Expr omitted) {
    if (!given) return omitted;
    return compact(builder, slice_bound(builder, *given, extent, forward ? 0 : -1));
  };
  const Expr start = bound(slice.start, forward ? 0 : extent - 1);
  const Expr stop = bound(slice.stop, forward ? extent : -1);
  Expr span = forward ? stop - start : start - stop;
  if (!builder.holds(ir::less_equal(0, span))) span = sym::max(span, 0);
  // These forms neither add to the step nor negate an unknown one, which might wrap.
  if (forward) return {start, sym::ceil_div(span, step)};
  if (step.as_constant()) return {start, sym::ceil_div(span, -step)};
  return {start, sym::floor_div(1 - span, step) + 1};
}

View apply_slice(Builder& builder, const View& array, int axis, const Slice& slice) {
  const Expr extent = array.axes[axis].extent;
  const Expr step = tamed(compact(builder, slice.step.value_or(1)));
  Range range;
  if (builder.holds(ir::less(0, step))) {
    const auto trimmed = trimmed_range(builder, slice, step, extent);
    range = trimmed ? *trimmed : directed_range(builder, slice, step, extent, true);
  } else if (builder.holds(ir::less(step, 0))) {
    range = directed_range(builder, slice, step, extent, false);
  } else {
    builder.check(!ir::equal(step, 0), {"ValueError", "slice step cannot be zero", {}});
    const Range up = directed_range(builder, slice, step, extent, true);
    const Range down = directed_range(builder, slice, step, extent, false);
    range = {sym::select(step, up.start, down.start), sym::select(step, up.length, down.length)};
  }
  const Expr start = compact(builder, range.start);
  const Expr length = compact_extent(builder, range.length);
  // A step that is never taken may be too large to multiply by a stride.
  return sliced(array, axis, start, length, builder.facts().proves_less(length, 2) ? 1 : step);
}

bool is_mask(const View& selector) { return selector.dtype() == DType::Bool; }

/// Replaces the ellipsis, written or implied at the end, with whole slices. One that stands for no
/// axis stays, since it still parts the selectors on its two sides.
void expand_ellipsis(Builder& builder, std::vector<Subscript>& subscripts, int rank) {
  int used = 0;
  for (const Subscript& item : subscripts) {
    if (const auto* selector = std::get_if<View>(&item)) {
      if (is_inexact(selector->dtype())) {
        builder.fail(
            {"IndexError", "arrays used as indices must be of integer (or boolean) type", {}});
      }
      used += is_mask(*selector) ? rank_of(*selector) : 1;
    } else if (std::holds_alternative<Expr>(item) || std::holds_alternative<Slice>(item)) {
      ++used;
    }
  }
  const auto is_ellipsis = [](const Subscript& item) {
    return std::holds_alternative<Ellipsis>(item);
  };
  if (std::ranges::count_if(subscripts, is_ellipsis) > 1) {
    builder.fail({"IndexError", "an index can only have a single ellipsis ('...')", {}});
  }
  if (used > rank) {
    builder.fail({"IndexError",
                  fmt::format("too many indices for array: array is {}-dimensional, but {} were "
                              "indexed",
                              rank, used),
                  {}});
  }
  subscripts.insert(std::ranges::find_if(subscripts, is_ellipsis), rank - used, Slice{});
}

/// Checks that `mask` fits the axes of `array` from `first` on, and gives them its extents.
void match_mask(Builder& builder, View& array, int first, const View& mask, int written_axis) {
  for (int axis = 0; axis < rank_of(mask); ++axis) {
    Expr& extent = array.axes[first + axis].extent;
    const Expr given = mask.axes[axis].extent;
    if (!same(builder, extent, given)) {
      // NumPy lets an empty mask index an axis of any extent.
      builder.check(ir::equal(extent, given) || ir::equal(given, 0),
                    {"IndexError",
                     fmt::format("boolean index did not match indexed array along axis {}; size of "
                                 "axis is {{}} but size of corresponding boolean axis is {{}}",
                                 written_axis + axis),
                     {ir::index(extent), ir::index(given)}});
    }
    extent = given;
  }
}

}  // namespace

Expr checked_index(Builder& builder, Expr index, Expr extent, int axis) {
  const ir::Failure outside{
      "IndexError",
      fmt::format("index {{}} is out of bounds for axis {} with size {{}}", axis),
      {ir::index(index), ir::index(extent)}};
  if (builder.holds(ir::less_equal(0, index))) {
    builder.check(ir::less(index, extent), outside);
    return index;
  }
  if (builder.holds(ir::less(index, 0))) {
    builder.check(ir::less_equal(-extent, index), outside);
    return index + extent;
  }
  builder.check(ir::less_equal(-extent, index) && ir::less(index, extent), outside);
  return compact(builder, sym::select(index, index, index + extent));
}

Selection apply_basic(Builder& builder, const View& array, std::vector<Subscript> subscripts) {
  expand_ellipsis(builder, subscripts, rank_of(array));
  Selection selection;
  View view = array;
  Axes indexed;
  Axes free;
  int axis = 0;     // of `view`
  int written = 0;  // of `array`
  int groups = 0;   // of neighbouring selectors, among which integers count
  bool in_group = false;
  for (const Subscript& item : subscripts) {
    const bool selects = std::holds_alternative<View>(item) || std::holds_alternative<Expr>(item);
    if (selects && !in_group)
      selection.position = ++groups == 1 ? static_cast<int>(free.size()) : 0;
    in_group = selects;
    match(
        item, [](Ellipsis) {},
        [&](Expr index) {
          const Expr at = checked_index(builder, index, view.axes[axis].extent, written++);
          view = sliced(view, axis++, at, 1);
        },
        [&](const Slice& slice) {
          view = apply_slice(builder, view, axis, slice);
          free.push_back(axis++);
          ++written;
        },
        [&](NewAxis) {
          view = with_unit_axis(view, axis);
          free.push_back(axis++);
        },
        [&](const View& selector) {
          if (!is_mask(selector)) {
            selection.selectors.push_back({selector, written++});
            indexed.push_back(axis++);
            return;
          }
          if (selector.rank() == 0) view = with_unit_axis(view, axis);
          const View mask = padded(selector, 1);
          match_mask(builder, view, axis, mask, written);
          selection.selectors.push_back({mask, written});
          for (int i = 0; i < rank_of(mask); ++i) indexed.push_back(axis++);
          written += rank_of(selector);
        });
  }
  selection.indexed_rank = static_cast<int>(indexed.size());
  indexed.insert(indexed.end(), free.begin(), free.end());
  selection.base = with_axes(view, indexed);
  return selection;
}

}  // namespace levada::array
